"""A soft AND of several weighted sums of the curves, for negatives that come in kinds.

If each kind has additive log-odds `z` against the event, the event's are `-log(sum(exp(-z)))`.
Each `z` is a check: a row of non-negative weights, one per detector, and then a level.
"""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from medsys_plugins.fusion.curves.likelihood import Likelihood

_MOST_CHECKS = 4
_STARTING_WEIGHT = 0.5  # of the detectors that do not lead a check
_STARTING_LEVEL = 4.0
_WEIGHT_PRECISION = 8.0
_LEVEL_PRECISION = 0.08


def first_checks(importances: np.ndarray) -> np.ndarray:
    """Return checks to start from, each led by one of the most important detectors."""
    leaders = np.argsort(-importances)[:_MOST_CHECKS, None]
    weights = np.where(leaders == np.arange(len(importances)), 1, _STARTING_WEIGHT)
    return np.column_stack([weights, np.full(len(weights), _STARTING_LEVEL)])


def check_precision(n_detectors: int, n_checks: int) -> np.ndarray:
    return np.diag(np.tile([_WEIGHT_PRECISION] * n_detectors + [_LEVEL_PRECISION], n_checks))


def soft_and(sums: np.ndarray) -> np.ndarray:
    """Join the checks, which lie along the first axis."""
    if len(sums) == 1:
        return sums[0]
    least = sums.min(axis=0)
    return least - np.log(np.exp(least - sums).sum(axis=0))


@dataclass(frozen=True)
class CheckedLikelihood(Likelihood):
    """The parameters are the increments, then the checks row by row, then the biases.

    The objective is not convex, so Gauss-Newton steps reach a local optimum.
    """

    owners: (
        np.ndarray
    )  # (detectors, increments), true where the increment is in the detector's curve
    most_steps: ClassVar[int] = 20  # needless checks can trade weight for ever, to no gain

    def logits(self, parameters: np.ndarray) -> np.ndarray:
        checks, heights = self._checks_and_heights(parameters)
        joined = soft_and(checks @ heights).reshape(self.positive.shape)
        return joined + parameters[-self.positive.shape[1] :] + self.offsets

    def slopes(self, parameters: np.ndarray) -> np.ndarray:
        checks, heights = self._checks_and_heights(parameters)
        sums = checks @ heights
        shares = np.exp(soft_and(sums) - sums).T
        size = self.design.shape[2]
        slopes = np.empty((len(shares), size + checks.size))
        np.matmul(shares, checks[:, :-1] @ self.owners, out=slopes[:, :size])
        slopes[:, :size] *= self.design.reshape(-1, size)
        slopes[:, size:] = (shares[..., None] * heights.T[:, None]).reshape(len(shares), -1)
        return slopes.reshape(*self.positive.shape, -1)

    def _checks_and_heights(self, parameters: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The heights are a row per curve and a row of ones, with a column per label."""
        _, events, size = self.design.shape
        heights = (self.owners * parameters[:size]) @ self.design.reshape(-1, size).T
        heights = np.vstack([heights, np.ones(heights.shape[1])])
        return parameters[size:-events].reshape(-1, len(heights)), heights
