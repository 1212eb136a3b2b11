"""The pairwise ranking objective of Ma et al. and its solvers. No solver lists the pairs."""

from collections.abc import Iterator

import numpy as np
from scipy import sparse
from scipy.optimize import brentq

from medsys.fitting.quadratic import solve_non_negative

_MOST_NEWTON_STEPS = 50
_TOLERANCE = 1e-6
_BLOCK_ROWS = 4096


def node_matrix(positions: np.ndarray, n_bins: int) -> sparse.csr_array:
    """Encode positions (items, detectors) in [0, n_bins] as shares of the two nearest nodes."""
    items, detectors = positions.shape
    below = np.minimum(positions.astype(np.int32), n_bins - 1)
    fraction = positions - below
    below += np.arange(detectors, dtype=np.int32) * (n_bins + 1)
    return sparse.csr_array(
        (
            np.stack([1 - fraction, fraction], axis=2).ravel(),
            np.stack([below, below + 1], axis=2).ravel(),
            np.arange(items + 1) * 2 * detectors,
        ),
        shape=(items, detectors * (n_bins + 1)),
    )


def node_values(increments: np.ndarray) -> np.ndarray:
    """Return the curves' values at their nodes, from the increments (..., bins) between them."""
    return np.cumulative_sum(increments, axis=-1, include_initial=True)


