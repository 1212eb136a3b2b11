import numpy as np
from scipy.special import expit

from medsys_plugins.normalisers.base import ColumnNormaliser, location_and_scale
from medsys_plugins.normalisers.newton import fit_logistic


class PlattNormaliser(ColumnNormaliser):
    """The event's probability, by a sigmoid fitted to the labels (Platt 1999)."""

    def _fit_column(self, scores: np.ndarray, positive: np.ndarray) -> np.ndarray:
        mean, deviation = location_and_scale(scores)
        n_positive, n_negative = positive.sum(), (~positive).sum()
        targets = np.where(positive, (n_positive + 1) / (n_positive + 2), 1 / (n_negative + 2))
        slope, bias = fit_logistic((scores[:, None] - mean) / deviation, targets, penalty=1e-9)
        return np.array([mean, slope / deviation, bias])

    def _transform_column(self, scores: np.ndarray, parameters: np.ndarray) -> np.ndarray:
        mean, slope, bias = parameters
        return expit(slope * (scores - mean) + bias)
