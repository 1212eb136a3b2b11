"""Turns segments' scores into probabilities, and says which to report."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import expit, logit

from medsys.fitting.newton import fit_logistic

LEAST_PROBABILITY = 1e-3
"""No segment less likely than this is listed."""

MISS_COST = 2.0
"""In false alarms, which are quickly dismissed."""

KNOTS = 128
TAIL_LOG_ODDS = 30.0
"""Past the last knot that was measured, false alarms fall as the odds rise, for so far."""

# Spreads of the priors that hold the calibration near the identity.
_SLOPE_SPREAD, _BOUT_SPREAD, _SHARED_SPREAD, _EVENT_SPREAD = 0.3, 0.7, 1.5, 0.5
_LEAST_SLOPE = 0.1
_BOUT_LENGTHS = 10  # to either side


@dataclass(frozen=True, eq=False)
class SegmentCalibration:
    """Weighs a segment's score, and the segments around it: many events come in bouts.

    Arrays have a row per event.
    """

    slope: float
    bout_weight: float
    lengths_s: np.ndarray
    """The event's usual length."""
    intercepts: np.ndarray
    thresholds: np.ndarray
    """The probability from which a segment is reported."""
    knots: np.ndarray
    log_rates: np.ndarray
    """The logarithm of the false alarms an hour whose log odds pass each knot."""

    @classmethod
    def fit(
        cls,
        evidence: Sequence[np.ndarray],
        hits: Sequence[np.ndarray],
        lengths_s: np.ndarray,
        positives: np.ndarray,
        hours: np.ndarray,
    ) -> Self:
        """Learn from each event's out-of-fold segments.

        Args:
            evidence: What `segment_evidence` gives for them.
            hits: Which of those segments match an occurrence.
            lengths_s: The usual length of an occurrence.
            positives: How many occurrences there are.
            hours: How much footage was searched.
        """
        weights, intercepts = _fit_weights(evidence, hits)
        rows = []
        for event, (known, is_hit) in enumerate(zip(evidence, hits, strict=True)):
            log_odds = known @ weights + intercepts[event]
            rates = _false_alarm_curve(log_odds, is_hit, hours[event])
            rows.append((_best_threshold(log_odds, positives[event]), *rates))
        slope, bout_weight = weights.tolist()
        by_event = map(np.array, zip(*rows, strict=True))
        return cls(slope, bout_weight, lengths_s, intercepts, *by_event)

    def log_odds(
        self, event: int, segments: np.ndarray, recordings: np.ndarray | int = 0
    ) -> np.ndarray:
        """Return those of one event's segments, given as to `segment_evidence`."""
        evidence = segment_evidence(segments, self.lengths_s[event], recordings)
        return evidence @ [self.slope, self.bout_weight] + self.intercepts[event]

    @property
    def reach_s(self) -> np.ndarray:
        """By event, how far off a segment can raise another's probability."""
        return _BOUT_LENGTHS * self.lengths_s * (self.bout_weight > 0)

    def thresholds_for_rate(self, per_hour: float) -> np.ndarray:
        """Return the thresholds that share so many false alarms equally between the events."""
        wanted = np.log(per_hour / len(self.knots))
        curves = zip(self.log_rates, self.knots, strict=True)
        return expit([np.interp(-wanted, -log_rates, knots) for log_rates, knots in curves])


def segment_evidence(
    segments: np.ndarray, length_s: float, recordings: np.ndarray | int = 0
) -> np.ndarray:
    """Return each segment's score, and the log of one plus the occurrences expected around it.

    Args:
        segments: One event's starts, ends and rough log odds.
        length_s: The event's usual length.
        recordings: Their numbers, rising with time, where several are laid end to end.
    """
    reach_s = _BOUT_LENGTHS * length_s
    middles_s = segments[:, :2].mean(axis=1) + 2 * reach_s * recordings
    order, chances = np.argsort(middles_s), expit(segments[:, 2])
    totals = np.r_[0, np.cumsum(chances[order])]
    # Times lie on a grid, so without the margin rounding would decide at the very reach.
    first, end = np.searchsorted(middles_s[order], middles_s + reach_s * np.c_[[-1.001, 1.001]])
    around = np.maximum(totals[end] - totals[first] - chances, 0)
    return np.column_stack([segments[:, 2], np.log1p(around)])


def _fit_weights(
    evidence: Sequence[np.ndarray], hits: Sequence[np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    """Return shared weights, and intercepts that differ only as far as the segments justify."""
    y, count = np.concatenate(hits), len(evidence)
    of_event = np.repeat(np.eye(count), list(map(len, evidence)), axis=0)
    design = np.column_stack([np.vstack(evidence), np.ones(len(y)), of_event])
    spreads = np.r_[_SLOPE_SPREAD, _BOUT_SPREAD, _SHARED_SPREAD, np.full(count, _EVENT_SPREAD)]
    identity = np.r_[1.0, np.zeros(count + 2)]
    lowest = np.r_[_LEAST_SLOPE, 0, np.full(count + 1, -np.inf)]
    weights = fit_logistic(design, 1.0 * y, 1.0 - y, spreads**-2, mean=identity, lowest=lowest)
    return weights[:2], weights[2] + weights[3:]


def _best_threshold(log_odds: np.ndarray, positives: int) -> float:
    """Return the probability at which the expected F-score is highest.

    For true probabilities it is that F-score over 1 + beta squared (for F1, Lipton et al. 2014).
    """
    expected_hits = np.minimum(np.cumsum(expit(np.sort(log_odds)[::-1])), positives)
    ratios = expected_hits / (MISS_COST * positives + np.arange(1, len(log_odds) + 1))
    # Where little is found, the F-score would welcome any guess; a tenth must still be right.
    return float(max(ratios.max(initial=0), 0.1))


def _false_alarm_curve(
    log_odds: np.ndarray, hits: np.ndarray, hours: float
) -> tuple[np.ndarray, np.ndarray]:
    """Average the false alarms seen with those expected, which reach further into the tail."""
    lowest = logit(LEAST_PROBABILITY)
    knots = np.linspace(lowest, log_odds.max(initial=0), KNOTS)
    order = np.argsort(log_odds)
    weights = (~hits[order] + expit(-log_odds[order])) / 2
    counts = np.r_[np.cumsum(weights[::-1])[::-1], 0][np.searchsorted(log_odds[order], knots)]
    counts += expit(-knots) / 2  # an unseen one, so that the curve falls throughout
    log_rates = np.log(counts / max(hours, 1e-9))
    return np.r_[knots, knots[-1] + TAIL_LOG_ODDS], np.r_[log_rates, log_rates[-1] - TAIL_LOG_ODDS]
