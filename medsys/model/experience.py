"""What training showed of each event, as far as long recordings need it."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import expit, logit

from medsys.contracts.truth import UNKNOWN

FOOTAGE_SHARE = 0.05
"""The share of a long recording that an event is expected to take, whatever training had."""

_MISS_COST = 2.0  # in false alarms, which are quickly dismissed
_LEAST_RECALL = 0.8
_KNOTS = 64
_TAIL_LOG_ODDS = 30.0


@dataclass(frozen=True)
class Experience:
    """A row per event. Log odds are the fuser's, out of fold."""

    durations_s: np.ndarray
    """The 10th, 50th and 90th percentiles of its examples' lengths."""
    levels: np.ndarray
    """The median log odds without it and with it."""
    shifts: np.ndarray
    """What turns the log odds among training items into those in a long recording."""
    thresholds: np.ndarray
    """The probability in a long recording from which to report it."""
    knots: np.ndarray
    log_tails: np.ndarray
    """The logarithm of the share of counter-examples whose log odds pass each knot."""

    @classmethod
    def of(
        cls, log_odds: np.ndarray, truth: np.ndarray, durations_s: np.ndarray, omitted: int = 0
    ) -> Self:
        """Summarise the training items. So many easy counter-examples were `omitted` from them."""
        background = bool((truth != 1).all(axis=1).any())
        rows = []
        for own, y in zip(log_odds.T, truth.T, strict=True):
            lengths_s = durations_s[(y == 1) & ~np.isnan(durations_s)]
            lengths_s = np.percentile(lengths_s if len(lengths_s) else [0.0], [10, 50, 90])
            rows.append(
                (lengths_s, *_summarise(own[y != UNKNOWN], y[y != UNKNOWN], omitted, background))
            )
        return cls(*map(np.array, zip(*rows, strict=True)))

    def probability(self, event: int, log_odds: float) -> float:
        return float(expit(log_odds + self.shifts[event]))

    def threshold_passed_by(self, event: int, share: float) -> float:
        """Return the probability that is reached by a share of the windows without the event."""
        log_odds = np.interp(-np.log(share), -self.log_tails[event], self.knots[event])
        return self.probability(event, log_odds)


def _summarise(log_odds: np.ndarray, y: np.ndarray, omitted: int, background: bool) -> tuple:
    levels = [np.median(log_odds[y == label]) if label in y else 0.0 for label in (0, 1)]
    shift = logit(FOOTAGE_SHARE) - np.log(max(y.sum(), 0.5) / max((y == 0).sum() + omitted, 0.5))
    # Each item counts for both classes by its probability. That reaches further into the tail
    # than the few counter-examples found there, and past the last one it falls as the odds rise.
    knots = np.linspace(min(log_odds, default=0), max(log_odds, default=0), _KNOTS)
    passed = log_odds >= knots[:, None]
    chances = expit(np.clip(log_odds, -_TAIL_LOG_ODDS, _TAIL_LOG_ODDS))
    tiny = np.finfo(float).tiny
    recalls = passed @ chances / (chances.sum() + tiny)
    tails = (passed @ (1 - chances) + tiny) / ((1 - chances).sum() + omitted + tiny)
    false_alarms = tails * (1 - FOOTAGE_SHARE) / FOOTAGE_SHARE
    # For true probabilities the best threshold is the best F-score over 1 + beta squared, which
    # is this ratio (for F1, Lipton et al. 2014).
    best = (recalls / (recalls + _MISS_COST + false_alarms)).max()
    highest = expit(np.interp(-_LEAST_RECALL, -recalls, knots) + shift)
    # Other events say little about unfamiliar footage, so without background only recall is known.
    threshold = max(min(best, highest) if background else highest, FOOTAGE_SHARE)
    log_tails = np.log(np.r_[tails, tails[-1] * np.exp(-_TAIL_LOG_ODDS)])
    return levels, shift, threshold, np.r_[knots, knots[-1] + _TAIL_LOG_ODDS], log_tails
