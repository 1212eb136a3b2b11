import numpy as np

from medsys_plugins.normalisers.base import ColumnNormaliser


class MinMaxNormaliser(ColumnNormaliser):
    """Place in the training range, from 0 to 1 (Jain, Nandakumar and Ross 2005)."""

    def _fit_column(self, scores: np.ndarray, positive: np.ndarray) -> np.ndarray:
        return np.array([scores.min(), scores.max()])

    def _transform_column(self, scores: np.ndarray, parameters: np.ndarray) -> np.ndarray:
        low, high = parameters
        if low == high:
            return np.full(len(scores), 0.5)
        return np.clip((scores - low) / (high - low), 0, 1)
