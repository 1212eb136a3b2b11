"""The step that every baseline fusion starts with: check scores and bring them to one scale."""

import numpy as np
from sklearn.utils.validation import check_is_fitted, validate_data

from medsys.contracts.estimators import Fusion
from medsys.errors import UnsupportedInputError
from medsys.registry import Spec, create
from medsys_plugins.normalisers.base import score_limits


def neutral_scores(scores: np.ndarray, positive: np.ndarray) -> np.ndarray:
    """Return each column's value that favours neither class: half way between their means."""
    present = ~np.isnan(scores)
    classes = np.array([positive, ~positive], dtype=float)
    counts = classes @ present
    means = classes @ np.where(present, scores, 0) / np.maximum(counts, 1)
    return means.sum(axis=0) / np.maximum((counts > 0).sum(axis=0), 1)


class NormalisedFusion(Fusion):
    """A fusion of one event that works on normalised scores, finite or NaN."""

    normaliser: Spec | None

    def _fit_normaliser(self, X: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the normalised training scores and which items are positive."""
        scores, labels = validate_data(self, X, y, dtype=np.float64, ensure_all_finite=False)
        if not np.isin(labels, (0, 1)).all():
            raise UnsupportedInputError("a fusion's labels must be 0 or 1")
        self.limits_ = score_limits(scores)
        self.normaliser_ = None
        if self.normaliser is not None:
            self.normaliser_ = create("normaliser", self.normaliser)
            self.normaliser_.fit(np.clip(scores, *self.limits_), labels)
        return self._normalise(X), labels == 1

    def _normalise(self, X: np.ndarray) -> np.ndarray:
        check_is_fitted(self)
        scores = validate_data(
            self, X, reset=False, dtype=np.float64, ensure_all_finite=False, ensure_min_samples=0
        )
        scores = np.clip(scores, *self.limits_)
        return scores if self.normaliser_ is None else self.normaliser_.transform(scores)
