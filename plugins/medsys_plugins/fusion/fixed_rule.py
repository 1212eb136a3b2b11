"""Rules that learn nothing but the normaliser (Kittler, Hatef, Duin and Matas 1998)."""

from abc import abstractmethod
from typing import Self

import numpy as np

from medsys_plugins.fusion.normalised import NormalisedFusion, neutral_score


class FixedRuleFusion(NormalisedFusion):
    """Applies a rule to the scores that each item has."""

    @abstractmethod
    def _combine(self, scores: np.ndarray) -> np.ndarray:
        """Fuse rows that each hold at least one score."""

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        scores, positive = self._fit_scale(X, y)
        self.neutral_ = neutral_score(self._fuse(scores, np.nan), positive)
        return self

    def decision_function(self, X: np.ndarray) -> np.ndarray:
        return self._fuse(self._normalise(X), self.neutral_)

    def _fuse(self, scores: np.ndarray, otherwise: float) -> np.ndarray:
        scored = ~np.isnan(scores).all(axis=1)
        fused = np.full(len(scores), otherwise)
        fused[scored] = self._combine(scores[scored])
        return fused
