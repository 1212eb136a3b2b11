"""The intervals of many recordings as arrays, so that no measure loops over files or steps."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from medsys.scoring.matching import ranges
from medsys.scoring.metrics import missing_last

ROUNDING = 1e-9
"""A ratio of lengths that misses a limit by less than this has reached it."""


class Intersections(NamedTuple):
    """The pairs of intervals that share time: each one's row in its timeline, and how much."""

    rows: np.ndarray
    other_rows: np.ndarray
    lengths: np.ndarray


@dataclass(frozen=True, eq=False)
class Timeline:
    """Scored intervals, in the order of their recording's number, their start and their end.

    Times stay relative to their recording. Laying a thousand hours end to end would round them
    enough to move an event of milliseconds across a limit.
    """

    recordings: np.ndarray
    starts: np.ndarray
    ends: np.ndarray
    scores: np.ndarray

    @classmethod
    def of(cls, rows: np.ndarray) -> Self:
        """Return the timeline of `rows` (n, 4) of recording, start, end and score, in any order."""
        recordings, starts, ends, scores = rows[np.lexsort(rows.T[::-1])].T
        return cls(recordings.astype(int), starts, ends, missing_last(scores))

    def __len__(self) -> int:
        return len(self.starts)

    @property
    def lengths(self) -> np.ndarray:
        return self.ends - self.starts

    def select(self, mask: np.ndarray) -> "Timeline":
        """Return the intervals for which `mask` is true."""
        return Timeline(
            self.recordings[mask], self.starts[mask], self.ends[mask], self.scores[mask]
        )

    def intersect(self, other: "Timeline") -> Intersections:
        """Return each pair of an interval of this timeline and one of `other` that share time."""
        starts, ends = self._bounds()
        other_starts, other_ends = other._bounds()
        # Of two intervals that meet, one starts within the other; so no pair is tried in vain.
        earlier, other_later = ranges(*other_starts.searchsorted([starts, ends]))
        other_earlier, later = ranges(
            starts.searchsorted(other_starts, "right"), starts.searchsorted(other_ends)
        )
        rows, other_rows = np.r_[earlier, later], np.r_[other_later, other_earlier]
        lengths = np.minimum(self.ends[rows], other.ends[other_rows])
        lengths -= np.maximum(self.starts[rows], other.starts[other_rows])
        kept = lengths > 0
        return Intersections(rows[kept], other_rows[kept], lengths[kept])

    def flatten(self) -> "Timeline":
        """Return the same time as disjoint intervals, each with the top score that covers it."""
        starts, ends = self._bounds()
        edges = np.unique([starts, ends])
        first_edges, last_edges = edges.searchsorted([starts, ends])
        scores = _range_maxima(first_edges, last_edges, self.scores, len(edges))
        covered = np.flatnonzero(~np.isnan(scores))
        return Timeline(
            edges.real[covered].astype(int),
            edges.imag[covered],
            edges.imag[covered + 1],
            scores[covered],
        )

    def _bounds(self) -> tuple[np.ndarray, np.ndarray]:
        """Return starts and ends as keys: NumPy orders complex numbers by the real part first."""
        return self.recordings + 1j * self.starts, self.recordings + 1j * self.ends


def _range_maxima(
    firsts: np.ndarray, ends: np.ndarray, values: np.ndarray, size: int
) -> np.ndarray:
    """Return for each of `size` places the highest value whose range holds it; NaN if none does.

    This is a sparse table run backwards. Two blocks as wide as a power of two cover a range, and
    each block hands its value down to its halves, so deeply nested ranges cost no more than others.
    """
    maxima, widths = np.full(size, np.nan), ends - firsts
    for level in reversed(range(int(widths.max(initial=0)).bit_length())):
        block = 1 << level
        maxima[block:] = np.fmax(maxima[block:], maxima[:-block])
        fitting = widths >> level == 1
        np.fmax.at(maxima, firsts[fitting], values[fitting])
        np.fmax.at(maxima, ends[fitting] - block, values[fitting])
    return maxima