class PairwiseHinge:
    """`|w|^2 / 2 + c * mean over pairs of max(0, 1 - margin)^p`, for increments w."""

    def __init__(self, positives: np.ndarray, negatives: np.ndarray, n_bins: int) -> None:
        self.shape = (positives.shape[1], n_bins)
        self._lifts = np.triu(np.ones((n_bins, n_bins + 1)), 1)
        self._pairs = len(positives) * len(negatives)
        # The work of a step grows with the first class, and the objective is symmetric.
        self._sign = 1 if len(positives) <= len(negatives) else -1
        few, many = (positives, negatives)[:: self._sign]
        self._few, self._many = node_matrix(few, n_bins), node_matrix(many, n_bins)

    def newton(self, c: float, start: np.ndarray | None = None) -> Iterator[np.ndarray]:
        """Yield the iterates for p = 2; the last is the optimum."""
        weight = 2 * c / self._pairs
        increments = np.zeros(self.shape) if start is None else start
        for _ in range(_MOST_NEWTON_STEPS):
            few, many = self._fused(increments)
            outer, total = self._active_sums(few, many)
            outer *= weight
            outer.flat[:: len(outer) + 1] += 1
            guess = increments.ravel() > 0 if increments.any() else total > 0
            goal = solve_non_negative(outer, weight * total, guess).reshape(self.shape)
            step = goal - increments
            length = self._step_length(increments, step, few, many, weight)
            increments = goal if length == 1 else increments + length * step
            yield increments
            if length * np.linalg.norm(step) < _TOLERANCE:
                return

    def pegasos(
        self, c: float, rng: np.random.Generator, rounds: int = 10, steps: int = 30
    ) -> Iterator[np.ndarray]:
        """Yield, for p = 1, the mean iterate of each round of projected steps on 256 pairs."""
        batch = 256
        width = 2 * self.shape[0]
        few, many = (
            (rows.indices.reshape(-1, width), rows.data.reshape(-1, width))
            for rows in (self._few, self._many)
        )
        increments, mean = np.zeros(self.shape), np.zeros(self.shape)
        for step in range(1, rounds * steps + 1):
            first, second = (rng.integers(len(nodes), size=batch) for nodes, _ in (few, many))
            nodes = np.hstack([few[0][first], many[0][second]])
            shares = self._sign * np.hstack([few[1][first], -many[1][second]])
            values = node_values(increments).ravel()
            active = (values[nodes] * shares).sum(axis=1) < 1
            pull = np.bincount(nodes[active].ravel(), shares[active].ravel(), len(values))
            increments = np.maximum(
                increments + (c / batch * self._to_increments(pull) - increments) / step, 0
            )
            # The optimum lies within this radius; projecting onto it tames the first steps.
            increments /= max(1, np.linalg.norm(increments) / np.sqrt(c))
            mean = mean + (increments - mean) * 4 / (step + 3)
            if step % steps == 0:
                yield mean

    def _fused(self, increments: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        values = self._sign * node_values(increments).ravel()
        return self._few @ values, self._many @ values

    def _to_increments(self, at_nodes: np.ndarray) -> np.ndarray:
        """Turn the first axis from nodes into (detectors, bins). A bin lifts all later nodes."""
        blocks = at_nodes.reshape(self.shape[0], self.shape[1] + 1, -1)
        return (self._lifts @ blocks).reshape(*self.shape, *at_nodes.shape[1:])

    def _active_sums(self, few: np.ndarray, many: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the sums of d d' and of d over the pairs whose margin is below 1."""
        order, reach, partners = _partners(few, many)
        few_rows = self._few[order]
        # A row of `many` pairs with the first `reach` rows of `few`: a prefix sum serves them all.
        by_reach = np.argsort(reach, kind="stable")[np.count_nonzero(reach == 0) :]
        many_rows, reach = self._many[by_reach], reach[by_reach]
        outer = _weighted_gram(few_rows, partners) + _weighted_gram(many_rows, reach)
        prefix = np.zeros(few_rows.shape[1])
        for start in range(0, len(few), _BLOCK_ROWS):
            prefixes = prefix + np.cumsum(few_rows[start : start + _BLOCK_ROWS].toarray(), axis=0)
            prefix = prefixes[-1]
            bounds = np.searchsorted(reach, start + np.arange(len(prefixes) + 1), side="right")
            entries = slice(*many_rows.indptr[bounds[[0, -1]]])
            sums = sparse.csr_array(
                (
                    many_rows.data[entries],
                    many_rows.indices[entries],
                    many_rows.indptr[bounds] - entries.start,
                ),
                shape=prefixes.shape,
            ).toarray()
            cross = sums.T @ prefixes
            outer -= cross
            outer -= cross.T
        size = self.shape[0] * self.shape[1]
        half = self._to_increments(outer).reshape(size, -1)
        total = self._sign * self._to_increments(partners @ few_rows - reach @ many_rows)
        return self._to_increments(half.T).reshape(size, size), total.ravel()

    def _step_length(
        self,
        increments: np.ndarray,
        step: np.ndarray,
        few: np.ndarray,
        many: np.ndarray,
        weight: float,
    ) -> float:
        """Return the length in [0, 1] that minimises the objective along the step."""
        few_step, many_step = self._fused(step)

        def slope(length: float) -> float:
            first, second = few + length * few_step, many + length * many_step
            order, reach, partners = _partners(first, second)
            first, first_step = first[order] - 1, few_step[order]
            sums = node_values(np.stack([first, first_step]))[:, reach]
            loss = partners @ (first * first_step) + reach @ (second * many_step)
            loss -= sums[0] @ many_step + sums[1] @ second
            return float(np.vdot(increments + length * step, step) + weight * loss)

        if slope(1.0) <= 0 or slope(0.0) >= 0:
            return 1.0
        return brentq(slope, 0.0, 1.0, xtol=1e-2)


def _partners(few: np.ndarray, many: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the order of `few`, then the counts of active partners of `many` and sorted `few`."""
    order = np.argsort(few)
    reach = np.searchsorted(few[order] - 1, many)
    partners = len(many) - np.cumsum(np.bincount(reach, minlength=len(few) + 1))[:-1]
    return order, reach, partners


def _weighted_gram(rows: sparse.csr_array, weights: np.ndarray) -> np.ndarray:
    scaled = rows.copy()
    scaled.data *= np.repeat(weights, np.diff(rows.indptr))
    return (rows.T @ scaled).toarray()
