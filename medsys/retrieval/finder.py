"""Ranks the moments of an open index: roughly by their sketches, then closely by their vectors."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from medsys.retrieval.relevance import direction, relevance
from medsys.retrieval.sketches import Sketches
from medsys.retrieval.space import unit
from medsys.retrieval.store import Store

_WINDOWS_AT_ONCE = 3000
_GRAPH_MOMENTS = 1000
_SAME_MOMENT = 0.8  # of the best window's likeness
_LONGEST_MOMENT_S = 15.0


class Moment(NamedTuple):
    """A stretch of the content with this hash. A photo's starts and ends at 0."""

    digest: str
    start_s: float
    end_s: float


class Finder:
    def __init__(self, store: Store) -> None:
        self.store = store
        self._sketches = Sketches(store)

    def vector(self, moment: Moment) -> np.ndarray | None:
        """Return the mean compact vector of the windows that lie most within a moment."""
        with self.store.database.transaction():
            sketches = self._current()
            rows = sketches.rows_of.get(moment.digest, slice(0, 0))
            starts_s, ends_s = sketches.spans_s[rows].T
            shared_s = np.minimum(ends_s, moment.end_s) - np.maximum(starts_s, moment.start_s)
            if not (shared_s >= 0).any():
                return None
            vectors = self.store.windows(sketches.ids[rows][shared_s > shared_s.max() - 0.01])[1]
        counts = (~np.isnan(vectors)).sum(axis=0)
        return (np.nansum(vectors, axis=0) / np.where(counts, counts, np.nan)).astype(np.float32)

    def rank(
        self, examples: np.ndarray, right: np.ndarray, top: int, without: Iterable[Moment] = ()
    ) -> list[tuple[Moment, float]]:
        """Return the best moments with their scores. None overlaps another, or any of `without`.

        `examples` are compact vectors. Only the views that some right example has are compared.
        """
        with self.store.database.transaction():
            sketches = self._current()
            used = ~np.isnan(examples[right, :, 0]).all(axis=0)
            known = self._embed(examples, used)
            toward = direction(known, right)
            by_view = np.zeros(examples.shape[1:], np.float32)
            by_view[used] = toward.reshape(used.sum(), -1)
            taken = _Taken(without)
            moments: list[Moment] = []
            scores: list[float] = []
            beyond = None
            for rows in _best_first(sketches.estimate(by_view)):
                windows = self._embed(self.store.windows(sketches.ids[rows])[1], used)
                found = dict(self._moments(rows, windows @ toward, taken))
                peaks = windows[list(found)]
                if beyond is None:
                    close, beyond = relevance(known, right, peaks[:_GRAPH_MOMENTS])
                    scores, peaks = close.tolist(), peaks[_GRAPH_MOMENTS:]
                moments += found.values()
                scores += (peaks @ beyond).tolist()
                if len(moments) >= top:
                    break
        return sorted(zip(moments, scores, strict=True), key=lambda pair: -pair[1])[:top]

    def _current(self) -> Sketches:
        if self._sketches.revision != self.store.revision:
            self._sketches = Sketches(self.store)
        return self._sketches

    def _embed(self, vectors: np.ndarray, used: np.ndarray) -> np.ndarray:
        return unit(self._sketches.space.embed(vectors)[:, used].reshape(len(vectors), -1))

    def _moments(
        self, rows: np.ndarray, likeness: np.ndarray, taken: "_Taken"
    ) -> Iterator[tuple[int, Moment]]:
        """Yield each peak's place in `rows` and its moment, which takes in like neighbours."""
        sketches = self._sketches
        digests = [sketches.digests[content] for content in sketches.contents[rows].tolist()]
        spans_s, values = sketches.spans_s[rows].astype(float).round(3).tolist(), likeness.tolist()
        for peak in np.argsort(-likeness, kind="stable").tolist():
            moment = Moment(digests[peak], *spans_s[peak])
            if taken.overlaps(moment):
                continue
            least = values[peak] - (1 - _SAME_MOMENT) * abs(values[peak])
            edges = {-1: peak - 1, 1: peak + 1}
            while edges := {
                side: place
                for side, place in edges.items()
                if 0 <= place < len(rows) and digests[place] == moment.digest
                if values[place] >= least
                if spans_s[place][0] <= moment.end_s and spans_s[place][1] >= moment.start_s
            }:
                side = max(edges, key=lambda side: values[edges[side]])
                start_s, end_s = spans_s[edges[side]]
                wider = Moment(
                    moment.digest, min(start_s, moment.start_s), max(end_s, moment.end_s)
                )
                if wider.end_s - wider.start_s > _LONGEST_MOMENT_S or taken.overlaps(wider):
                    del edges[side]
                else:
                    moment = wider
                    edges[side] += side
            taken.add(moment)
            yield peak, moment


class _Taken:
    """Moments by content and minute, so that a look-up does not slow as they add up."""

    def __init__(self, moments: Iterable[Moment]) -> None:
        self._near: dict[tuple[str, int], list[Moment]] = defaultdict(list)
        for moment in moments:
            self.add(moment)

    def add(self, moment: Moment) -> None:
        for key in self._keys(moment):
            self._near[key].append(moment)

    def overlaps(self, moment: Moment) -> bool:
        return any(
            other == moment or (other.start_s < moment.end_s and moment.start_s < other.end_s)
            for key in self._keys(moment)
            for other in self._near.get(key, ())
        )

    @staticmethod
    def _keys(moment: Moment) -> list[tuple[str, int]]:
        minutes = range(int(moment.start_s // 60), int(moment.end_s // 60) + 1)
        return [(moment.digest, minute) for minute in minutes]


def _best_first(likeness: np.ndarray) -> Iterator[np.ndarray]:
    """Yield ever worse batches of the rows that can be ranked, each in the order of the index."""
    left = np.flatnonzero(likeness > -np.inf)
    while len(left) > _WINDOWS_AT_ONCE:
        order = np.argpartition(likeness[left], -_WINDOWS_AT_ONCE)
        yield np.sort(left[order[-_WINDOWS_AT_ONCE:]])
        left = left[order[:-_WINDOWS_AT_ONCE]]
    if len(left):
        yield np.sort(left)
