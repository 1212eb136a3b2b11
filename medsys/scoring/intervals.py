"""Summarises how well events were found in time, per event and over all of them."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from medsys.contracts.tracks import Segment
from medsys.errors import UsageError
from medsys.scoring import psds
from medsys.scoring.agreement import (
    Agreement,
    compare_onsets,
    compare_segments,
    count_difference,
    match_overlaps,
    ratio,
)
from medsys.scoring.measures import SegmentMeasures, SegmentQuality
from medsys.scoring.metrics import Sweep, defined_mean
from medsys.scoring.timeline import Timeline

OVERLAPS = (0.3, 0.5, 0.7)
HIT_OVERLAP = 0.5
"""From this intersection over union, a detection is a hit and no false alarm."""
RESOLUTION = 0.2
"""The default collar and segment length, as a share of an event's median length."""

_SHORTEST_S = 1e-6


@dataclass(frozen=True)
class _EventResult:
    """What one event adds to a summary."""

    average_precisions: dict[float, float | None]
    by_overlap: Agreement
    by_onset: Agreement
    by_segment: Agreement
    count_difference: int
    roc: psds.Roc | None
    hours: float
    collar_s: float
    segment_length_s: float


def summarise_segments(
    detections: Iterable[Segment],
    truth: Iterable[Segment],
    durations_s: Mapping[str, float],
    events: Sequence[str] | None = None,
    *,
    collar_s: float | None = None,
    segment_length_s: float | None = None,
    unknown: Mapping[str, Collection[str]] | None = None,
) -> SegmentQuality:
    """Measure detections against the true occurrences; docs/reference/measures.md defines each key.

    Args:
        detections: What was found. Any that matches no occurrence is a false alarm.
        truth: The occurrences. An infinite end, here or above, is the end of the recording.
        durations_s: The length of every recording, with those in which nothing is found or true.
        events: The events to measure; by default, all that are detected or true.
        collar_s: How far an onset may be off. By default, `RESOLUTION` of each event's length.
        segment_length_s: The length of the segments of `segment_f1`, with the same default.
        unknown: For an event, the recordings whose truth says nothing of it. Neither their time
            nor their detections count for that event.

    Returns:
        The measures over all events, and each one's under `events`. An undefined one is None.

    Raises:
        UsageError: The collar or the segment length is no positive number of seconds.
    """
    for name, seconds in [("collar", collar_s), ("segment length", segment_length_s)]:
        if seconds is not None and not _SHORTEST_S <= seconds < math.inf:
            raise UsageError(f"the {name} must be {_SHORTEST_S:f} seconds or more, not {seconds}")
    unknown_paths = defaultdict(
        set, {event: set(paths) for event, paths in (unknown or {}).items()}
    )
    detected, true = _timelines([detections, truth], durations_s, unknown_paths)
    names = sorted({*detected, *true}) if events is None else events
    total_s = math.fsum(durations_s.values())
    # With no occurrence at all, every F1 is the same at any resolution.
    fallback_s = _resolution_s([true[event] for event in names]) or 1.0
    results = {}
    for event in names:
        default_s = _resolution_s([true[event]]) or fallback_s
        unknown_s = math.fsum(durations_s.get(path, 0) for path in unknown_paths[event])
        results[event] = _measure_event(
            detected[event],
            true[event],
            hours=(total_s - unknown_s) / 3600,
            collar_s=collar_s or default_s,
            segment_length_s=segment_length_s or default_s,
        )
    return {
        "temporal_map": _mean_average_precisions(results.values()),
        **_pool(results.values()),
        "hours": total_s / 3600,
        "psds_settings": dict(psds.SETTINGS),
        "events": {
            event: {"temporal_ap": _mean_average_precisions([result]), **_pool([result])}
            for event, result in results.items()
        },
    }


def average_precision(scores: np.ndarray, hits: np.ndarray, positives: int) -> float:
    """Return the mean precision over all true occurrences, a missed one counting 0."""
    if not hits.any():
        return 0.0
    return Sweep.of(scores, hits).average_precision() * int(hits.sum()) / positives


def _timelines(
    sources: Iterable[Iterable[Segment]],
    durations_s: Mapping[str, float],
    unknown_paths: Mapping[str, set[str]],
) -> list[dict[str, Timeline]]:
    """Return each source's timeline of any event. A recording has the same number in all."""
    numbers: dict[str, int] = {}
    timelines: list[dict[str, Timeline]] = []
    for segments in sources:
        rows = defaultdict(list)
        for path, event, start, end, score, _ in segments:
            if path not in unknown_paths.get(event, ()):
                recording = numbers.setdefault(path, len(numbers))
                end_s = durations_s[path] if end == math.inf else end
                rows[event].append((recording, start, end_s, score))
        timelines.append(defaultdict(lambda: Timeline.of(np.empty((0, 4)))))
        timelines[-1].update((event, Timeline.of(np.array(rows[event], float))) for event in rows)
    return timelines


def _resolution_s(truths: Iterable[Timeline]) -> float | None:
    """Return `RESOLUTION` of the median length, to two digits so that a user can type it."""
    lengths_s = np.concatenate([[], *(truth.lengths for truth in truths)])
    lengths_s = lengths_s[lengths_s > 0]
    return float(f"{RESOLUTION * np.median(lengths_s):.2g}") if len(lengths_s) else None


def _measure_event(
    detections: Timeline, truth: Timeline, hours: float, collar_s: float, segment_length_s: float
) -> _EventResult:
    hits = match_overlaps(detections, truth, OVERLAPS)
    return _EventResult(
        average_precisions={
            least: average_precision(detections.scores, is_hit, len(truth)) if truth else None
            for least, is_hit in hits.items()
        },
        by_overlap=Agreement(len(detections), len(truth), int(hits[HIT_OVERLAP].sum())),
        by_onset=compare_onsets(detections, truth, collar_s),
        by_segment=compare_segments(detections, truth, segment_length_s),
        count_difference=count_difference(detections, truth),
        roc=psds.Roc.of(detections, truth, hours) if truth and hours else None,
        hours=hours,
        collar_s=collar_s,
        segment_length_s=segment_length_s,
    )


def _mean_average_precisions(results: Collection[_EventResult]) -> dict[str, float | None]:
    return {
        str(least): defined_mean(result.average_precisions[least] for result in results)
        for least in OVERLAPS
    }


def _pool(results: Collection[_EventResult]) -> SegmentMeasures:
    """Return the measures of one event, or of several taken together."""
    by_overlap = Agreement.pool([result.by_overlap for result in results])
    # Events may be known for different hours, so their rates are added rather than their counts.
    rates = [result.by_overlap.false_alarms / result.hours for result in results if result.hours]
    return {
        "positives": by_overlap.true,
        "hits": by_overlap.hits,
        "false_alarms": by_overlap.false_alarms,
        "false_alarms_per_hour": math.fsum(rates) if rates else None,
        "precision": by_overlap.precision,
        "recall": by_overlap.recall,
        "f1": by_overlap.f1,
        "onset_f1": Agreement.pool([result.by_onset for result in results]).f1,
        "segment_f1": Agreement.pool([result.by_segment for result in results]).f1,
        "count_error": ratio(sum(result.count_difference for result in results), by_overlap.true),
        "psds": psds.psds([result.roc for result in results if result.roc]),
        "collar_s": _common({result.collar_s for result in results}),
        "segment_length_s": _common({result.segment_length_s for result in results}),
    }


def _common(values: set[float]) -> float | None:
    return next(iter(values)) if len(values) == 1 else None
