"""The worst mistakes among segments, each with the labels and detections around it."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from medsys.contracts.tracks import Interval, Segment
from medsys.evaluation.trials import Trial
from medsys.extraction.sources import Excerpt
from medsys.report.decisions import private_name
from medsys.scoring.intervals import HIT_OVERLAP
from medsys.scoring.matching import assign, overlapping

_CONTEXT = 2  # lengths of the segment, to either side


@dataclass(frozen=True)
class Mistake:
    """A missed occurrence, or a false alarm."""

    name: str
    segment: Segment
    is_miss: bool
    overlap: float
    """With the nearest detection of a miss, or with the nearest label of a false alarm."""
    excerpt: Excerpt
    labelled: list[Segment]
    found: list[Segment]

    def place(self, segment: Segment) -> tuple[float, float]:
        """Return a segment's left edge and width, as shares of the excerpt."""
        left, right = np.interp([segment.start, segment.end], self.excerpt.interval, [0, 1])
        return left, right - left


class SegmentDecisions:
    """All rounds' segments together, matched to the labels as in the measures."""

    def __init__(self, trials: Sequence[Trial]) -> None:
        self._origin = trials[0].tested.dataset.origin
        self._sources = {s.digest: s for trial in trials for s in trial.tested.sources}
        self._true: dict[str, list[Segment]] = defaultdict(list)
        self._found: dict[str, list[Segment]] = defaultdict(list)
        located = [trial.located for trial in trials if trial.located]
        unknown = {pair for one in located for pair in one.unknown}
        for row in sorted({row for one in located for row in one.true}):
            self._true[row.path].append(row)
        for row in (row for one in located for row in one.found):
            self._found[row.path].append(row)
        self.misses: list[tuple[float, Segment]] = []
        self.false_alarms: list[tuple[float, Segment]] = []
        for content in sorted({*self._true, *self._found}):
            for event in trials[0].model.events:
                if (event, content) not in unknown:
                    self._match(content, event)
        self.misses.sort(key=lambda pair: (pair[0], pair[1].start - pair[1].end))
        self.false_alarms.sort(key=lambda pair: -pair[1].score)

    def worst(self, misses: bool, most: int, event: str | None = None) -> list[Mistake]:
        """Return the longest misses that nothing came near, or the surest false alarms."""
        listed = self.misses if misses else self.false_alarms
        chosen = [pair for pair in listed if event in (None, pair[1].event)][:most]
        return [self._mistake(segment, misses, overlap) for overlap, segment in chosen]

    def _match(self, content: str, event: str) -> None:
        found, true = (
            [s for s in rows[content] if s.event == event] for rows in (self._found, self._true)
        )
        found_s, true_s = (np.reshape([s[2:5] for s in rows], (-1, 3)) for rows in (found, true))
        rows, partners, overlaps = overlapping(found_s, true_s)
        matched = assign(rows, partners, overlaps, found_s[:, 2], HIT_OVERLAP)
        for row in np.flatnonzero(matched < 0):
            self.false_alarms.append((overlaps[rows == row].max(initial=0), found[row]))
        for row in np.setdiff1d(np.arange(len(true)), matched):
            self.misses.append((overlaps[partners == row].max(initial=0), true[row]))

    def _mistake(self, segment: Segment, is_miss: bool, overlap: float) -> Mistake:
        source, margin_s = self._sources[segment.path], _CONTEXT * (segment.end - segment.start)
        end_s = max(segment.end, min(segment.end + margin_s, source.declared_s or np.inf))
        around = Interval(max(0, segment.start - margin_s), end_s)
        labelled, found = (
            [one for one in rows[segment.path] if around.overlaps(one.start, one.end)]
            for rows in (self._true, self._found)
        )
        name = f"{private_name(source.path, self._origin)}@{segment.start:g}-{segment.end:g}"
        return Mistake(name, segment, is_miss, overlap, Excerpt(source, around), labelled, found)
