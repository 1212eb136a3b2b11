"""Measures when events are found, in the time that each trial tests."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from medsys.contracts.tracks import Interval, Segment
from medsys.contracts.truth import UNKNOWN
from medsys.extraction.sources import Source
from medsys.inference.rules import Rules
from medsys.inference.scanning import Scan
from medsys.model.model import Model
from medsys.scoring.intervals import summarise_segments
from medsys.scoring.measures import SegmentQuality
from medsys.training.corpus import Corpus


class Located(NamedTuple):
    """One trial's segments and their truth. Files go by their content."""

    found: list[Segment]
    true: list[Segment]
    durations_s: dict[str, float]
    unknown: list[tuple[str, str]]
    """Pairs of an event and a file whose truth gives no times for it."""


def tested_time(corpus: Corpus) -> dict[Source, list[Interval]]:
    """Return the territories of the items, joined where they touch, in one file per content."""
    sources = {source.digest: source for source in corpus.sources if source.declared_s != 0}
    joined: dict[Source, list[Interval]] = defaultdict(list)
    for row in np.argsort(corpus.territories_s[:, 0], kind="stable"):
        if source := sources.get(corpus.sources[row].digest):
            start_s, end_s = corpus.territories_s[row].tolist()
            if (before := joined[source]) and start_s <= before[-1].end_s:
                start_s, end_s = before[-1].start_s, max(end_s, before.pop().end_s)
            before.append(Interval(start_s, end_s))
    return dict(joined)


def locate_tested(
    model: Model, corpus: Corpus, tags: np.ndarray, scans: dict[Source, Scan]
) -> Located:
    """Keep the segments whose middles lie in the tested time."""
    rules, located, ends_s = Rules.of(model), Located([], [], {}, []), {}
    for source, intervals in tested_time(corpus).items():
        if scan := scans.get(source):
            ends_s[source.digest] = scan.duration_s
            located.durations_s[source.digest] = np.diff(
                np.minimum(intervals, scan.duration_s)
            ).sum()
            located.found.extend(
                row._replace(path=source.digest)
                for row in rules.apply(scan)
                if np.searchsorted(np.ravel(intervals), (row.start + row.end) / 2) % 2
            )
    untimed = tags | ((corpus.truth == UNKNOWN) & ~corpus.timed[:, None])
    for row, event in np.argwhere((corpus.truth == 1) | untimed):
        content, item, name = (
            corpus.sources[row].digest,
            corpus.dataset.items[row],
            model.events[event],
        )
        if untimed[row, event]:
            located.unknown.append((name, content))
        elif content in ends_s:
            located.true.append(
                Segment(content, name, item.start_s, min(item.end_s, ends_s[content]))
            )
    return located


def measure_segments(
    trials: Sequence[Located], events: list[str], complete: bool
) -> SegmentQuality:
    """Pool the trials' segments, and measure them."""
    durations_s: dict[str, float] = defaultdict(float)
    unknown = defaultdict(set)
    for trial in trials:
        for content, duration_s in trial.durations_s.items():
            durations_s[content] += float(duration_s)
        for event, content in trial.unknown:
            unknown[event].add(content)
    found = [segment for trial in trials for segment in trial.found]
    true = {segment for trial in trials for segment in trial.true}
    summary = summarise_segments(found, true, durations_s, events, unknown=unknown)
    return summary | {"complete": complete}
