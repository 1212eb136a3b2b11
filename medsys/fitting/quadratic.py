"""A Newton step under bounds: a quadratic programme with non-negative variables."""

import numpy as np

_MOST_EXCHANGES = 25


def solve_non_negative(matrix: np.ndarray, target: np.ndarray, free: np.ndarray) -> np.ndarray:
    """Minimise `v'Av / 2 - b'v` over v >= 0, for a positive definite A.

    `free` guesses which variables end above zero. Block principal pivoting (Judice and Pires
    1994) mends all wrong guesses at once, so a good guess costs one or two factorisations.
    """
    from scipy.linalg import cholesky, lapack, solve_triangular  # scoring needs no solver
    from scipy.optimize import nnls

    slack = 1e-12 * np.abs(target).max(initial=0)
    for _ in range(_MOST_EXCHANGES):
        solution = np.zeros(len(target))
        if (rows := np.flatnonzero(free)).size:
            block = matrix.take(rows, axis=0).take(rows, axis=1)
            _, solution[rows], failed = lapack.dposv(
                block.T, target[rows], lower=True, overwrite_a=True
            )
            if failed:
                break
        wrong = np.where(free, solution < 0, matrix @ solution < target - slack)
        if not wrong.any():
            return solution
        free = free ^ wrong
    # Block pivoting can cycle. Lawson and Hanson's method is slower, but always ends.
    root = cholesky(matrix)
    return nnls(root, solve_triangular(root, target, trans="T"), maxiter=30 * len(target))[0]
