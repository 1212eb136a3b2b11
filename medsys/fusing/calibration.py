"""The one step from a fusion's scores to probabilities.

A fusion that gives log odds needs no fit. Any other gets Platt's scaling of its out-of-fold scores,
with one slope for all events, and a softmax if they exclude each other.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.special import expit, log_softmax, logit, softmax

from medsys.contracts.truth import UNKNOWN, are_exclusive, learnable
from medsys.fitting.newton import fit_logistic, log_loss

_KNOTS_PER_CLASS = 64
_LARGEST_SCORE = 1e100
_LARGEST_LOG_ODDS = 1e3
_PLATT_PRECISION = 0.01
_SMALLEST_SLOPE = 1e-3
_SOFTMAX_PRECISIONS = np.array([4.0, 0.25])  # of the sharpness, and of the background's bias
_MOST_SOFTMAX_LABELS = 200_000


class OddsCurve(NamedTuple):
    """Log odds at some scores, with straight lines between them and slow growth outside."""

    scores: np.ndarray
    log_odds: np.ndarray

    def __call__(self, scores: np.ndarray) -> np.ndarray:
        scores = np.clip(scores, -_LARGEST_SCORE, _LARGEST_SCORE)
        excess = scores - np.clip(scores, self.scores[0], self.scores[-1])
        tails = np.ptp(self.log_odds) / 4 * np.arcsinh(2 * excess / (np.ptp(self.scores) or 1))
        return np.interp(scores, self.scores, self.log_odds) + tails

    def inverse(self, log_odds: np.ndarray) -> np.ndarray:
        excess = log_odds - np.clip(log_odds, self.log_odds[0], self.log_odds[-1])
        steepness = np.ptp(self.log_odds) / 4 or 1
        tails = np.sinh(np.clip(excess / steepness, -50, 50)) * (np.ptp(self.scores) or 1) / 2
        return np.interp(log_odds, self.log_odds, self.scores) + tails


class Softmax(NamedTuple):
    """Evidence for one event counts against the rest. A further bias stands for background."""

    sharpness: float
    biases: np.ndarray

    @classmethod
    def fit(cls, log_odds: np.ndarray, truth: np.ndarray, background: bool) -> Self | None:
        """Fit to items of at most one label; None unless comparing events explains them better."""
        from scipy.optimize import minimize

        events = truth.shape[1]
        stride = truth.size // max(_MOST_SOFTMAX_LABELS, 1000 * events) + 1
        kept = np.argsort(log_odds.max(axis=1))[::stride]
        log_odds, truth = log_odds[kept], truth[kept]
        inputs = np.pad(log_odds, [(0, 0), (0, background)])
        targets = np.column_stack([truth, 1 - truth.sum(axis=1)])[:, : inputs.shape[1]]
        doubt = 1 / (len(targets) + 2)
        targets = (1 - doubt) * targets + doubt * targets.mean(axis=0)
        is_background, start = np.arange(inputs.shape[1]) == events, np.array([1.0, 0.0])

        def loss_and_gradient(weights: np.ndarray) -> tuple[float, np.ndarray]:
            logs = log_softmax(weights[0] * inputs + weights[1] * is_background, axis=1)
            errors, pull = np.exp(logs) - targets, _SOFTMAX_PRECISIONS * (weights - start)
            gradient = np.r_[np.vdot(errors, inputs), errors[:, is_background].sum()] + pull
            return pull @ (weights - start) / 2 - np.vdot(logs, targets), gradient

        bounds = [(0.05, None), (None, None)]
        sharpness, bias = minimize(loss_and_gradient, start, jac=True, bounds=bounds, tol=1e-6).x
        fitted = cls(float(sharpness), bias * is_background)
        together, apart = (
            np.log(np.where(truth == 1, chances, 1 - chances) + 1e-12).sum()
            for chances in (fitted(log_odds), expit(log_odds))
        )
        return fitted if together > apart else None

    def __call__(self, log_odds: np.ndarray) -> np.ndarray:
        inputs = np.pad(log_odds, [(0, 0), (0, len(self.biases) - log_odds.shape[1])])
        return softmax(self.sharpness * inputs + self.biases, axis=1)[:, : log_odds.shape[1]]


@dataclass(frozen=True, eq=False)
class Calibration:
    """Takes fused scores (items, events), in which NaN is no evidence."""

    priors: np.ndarray
    """Each event's share of the training items."""
    curves: list[OddsCurve]
    softmax: Softmax | None = None

    @classmethod
    def fit(cls, fused: np.ndarray, truth: np.ndarray, *, are_log_odds: bool) -> Self:
        """Fit to out-of-fold scores, unless they are log odds already."""
        positives, negatives = (np.maximum((truth == label).sum(axis=0), 0.5) for label in (1, 0))
        priors = positives / (positives + negatives)
        if are_log_odds:
            return cls.of_log_odds(priors)
        plain = cls(priors, _platt_curves(fused, np.where(np.isnan(fused), UNKNOWN, truth), priors))
        usable = (truth != UNKNOWN).all(axis=1) & ~np.isnan(fused).all(axis=1)
        if not (are_exclusive(truth) and usable.any()):
            return plain
        background = bool((truth != 1).all(axis=1).any())
        rivals = Softmax.fit(plain.log_odds(fused[usable]), truth[usable], background)
        return cls(priors, plain.curves, rivals)

    @classmethod
    def of_log_odds(cls, priors: np.ndarray) -> Self:
        limits = np.array([-_LARGEST_LOG_ODDS, 0, _LARGEST_LOG_ODDS])
        return cls(priors, [OddsCurve(limits, limits)] * len(priors))

    def at_prior_where_missing(self, fused: np.ndarray) -> np.ndarray:
        """Replace NaN by the score that leaves an event as likely as it is in general."""
        if not np.isnan(fused).any():
            return fused
        pairs = zip(self.curves, logit(self.priors), strict=True)
        neutral = [np.interp(prior, curve.log_odds, curve.scores) for curve, prior in pairs]
        return np.where(np.isnan(fused), neutral, fused)

    def log_odds(self, fused: np.ndarray, prior_shifts: np.ndarray | float = 0.0) -> np.ndarray:
        """Return each event's log odds, where its prior log odds exceed training's by a shift."""
        columns = zip(self.curves, self.at_prior_where_missing(fused).T, strict=True)
        return np.column_stack([curve(scores) for curve, scores in columns]) + prior_shifts

    def scores_for(self, log_odds: np.ndarray) -> np.ndarray:
        """Undo `log_odds`."""
        columns = zip(self.curves, log_odds.T, strict=True)
        return np.column_stack([curve.inverse(column) for curve, column in columns])

    def probabilities(self, fused: np.ndarray) -> np.ndarray:
        """Return them for items with the training set's mix of events."""
        log_odds = self.log_odds(fused)
        probabilities = self.softmax(log_odds) if self.softmax else expit(log_odds)
        missing = self.at_prior_where_missing(np.full(len(self.priors), np.nan))
        probabilities[((fused == missing) | np.isnan(fused)).all(axis=1)] = self.priors
        return probabilities


