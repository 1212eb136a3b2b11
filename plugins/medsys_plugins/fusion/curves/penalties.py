"""Chooses the two penalties of `calibration` by cross-validation."""

from collections.abc import Callable, Sequence

import numpy as np

from medsys_plugins.fusion.curves.learner import Learner, add_curves
from medsys_plugins.fusion.curves.likelihood import Relation, surprise
from medsys_plugins.fusion.curves.priors import training_offsets

# Prior variances of the curves, from the strongest penalty to the weakest.
_SHARED_VARIANCES = (1.0, 8.0, 64.0)
_EVENT_VARIANCES = (0.0, 0.03, 0.3, 3.0, 30.0)

_Fits = dict[int, np.ndarray]  # the parameters fitted without each fold


class PenaltySearch:
    """Finds `shared_variance`, then `event_variance`, and keeps the folds' fits under them."""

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
        self.event_variance, self._fits = self._choose(
            _EVENT_VARIANCES if truth.shape[1] > 1 else [0.0],
            lambda fold, variance, _: self._learners[fold].refined(shared[fold], variance),
        )

    def held_out_evidence(self, scores: np.ndarray, folds: np.ndarray) -> np.ndarray:
        """Return what the fit without each item's fold adds to its prior logits, or NaN."""
        return self._evidence(self._fits, scores, folds)

    def _choose(
        self,
        variances: Sequence[float],
        fit: Callable[[int, float, np.ndarray | None], np.ndarray],
    ) -> tuple[float, _Fits]:
        """Weaken the penalty where the held-out likelihood gains more than a standard error."""
        fits = {fold: fit(fold, variances[0], None) for fold in self._learners}
        best, least = (variances[0], fits), self._losses(fits)
        for variance in variances[1:]:
            fits = {fold: fit(fold, variance, start) for fold, start in fits.items()}
            losses = self._losses(fits)
            gains = least - losses
            if gains.sum() <= 0:
                break
            if gains.mean() > gains.std() / np.sqrt(len(gains)):
                best, least = (variance, fits), losses
        return best

    def _losses(self, fits: _Fits) -> np.ndarray:
        logits = np.nan_to_num(self._evidence(fits, self._scores, self._folds)) + self._offsets
        return surprise(logits, self._truth == 1, self._relation)[0]

    def _evidence(self, fits: _Fits, scores: np.ndarray, folds: np.ndarray) -> np.ndarray:
        evidence = np.full(scores.shape[:2], np.nan)
        for fold, parameters in fits.items():
            curves, rows = self._learners[fold].curves(parameters), folds == fold
            evidence[rows] = add_curves(curves, scores[rows]) + parameters[:, -1]
        return evidence
