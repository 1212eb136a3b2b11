"""The low-rank matrix of pairwise comparisons that RLF and GRLF recover."""

import numpy as np


def consensus(
    scores: np.ndarray,
    fidelity: float,
    laplacian: np.ndarray | None = None,
    tolerance: float = 1e-2,
) -> np.ndarray:
    """Return the skew-symmetric T, for m items, that minimises the sum of:

    - the nuclear norm of T, times sqrt(m) / fidelity;
    - |T - sign(s_i - s_j)| over all pairs, averaged over the detectors that scored both;
    - tr(T' L T), given a Laplacian L.

    The solver is ADMM on two copies of T, one for each of the first two terms. Comparisons are
    -1, 0 or 1, so their counts stand in for the paper's matrix per detector.
    """
    lower_pull, upper_pull, outer_pull = _slopes(scores)
    threshold = len(scores) ** 0.5 / fidelity
    if laplacian is not None:
        frequencies, basis = np.linalg.eigh(laplacian.astype(np.float32))
        damping = 2 / (2 + frequencies[:, None] + frequencies)
    agreed = -(lower_pull + upper_pull) / 2
    debts = np.zeros((2, *agreed.shape), np.float32)
    for _ in range(500):
        wanted = agreed - debts[1]
        faithful = (
            np.minimum(wanted + outer_pull + 1, 0)
            + np.clip(wanted - lower_pull, -1, 0)
            + np.clip(wanted - upper_pull, 0, 1)
            + np.maximum(wanted - outer_pull - 1, 0)
        )
        copies = np.array([_shrink_singular_values(agreed - debts[0], threshold), faithful])
        debts += 1.6 * copies - 0.6 * agreed  # over-relaxation
        previous, agreed = agreed, debts.mean(axis=0)
        if laplacian is not None:
            agreed = basis @ (basis.T @ agreed @ basis * damping) @ basis.T
        debts -= agreed
        change = max(np.linalg.norm(copies - agreed), np.linalg.norm(agreed - previous))
        if change < tolerance * len(scores):
            break
    return (agreed - agreed.T) / 2


def _slopes(scores: np.ndarray) -> np.ndarray:
    """Return the slopes of each pair's mean absolute error in (-1, 0), in (0, 1) and above 1."""
    wins = np.zeros((len(scores), len(scores)), np.float32)
    for column in scores.T:
        wins += column[:, None] > column
    present = (~np.isnan(scores)).astype(np.float32)
    voters = present @ present.T
    return np.array([2 * wins.T - voters, voters - 2 * wins, voters]) / np.maximum(voters, 1)


def _shrink_singular_values(matrix: np.ndarray, threshold: float) -> np.ndarray:
    # The eigenvectors of M'M cost a fraction of an SVD, and only large values survive.
    squares, vectors = np.linalg.eigh(matrix.T @ matrix)
    kept = squares > threshold**2
    vectors = vectors[:, kept]
    return (matrix @ vectors * (1 - threshold / np.sqrt(squares[kept]))) @ vectors.T
