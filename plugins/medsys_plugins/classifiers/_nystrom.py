"""Explicit features for any kernel, which stand in for a Gram matrix that is too large."""

import numpy as np
from scipy import linalg

from medsys.contracts.kernels import Kernel
from medsys_plugins.classifiers._bases import Basis, Expansion, compact, row_blocks
from medsys_plugins.classifiers._problem import Problem, Solution
from medsys_plugins.kernels._vectors import SeriesKernel, feature_variance, spread_rows
from medsys_plugins.kernels.linear import LinearKernel


def feature_basis(kernel: Kernel, vectors: np.ndarray, problem: Problem, landmarks: int) -> Basis:
    """Return centred features whose products are the kernel, exactly if all items are landmarks.

    Landmarks span the linear term of long vectors badly. So where a kernel has explicit features
    for that term, they are used, in place of up to half the landmarks.
    """
    items, length = vectors.shape
    if isinstance(kernel, LinearKernel) and (length <= items or landmarks < items):
        return _nystrom_basis(kernel, vectors, problem, 0, kernel)
    if isinstance(kernel, SeriesKernel) and landmarks < items and length <= 2 * landmarks:
        return _nystrom_basis(
            kernel, vectors, problem, max(landmarks - length, landmarks // 2), kernel
        )
    return _nystrom_basis(kernel, vectors, problem, landmarks, None)


def _nystrom_basis(
    kernel: Kernel,
    vectors: np.ndarray,
    problem: Problem,
    most_landmarks: int,
    series: SeriesKernel | None,
) -> Basis:
    """Project what the explicit features leave on landmarks (Williams and Seeger 2001)."""

    def explicit(block: np.ndarray) -> np.ndarray:
        return series.linear_features(block) if series else np.zeros((len(block), 0))

    rows = _choose_landmarks(problem.signs > 0, most_landmarks)
    factor, order = _pivoted_factor(kernel, vectors[rows], explicit(vectors[rows]))
    rows, rank = rows[order], factor.shape[1]
    kept, triangle = rows[:rank], np.asfortranarray(factor[:rank])
    landmark_features = explicit(vectors[kept])
    features = np.empty((len(vectors), rank + landmark_features.shape[1]), np.float32)
    features[rows, :rank] = factor
    del factor
    for block in row_blocks(*vectors.shape):
        features[block, rank:] = explicit(vectors[block])
    others = np.setdiff1d(np.arange(len(vectors)), rows)
    for block in row_blocks(len(others) if rank else 0, rank):
        remainder = kernel(vectors[others[block]], vectors[kept])
        if series:
            remainder -= features[others[block], rank:] @ landmark_features.T
        features[others[block], :rank] = linalg.solve_triangular(
            triangle, remainder.T, lower=True, overwrite_b=True, check_finite=False
        ).T
    centre, length = _normalise(features)

    def expand(solution: Solution) -> Expansion:
        weights = solution.weights / length
        intercepts = solution.intercepts - centre @ weights
        duals = linalg.solve_triangular(triangle, weights[:rank], lower=True, trans="T")
        if series:
            return Expansion(kept, duals, weights[rank:] - landmark_features.T @ duals, intercepts)
        return compact(kernel, vectors, kept, duals, intercepts)

    if len(rows) == len(vectors):
        return Basis(features, expand)
    # Labels chose the landmarks, so each must carry no weight in the fit that holds it out.
    barred = [
        _directions_of(triangle, np.flatnonzero(out[kept]), features.shape[1])
        for out in problem.held_out
    ]
    return Basis(features, expand, barred)


def _choose_landmarks(positive: np.ndarray, count: int) -> np.ndarray:
    """Return `count` rows, of which up to three quarters are positives of each event in turn.

    A rare event's examples carry most of its weight in the exact solution.
    """
    turns = np.where(positive, positive.cumsum(axis=1), np.inf).min(axis=0)
    first = np.argsort(turns, kind="stable")[: min(count * 3 // 4, np.isfinite(turns).sum())]
    others = np.setdiff1d(np.arange(len(turns)), first)
    return np.concatenate([first, others[spread_rows(len(others), count - len(first))]])


def _directions_of(triangle: np.ndarray, landmarks: np.ndarray, length: int) -> np.ndarray:
    """Return orthonormal columns to which weights are orthogonal if these landmarks are unused."""
    directions = np.zeros((length, len(landmarks)), np.float32)
    if len(landmarks):
        units = np.equal.outer(np.arange(len(triangle)), landmarks).astype(triangle.dtype)
        spanning = linalg.solve_triangular(triangle, units, lower=True, check_finite=False)
        directions[: len(triangle)] = linalg.qr(spanning, mode="economic")[0]
    return directions


def _pivoted_factor(
    kernel: Kernel, landmarks: np.ndarray, explicit: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return a Cholesky factor and its order of rows. Landmarks that others span get no column."""
    if not len(landmarks):
        return np.zeros((0, 0)), np.zeros(0, int)
    gram = np.asarray(kernel(landmarks, landmarks), np.float64)
    negligible = 1e-6 * feature_variance(gram)
    gram -= explicit @ explicit.T
    gram[np.diag_indices_from(gram)] += negligible / 10  # an all-zero matrix keeps one landmark
    factor, pivots, rank, _ = linalg.lapack.dpstrf(gram.T, negligible, lower=True, overwrite_a=True)
    return np.tril(factor[:, :rank]), pivots - 1


def _normalise(features: np.ndarray) -> tuple[np.ndarray, float]:
    """Centre and scale in place, and return the centre and the divisor."""
    centre = features.mean(axis=0, dtype=np.float64).astype(np.float32)
    features -= centre
    length = float(np.sqrt(np.vecdot(features, features).mean()))
    if length <= 1e-5 * np.linalg.norm(centre):  # the items are all alike
        length = 1.0
    features /= length
    return centre, length
