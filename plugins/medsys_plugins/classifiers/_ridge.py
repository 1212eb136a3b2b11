"""Kernel ridge regression with a free intercept, and its held-out fits in closed form."""

import numpy as np
from scipy import linalg

from medsys.errors import MedsysError
from medsys_plugins.classifiers._problem import Problem, Solution


def solve_ridge(gram: np.ndarray, problem: Problem, penalty: float) -> Solution:
    """Minimise (squared error + penalty |w|^2) / 2 for every fit and event.

    With A the matrix that turns targets into dual weights a, leaving out the rows f changes the
    weights by -A[:, f] inv(A[f, f]) a[f]. Events known on the same items share one A.
    """
    weights = np.zeros(problem.targets.shape)
    patterns: dict[bytes, list[int]] = {}
    for event in np.flatnonzero(problem.learnable[-1]):
        patterns.setdefault((problem.signs[event] != 0).tobytes(), []).append(int(event))
    for events in map(np.array, patterns.values()):
        known = np.flatnonzero(problem.signs[events[0]])
        operator = _dual_operator(gram[np.ix_(known, known)], penalty)
        final = problem.signs[np.ix_(events, known)] @ operator
        for fit in np.flatnonzero(problem.learnable[:, events].any(axis=1)):
            out = np.flatnonzero(problem.held_out[fit, known])
            rows = operator[out]
            change = np.linalg.solve(rows[:, out], final[:, out].T).T @ rows
            weights[fit][np.ix_(events, known)] = final - change
    seen = problem.targets != 0
    weights *= seen
    scores = (weights.reshape(-1, len(gram)) @ gram).reshape(weights.shape)
    intercepts = ((problem.targets - scores) * seen).sum(axis=2) / np.maximum(seen.sum(axis=2), 1)
    return Solution(weights[-1].T, intercepts[-1], scores + intercepts[..., None])


def _dual_operator(gram: np.ndarray, penalty: float) -> np.ndarray:
    """Return inv(gram + penalty I), restricted to weights that sum to zero. Overwrites `gram`."""
    gram[np.diag_indices_from(gram)] += penalty
    factor, failed = linalg.lapack.dpotrf(gram.T, overwrite_a=True)
    if failed:
        raise MedsysError("kernel-ridge needs a positive semi-definite kernel, and this one is not")
    inverse, _ = linalg.lapack.dpotri(factor, overwrite_c=True)
    inverse += np.triu(inverse, 1).T
    sums = inverse.sum(axis=0)
    return linalg.blas.dger(-1 / sums.sum(), sums, sums, a=inverse, overwrite_a=True).T
