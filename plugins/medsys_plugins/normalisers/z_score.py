import numpy as np

from medsys_plugins.normalisers.base import ColumnNormaliser, location_and_scale


class ZScoreNormaliser(ColumnNormaliser):
    """Standard deviations above the training mean (Jain, Nandakumar and Ross 2005)."""

    def _fit_column(self, scores: np.ndarray, positive: np.ndarray) -> np.ndarray:
        return np.array(location_and_scale(scores))

    def _transform_column(self, scores: np.ndarray, parameters: np.ndarray) -> np.ndarray:
        mean, deviation = parameters
        return (scores - mean) / deviation
