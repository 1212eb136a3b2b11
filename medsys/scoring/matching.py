"""Pairs detected intervals with true ones. Intervals are rows that begin with start and end."""

import numpy as np

_ROUNDING = 1e-9


def ranges(firsts: np.ndarray, ends: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return every pair (i, j) with `firsts[i] <= j < ends[i]`, as two arrays."""
    counts = np.maximum(ends - firsts, 0)
    rows = np.repeat(np.arange(len(counts)), counts)
    return rows, np.arange(counts.sum()) + (firsts - counts.cumsum() + counts)[rows]


def overlapping(some: np.ndarray, others: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the two row numbers of each pair that overlaps, and its intersection over union."""
    order = np.argsort(others[:, 0], kind="stable")
    starts, ends = others[order, 0], others[order, 1]
    rows, places = ranges(
        np.maximum.accumulate(ends).searchsorted(some[:, 0], "right"),
        starts.searchsorted(some[:, 1], "left"),
    )
    shared = np.minimum(some[rows, 1], ends[places]) - np.maximum(some[rows, 0], starts[places])
    spanned = np.maximum(some[rows, 1], ends[places]) - np.minimum(some[rows, 0], starts[places])
    kept = shared > 0
    return rows[kept], order[places[kept]], shared[kept] / spanned[kept]


def match(found: np.ndarray, true: np.ndarray, least_overlap: float) -> np.ndarray:
    """Say which detections (n, 3) of start, end and score are hits.

    From the highest score down, each takes the free true interval that it overlaps most.
    """
    rows, partners, overlaps = overlapping(found, true)
    enough = np.flatnonzero(overlaps >= least_overlap - _ROUNDING)
    starts, ends, scores = found[rows[enough]].T
    enough = enough[np.lexsort((-overlaps[enough], rows[enough], ends, starts, -scores))]
    hits, taken = np.zeros(len(found), bool), set()
    for row, partner in zip(rows[enough].tolist(), partners[enough].tolist(), strict=True):
        if not hits[row] and partner not in taken:
            hits[row] = True
            taken.add(partner)
    return hits
