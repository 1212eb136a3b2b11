"""Measures when events are found, in the time that each trial tests."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from medsys.contracts.tracks import Segment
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


def locate_tested(
    model: Model, corpus: Corpus, tags: np.ndarray, scans: dict[Source, Scan]
) -> Located:
    """Keep the segments whose middles lie in the tested time."""
    rules, located, ends_s = Rules.of(model), Located([], [], {}, []), {}
    measurable = corpus.dataset.measurable
    tested = {
        event: {one.digest: np.ravel(t) for one, t in corpus.select(rows).territories.items()}
        for event, rows in zip(model.events, measurable.T, strict=True)
    }
    judged = corpus.select(measurable.any(axis=1)).territories
    by_content = {source.digest: scan for source, scan in scans.items()}
    for content, intervals in ((source.digest, times) for source, times in judged.items()):
        if scan := by_content.get(content):
            ends_s[content] = scan.duration_s
            located.durations_s[content] = np.diff(np.minimum(intervals, scan.duration_s)).sum()
            located.found.extend(
                row._replace(path=content)
                for row in rules.apply(scan)
                if np.searchsorted(tested[row.event].get(content, []), (row.start + row.end) / 2)
                % 2
            )
    untimed = tags | ((corpus.truth == UNKNOWN) & ~corpus.timed[:, None])
    for row, event in np.argwhere(((corpus.truth == 1) & measurable) | untimed):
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
