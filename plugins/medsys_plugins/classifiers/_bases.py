"""Puts training vectors before a solver, and turns its weights into a model."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from medsys.contracts.kernels import Kernel
from medsys_plugins.classifiers._problem import Solution
from medsys_plugins.kernels._vectors import feature_variance
from medsys_plugins.kernels.linear import LinearKernel

_BLOCK_VALUES = 2**23


@dataclass(frozen=True)
class Expansion:
    """score(x) = k(x, vectors[rows]) weights + linear_features(x) linear_weights + intercepts."""

    rows: np.ndarray
    weights: np.ndarray
    linear_weights: np.ndarray | None
    intercepts: np.ndarray


@dataclass(frozen=True)
class Basis:
    """A Gram matrix or features with unit variance, so that one range of penalties suits all."""

    values: np.ndarray
    expand: Callable[[Solution], Expansion]
    barred: Sequence[np.ndarray] = ()  # per fit, orthonormal directions that it must not use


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
        return compact(
            kernel, vectors, rows, solution.weights[rows] / variance, solution.intercepts
        )

    return Basis(gram, expand)


def compact(
    kernel: Kernel, vectors: np.ndarray, rows: np.ndarray, duals: np.ndarray, intercepts: np.ndarray
) -> Expansion:
    """Fold a linear kernel's vectors into one per event."""
    if not isinstance(kernel, LinearKernel):
        return Expansion(rows, duals, None, intercepts)
    weights = np.zeros((vectors.shape[1], len(intercepts)))
    for block in row_blocks(len(rows), vectors.shape[1]):
        weights += kernel.linear_features(vectors[rows[block]]).T @ duals[block]
    return Expansion(rows[:0], duals[:0], weights, intercepts)
