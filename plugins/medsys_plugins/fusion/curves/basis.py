"""The curves that one detector can take, and the prior that says which of them are likely."""

from dataclasses import dataclass

import numpy as np
from scipy.special import log_ndtr, ndtri

from medsys_plugins.fusion.curves import axes

# Prior variances of shapes, relative to that of a curve that is straight on the axis.
_TAIL_VARIANCE = 4.0
_BEND_VARIANCE = 0.3
_EXAMPLES_FOR_TAILS = 500  # with far fewer, the classes' tails are mostly noise


@dataclass(frozen=True)
class Basis:
    """One detector's ramps, each rising by 1 across a bin."""

    detector: int
    axis: axes.Axis
    nodes: np.ndarray
    positions: np.ndarray  # (items, events), in bins
    neutral: np.ndarray  # the ramps' heights half way between the means of the two classes
    spread: np.ndarray  # the ramps' covariance, with the classes weighted equally
    straight: np.ndarray  # the increments of a straight curve with unit spread
    precision: np.ndarray  # of the prior on the increments


def ramps(positions: np.ndarray, n_bins: int) -> np.ndarray:
    heights = positions[..., None] - np.arange(n_bins)
    return np.clip(heights, 0, 1, out=heights)


def fit_basis(
    detector: int, scores: np.ndarray, truth: np.ndarray, direction: np.ndarray, n_bins: int
) -> Basis:
    """Fit to one detector's scores (items, events), which both classes must have."""
    axis = axes.fit_axis(scores, direction)
    places = axes.project(axis, scores)
    seen = ~np.isnan(places)
    positives, negatives = (np.sort(places[seen & (truth == label)]) for label in (1, 0))
    # Even in the classes' normal scores, the nodes resolve both tails whatever the scores' scale.
    distinct = np.unique(places[seen].round(12))  # finite slopes
    levels = _normal_scores(positives, distinct) + _normal_scores(negatives, distinct)
    nodes = np.interp(np.linspace(levels[0], levels[-1], n_bins + 1), levels, distinct)
    nodes = distinct if len(distinct) <= n_bins else np.unique(nodes.round(12))
    n_bins = len(nodes) - 1
    steps = np.arange(n_bins + 1.0)

    # Even quantiles stand for a large class.
    samples = [part[len(part) // 2000 :: len(part) // 1000 + 1] for part in (positives, negatives)]
    classes = [ramps(np.interp(part, nodes, steps), n_bins) for part in samples]
    neutral = np.mean([part.mean(axis=0) for part in classes], axis=0)
    spread = np.mean([(part - neutral).T @ (part - neutral) / len(part) for part in classes], 0)
    spread += 1e-6 * np.eye(n_bins)

    def unit_increments(values: np.ndarray) -> np.ndarray:
        increments = np.diff(values)
        return increments / np.sqrt(increments @ spread @ increments + 1e-12)

    tails = _TAIL_VARIANCE / (1 + (_EXAMPLES_FOR_TAILS / min(len(positives), len(negatives))) ** 2)
    shapes = [
        (1.0, nodes),
        # A veto, for a score that few positives fall to, and a proof, for one few negatives reach.
        (tails, log_ndtr(_normal_scores(positives, nodes))),
        (tails, -log_ndtr(-_normal_scores(negatives, nodes))),
    ]
    covariance = np.diag(_BEND_VARIANCE * unit_increments(steps) ** 2)
    for variance, values in shapes:
        covariance += variance * np.outer(unit_increments(values), unit_increments(values))
    positions, precision = np.interp(places, nodes, steps), np.linalg.inv(covariance)
    return Basis(
        detector, axis, nodes, positions, neutral, spread, unit_increments(nodes), precision
    )


def _normal_scores(ordered: np.ndarray, places: np.ndarray) -> np.ndarray:
    """Return the standard normal quantiles of the ranks that places have in a sorted sample."""
    ranks = np.searchsorted(ordered, places) + np.searchsorted(ordered, places, side="right")
    return ndtri((ranks + 1) / (2 * len(ordered) + 2))
