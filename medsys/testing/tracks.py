"""The contracts of frame detectors and segmenters."""

from typing import Any

import numpy as np

from medsys.contracts.tracks import ACTIVITY, ScoreTrack
from medsys.contracts.truth import UNKNOWN
from medsys.scoring.metrics import auc
from medsys.scoring.objective import mean_average_precision
from medsys.testing.subject import (
    SEED_IT,
    Subject,
    require,
    require_close,
    require_finite,
    require_savable,
    require_untouched,
)
from medsys.training.savable import example_recording, example_track

_LENGTHS = np.full(2, 10.0)


def _detector(subject: Subject, labels: np.ndarray | None = None) -> tuple[Any, np.ndarray]:
    descriptors, true, _ = example_recording()
    detector = subject.new()
    returned = detector.fit(descriptors, true if labels is None else labels, _LENGTHS)
    require(returned is detector, "fit must return self")
    return detector, descriptors


def scores_the_events_steps_highest(subject: Subject) -> None:
    detector, descriptors = _detector(subject)
    scores, (_, labels, _) = detector.decision_function(descriptors), example_recording()
    require_finite(scores, labels.shape, "the scores")
    for event in range(2):
        steps = (slice(None), event, ACTIVITY)
        require(auc(scores[steps], labels[steps]) > 0.8, "an event's steps must score higher")
    require_finite(detector.decision_function(descriptors[:1]), (1, 2, 3), "one step's scores")
    require_untouched(descriptors, detector.decision_function, "decision_function")


def looks_no_further_than_its_context(subject: Subject) -> None:
    detector, descriptors = _detector(subject)
    context = detector.context_steps
    first = max(300 - context, 0)
    part = detector.decision_function(descriptors[first : 310 + context])[300 - first :][:10]
    advice = "a score depends on steps beyond `context_steps`, so long files would differ"
    require_close(detector.decision_function(descriptors)[300:310], part, advice)


def learns_nothing_from_unknown_labels(subject: Subject) -> None:
    _, labels, _ = example_recording()
    shown = labels[:, 0, ACTIVITY] == 1
    labels[120:][shown[120:]] = UNKNOWN
    labels[:, 1] = np.minimum(labels[:, 1], 0)
    detector, descriptors = _detector(subject, labels)
    scores = detector.decision_function(descriptors)
    require_finite(scores, labels.shape, "with an event that has no example, the scores")
    advice = "steps whose labels are UNKNOWN were taken for background, or taught too little"
    require(auc(scores[120:, 0, ACTIVITY], shown[120:]) > 0.8, advice)


def detector_repeats_and_saves(subject: Subject) -> None:
    (first, descriptors), (second, _) = _detector(subject), _detector(subject)
    require_close(
        first.decision_function(descriptors), second.decision_function(descriptors), SEED_IT
    )
    require_savable(first, lambda detector: detector.decision_function(descriptors))


FRAME_DETECTOR_CHECKS = (
    scores_the_events_steps_highest,
    looks_no_further_than_its_context,
    learns_nothing_from_unknown_labels,
    detector_repeats_and_saves,
)


def _segmenter(subject: Subject) -> tuple[Any, ScoreTrack, list[np.ndarray]]:
    _, labels, occurrences = example_recording()
    segmenter, track = subject.new(), example_track(labels)
    require(segmenter.fit(track, occurrences) is segmenter, "fit must return self")
    return segmenter, track, occurrences


def _segments(segmenter: Any, track: ScoreTrack, event: int) -> np.ndarray:
    found = segmenter.predict(track, event)
    require_finite(found, (len(found), 3), "the segments")
    times_s = found[:, :2].ravel()
    require((np.diff(times_s) >= 0).all(), "segments must be in order, and may not overlap")
    return found


def finds_clear_events_at_their_times(subject: Subject) -> None:
    segmenter, track, occurrences = _segmenter(subject)
    later = ScoreTrack.of(track.channels, track.step_s, track.events, first=1000)
    found = [_segments(segmenter, later, event) for event in range(2)]
    precision = mean_average_precision(found, [one + later.start_s for one in occurrences])
    require(precision > 0.8, "it misses clear events; times count from the track's `start_s`")


def needs_neither_onsets_nor_evidence(subject: Subject) -> None:
    segmenter, track, occurrences = _segmenter(subject)
    plain = ScoreTrack.of(track.channels[..., :1], track.step_s, track.events)
    segmenter.fit(plain, [occurrences[0], np.empty((0, 2))])
    steps = np.arange(len(track))[:, None]
    found = _segments(segmenter, plain.only(steps != 15), 0)
    require(not ((found[:, 0] < 15.5) & (found[:, 1] > 15.5)).any(), "a segment spans a NaN")
    require(not len(_segments(segmenter, plain.only(steps < 0), 0)), "NaN alone is no segment")
    _segments(segmenter, ScoreTrack.of(plain.channels[:1], track.step_s, track.events), 1)


def segmenter_saves(subject: Subject) -> None:
    segmenter, track, _ = _segmenter(subject)
    require_savable(segmenter, lambda one: one.predict(track, 0))


SEGMENTER_CHECKS = (
    finds_clear_events_at_their_times,
    needs_neither_onsets_nor_evidence,
    segmenter_saves,
)
