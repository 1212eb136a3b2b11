"""Measures of when events were found: temporal average precision and false alarms per hour."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from medsys.contracts.tracks import Segment
from medsys.scoring.matching import match
from medsys.scoring.metrics import Summary, Sweep, defined_mean

OVERLAPS = (0.3, 0.5, 0.7)
HIT_OVERLAP = 0.5
"""From this intersection over union, a detection is a hit and no false alarm."""


def summarise_segments(
    detections: Iterable[Segment],
    truth: Iterable[Segment],
    durations_s: Mapping[str, float],
    events: Sequence[str] | None = None,
) -> Summary:
    """Measure detections against the true occurrences in recordings of these durations.

    From the highest score down, each detection takes the free occurrence with which it has the
    most overlap (intersection over union). One that takes none is a false alarm.
    """
    found, true = _by_event_and_path(detections), _by_event_and_path(truth)
    hours = sum(durations_s.values()) / 3600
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


_ByPath = dict[str, list[Segment]]


def _by_event_and_path(segments: Iterable[Segment]) -> dict[str, _ByPath]:
    grouped: dict[str, _ByPath] = defaultdict(lambda: defaultdict(list))
    for segment in segments:
        grouped[segment.event][segment.path].append(segment)
    return grouped


def average_precision(scores: np.ndarray, hits: np.ndarray, positives: int) -> float:
    """Return the mean precision over all true occurrences, a missed one counting 0."""
    if not hits.any():
        return 0.0
    return Sweep.of(scores, hits).average_precision() * int(hits.sum()) / positives


def _measure_event(found: _ByPath, true: _ByPath, hours: float) -> Summary:
    pairs = [(_rows(segments), _rows(true.get(path, []))) for path, segments in found.items()]
    pairs = pairs or [(_rows([]), _rows([]))]
    scores = np.concatenate([detections[:, 2] for detections, _ in pairs])
    hits = {least: np.concatenate([match(*pair, least) for pair in pairs]) for least in OVERLAPS}
    positives, right = sum(map(len, true.values())), int(hits[HIT_OVERLAP].sum())
    return {
        "temporal_ap": {
            str(least): average_precision(scores, y, positives) if positives else None
            for least, y in hits.items()
        },
        "recall": right / positives if positives else None,
        "positives": positives,
        "false_alarms": len(scores) - right,
        "false_alarms_per_hour": (len(scores) - right) / hours if hours else None,
    }


def _rows(segments: Sequence[Segment]) -> np.ndarray:
    return np.array([(one.start, one.end, one.score) for one in segments], float).reshape(-1, 3)
