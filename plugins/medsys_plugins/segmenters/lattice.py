"""Sums over all the ways to choose candidate segments that do not overlap.

Candidates are rows of start and end, in steps.
"""

import numba
import numpy as np


class Lattice:
    """The forward-backward algorithm of a semi-Markov model, on candidates alone."""

    def __init__(self, candidates: np.ndarray) -> None:
        starts, ends = candidates.T
        self._sweeps = [_in_order(starts, ends), _in_order(-ends, -starts)]

    def marginals(self, scores: np.ndarray) -> tuple[np.ndarray, float]:
        """Return each candidate's probability, and the log of the sum over all choices."""
        logs = scores.copy()
        for order, before in self._sweeps:
            totals = _log_totals(scores[order], before[order])
            logs += totals[before]
        return np.exp(logs - totals[-1]), float(totals[-1])


def _in_order(starts: np.ndarray, ends: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the order by end, and for each candidate how many have ended at its start."""
    order = np.argsort(ends, kind="stable")
    return order, np.searchsorted(ends[order], starts, "right")


@numba.njit(cache=True, nogil=True)
def _log_totals(scores: np.ndarray, before: np.ndarray) -> np.ndarray:
    totals = np.zeros(len(scores) + 1)
    for at in range(len(scores)):
        totals[at + 1] = np.logaddexp(totals[at], totals[before[at]] + scores[at])
    return totals
