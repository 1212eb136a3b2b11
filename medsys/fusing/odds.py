"""Turns each event's fused score into log odds, by an increasing curve fitted out of fold.

All events first share one curve. Each then departs from it only as far as its own examples
justify, so an event with three positives borrows its shape from the rest.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.linalg import solve_triangular
from scipy.optimize import nnls
from scipy.special import expit, logit

_KNOTS_PER_CLASS = 64
_LARGEST_SCORE = 1e100
_SMALLEST_SLOPE = 1e-3
_LOWEST_INTERCEPT = -1e3
_MOST_SEGMENTS = 8
_EXAMPLES_PER_SEGMENT = 10


@dataclass(frozen=True)
class _Freedom:
    """Standard deviations of the prior that holds a curve near the identity."""

    intercept: float
    slope: float
    bend: float


_FREE = _Freedom(intercept=10, slope=10, bend=0.1)
_SHARED = _Freedom(intercept=2, slope=0.5, bend=0.4)
_OWN = _Freedom(intercept=0.5, slope=0.15, bend=0.15)


@dataclass(frozen=True)
class OddsCurve:
    """Log odds at some scores, with straight lines between them and slow growth outside."""

    scores: np.ndarray
    log_odds: np.ndarray

    def __call__(self, scores: np.ndarray) -> np.ndarray:
        scores = _bounded(scores)
        excess = scores - np.clip(scores, self.scores[0], self.scores[-1])
        tails = np.ptp(self.log_odds) / 4 * np.arcsinh(2 * excess / (np.ptp(self.scores) or 1))
        return np.interp(scores, self.scores, self.log_odds) + tails

    def inverse(self, log_odds: np.ndarray) -> np.ndarray:
        excess = log_odds - np.clip(log_odds, self.log_odds[0], self.log_odds[-1])
        steepness = np.ptp(self.log_odds) / 4 or 1
        tails = np.sinh(np.clip(excess / steepness, -50, 50)) * (np.ptp(self.scores) or 1) / 2
        return np.interp(log_odds, self.log_odds, self.scores) + tails

    def score_at(self, probability: float) -> float:
        return float(np.interp(logit(probability), self.log_odds, self.scores))


@dataclass(frozen=True)
class _Tally:
    """One event's examples, shared out between quantiles of their scores."""

    knots: np.ndarray
    positives: np.ndarray
    negatives: np.ndarray

    @classmethod
    def of(cls, scores: np.ndarray, y: np.ndarray) -> Self:
        classes = [np.sort(_bounded(scores[y == label])) for label in (1, 0)]
        knots = np.unique(np.concatenate([_quantiles(ordered) for ordered in classes]))
        return cls(knots, *(_share_out(ordered, knots) for ordered in classes))

    @property
    def balanced(self) -> np.ndarray:
        """Weights that give each class one half."""
        return (self.positives / self.positives.sum() + self.negatives / self.negatives.sum()) / 2


def fit_odds_curves(scores: np.ndarray, truth: np.ndarray) -> list[OddsCurve]:
    """Fit a curve per event to scores (items, events), leaving out those that are NaN."""
    curves, tallies = [], {}
    for event, (own, y) in enumerate(zip(scores.T, truth.T, strict=True)):
        curves.append(OddsCurve(np.zeros(1), logit([prior(y)])))
        y = np.where(np.isnan(own), -1, y)
        if (y == 1).any() and (y == 0).any():
            tallies[event] = _Tally.of(own, y)
    if tallies:
        for event, log_odds in zip(tallies, _fit_tallies(list(tallies.values())), strict=True):
            curves[event] = OddsCurve(tallies[event].knots, log_odds)
    return curves


def prior(y: np.ndarray) -> float:
    """Return the share of positives, kept off 0 and 1 where a class has no example."""
    positives, negatives = (max(np.sum(y == label), 0.5) for label in (1, 0))
    return float(positives / (positives + negatives))


def _fit_tallies(tallies: list[_Tally]) -> list[np.ndarray]:
    positives = np.concatenate([tally.positives for tally in tallies])
    negatives = np.concatenate([tally.negatives for tally in tallies])
    ends = np.cumsum([len(tally.knots) for tally in tallies])[:-1]
    prior_odds = np.concatenate(
        [np.full(len(t.knots), np.log(t.positives.sum() / t.negatives.sum())) for t in tallies]
    )
    # Platt doubts one example of each class, to keep separable fits finite; a third is less timid.
    doubted = (positives / (positives.sum() + 1) - negatives / (negatives.sum() + 1)) / 3
    positives, negatives = positives - doubted, negatives + doubted

    # Scores may or may not compare across events, and their scale may or may not mean anything.
    starts = []
    knots = np.concatenate([tally.knots for tally in tallies])
    weights = np.concatenate([tally.balanced for tally in tallies])
    for rescale in (_standardise, _rank):
        each = np.concatenate([rescale(tally.knots, tally.balanced) for tally in tallies])
        starts.append(_refit(each, positives, negatives, _FREE, 1, offset=prior_odds))
        if len(tallies) > 1:
            starts.append(_refit(rescale(knots, weights), positives, negatives, _FREE, 1))
    best = min(starts, key=lambda log_odds: _log_loss(log_odds, positives, negatives))

    shared = _refit(best, positives, negatives, _SHARED, _MOST_SEGMENTS)
    if len(tallies) == 1:
        return [shared]
    parts = (np.split(values, ends) for values in (shared, positives, negatives))
    return [
        _refit(log_odds, hits, others, _OWN, _MOST_SEGMENTS)
        for log_odds, hits, others in zip(*parts, strict=True)
    ]


