"""Ranks the moments of an open index: roughly by their SimHashes, then closely by their vectors."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from medsys.contracts.tracks import Interval
from medsys.retrieval.layout import WINDOW_S, WINDOWING, fills_a_hit
from medsys.retrieval.relevance import GRAPH_NODES, direction, score_all
from medsys.retrieval.simhash import SimHashes
from medsys.retrieval.store import Store
from medsys.retrieval.whitening import unit
from medsys.scoring.matching import Occupied, ranges

_WINDOWS_AT_ONCE = 3000
_SAME_MOMENT = 0.8  # of the best window's likeness
_LONGEST_MOMENT_S = 15.0
_WINDOWS_PER_MOMENT = 8  # so many, evenly spread, stand for a long one


class Moment(NamedTuple):
    """An interval of the content with this hash. A photo's starts and ends at 0."""

    digest: str
    interval: Interval


_Taken = defaultdict[str, Occupied]


class Query(NamedTuple):
    vectors: np.ndarray
    """The examples' compact vectors. Only the views that some right one has are compared."""
    right: np.ndarray
    length_s: float = 0.0
    """Of the moments, and no less than a window. With zero, they last while they look alike."""

    @property
    def views(self) -> np.ndarray:
        return ~np.isnan(self.vectors[self.right, :, 0]).all(axis=0)


class Finder:
    def __init__(self, store: Store) -> None:
        self.store = store
        self._hashes = SimHashes(store)

    def vectors(self, moments: Sequence[Moment]) -> np.ndarray:
        """Return the mean compact vector of the windows most within each moment; NaN if none."""
        layout = self.store.layout
        means = np.full((len(moments), len(layout.views), layout.width), np.nan, np.float32)
        with self.store.database.transaction():
            hashes = self._current()
            for mean, (digest, (start_s, end_s)) in zip(means, moments, strict=True):
                rows = hashes.rows_of.get(digest, slice(0, 0))
                starts_s, ends_s = hashes.spans_s[rows].T
                shared_s = np.minimum(ends_s, end_s) - np.maximum(starts_s, start_s)
                if (shared_s >= 0).any():
                    ids = hashes.ids[rows][shared_s > shared_s.max() - 0.01]
                    vectors = self.store.windows(ids[:: _stride(len(ids))])[1]
                    counts = (~np.isnan(vectors[:, :, :1])).sum(axis=0)
                    np.divide(np.nansum(vectors, axis=0), counts, out=mean, where=counts > 0)
        return means

    def embed(self, vectors: np.ndarray, query: Query) -> np.ndarray:
        """Return compact vectors as rows of length one, in the views that a query compares."""
        embedded = self._hashes.whitening.embed(vectors)[:, query.views]
        return unit(embedded.reshape(len(vectors), -1))

    def rank(
        self, query: Query, top: int, without: Iterable[Moment] = (), skipped: Collection[str] = ()
    ) -> list[tuple[Moment, float]]:
        """Return the best moments with their scores, best first. None overlaps another.

        Args:
            query: What to look for.
            top: How many to return at most.
            without: No moment overlaps these.
            skipped: The hashes of contents to pass over.
        """
        with self.store.database.transaction():
            hashes = self._current()
            known = self.embed(query.vectors, query)
            toward = direction(known, query.right)
            by_view = np.zeros(query.vectors.shape[1:], np.float32)
            by_view[query.views] = toward.reshape(query.views.sum(), -1)
            likeness = hashes.estimate(by_view)
            for digest in hashes.rows_of.keys() & skipped:
                likeness[hashes.rows_of[digest]] = -np.inf
            taken = _Taken(Occupied)
            for digest, interval in without:
                taken[digest].take(*interval)
            candidates = self._of_one_length if query.length_s else self._of_any_length
            moments: list[Moment] = []
            scores: list[float] = []
            for found, peaks in candidates(query, toward, likeness, taken):
                if not moments:
                    scores, beyond = score_all(known, query.right, peaks)
                else:
                    scores += (peaks @ beyond).tolist()
                moments += found
                if len(moments) >= top:
                    break
        return sorted(zip(moments, scores, strict=True), key=lambda pair: -pair[1])[:top]

    def _current(self) -> SimHashes:
        if self._hashes.revision != self.store.revision:
            self._hashes = SimHashes(self.store)
        return self._hashes

    def _of_any_length(
        self, query: Query, toward: np.ndarray, likeness: np.ndarray, taken: _Taken
    ) -> Iterator[tuple[list[Moment], np.ndarray]]:
        """Yield ever worse batches of moments, each with its best window."""
        for rows in _best_first(likeness):
            windows = self.embed(self.store.windows(self._hashes.ids[rows])[1], query)
            found = dict(self._moments(rows, windows @ toward, taken))
            yield list(found.values()), windows[list(found)]

    def _of_one_length(
        self, query: Query, _: np.ndarray, likeness: np.ndarray, taken: _Taken
    ) -> Iterator[tuple[list[Moment], np.ndarray]]:
        """Yield ever worse batches of moments, each with the mean of its windows."""
        moments = self._placements(query.length_s, likeness, taken)
        while batch := list(islice(moments, GRAPH_NODES)):
            yield batch, self.embed(self.vectors(batch), query)

    def _placements(self, length_s: float, likeness: np.ndarray, taken: _Taken) -> Iterator[Moment]:
        """Yield the moments of a length, by the mean likeness of the windows in them."""
        hashes = self._hashes
        count = 1 + round((length_s - WINDOW_S) / WINDOWING.step_s)
        means = _running_means(likeness, hashes.contents, count)
        for rows in _best_first(means):
            for row in rows[np.argsort(-means[rows], kind="stable")].tolist():
                digest = hashes.digests[int(hashes.contents[row])]
                duration_s = hashes.durations_s[digest]
                start_s = max(0.0, min(float(hashes.spans_s[row, 0]), duration_s - length_s))
                whole = fills_a_hit(duration_s, length_s)
                span_s = (0.0, duration_s) if whole else (start_s, start_s + length_s)
                interval = Interval(*(round(time_s, 3) for time_s in span_s))
                if taken[digest].is_free(*interval):
                    taken[digest].take(*interval)
                    yield Moment(digest, interval)

    def _moments(
        self, rows: np.ndarray, likeness: np.ndarray, taken: _Taken
    ) -> Iterator[tuple[int, Moment]]:
        """Yield each peak's place in `rows` and its moment, which takes in like neighbours."""
        hashes = self._hashes
        digests = [hashes.digests[content] for content in hashes.contents[rows].tolist()]
        spans_s, values = hashes.spans_s[rows].astype(float).round(3).tolist(), likeness.tolist()
        for peak in np.argsort(-likeness, kind="stable").tolist():
            digest, (start_s, end_s) = digests[peak], spans_s[peak]
            if not taken[digest].is_free(start_s, end_s):
                continue
            least = values[peak] - (1 - _SAME_MOMENT) * abs(values[peak])
            edges = {-1: peak - 1, 1: peak + 1}
            while edges := {
                side: place
                for side, place in edges.items()
                if 0 <= place < len(rows) and digests[place] == digest and values[place] >= least
                if spans_s[place][0] <= end_s and spans_s[place][1] >= start_s
            }:
                side = max(edges, key=lambda side: values[edges[side]])
                wider = min(start_s, spans_s[edges[side]][0]), max(end_s, spans_s[edges[side]][1])
                if wider[1] - wider[0] <= _LONGEST_MOMENT_S and taken[digest].is_free(*wider):
                    start_s, end_s = wider
                    edges[side] += side
                else:
                    del edges[side]
            taken[digest].take(start_s, end_s)
            yield peak, Moment(digest, Interval(start_s, end_s))


