"""Three ways to put training vectors before a solver, and to turn its weights into a model."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from scipy import linalg

from medsys.contracts.kernels import Kernel
from medsys_plugins.classifiers._problem import Solution
from medsys_plugins.kernels._vectors import feature_variance, spread_rows
from medsys_plugins.kernels.linear import LinearKernel

_BLOCK_VALUES = 2**23


@dataclass(frozen=True)
class Expansion:
    """score(x) = k(x, vectors[rows]) @ weights + intercepts; without rows, embed(x) replaces k."""

    rows: np.ndarray | None
    weights: np.ndarray
    intercepts: np.ndarray


@dataclass(frozen=True)
class Basis:
    """A Gram matrix or features, centred and with unit variance, so one penalty suits all."""

    values: np.ndarray
    expand: Callable[[Solution], Expansion]


def row_blocks(count: int, width: int) -> Iterator[slice]:
    height = max(1, _BLOCK_VALUES // max(width, 1))
    return (slice(start, start + height) for start in range(0, count, height))


def gram_basis(kernel: Kernel, vectors: np.ndarray) -> Basis:
    """For solvers whose dual weights sum to zero, which makes centring needless."""
    gram = np.asarray(kernel(vectors, vectors), np.float64)
    variance = feature_variance(gram)
    gram /= variance

    def expand(solution: Solution) -> Expansion:
        rows = np.flatnonzero(solution.weights.any(axis=1))
        return Expansion(rows, solution.weights[rows] / variance, solution.intercepts)

    return Basis(gram, expand)


def primal_basis(kernel: LinearKernel, vectors: np.ndarray) -> Basis:
    features = np.empty(vectors.shape, np.float32)
    for block in row_blocks(*vectors.shape):
        features[block] = kernel.embed(vectors[block])
    restore = _normalise(features)
    return Basis(features, lambda solution: Expansion(None, *restore(solution)))


def nystrom_basis(kernel: Kernel, vectors: np.ndarray, most_landmarks: int) -> Basis:
    """Project on the span of some items (Williams and Seeger 2001); on all items it is exact."""
    rows = spread_rows(len(vectors), most_landmarks)
    landmarks = vectors[rows] if len(rows) < len(vectors) else vectors
    gram = np.asarray(kernel(landmarks, landmarks), np.float64)
    negligible = 1e-6 * feature_variance(gram)
    gram[np.diag_indices_from(gram)] += negligible / 10  # an all-zero matrix keeps one landmark
    # Pivoting drops the landmarks that others already span.
    factor, pivots, rank, _ = linalg.lapack.dpstrf(gram.T, negligible, lower=True, overwrite_a=True)
    factor = np.tril(factor[:, :rank])
    rows, triangle = rows[pivots - 1], np.asfortranarray(factor[:rank])
    features = np.empty((len(vectors), rank), np.float32)
    features[rows] = factor
    del gram, factor
    others = np.setdiff1d(np.arange(len(vectors)), rows)
    rows = rows[:rank]
    landmarks = vectors[rows]
    for block in row_blocks(len(others), rank):
        similarities = kernel(vectors[others[block]], landmarks).T
        features[others[block]] = linalg.solve_triangular(
            triangle, similarities, lower=True, overwrite_b=True, check_finite=False
        ).T
    restore = _normalise(features)

    def expand(solution: Solution) -> Expansion:
        weights, intercepts = restore(solution)
        weights = linalg.solve_triangular(triangle, weights, lower=True, trans="T")
        return Expansion(rows, weights, intercepts)

    return Basis(features, expand)


def _normalise(features: np.ndarray) -> Callable[[Solution], tuple[np.ndarray, np.ndarray]]:
    """Centre and scale in place. Return what gives weights and intercepts for the original."""
    centre = features.mean(axis=0, dtype=np.float64).astype(np.float32)
    features -= centre
    length = float(np.sqrt(np.vecdot(features, features).mean()))
    if length <= 1e-5 * np.linalg.norm(centre):  # the items are all alike
        length = 1.0
    features /= length

    def restore(solution: Solution) -> tuple[np.ndarray, np.ndarray]:
        weights = solution.weights / length
        return weights, solution.intercepts - centre @ weights

    return restore
