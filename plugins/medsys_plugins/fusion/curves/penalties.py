"""Weighs the penalties of `calibration`, and its checks, by cross-validation.

No choice is a switch: each option counts by the chance that it is truly the better one.
"""

from collections.abc import Callable, Sequence

import numpy as np
from scipy.special import ndtr

from medsys_plugins.fusion.curves.learner import Learner
from medsys_plugins.fusion.curves.likelihood import Relation, log_losses
from medsys_plugins.fusion.curves.model import evidence
from medsys_plugins.fusion.curves.priors import training_offsets

# Prior variances of the curves, from the strongest penalty to the weakest.
_SHARED_VARIANCES = (1.0, 8.0, 64.0)
_EVENT_VARIANCES = (0.0, 0.3, 3.0, 30.0)
_NEGLIGIBLE_SHARE = 0.1

_Fits = dict[int, np.ndarray]  # the parameters fitted without each fold


class PenaltySearch:
    """Finds `shared_variance`, `event_variance` and `check_share`, and keeps the folds' fits."""

    def __init__(
        self, scores: np.ndarray, truth: np.ndarray, folds: np.ndarray, relation: Relation
    ) -> None:
        self._scores, self._truth, self._folds, self._relation = scores, truth, folds, relation
        self._offsets = training_offsets(scores, truth, relation)
        self._learners = {
            fold: Learner(scores[rest], truth[rest], relation)
            for fold in np.unique(folds)
            if (truth[rest := folds != fold] == 1).any() and (truth[rest] == 0).any()
        }
        self.shared_variance, shared = self._weaken(
            _SHARED_VARIANCES,
            lambda fold, variance, start: self._learners[fold].shared(variance, start),
        )
        self.event_variance, self._sums = self._weaken(
            _EVENT_VARIANCES if truth.shape[1] > 1 else [0.0],
            lambda fold, variance, _: self._learners[fold].refined(shared[fold], variance),
        )
        self.check_share, self._checks = self._try_checks(shared)

    def held_out_evidence(self, scores: np.ndarray, folds: np.ndarray) -> np.ndarray:
        """Return what the fit without each item's fold adds to its prior logits, or NaN."""
        return self._evidence(scores, folds, self._sums, self._checks, self.check_share)

    def _weaken(
        self,
        variances: Sequence[float],
        fit: Callable[[int, float, np.ndarray | None], np.ndarray],
    ) -> tuple[float, _Fits]:
        """Move towards each weaker penalty by the chance that it gains over a standard error."""
        fits = blend = {fold: fit(fold, variances[0], None) for fold in self._learners}
        spread, losses = variances[0] ** 0.5, self._losses(blend)
        for variance in variances[1:]:
            fits = {fold: fit(fold, variance, start) for fold, start in fits.items()}
            if (z := _z_value(losses - self._losses(fits))) <= 0:
                break
            share = (ndtr(z - 1) - ndtr(-1)) / ndtr(1)
            blend = {fold: one + share * (fits[fold] - one) for fold, one in blend.items()}
            spread, losses = spread + share * (variance**0.5 - spread), self._losses(blend)
        return float(spread**2), blend

    def _try_checks(self, shared: _Fits) -> tuple[float, _Fits]:
        """Return the chance that checks beat the plain sum, and the folds' fits with them."""
        learners = self._learners
        if not (learners and all(learner.can_check for learner in learners.values())):
            return 0.0, {}
        checks = {
            fold: learner.refined(learner.checked(shared[fold]), self.event_variance)
            for fold, learner in learners.items()
        }
        share = float(ndtr(_z_value(self._losses(self._sums) - self._losses(self._sums, checks))))
        return (share, checks) if share > _NEGLIGIBLE_SHARE else (0.0, {})

    def _losses(self, sums: _Fits, checks: _Fits | None = None) -> np.ndarray:
        logits = np.nan_to_num(self._evidence(self._scores, self._folds, sums, checks or {}, 1.0))
        return log_losses(logits + self._offsets, self._truth == 1, self._relation)[0]

    def _evidence(
        self, scores: np.ndarray, folds: np.ndarray, sums: _Fits, checks: _Fits, check_share: float
    ) -> np.ndarray:
        logits = np.full(scores.shape[:2], np.nan)
        for fold, learner in self._learners.items():
            models = [learner.model(fits[fold]) for fits in (sums, checks) if fits]
            logits[folds == fold] = evidence(models, check_share, scores[folds == fold])
        return logits


def _z_value(gains: np.ndarray) -> float:
    """Return the mean of the items' gains in standard errors."""
    return float(gains.mean() / (gains.std() / np.sqrt(len(gains)) + 1e-300))
