"""The locator of a model that learned from trimmed clips, and so never saw a whole recording."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from scipy.special import expit, logit

from medsys.contracts.truth import UNKNOWN
from medsys.fusing.fuser import Fuser
from medsys.model.calibration import KNOTS, MISS_COST, TAIL_LOG_ODDS, SegmentCalibration
from medsys.model.locator import EventWindows, Locator, TrackFusion
from medsys.registry import Spec, create, role

FOOTAGE_SHARE = 0.05
"""The share of a long recording that an event is assumed to take, whatever the clips' mix."""

_LEAST_RECALL = 0.8
_HIGHEST_WITHOUT_BACKGROUND = 0.2
_MOST_CHANCES = 2.0


class ClipStatistics(NamedTuple):
    """What the clips' out-of-fold log odds show, with a row per event."""

    lengths_s: np.ndarray
    """The 10th, 50th and 90th percentiles of its clips' lengths."""
    levels: np.ndarray
    """The median log odds without it and with it."""
    shifts: np.ndarray
    """What turns the log odds among the clips into those in a long recording."""
    thresholds: np.ndarray
    """The probability in a long recording from which to report it."""
    knots: np.ndarray
    log_tails: np.ndarray
    """The logarithm of the share of counter-examples whose log odds pass each knot."""

    @classmethod
    def of(cls, log_odds: np.ndarray, truth: np.ndarray, durations_s: np.ndarray) -> Self:
        background = bool((truth != 1).all(axis=1).any())
        rows = []
        for column, labels in zip(log_odds.T, truth.T, strict=True):
            odds, y = column[labels != UNKNOWN], labels[labels != UNKNOWN]
            levels = [np.median(odds[y == label]) if label in y else 0.0 for label in (0, 1)]
            shift = logit(FOOTAGE_SHARE) - np.log(max(y.sum(), 0.5) / max((y == 0).sum(), 0.5))
            knots, recalls, tails = _expected_rates(odds)
            threshold = _threshold(knots + shift, recalls, tails, background)
            knots = np.r_[knots, knots[-1] + TAIL_LOG_ODDS]
            log_tails = np.r_[np.log(tails), np.log(tails[-1]) - TAIL_LOG_ODDS]
            lengths_s = np.percentile(durations_s[labels == 1] if 1 in y else 0.0, [10, 50, 90])
            rows.append((lengths_s, levels, shift, threshold, knots, log_tails))
        return cls(*map(np.array, zip(*rows, strict=True)))


def locator_for_clips(
    fuser: Fuser, clips: ClipStatistics, segmenters: Sequence[Spec] = ()
) -> Locator:
    """Slide windows as long as the clips, and take each segment's peak for its log odds."""
    windows, shifts = EventWindows.like(clips.lengths_s[:, 1]), clips.shifts[:, None]
    choices = (create("segmenter", spec) for spec in [*segmenters, *role("segmenters")])
    segmenter = next(one for one in choices if hasattr(one, "fit_to_clips"))
    segmenter.fit_to_clips(clips.levels + shifts, clips.lengths_s)
    # A peak is the best of many overlapping windows, so it passes more often than one window does.
    # The number of chances in each window-long stretch is a rough fit to measured rates.
    windows_s = np.maximum(clips.lengths_s[:, 1:2], 1.0)
    chances = np.clip(np.sqrt(windows_s / windows.step_s) / 2, 1, _MOST_CHANCES)
    log_rates = clips.log_tails + np.log(chances * 3600 / windows_s)
    events = len(fuser.events)
    return Locator(
        windows.step_s / 2,  # so that windows of odd and even length both have a place
        windows,
        TrackFusion([fuser], shifts.T),
        segmenter,
        SegmentCalibration(
            slope=1.0,
            bout_weight=0.0,
            lengths_s=clips.lengths_s[:, 1],
            intercepts=np.zeros(events),
            thresholds=clips.thresholds,
            knots=clips.knots + shifts,
            log_rates=log_rates,
        ),
        exclusive=np.zeros((events, events), bool),
    )


def _expected_rates(log_odds: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return knots, and the shares of examples and of counter-examples that pass each.

    Each clip counts for both classes by its probability, which reaches further into the tail than
    the few counter-examples found there.
    """
    knots = np.linspace(min(log_odds, default=0), max(log_odds, default=0), KNOTS)
    passed, tiny = log_odds >= knots[:, None], np.finfo(float).tiny
    chances = expit(np.clip(log_odds, -TAIL_LOG_ODDS, TAIL_LOG_ODDS))
    recalls = passed @ chances / (chances.sum() + tiny)
    return knots, recalls, (passed @ (1 - chances) + tiny) / ((1 - chances).sum() + tiny)


def _threshold(
    knots: np.ndarray, recalls: np.ndarray, tails: np.ndarray, background: bool
) -> float:
    """Return that of the best expected F-score, lowered until most examples pass it."""
    false_alarms = tails * (1 - FOOTAGE_SHARE) / FOOTAGE_SHARE
    best = (recalls / (recalls + MISS_COST + false_alarms)).max()
    highest = expit(np.interp(-_LEAST_RECALL, -recalls, knots))
    # Other events say little about unfamiliar footage. Without background, novelty keeps that out.
    return max(min(best if background else _HIGHEST_WITHOUT_BACKGROUND, highest), FOOTAGE_SHARE)
