"""The SVM's dual problem, by sequential minimal optimisation with warm starts.

Pairs are chosen by the second-order rule of Fan, Chen and Lin (2005). Every fit works on the
one Gram matrix: an item that a fit must not see has its weight bounded to zero.
"""

import numba
import numpy as np

from medsys_plugins.classifiers._problem import Problem, Solution

_TOLERANCE = 1e-3
_MOST_STEPS_PER_ITEM = 200


class SmoSolver:
    """Minimises hinge loss + penalty |w|^2 / 2; the penalty is 1 / C."""

    def __init__(self, gram: np.ndarray, problem: Problem) -> None:
        self._gram = np.ascontiguousarray(gram, np.float64)
        self._shape = problem.targets.shape
        self._targets = problem.targets.reshape(-1, len(gram)).astype(np.float64)
        self._weights = np.zeros_like(self._targets)
        self._cost = 1.0

    def __call__(self, penalty: float) -> Solution:
        cost = 1 / penalty
        weights = self._weights * min(1, cost / self._cost)
        lower, upper = cost * np.minimum(self._targets, 0), cost * np.maximum(self._targets, 0)
        weights.clip(lower, upper, out=weights)
        residuals = self._targets - weights @ self._gram
        diagonal = self._gram.diagonal().copy()
        tolerance = _TOLERANCE * min(1, cost)  # a small C gives small scores
        intercepts = np.zeros(len(weights))
        for fit in np.flatnonzero(self._targets.any(axis=1)):
            intercepts[fit] = _optimise(
                self._gram, diagonal, lower[fit], upper[fit], weights[fit], residuals[fit],
                tolerance,
            )  # fmt: skip
        self._weights, self._cost = weights, cost
        scores = (self._targets - residuals + intercepts[:, None]).reshape(self._shape)
        events = self._shape[1]
        return Solution(weights[-events:].T, intercepts[-events:], scores)


@numba.njit(cache=True, nogil=True, error_model="numpy")
def _optimise(
    gram: np.ndarray,
    diagonal: np.ndarray,
    lower: np.ndarray,
    upper: np.ndarray,
    weights: np.ndarray,
    residuals: np.ndarray,
    tolerance: float,
) -> float:
    """Update the signed weights and their residuals in place, and return the intercept."""
    count = len(weights)
    highest = lowest = 0.0
    for _ in range(_MOST_STEPS_PER_ITEM * count):
        i, highest = 0, -np.inf
        for k in range(count):
            if residuals[k] > highest and weights[k] < upper[k]:
                i, highest = k, residuals[k]
        j, best_gain, lowest = 0, 0.0, np.inf
        for k in range(count):
            if weights[k] > lower[k]:
                lowest = min(lowest, residuals[k])
                gap = max(highest - residuals[k], 0.0)
                curvature = max(diagonal[i] + diagonal[k] - 2 * gram[i, k], 1e-12)
                if gap * gap > best_gain * curvature:
                    j, best_gain = k, gap * gap / curvature
        if highest - lowest < tolerance:
            break
        step = best_gain / (highest - residuals[j])
        step = min(step, upper[i] - weights[i], weights[j] - lower[j])
        weights[i] = min(weights[i] + step, upper[i])
        weights[j] = max(weights[j] - step, lower[j])
        for k in range(count):
            residuals[k] -= step * (gram[i, k] - gram[j, k])
    return (highest + lowest) / 2
