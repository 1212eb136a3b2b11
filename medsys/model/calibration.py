"""Turns segments' scores into probabilities, and says which to report."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import expit, logit

LEAST_PROBABILITY = 1e-3
"""No segment less likely than this is listed."""

MISS_COST = 2.0
"""In false alarms, which are quickly dismissed."""

KNOTS = 128
TAIL_LOG_ODDS = 30.0
"""Past the last knot that was measured, false alarms fall as the odds rise, for so far."""

# Spreads of the priors that hold the calibration near the identity.
_SLOPE_SPREAD, _SHARED_SPREAD, _EVENT_SPREAD = 0.3, 1.5, 0.5
_LEAST_SLOPE = 0.1


@dataclass(frozen=True, eq=False)
class SegmentCalibration:
    """Arrays have a row per event."""

    slope: float
    intercepts: np.ndarray
    thresholds: np.ndarray
    """The probability from which a segment is reported."""
    knots: np.ndarray
    log_rates: np.ndarray
    """The logarithm of the false alarms an hour whose log odds pass each knot."""

    @classmethod
    def fit(
        cls,
        scores: Sequence[np.ndarray],
        hits: Sequence[np.ndarray],
        positives: np.ndarray,
        hours: np.ndarray,
    ) -> Self:
        """Learn from each event's out-of-fold segments.

        Args:
            scores: The segmenter's scores.
            hits: Which of those segments match an occurrence.
            positives: How many occurrences there are.
            hours: How much footage was searched.
        """
        slope, intercepts = _fit_logistic(scores, hits)
        rows = []
        for event, (raw, is_hit) in enumerate(zip(scores, hits, strict=True)):
            log_odds = slope * raw + intercepts[event]
            rates = _false_alarm_curve(log_odds, is_hit, hours[event])
            rows.append((_best_threshold(log_odds, positives[event]), *rates))
        return cls(slope, intercepts, *map(np.array, zip(*rows, strict=True)))

    def log_odds(self, event: int, scores: np.ndarray) -> np.ndarray:
        return self.slope * scores + self.intercepts[event]

    def thresholds_for_rate(self, per_hour: float) -> np.ndarray:
        """Return the thresholds that share so many false alarms equally between the events."""
        wanted = np.log(per_hour / len(self.knots))
        curves = zip(self.log_rates, self.knots, strict=True)
        return expit([np.interp(-wanted, -log_rates, knots) for log_rates, knots in curves])


def _fit_logistic(
    scores: Sequence[np.ndarray], hits: Sequence[np.ndarray]
) -> tuple[float, np.ndarray]:
    """Return one slope, and intercepts that differ only as far as the events' segments justify."""
    from scipy.optimize import minimize

    x, y, count = np.concatenate(scores), np.concatenate(hits), len(scores)
    events = np.repeat(np.arange(count), list(map(len, scores)))
    identity = np.r_[1.0, np.zeros(count + 1)]
    precisions = np.r_[_SLOPE_SPREAD, _SHARED_SPREAD, np.full(count, _EVENT_SPREAD)] ** -2.0

    def loss_and_gradient(weights: np.ndarray) -> tuple[float, np.ndarray]:
        log_odds = weights[0] * x + weights[1] + weights[2:][events]
        errors, pull = expit(log_odds) - y, precisions * (weights - identity)
        loss = np.logaddexp(0, log_odds).sum() - log_odds @ y + pull @ (weights - identity) / 2
        return loss, pull + np.r_[errors @ x, errors.sum(), np.bincount(events, errors, count)]

    bounds = [(_LEAST_SLOPE, None)] + [(None, None)] * (count + 1)
    weights = minimize(loss_and_gradient, identity, jac=True, bounds=bounds).x
    return float(weights[0]), weights[1] + weights[2:]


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
