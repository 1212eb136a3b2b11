from dataclasses import dataclass

import numpy as np
from scipy.optimize import brentq

from medsys.contracts.parameters import Fraction
from medsys_plugins.normalisers.base import ColumnNormaliser

_SHAPES = (0.05, 50.0)


@dataclass(eq=False, repr=False)
class WeibullNormaliser(ColumnNormaliser):
    """The w-score: a Weibull law fitted to the highest negatives (Scheirer et al. 2010).

    `tail` is the share of the negatives used, at least five. Scores below them all give 0.
    """

    tail: Fraction = 0.1

    def _fit_column(self, scores: np.ndarray, positive: np.ndarray) -> np.ndarray:
        negatives = np.sort(scores if positive.all() else scores[~positive])
        lowest_in_tail = negatives[-min(max(5, int(self.tail * len(negatives))), len(negatives))]
        below = negatives[negatives < lowest_in_tail]
        threshold = below[-1] if below.size else lowest_in_tail
        excess = negatives[negatives > threshold] - threshold
        if not excess.size:
            return np.array([threshold, 1.0, np.ptp(scores) or 1.0])
        return np.array([threshold, *_shape_and_scale(excess)])

    def _transform_column(self, scores: np.ndarray, parameters: np.ndarray) -> np.ndarray:
        threshold, shape, scale = parameters
        with np.errstate(over="ignore"):
            return -np.expm1(-((np.maximum(scores - threshold, 0) / scale) ** shape))


def _shape_and_scale(excess: np.ndarray) -> tuple[float, float]:
    """Return the maximum-likelihood Weibull law, with the scale solved for each shape."""
    logs = np.log(excess) - np.log(excess.max())

    def slope(shape: float) -> float:
        return float(np.average(logs, weights=np.exp(shape * logs)) - logs.mean() - 1 / shape)

    low, high = _SHAPES
    shape = low if slope(low) >= 0 else high if slope(high) <= 0 else brentq(slope, low, high)
    return shape, excess.max() * np.mean(np.exp(shape * logs)) ** (1 / shape)
