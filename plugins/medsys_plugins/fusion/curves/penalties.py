"""Chooses the two penalties of `calibration`, and whether it uses checks, by cross-validation."""

from collections.abc import Callable, Sequence

import numpy as np

from medsys_plugins.fusion.curves.learner import Learner
from medsys_plugins.fusion.curves.likelihood import Relation, surprise
from medsys_plugins.fusion.curves.model import evidence
from medsys_plugins.fusion.curves.priors import training_offsets

# Prior variances of the curves, from the strongest penalty to the weakest.
_SHARED_VARIANCES = (1.0, 8.0, 64.0)
_EVENT_VARIANCES = (0.0, 0.03, 0.3, 3.0, 30.0)

_Fits = dict[int, np.ndarray]  # the parameters fitted without each fold


class PenaltySearch:
    """Finds `shared_variance`, `event_variance` and `checked`, and keeps the folds' fits."""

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
        self.shared_variance, shared = self._choose(
            _SHARED_VARIANCES,
            lambda fold, variance, start: self._learners[fold].shared(variance, start),
        )
        self.event_variance, self._sums = self._choose(
            _EVENT_VARIANCES if truth.shape[1] > 1 else [0.0],
            lambda fold, variance, _: self._learners[fold].refined(shared[fold], variance),
        )
        self._checks = self._try_checks(shared)
        self.checked = bool(self._checks)

    def held_out_evidence(self, scores: np.ndarray, folds: np.ndarray) -> np.ndarray:
        """Return what the fit without each item's fold adds to its prior logits, or NaN."""
        return self._evidence(scores, folds, self._sums, self._checks)

    def _choose(
        self,
        variances: Sequence[float],
        fit: Callable[[int, float, np.ndarray | None], np.ndarray],
    ) -> tuple[float, _Fits]:
        """Weaken the penalty where the held-out likelihood gains more than a standard error."""
        fits = {fold: fit(fold, variances[0], None) for fold in self._learners}
        best, least = (variances[0], fits), self._losses(self._folds, fits)
        for variance in variances[1:]:
            fits = {fold: fit(fold, variance, start) for fold, start in fits.items()}
            losses = self._losses(self._folds, fits)
            gains = least - losses
            if gains.sum() <= 0:
                break
            if _is_clear(gains):
                best, least = (variance, fits), losses
        return best

    def _try_checks(self, shared: _Fits) -> _Fits:
        """Return the folds' fits with checks if they clearly beat the plain sum, or else none."""
        checks: _Fits = {}

        def wins(folds: np.ndarray) -> bool:
            return _is_clear(
                self._losses(folds, self._sums) - self._losses(folds, self._sums, checks)
            )

        for fold, learner in self._learners.items():
            if not learner.can_check:
                return {}
            checks[fold] = learner.refined(learner.checked(shared[fold]), self.event_variance)
            # If the first fit fails even with its own training items counted, spare the others.
            if len(checks) == 1 and not wins(np.full(len(self._folds), fold)):
                return {}
        return checks if wins(self._folds) else {}

    def _losses(self, folds: np.ndarray, *fits: _Fits) -> np.ndarray:
        logits = np.nan_to_num(self._evidence(self._scores, folds, *fits)) + self._offsets
        return surprise(logits, self._truth == 1, self._relation)[0]

    def _evidence(self, scores: np.ndarray, folds: np.ndarray, *fits: _Fits) -> np.ndarray:
        logits = np.full(scores.shape[:2], np.nan)
        for fold, learner in self._learners.items():
            models = [learner.model(own[fold]) for own in fits if fold in own]
            logits[folds == fold] = evidence(models, scores[folds == fold])
        return logits


def _is_clear(gains: np.ndarray) -> bool:
    return bool(gains.mean() > gains.std() / np.sqrt(len(gains)))