def _refit(
    values: np.ndarray,
    positives: np.ndarray,
    negatives: np.ndarray,
    freedom: _Freedom,
    most_segments: int,
    offset: np.ndarray | float = 0.0,
) -> np.ndarray:
    """Return the likeliest log odds that are increasing and piecewise linear in `values`."""
    fewest = min(positives.sum(), negatives.sum())
    segments = int(np.clip(fewest // _EXAMPLES_PER_SEGMENT, 1, most_segments))
    balanced = positives / positives.sum() + negatives / negatives.sum()
    bends = _weighted_quantiles(values, balanced, np.arange(1, segments) / segments)
    low, high = np.r_[-np.inf, bends], np.r_[bends, np.inf]
    # The segments add up to `values`, so slopes of 1 and no intercept are the identity.
    ramps = np.clip(values[:, None], low, high) - np.clip(0, low, high)
    design = np.column_stack([np.ones(len(values)), ramps])
    identity = np.r_[0.0, np.ones(segments)]
    lowest = np.r_[_LOWEST_INTERCEPT, np.full(segments, _SMALLEST_SLOPE)]
    covariance = np.diag(np.r_[freedom.intercept, np.full(segments, freedom.bend)] ** 2)
    covariance[1:, 1:] += freedom.slope**2
    precision = np.linalg.inv(covariance)

    def objective(weights: np.ndarray) -> float:
        penalty = (weights - identity) @ precision @ (weights - identity) / 2
        return _log_loss(design @ weights + offset, positives, negatives) + penalty

    weights, loss, counts = identity, objective(identity), positives + negatives
    for _ in range(50):  # Newton steps, each solved within the bounds
        rates = expit(design @ weights + offset)
        gradient = (counts * rates - positives) @ design + precision @ (weights - identity)
        root = np.linalg.cholesky((design.T * (counts * rates * (1 - rates))) @ design + precision)
        target = root.T @ (weights - lowest) - solve_triangular(root, gradient, lower=True)
        step = nnls(root.T, target)[0] + lowest - weights
        if -gradient @ step < 1e-4:
            break
        while (new_loss := objective(weights + step)) > loss and np.abs(step).max() > 1e-9:
            step /= 2
        weights, loss = weights + step, new_loss
    return design @ weights + offset


def _log_loss(log_odds: np.ndarray, positives: np.ndarray, negatives: np.ndarray) -> float:
    return float((positives + negatives) @ np.logaddexp(0, log_odds) - positives @ log_odds)


def _standardise(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Centre and scale by quartiles, and draw outliers in."""
    low, high = _weighted_quantiles(values, weights, np.array([0.25, 0.75]))
    spread = max(high - low, 1e-100 * np.ptp(values)) if high > low else np.ptp(values) or 1
    return 4 * np.arcsinh((values - (low + high) / 2) / (2 * spread))


def _rank(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    places = np.unique(values, return_inverse=True)[1]
    masses = np.bincount(places, weights) / weights.sum()
    return logit(masses.cumsum() - masses / 2)[places]


def _weighted_quantiles(values: np.ndarray, weights: np.ndarray, levels: np.ndarray) -> np.ndarray:
    return np.quantile(values, levels, weights=weights, method="inverted_cdf")


def _quantiles(ordered: np.ndarray) -> np.ndarray:
    """Pick sorted values, more densely in the tails, where the classes meet."""
    if len(ordered) <= _KNOTS_PER_CLASS:
        return ordered
    reach = np.log(2 * len(ordered))
    return ordered[(expit(np.linspace(-reach, reach, _KNOTS_PER_CLASS)) * len(ordered)).astype(int)]


def _share_out(values: np.ndarray, knots: np.ndarray) -> np.ndarray:
    """Count values at knots, splitting each between the two around it."""
    above = np.searchsorted(knots, values)
    below = np.maximum(above - 1, 0)
    gaps = knots[above] - knots[below]
    lower_share = (knots[above] - values) / np.where(gaps > 0, gaps, 1)
    return np.bincount(above, 1 - lower_share, len(knots)) + np.bincount(
        below, lower_share, len(knots)
    )


def _bounded(scores: np.ndarray) -> np.ndarray:
    return np.clip(scores, -_LARGEST_SCORE, _LARGEST_SCORE)
