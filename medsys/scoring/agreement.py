"""Counts how far one event's detections agree with its occurrences: by overlap, onset or segment.

Onsets and segments are compared with sed_eval's arithmetic, rounding included, so that figures
published with it can be reproduced.
"""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from medsys.scoring.matching import assign
from medsys.scoring.timeline import Timeline


@dataclass(frozen=True)
class Agreement:
    """How many things were detected, how many are true, and how many are both."""

    detected: int
    true: int
    hits: int

    @classmethod
    def pool(cls, parts: Collection[Self]) -> Self:
        """Add up the counts of `parts`, so that the rates are micro-averages."""
        return cls(
            sum(part.detected for part in parts),
            sum(part.true for part in parts),
            sum(part.hits for part in parts),
        )

    @property
    def false_alarms(self) -> int:
        return self.detected - self.hits

    @property
    def precision(self) -> float | None:
        return ratio(self.hits, self.detected)

    @property
    def recall(self) -> float | None:
        return ratio(self.hits, self.true)

    @property
    def f1(self) -> float | None:
        return ratio(2 * self.hits, self.detected + self.true)


def ratio(part: float, whole: float) -> float | None:
    """Return `part` over `whole`, or None if that is undefined."""
    return part / whole if whole else None


def match_overlaps(
    detections: Timeline, truth: Timeline, least_overlaps: Collection[float]
) -> dict[float, np.ndarray]:
    """Say which detections are hits, by the rule of `matching.match`, in all recordings at once.

    Args:
        detections: From the highest score down, each takes the free occurrence it overlaps most.
        truth: The occurrences.
        least_overlaps: The intersections over union from which to match.

    Returns:
        For each of `least_overlaps`, a mask of the detections.
    """
    rows, partners, shared = detections.intersect(truth)
    overlaps = shared / (detections.lengths[rows] + truth.lengths[partners] - shared)
    pairs = (rows, partners, overlaps, detections.scores)
    return {least: assign(*pairs, least) >= 0 for least in least_overlaps}


def compare_onsets(detections: Timeline, truth: Timeline, collar_s: float) -> Agreement:
    """Pair as many `detections` as possible with `truth` that starts within `collar_s` of them."""
    detected, true = (
        list(zip(timeline.recordings.tolist(), timeline.starts.tolist(), strict=True))
        for timeline in (detections, truth)
    )
    hits = 0
    # All onsets have the same collar, so pairing them in order gives a maximum matching.
    while detected and true:
        (recording, onset_s), (true_recording, true_onset_s) = detected[-1], true[-1]
        if recording == true_recording and abs(onset_s - true_onset_s) <= collar_s:
            hits += 1
            del detected[-1], true[-1]
        else:
            (detected if detected[-1] > true[-1] else true).pop()
    return Agreement(len(detections), len(truth), hits)


def compare_segments(detections: Timeline, truth: Timeline, length_s: float) -> Agreement:
    """Cut recordings into segments of `length_s`; count those `detections` and `truth` touch."""
    detected, true = _active_segments(detections, length_s), _active_segments(truth, length_s)
    both = detected.intersect(true)
    return Agreement(*(int(runs.lengths.sum()) for runs in (detected, true, both)))


def _active_segments(timeline: Timeline, length_s: float) -> Timeline:
    """Return the runs of touched segments, with segment numbers in place of seconds."""
    firsts, ends = np.floor(timeline.starts / length_s), np.ceil(timeline.ends / length_s)
    return replace(timeline, starts=firsts, ends=ends).flatten()


def count_difference(detections: Timeline, truth: Timeline) -> int:
    """Return by how many `detections` and `truth` differ in number, summed over recordings."""
    recordings = np.r_[detections.recordings, truth.recordings]
    signs = np.repeat([1, -1], [len(detections), len(truth)])
    return int(np.abs(np.bincount(recordings, signs)).sum())
