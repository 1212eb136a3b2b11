"""Rules that learn nothing but the normaliser (Kittler, Hatef, Duin and Matas 1998)."""

from abc import abstractmethod
from typing import Self

import numpy as np

from medsys_plugins.fusion.normalised import NormalisedFusion


class FixedRuleFusion(NormalisedFusion):
    """Applies a rule to the scores that each item has."""

    @abstractmethod
    def _combine(self, scores: np.ndarray) -> np.ndarray:
        """Fuse rows that each hold at least one score."""

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        self._fit_scale(X, y)
        return self

    def decision_function(self, X: np.ndarray) -> np.ndarray:
        return self._combine(self._normalise(X))
