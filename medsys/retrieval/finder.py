"""Ranks the moments of an open index: roughly by their SimHashes, then closely by their vectors."""

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from medsys.contracts.tracks import Interval
from medsys.retrieval.layout import WINDOW_S, WINDOWING, fills_a_hit
from medsys.retrieval.relevance import GRAPH_NODES, direction, score_all
from medsys.retrieval.simhash import SimHashes
from medsys.retrieval.store import Store
from medsys.retrieval.texts import TextQuery
from medsys.retrieval.whitening import unit
from medsys.scoring.matching import Occupied, ranges

_WINDOWS_AT_ONCE = 3000
_SAME_MOMENT = 0.8  # of the best window's likeness
_LONGEST_MOMENT_S = 15.0
_SPREAD = 0.9
_LEAST_SCENE, _SCENE_SAMPLE = 20, 32  # windows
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
    text: TextQuery | None = None
    homes: Sequence[str | None] | None = None
    """If given, each example's content; moments then count by how they differ from their own."""

    @property
    def views(self) -> np.ndarray:
        steering = self.right if self.right.any() else ~self.right
        return ~np.isnan(self.vectors[steering, :, 0]).all(axis=0)

    def with_text(self, scores: Sequence[float] | np.ndarray, vectors: np.ndarray) -> list[float]:
        """Join the `scores` that right examples give some compact `vectors` with the text's."""
        return ((scores + self.text.scores(vectors)) / 2).tolist() if self.text else list(scores)


class Finder:
    def __init__(self, store: Store) -> None:
        self.store = store
        self._hashes = SimHashes(store)
        self._looks: dict[str | None, np.ndarray | float] = {}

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

    def embed(
        self, vectors: np.ndarray, query: Query, homes: Sequence[str | None] | None
    ) -> np.ndarray:
        """Return compact vectors from the contents `homes` as a query's rows, of length one."""
        embedded = self._hashes.whitening.embed(vectors)
        for row, digest in zip(embedded, homes, strict=True) if query.homes and homes else ():
            row[:] = unit(row - self._usual_look(digest)) * row.any(axis=1, keepdims=True)
        return unit(embedded[:, query.views].reshape(len(vectors), -1))

    def is_scene(self, digest: str | None) -> bool:
        """Say whether a content is a video here that is long enough to have a usual look."""
        rows = self._current().rows_of.get(digest or "", slice(0, 0))
        return (
            rows.stop - rows.start >= _LEAST_SCENE
            and self.store.copies(digest or "")[0].has_picture
        )

    def _usual_look(self, digest: str | None) -> np.ndarray | float:
        if digest not in (looks := self._looks):
            looks[digest] = 0.0
            if digest and self.is_scene(digest):
                ids = self._hashes.ids[self._hashes.rows_of[digest]]
                sample = self.store.windows(ids[:: len(ids) // _SCENE_SAMPLE + 1])[1]
                looks[digest] = self._hashes.whitening.embed(sample).mean(axis=0)
        return looks[digest]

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
            by_view = (
                query.text.direction(hashes.whitening)
                if query.text
                else np.zeros(query.vectors.shape[1:], np.float32)
            )
            if query.right.any():
                known = self.embed(query.vectors, query, query.homes)
                toward = direction(known, query.right)
                by_view[query.views] += toward.reshape(query.views.sum(), -1)
            likeness = hashes.estimate(by_view)
            for rows in hashes.rows_of.values() if query.homes else ():
                if rows.stop - rows.start >= _LEAST_SCENE:
                    likeness[rows] -= np.nan_to_num(np.median(likeness[rows]), neginf=0)
            for digest in hashes.rows_of.keys() & skipped:
                likeness[hashes.rows_of[digest]] = -np.inf
            taken = _Taken(Occupied)
            for digest, interval in without:
                taken[digest].take(*interval)
            if not query.right.any():
                return self._by_text(query, top, likeness, taken)
            candidates = self._of_one_length if query.length_s else self._of_any_length
            moments: list[Moment] = []
            scores: list[float] = []
            for found, vectors in candidates(query, toward, likeness, taken):
                peaks = self.embed(vectors, query, [moment.digest for moment in found])
                if not moments:
                    by_examples, beyond = score_all(known, query.right, peaks)
                else:
                    by_examples = (peaks @ beyond).tolist()
                scores += query.with_text(by_examples, vectors)
                moments += found
                if len(moments) >= top:
                    break
        ranked = sorted(zip(moments, scores, strict=True), key=lambda pair: -pair[1])
        return (spread(ranked) if query.homes else ranked)[:top]

    def _by_text(
        self, query: Query, top: int, likeness: np.ndarray, taken: _Taken
    ) -> list[tuple[Moment, float]]:
        """Rank by the text, less any likeness to the wrong examples."""
        assert query.text is not None
        ranked: list[tuple[Moment, float]] = []
        for rows in _best_first(likeness):
            scores = query.text.scores(vectors := self.store.windows(self._hashes.ids[rows])[1])
            if len(query.vectors):
                wrong, windows = (self.embed(one, query, None) for one in (query.vectors, vectors))
                scores *= 1 - (windows @ wrong.T).max(axis=1).clip(0, 1)
            found = islice(self._moments(rows, scores, taken), top)
            ranked += [(moment, float(scores[peak])) for peak, moment in found]
            if len(ranked) >= top:
                break
        return sorted(ranked, key=lambda pair: -pair[1])[:top]

    def _current(self) -> SimHashes:
        if self._hashes.revision != self.store.revision:
            self._hashes, self._looks = SimHashes(self.store), {}
        return self._hashes

    def _of_any_length(
        self, query: Query, toward: np.ndarray, likeness: np.ndarray, taken: _Taken
    ) -> Iterator[tuple[list[Moment], np.ndarray]]:
        """Yield ever worse batches of moments, each with its best window."""
        for rows in _best_first(likeness):
            vectors = self.store.windows(self._hashes.ids[rows])[1]
            homes = [self._hashes.digests[one] for one in self._hashes.contents[rows].tolist()]
            scores = query.with_text(self.embed(vectors, query, homes) @ toward, vectors)
            if found := dict(self._moments(rows, np.array(scores), taken)):
                yield list(found.values()), vectors[list(found)]

    def _of_one_length(
        self, query: Query, _: np.ndarray, likeness: np.ndarray, taken: _Taken
    ) -> Iterator[tuple[list[Moment], np.ndarray]]:
        """Yield ever worse batches of moments, each with the mean of its windows."""
        moments = self._placements(query.length_s, likeness, taken)
        while batch := list(islice(moments, GRAPH_NODES)):
            yield batch, self.vectors(batch)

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


def spread(ranked: Iterable[tuple[Moment, float]]) -> list[tuple[Moment, float]]:
    """Discount each further hit in a recording, since its moments resemble each other anyway."""
    earlier, discounted = Counter[str](), []
    for moment, score in ranked:
        discounted.append((moment, score - abs(score) * (1 - _SPREAD ** earlier[moment.digest])))
        earlier[moment.digest] += 1
    return sorted(discounted, key=lambda pair: -pair[1])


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
