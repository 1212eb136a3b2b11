import numpy as np
from scipy.special import expit

from medsys.fitting.newton import fit_logistic
from medsys_plugins.normalisers.base import ColumnNormaliser, location_and_scale


def fit_log_odds(scores: np.ndarray, positive: np.ndarray) -> np.ndarray:
    """Return (centre, slope, bias) such that slope (score - centre) + bias is the log-odds."""
    centre, deviation = location_and_scale(scores)
    n_positive, n_negative = positive.sum(), (~positive).sum()
    targets = np.where(positive, (n_positive + 1) / (n_positive + 2), 1 / (n_negative + 2))
    design = np.column_stack([(scores - centre) / deviation, np.ones(len(scores))])
    slope, bias = fit_logistic(design, targets, 1 - targets, np.full(2, 1e-9))
    return np.array([centre, slope / deviation, bias])


class PlattNormaliser(ColumnNormaliser):
    """The event's probability, by a sigmoid fitted to the labels (Platt 1999)."""

    def _fit_column(self, scores: np.ndarray, positive: np.ndarray) -> np.ndarray:
        return fit_log_odds(scores, positive)

    def _transform_column(self, scores: np.ndarray, parameters: np.ndarray) -> np.ndarray:
        centre, slope, bias = parameters
        return expit(slope * (scores - centre) + bias)
