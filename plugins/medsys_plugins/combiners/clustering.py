"""Dominant-set clustering."""

from dataclasses import dataclass
from typing import Literal, Self

import numba
import numpy as np
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.metrics import euclidean_distances
from sklearn.utils import Tags
from sklearn.utils.validation import validate_data

_MOST_STEPS = 100_000


@dataclass(eq=False, repr=False)
class DominantSets(ClusterMixin, BaseEstimator):
    """Peels off one dominant set after another (Pavan and Pelillo 2007).

    A dominant set is the support of a strict local maximum of x'Ax on the simplex, where A holds
    the similarities with a zero diagonal. The number of clusters is not a parameter.

    `affinity` is "precomputed" if `fit` gets A itself, whose diagonal is ignored, or "rbf" for
    exp(-gamma D / mean D) on squared distances. "infection" dynamics (Rota Bulo and Bomze 2011)
    cost O(n) a step and "replicator" dynamics O(n^2). The former may `start` at the best connected
    "vertex", which takes far fewer steps than emptying the "barycentre".

    `labels_` numbers the clusters in the order found, and items with no similarity to any other
    left become singletons. `cohesions_` has each cluster's x'Ax, and `memberships_` each item's x.
    """

    affinity: Literal["rbf", "precomputed"] = "rbf"
    gamma: float = 1.0
    dynamics: Literal["infection", "replicator"] = "infection"
    start: Literal["barycentre", "vertex"] = "barycentre"
    tolerance: float = 1e-8

    def fit(self, X: np.ndarray, y: None = None) -> Self:
        if (self.dynamics, self.start) not in _SETTINGS:
            raise ValueError(f"dynamics and start must be one of {_SETTINGS}")
        similarities = self._similarities(validate_data(self, X, dtype=np.float64))
        self.labels_, self.memberships_, self.cohesions_ = peel_off(
            similarities, self.dynamics, self.start, self.tolerance
        )
        return self

    def _similarities(self, X: np.ndarray) -> np.ndarray:
        if self.affinity == "rbf":
            distances = euclidean_distances(X, squared=True)
            return np.exp(-self.gamma * distances / (distances.mean() or 1))
        if self.affinity != "precomputed":
            raise ValueError(f'affinity must be "rbf" or "precomputed", not {self.affinity!r}')
        if X.shape[0] != X.shape[1] or X.min() < 0 or not np.allclose(X, X.T):
            raise ValueError("similarities must be square, symmetric and not negative")
        return X.copy()

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.affinity == "precomputed"
        return tags


_SETTINGS = (("infection", "barycentre"), ("infection", "vertex"), ("replicator", "barycentre"))


def peel_off(
    similarities: np.ndarray, dynamics: str, start: str, tolerance: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return labels, memberships and cohesions. The matrix is overwritten."""
    count = len(similarities)
    np.fill_diagonal(similarities, 0)
    unit = similarities.max() or 1.0  # the tolerance is relative to this
    labels, memberships = np.zeros(count, int), np.ones(count)
    cohesions: list[float] = []
    items, remaining = np.arange(count), count
    degrees = similarities.sum(axis=1)  # -inf marks an item that has been peeled off
    while remaining > 1:
        if 3 * remaining < len(items):  # dropping the peeled rows shortens every step
            left = np.flatnonzero(degrees > -np.inf)
            similarities = similarities[left].take(left, axis=1)
            items, degrees = items[left], degrees[left]
        hub, peeled = degrees.argmax(), degrees == -np.inf
        if degrees[hub] <= tolerance * unit:
            break
        if start == "vertex":
            shares, payoffs = np.zeros(len(items)), similarities[hub].copy()
            shares[hub] = 1
        else:
            # A slight tilt, since the barycentre of equal clusters is a saddle point.
            shares = np.linspace(1.001, 1, len(items)) * ~peeled
            shares /= shares.sum()
            payoffs = similarities @ shares
        if dynamics == "replicator":
            _replicate(similarities, shares, tolerance)
        else:
            payoffs[peeled] = -np.inf
            _infect(similarities, shares, payoffs, tolerance * unit)
        (members,) = (shares > min(1e-4, 0.1 / count)).nonzero()
        rows, weights = similarities[members], shares[members]
        labels[items[members]], memberships[items[members]] = len(cohesions), weights
        cohesions.append(weights @ rows[:, members] @ weights)
        degrees -= rows.sum(axis=0)
        degrees[members] = -np.inf
        remaining -= len(members)
    labels[items[degrees > -np.inf]] = len(cohesions) + np.arange(remaining)
    return labels, memberships, np.concatenate([cohesions, np.zeros(remaining)])


def _replicate(similarities: np.ndarray, shares: np.ndarray, tolerance: float) -> None:
    for _ in range(_MOST_STEPS):
        grown = shares * (similarities @ shares)
        grown /= grown.sum()
        grown[grown < 1e-100] = 0  # subnormal numbers are very slow
        moved = np.linalg.norm(grown - shares)
        shares[:] = grown
        if moved < tolerance:
            break


@numba.njit(cache=True, nogil=True, error_model="numpy")
def _infect(
    similarities: np.ndarray, shares: np.ndarray, payoffs: np.ndarray, tolerance: float
) -> None:
    """Move the shares x to an equilibrium. `payoffs` is Ax, and -inf for items to leave out."""
    count = len(shares)
    for _ in range(_MOST_STEPS + count):
        best, worst, highest, lowest, mean = 0, 0, -np.inf, np.inf, 0.0
        for k in range(count):
            if payoffs[k] > highest:
                best, highest = k, payoffs[k]
            if shares[k] > 0:
                mean += shares[k] * payoffs[k]
                if payoffs[k] < lowest:
                    worst, lowest = k, payoffs[k]
        if highest - lowest <= tolerance:
            break
        # Towards the fittest item, or away from the least fit member until it dies out.
        infects = highest - mean >= mean - lowest
        item = best if infects else worst
        bound = 1.0 if infects else shares[item] / (shares[item] - 1)
        curvature = mean - 2 * payoffs[item]
        step = bound
        if curvature < 0 and abs((payoffs[item] - mean) / curvature) < abs(bound):
            step = (mean - payoffs[item]) / curvature
        for k in range(count):
            shares[k] *= 1 - step
            payoffs[k] = (1 - step) * payoffs[k] + step * similarities[item, k]
        shares[item] = 0.0 if step == bound and not infects else shares[item] + step
