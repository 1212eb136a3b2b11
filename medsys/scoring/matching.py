"""Pairs detected intervals with true ones. Intervals are rows that begin with start and end."""

from bisect import bisect, bisect_left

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
    return assign(rows, partners, overlaps, found[:, 2], least_overlap) >= 0


def assign(
    rows: np.ndarray, partners: np.ndarray, overlaps: np.ndarray, scores: np.ndarray, least: float
) -> np.ndarray:
    """Return the interval that each detection takes, or -1, given the pairs that overlap."""
    pairs = np.flatnonzero(overlaps >= least - _ROUNDING)
    pairs = pairs[
        np.lexsort((partners[pairs], -overlaps[pairs], rows[pairs], -scores[rows[pairs]]))
    ]
    matched, taken = [-1] * len(scores), set()
    for row, partner in zip(rows[pairs].tolist(), partners[pairs].tolist(), strict=True):
        if matched[row] < 0 and partner not in taken:
            matched[row] = partner
            taken.add(partner)
    return np.array(matched, int)


class Occupied:
    """Intervals that do not overlap, taken one at a time."""

    def __init__(self) -> None:
        self._borders: list[float] = []

    def is_free(self, start: float, end: float) -> bool:
        """A photo's interval has no length, and is free once."""
        place = bisect(self._borders, start)
        if start == end and start in self._borders[max(place - 1, 0) : place]:
            return False
        return place % 2 == 0 and (place == len(self._borders) or end <= self._borders[place])

    def take(self, start: float, end: float) -> None:
        """Occupy an interval, joining it with any that it overlaps."""
        low, high = bisect_left(self._borders, start), bisect(self._borders, end)
        self._borders[low:high] = [start] * (low % 2 == 0) + [end] * (high % 2 == 0)


def suppress(intervals: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Return, in order of time, the rows left when each yields to a higher one that it overlaps.

    This is greedy non-maximum suppression: a row that has yielded suppresses nothing.
    """
    occupied, kept = Occupied(), []
    order = np.argsort(-scores, kind="stable")
    for row, (start, end) in zip(order.tolist(), intervals[order, :2].tolist(), strict=True):
        if occupied.is_free(start, end):
            occupied.take(start, end)
            kept.append(row)
    rows = np.array(kept, int)
    return rows[np.argsort(intervals[rows, 0], kind="stable")]
