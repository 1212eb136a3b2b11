from typing import Self

import numpy as np

import medsys


class Median(medsys.Fusion):
    """The median of the standardised scores that an item has."""

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        scores = np.ma.masked_invalid(X)  # NaN is a missing score
        self.means_ = scores.mean(axis=0).filled(np.nan)
        self.spreads_ = scores.std(axis=0).filled(np.nan) + 1e-12
        return self

    def decision_function(self, X: np.ndarray) -> np.ndarray:
        standardised = np.ma.masked_invalid((X - self.means_) / self.spreads_)
        return np.ma.median(standardised, axis=1).filled(0)
