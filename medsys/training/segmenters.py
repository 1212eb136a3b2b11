"""Chooses and fits the segmenter on out-of-fold tracks, and calibrates its segments."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import permutations
from operator import getitem

import numpy as np

from medsys.contracts.segmenters import Segmenter
from medsys.contracts.tracks import ScoreTrack
from medsys.execution.run import Run
from medsys.inference.segmenting import compete
from medsys.model.calibration import SegmentCalibration, segment_evidence
from medsys.registry import Spec, create_seeded
from medsys.scoring.intervals import HIT_OVERLAP
from medsys.scoring.matching import match, overlapping
from medsys.scoring.objective import mean_average_precision
from medsys.storage.archive import using

_SLIP = 0.1  # labels that overlap by less than this share of the shorter were meant to touch


@dataclass(frozen=True)
class SegmenterFit:
    segmenter: Segmenter
    calibration: SegmentCalibration
    exclusive: np.ndarray
    held_out: list[np.ndarray]
    """Each event's start, end and log odds, from segmenters that had not seen their fold."""


def fit_segmenter(
    run: Run,
    specs: Sequence[Spec],
    track: ScoreTrack,
    occurrences: list[np.ndarray],
    folds: np.ndarray,
    ignored: np.ndarray,
) -> SegmenterFit:
    """Take the segmenter whose held-out segments have the best average precision.

    Args:
        run: The cores and the seed.
        specs: The segmenters to try.
        track: Of all recordings, with NaN where the truth is unknown.
        occurrences: Each event's true intervals on the track.
        folds: The fold of each step; -1 between recordings.
        ignored: (steps, events) that may hold an unlabelled event. They are not learned from.
    """
    exclusive, events = never_overlapping(occurrences), range(len(occurrences))

    def steps_of(intervals_s: np.ndarray) -> np.ndarray:
        return (intervals_s[:, :2].mean(axis=1) / track.step_s).astype(int)

    def fit(spec: Spec, without: int | None) -> tuple[Segmenter, list[np.ndarray]]:
        held = folds == without
        true = [one[~held[steps_of(one)]] for one in occurrences]
        # An event that only this fold has keeps its lengths; its steps stay out.
        true = [left if len(left) else one for left, one in zip(true, occurrences, strict=True)]
        segmenter = create_seeded("segmenter", spec, run.seed)
        with using(type(segmenter).__name__):
            segmenter.fit(track.only(~held[:, None] & ~ignored), true)
            tested = track.only(held[:, None])
            return segmenter, [segmenter.predict(tested, event) for event in events if held.any()]

    numbers = np.unique(folds[folds >= 0]).tolist()
    steps = [partial(fit, spec, fold) for spec in specs for fold in numbers]
    results = iter(run.compute("Fitting segmenters", steps))
    held_out = []
    for _ in specs:
        by_fold = [next(results)[1] for _ in numbers]
        held_out.append(compete(list(map(np.vstack, zip(*by_fold, strict=True))), exclusive))
    counted = [
        [~ignored[steps_of(found), event] for event, found in enumerate(segments)]
        for segments in held_out
    ]
    judged = [list(map(getitem, *pair)) for pair in zip(held_out, counted, strict=True)]
    best = int(np.argmax([mean_average_precision(found, occurrences) for found in judged]))
    [(segmenter, _)] = run.compute("Fitting the segmenter", [partial(fit, specs[best], None)])

    segments, numbers_by_step = held_out[best], np.cumsum(folds < 0)
    recordings = [numbers_by_step[steps_of(found)] for found in segments]
    lengths_s = np.array([np.median(np.diff(one)) for one in occurrences])
    evidence = map(segment_evidence, segments, lengths_s, recordings)
    calibration = SegmentCalibration.fit(
        list(map(getitem, evidence, counted[best])),
        [match(*pair, HIT_OVERLAP) for pair in zip(judged[best], occurrences, strict=True)],
        lengths_s,
        positives=np.array(list(map(len, occurrences))),
        hours=(~np.isnan(track.scores) & ~ignored).sum(axis=0) * track.step_s / 3600,
    )
    for event, found in enumerate(segments):
        found[:, 2] = calibration.log_odds(event, found, recordings[event])
    return SegmenterFit(segmenter, calibration, exclusive, segments)


def never_overlapping(occurrences: Sequence[np.ndarray]) -> np.ndarray:
    """Return (events, events): the pairs of different events that are never labelled at once."""
    exclusive = np.zeros((len(occurrences), len(occurrences)), bool)
    for first, second in permutations(range(len(occurrences)), 2):
        some, others = occurrences[first], occurrences[second]
        rows, partners, _ = overlapping(some, others)
        shared = np.minimum(some[rows, 1], others[partners, 1])
        shared -= np.maximum(some[rows, 0], others[partners, 0])
        shorter = np.minimum(np.diff(some[rows]), np.diff(others[partners]))[:, 0]
        exclusive[first, second] = (shared <= _SLIP * shorter).all()
    return exclusive