class _Histogram(NamedTuple):
    """One event's examples, shared out between quantiles of their scores."""

    knots: np.ndarray
    positives: np.ndarray
    negatives: np.ndarray

    @classmethod
    def of(cls, scores: np.ndarray, y: np.ndarray) -> Self:
        scores = np.clip(scores, -_LARGEST_SCORE, _LARGEST_SCORE)
        classes = [np.sort(scores[y == label]) for label in (1, 0)]
        knots = np.unique(np.concatenate([_quantiles(ordered) for ordered in classes]))
        return cls(knots, *(_share_out(ordered, knots) for ordered in classes))

    @property
    def balanced(self) -> np.ndarray:
        """Weights that give each class one half."""
        return (self.positives / self.positives.sum() + self.negatives / self.negatives.sum()) / 2


def _platt_curves(fused: np.ndarray, truth: np.ndarray, priors: np.ndarray) -> list[OddsCurve]:
    curves = [OddsCurve(np.zeros(1), logit([prior])) for prior in priors]
    events = np.flatnonzero(learnable(truth)).tolist()
    if not (histograms := [_Histogram.of(fused[:, event], truth[:, event]) for event in events]):
        return curves
    knots, positives, negatives = map(np.concatenate, zip(*histograms, strict=True))
    balanced = np.concatenate([one.balanced for one in histograms])
    sizes = [len(one.knots) for one in histograms]
    prior_odds = np.repeat(
        [np.log(h.positives.sum() / h.negatives.sum()) for h in histograms], sizes
    )
    # Platt doubts one example of each class, to keep separable fits finite; a third is less timid.
    doubted = (positives / (positives.sum() + 1) - negatives / (negatives.sum() + 1)) / 3
    counts = positives - doubted, negatives + doubted

    def fit(values: np.ndarray, offsets: np.ndarray | float) -> np.ndarray:
        design = np.column_stack([values, np.ones(len(values))])
        mean, lowest = np.array([1.0, 0.0]), np.array([_SMALLEST_SLOPE, -np.inf])
        precisions = np.full(2, _PLATT_PRECISION)
        weights = fit_logistic(
            design, *counts, precisions, mean=mean, lowest=lowest, offsets=offsets
        )
        return design @ weights + offsets

    # Scores may or may not compare across events, and their scale may or may not mean anything.
    fits = []
    for rescale in (_standardise, _rank):
        by_event = np.concatenate([rescale(one.knots, one.balanced) for one in histograms])
        fits += [fit(by_event, prior_odds), fit(rescale(knots, balanced), 0.0)]
    best = min(fits, key=lambda log_odds: log_loss(log_odds, *counts))
    for event, one, part in zip(events, histograms, np.split(best, np.cumsum(sizes)), strict=False):
        curves[event] = OddsCurve(one.knots, part)
    return curves


def _standardise(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Centre and scale by quartiles, and draw outliers in."""
    low, high = np.quantile(values, [0.25, 0.75], weights=weights, method="inverted_cdf")
    spread = max(high - low, 1e-100 * np.ptp(values)) if high > low else np.ptp(values) or 1
    return 4 * np.arcsinh((values - (low + high) / 2) / (2 * spread))


def _rank(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    places = np.unique(values, return_inverse=True)[1]
    masses = np.bincount(places, weights) / weights.sum()
    return logit(masses.cumsum() - masses / 2)[places]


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
    counts = np.bincount(above, 1 - lower_share, len(knots))
    return counts + np.bincount(below, lower_share, len(knots))