def _best_first(likeness: np.ndarray) -> Iterator[np.ndarray]:
    """Yield ever worse batches of the rows that can be ranked, each in the order of the index."""
    left = np.flatnonzero(likeness > -np.inf)
    while len(left) > _WINDOWS_AT_ONCE:
        order = np.argpartition(likeness[left], -_WINDOWS_AT_ONCE)
        yield np.sort(left[order[-_WINDOWS_AT_ONCE:]])
        left = left[order[:-_WINDOWS_AT_ONCE]]
    if len(left):
        yield np.sort(left)


def _stride(windows: int) -> int:
    return math.ceil(windows / _WINDOWS_PER_MOMENT)


def _running_means(likeness: np.ndarray, contents: np.ndarray, count: int) -> np.ndarray:
    """Return the mean of `count` rows from each on, or -inf where no moment is to start.

    Moments start a stride apart and stay within their content; a shorter content has one.
    """
    firsts = np.flatnonzero(np.diff(contents, prepend=-1))
    sizes = np.diff(firsts, append=len(contents))
    counts, stride = np.minimum(sizes, count), _stride(count)
    places = np.ceil((sizes - counts) / stride).astype(int) + 1
    owners, numbers = ranges(np.zeros_like(places), places)
    starts = firsts[owners] + np.minimum(numbers * stride, (sizes - counts)[owners])
    ends, ranked = starts + counts[owners], likeness > -np.inf
    totals = np.r_[0, np.where(ranked, likeness, 0).cumsum(dtype=float)]
    means = np.full_like(likeness, -np.inf)
    means[starts] = (totals[ends] - totals[starts]) / counts[owners]
    seen = np.r_[0, ranked.cumsum()]
    means[starts[seen[ends] == seen[starts]]] = -np.inf
    return means
