"""Measures of when events were found: temporal average precision and false alarms per hour."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from medsys.scoring.metrics import Summary, Sweep, defined_mean

OVERLAPS = (0.3, 0.5, 0.7)
_RECALL_OVERLAP = 0.5
_ROUNDING = 1e-9


class Segment(NamedTuple):
    """A stretch of a file, in seconds, where an event is found or truly is."""

    path: Hashable
    event: str
    start: float
    end: float
    score: float = 0.0


def summarise_segments(
    detections: Iterable[Segment],
    truth: Iterable[Segment],
    duration_s: float,
    events: Sequence[str] | None = None,
) -> Summary:
    """Measure detections against the true occurrences in `duration_s` of footage.

    From the highest score down, each detection takes the free occurrence with which it has the
    most overlap (intersection over union). A false alarm touches no occurrence of its event.
    """
    found, true = _by_event_and_path(detections), _by_event_and_path(truth)
    hours = duration_s / 3600
    per_event = {
        event: _measure_event(found[event], true[event], hours)
        for event in (sorted({*found, *true}) if events is None else events)
    }
    measures = per_event.values()
    false_alarms = sum(own["false_alarms"] for own in measures)
    return {
        "temporal_map": {
            str(overlap): defined_mean(own["temporal_ap"][str(overlap)] for own in measures)
            for overlap in OVERLAPS
        },
        "recall": defined_mean(own["recall"] for own in measures),
        "positives": sum(own["positives"] for own in measures),
        "false_alarms": false_alarms,
        "false_alarms_per_hour": false_alarms / hours if hours else None,
        "hours": hours,
        "events": per_event,
    }


_ByPath = dict[Hashable, list[Segment]]


def _by_event_and_path(segments: Iterable[Segment]) -> dict[str, _ByPath]:
    grouped: dict[str, _ByPath] = defaultdict(lambda: defaultdict(list))
    for segment in segments:
        grouped[segment.event][segment.path].append(segment)
    return grouped


def _measure_event(found: _ByPath, true: _ByPath, hours: float) -> Summary:
    scores: list[float] = []
    matches = [np.zeros((0, len(OVERLAPS)), bool)]
    false_alarms = 0
    for path, segments in found.items():
        ranked = sorted(segments, key=lambda own: (-own.score, own.start, own.end))
        matched, touching = _match(ranked, true.get(path, []))
        scores += [segment.score for segment in ranked]
        matches.append(matched)
        false_alarms += int((~touching).sum())
    hits = dict(zip(OVERLAPS, np.concatenate(matches).T, strict=True))
    positives = sum(map(len, true.values()))

    def average_precision(y: np.ndarray) -> float:
        if not y.any():
            return 0.0
        return Sweep.of(np.array(scores), y).average_precision() * int(y.sum()) / positives

    return {
        "temporal_ap": {
            str(overlap): average_precision(y) if positives else None for overlap, y in hits.items()
        },
        "recall": int(hits[_RECALL_OVERLAP].sum()) / positives if positives else None,
        "positives": positives,
        "false_alarms": false_alarms,
        "false_alarms_per_hour": false_alarms / hours if hours else None,
    }


def _match(ranked: list[Segment], true: list[Segment]) -> tuple[np.ndarray, np.ndarray]:
    """Return whether each detection is a hit at each overlap, and whether it touches any truth."""
    starts, ends = np.array(sorted((own.start, own.end) for own in true)).reshape(-1, 2).T
    reach = np.maximum.accumulate(ends)
    free = np.ones((len(OVERLAPS), len(true)), bool)
    matched, touching = np.zeros((len(ranked), len(OVERLAPS)), bool), np.zeros(len(ranked), bool)
    for row, (_, _, start, end, _) in enumerate(ranked):
        near = slice(reach.searchsorted(start, "right"), starts.searchsorted(end, "left"))
        if near.start >= near.stop:
            continue
        touching[row] = True
        shared = np.minimum(ends[near], end) - np.maximum(starts[near], start)
        spanned = np.maximum(ends[near], end) - np.minimum(starts[near], start)
        for level, overlaps in enumerate(free[:, near] * shared / spanned):
            if overlaps.max() >= OVERLAPS[level] - _ROUNDING:
                matched[row, level] = True
                free[level, near.start + overlaps.argmax()] = False
    return matched, touching
