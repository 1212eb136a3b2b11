"""The SVM's dual problem, by sequential minimal optimisation with warm starts.

Pairs are chosen by the second-order rule of Fan, Chen and Lin (2005). Every fit works on the
one Gram matrix: an item that a fit must not see has its weight bounded to zero.
"""

import numba
import numpy as np

from medsys_plugins.classifiers._problem import Problem, Solution

_TOLERANCE = 1e-3
_MOST_STEPS_PER_ITEM = 200
_INDEX_BITS = 2**20 - 1


class SmoSolver:
    """Minimises hinge loss + penalty |w|^2 / 2; the penalty is 1 / C.

    With `squared`, the loss is half the hinge squared. Its dual has no upper bound, and the
    penalty on the Gram matrix's diagonal instead.
    """

    def __init__(self, gram: np.ndarray, problem: Problem, *, squared: bool = False) -> None:
        self._squared = squared
        self._gram = np.ascontiguousarray(gram, np.float64)
        self._shape = problem.targets.shape
        self._targets = problem.targets.reshape(-1, len(gram)).astype(np.float64)
        self._weights = np.zeros_like(self._targets)
        self._cost = 1.0

    def __call__(self, penalty: float) -> Solution:
        cost = 1 / penalty
        weights = self._weights * min(1, cost / self._cost)
        bound, ridge = (np.inf, penalty) if self._squared else (cost, 0.0)
        lower = np.where(self._targets < 0, -bound, 0.0)
        upper = np.where(self._targets > 0, bound, 0.0)
        weights.clip(lower, upper, out=weights)
        residuals = self._targets - weights @ self._gram - ridge * weights
        diagonal = self._gram.diagonal() + ridge
        tolerance = _TOLERANCE * min(1, cost)  # a small C gives small scores
        intercepts = np.zeros(len(weights))
        for fit in np.flatnonzero(self._targets.any(axis=1)):
            intercepts[fit] = _optimise(
                self._gram, diagonal, lower[fit], upper[fit], weights[fit], residuals[fit],
                ridge, tolerance,
            )  # fmt: skip
        self._weights, self._cost = weights, cost
        scores = self._targets - residuals - ridge * weights + intercepts[:, None]
        events = self._shape[1]
        return Solution(weights[-events:].T, intercepts[-events:], scores.reshape(self._shape))


@numba.njit(cache=True, nogil=True, error_model="numpy")
def _optimise(
    gram: np.ndarray,
    diagonal: np.ndarray,
    lower: np.ndarray,
    upper: np.ndarray,
    weights: np.ndarray,
    residuals: np.ndarray,
    ridge: float,
    tolerance: float,
) -> float:
    """Update the signed weights and their residuals in place, and return the intercept."""
    count = len(weights)
    highest = 0.0
    for _ in range(_MOST_STEPS_PER_ITEM * count):
        top = _key(-np.inf, 0)
        for k in range(count):
            residual = residuals[k]
            top = max(top, _key(residual if weights[k] < upper[k] else -np.inf, k))
        i = int(top & _INDEX_BITS)
        highest, at_i = residuals[i], diagonal[i]
        widest = best = _key(0.0, i)
        for k in range(count):
            gap = highest - residuals[k]
            gap = gap if (weights[k] > lower[k]) & (gap > 0) else 0.0
            widest = max(widest, _key(gap, 0))
            best = max(best, _key(gap * gap / max(at_i + diagonal[k] - 2 * gram[i, k], 1e-12), k))
        j = best & _INDEX_BITS
        if widest <= _key(tolerance, 0):
            break
        step = (highest - residuals[j]) / max(at_i + diagonal[j] - 2 * gram[i, j], 1e-12)
        step = min(step, upper[i] - weights[i], weights[j] - lower[j])
        weights[i] = min(weights[i] + step, upper[i])
        weights[j] = max(weights[j] - step, lower[j])
        for k in range(count):
            residuals[k] -= step * (gram[i, k] - gram[j, k])
        residuals[i] -= step * ridge
        residuals[j] += step * ridge
    lowest = np.inf
    for k in range(count):
        if weights[k] > lower[k]:
            lowest = min(lowest, residuals[k])
    return (highest + lowest) / 2


@numba.njit(cache=True, inline="always")
def _key(value: float, index: int) -> np.int64:
    """Pack a value and its index in an integer that sorts like the value.

    The compiler vectorises the maximum of integers, but not a search for the largest float.
    """
    bits = np.float64(value).view(np.int64)
    return ((bits ^ ((bits >> 63) & (2**63 - 1))) & ~_INDEX_BITS) | index
