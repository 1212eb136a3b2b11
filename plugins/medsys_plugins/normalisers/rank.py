import numpy as np

from medsys_plugins.normalisers.base import ColumnNormaliser


class RankNormaliser(ColumnNormaliser):
    """Rank among the training scores over their number; ties share their mean rank."""

    def _fit_column(self, scores: np.ndarray, positive: np.ndarray) -> np.ndarray:
        return np.sort(scores)

    def _transform_column(self, scores: np.ndarray, parameters: np.ndarray) -> np.ndarray:
        below = np.searchsorted(parameters, scores, side="left")
        up_to = np.searchsorted(parameters, scores, side="right")
        # A score between two training scores ranks half way between them.
        return np.minimum((below + up_to + 1) / (2 * len(parameters)), 1)
