"""What the normalisers share: tame infinities, then treat each column alone."""

from abc import abstractmethod
from typing import Self

import numpy as np
from sklearn.utils.validation import validate_data

from medsys.contracts.estimators import Normaliser

_HUGE = 1e150  # larger scores count as infinite, since their squares overflow


def score_limits(scores: np.ndarray) -> np.ndarray:
    """Return the (2, detectors) limits to which clipping makes scores finite and keeps their order.

    A detector that gives infinities saturates there, so they go just past its finite scores.
    Any other keeps room for scores far outside the training range.
    """
    limits = np.zeros((2, scores.shape[1]))
    for detector, column in enumerate(scores.T):
        finite = column[np.abs(column) < _HUGE]
        low, high = (finite.min(), finite.max()) if finite.size else (0.0, 0.0)
        if (np.abs(column) >= _HUGE).any():
            margin = 0.1 * (high - low) or max(abs(high), 1.0)
        else:
            margin = 1000 * (high - low)
        limits[:, detector] = low - margin, high + margin
    return limits


def location_and_scale(scores: np.ndarray) -> tuple[float, float]:
    """Return the mean and standard deviation, with a scale of 1 for constant scores."""
    if scores.min() == scores.max():
        return float(scores[0]), 1.0
    return float(scores.mean()), float(scores.std()) or 1.0


class ColumnNormaliser(Normaliser):
    """Learns one array of parameters per detector from the scores that are present."""

    @abstractmethod
    def _fit_column(self, scores: np.ndarray, positive: np.ndarray) -> np.ndarray:
        """Return the parameters for at least one finite score."""

    @abstractmethod
    def _transform_column(self, scores: np.ndarray, parameters: np.ndarray) -> np.ndarray: ...

    def fit(self, X: np.ndarray, y: np.ndarray | None = None) -> Self:
        scores = validate_data(self, X, dtype=np.float64, ensure_all_finite=False)
        positive = np.zeros(len(scores), bool) if y is None else np.asarray(y) == 1
        self.limits_ = score_limits(scores)
        self.parameters_ = []
        for column in np.clip(scores, *self.limits_).T:
            present = ~np.isnan(column)
            if present.any():
                self.parameters_.append(self._fit_column(column[present], positive[present]))
            else:
                self.parameters_.append(np.empty(0))
        return self

    def transform(self, X: np.ndarray) -> np.ndarray:
        """Return normalised scores. A detector never seen in training stays missing."""
        scores = validate_data(
            self, X, reset=False, dtype=np.float64, ensure_all_finite=False, ensure_min_samples=0
        )
        scores = np.clip(scores, *self.limits_)
        result = np.full(scores.shape, np.nan)
        for detector, parameters in enumerate(self.parameters_):
            if parameters.size:
                result[:, detector] = self._transform_column(scores[:, detector], parameters)
        result[np.isnan(scores)] = np.nan
        return result
