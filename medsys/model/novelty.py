"""Keeps a model that learned no background from detecting what is unlike all of its examples.

Its events were only ever told from each other, so anything passes for one of them. An item's
novelty is its distance from an event's nearest examples (Sun et al. 2022) plus the amount by which
its score falls short of theirs, each in standard deviations of held-out examples.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from medsys.data.folds import splits
from medsys.extraction.blanks import blank_vectors
from medsys.extraction.vectors import Vectors
from medsys.extraction.views import View
from medsys.model.detectors import WindowDetector, hears
from medsys.model.neighbours import Neighbours
from medsys.storage.archive import using

_KEPT = 0.82  # at least this share of held-out examples keep their probabilities
_STRANGERS = 0.02  # more do, while only this share of other events' examples would pass too
_STRANGERS_SHORTFALL = 0.15  # of that of a counter-example, which the detectors have learned
_BLANK_REACH = 0.9  # of the squared distance to the nearest example
_WIDENED_SLACK = 1.0  # a band that was made up is not held against a file
_STEEPNESS = 6.0  # of the log familiarity, past the limit
_MOST_EXCESS = 3.0
_OWN_SHARE = np.array([0.5, 1.0])  # of an event's usual distance and score; the rest is shared
_FEWEST_HELD_OUT = 4
_NEARLY_ALL = 0.95
_DISTANCE, _SHORTFALL = 0, 1


@dataclass(frozen=True, eq=False)
class Novelty:
    detectors: dict[str, WindowDetector]
    neighbours: dict[str, Neighbours]
    weights: np.ndarray
    """By detector."""
    centres: np.ndarray
    """(events, detectors, 2): the examples' usual distance and negated score; NaN if unknown."""
    scales: np.ndarray
    """(detectors, 2)."""
    limit: float
    """The highest novelty that changes no probability."""

    @classmethod
    def fit(
        cls,
        detectors: Mapping[str, WindowDetector],
        neighbours: Mapping[str, Neighbours],
        weights: np.ndarray,
        distances: np.ndarray,
        scores: np.ndarray,
        shown: np.ndarray,
        *,
        margin: float | None = None,
    ) -> Self:
        """Learn how novel the examples are themselves.

        Args:
            detectors: Those that are asked.
            neighbours: The examples and blanks of each.
            weights: How much each counts.
            distances: Out of fold, (items, events, detectors), with NaN where unknown.
            scores: The same, of the detectors' scores.
            shown: (items, events): what each item shows.
            margin: If given, the limit lies so far past the novelty of nearly all examples.
        """
        evidence = np.stack([distances, -scores], axis=3)
        true = np.where(shown[..., None, None], evidence, np.nan)
        shared = _mean(true, axis=(0, 1))
        centres = shared + _OWN_SHARE * np.nan_to_num(_mean(true, axis=0) - shared)
        scales = _inverse_spread(true - centres, axis=(0, 1))
        scales *= _inverse_spread(_mean((true - centres) * scales, 2, weights[:, None]), (0, 1))
        parts = _mean((evidence - centres) * scales, 2, weights[:, None])
        examples = _nearest_event(parts)
        examples, limit = examples[~np.isnan(examples)], np.inf
        if len(examples) >= _FEWEST_HELD_OUT and margin is not None:
            limit = np.quantile(examples, _NEARLY_ALL, method="weibull") + margin
        elif len(examples) >= _FEWEST_HELD_OUT:
            bounds = np.quantile(examples, [_KEPT, 1], method="weibull")
            limit = np.clip(_novelty_of_strangers(parts, shown), *bounds)
        return cls(dict(detectors), dict(neighbours), weights, centres, scales, float(limit))

    @property
    def views(self) -> list[View]:
        return [view for detector in self.detectors.values() for view in detector.views]

    @using("a detector")
    def score(self, vectors: Vectors) -> np.ndarray:
        """Return how far each row's novelty passes the limit, (rows, 1); NaN if it has no view."""
        evidence = np.full((vectors.rows, *self.centres.shape), np.nan)
        to_blank = np.full((vectors.rows, len(self.detectors)), np.nan)
        present = np.zeros(to_blank.shape, bool)
        for column, (name, detector) in enumerate(self.detectors.items()):
            rows, X = detector.inputs(vectors)
            distances, to_blank[rows, column] = self.neighbours[name].measure(X)
            evidence[rows, :, column, _DISTANCE], present[:, column] = distances, rows
            evidence[:, :, column, _SHORTFALL] = -detector.score(vectors)
        parts = _mean((evidence - self.centres) * self.scales, 2, self.weights[:, None])
        excess = np.fmax(_nearest_event(parts) - self.limit, 0)
        # A video with a silent track is blank only to a model that goes mainly by sound.
        of_sound = np.array([hears(detector) for detector in self.detectors.values()])
        by_sound = present @ (self.weights * np.where(of_sound, 1, -1)) > 0
        to_blank[of_sound != by_sound[:, None]] = np.nan
        excess[_mean(to_blank, axis=1) < np.log(_BLANK_REACH)] = np.inf
        return np.where(present.any(axis=1), np.minimum(excess, _MOST_EXCESS), np.nan)[:, None]


def familiarity(excess: np.ndarray, widened: np.ndarray | bool = False) -> np.ndarray:
    """Return what multiplies every event's probability: 1 for what is like an example.

    Args:
        excess: What `Novelty.score` gives.
        widened: Whether the sound was widened to the model's sample rate.
    """
    return np.exp(-_STEEPNESS * np.fmax(excess - _WIDENED_SLACK * widened, 0))


def has_distances(detector: WindowDetector) -> bool:
    """A single value that is looked up is a row number, whose differences mean nothing."""
    return all(v.decodes or w > 1 for v, w in zip(detector.views, detector.widths, strict=True))


def fit_neighbours(
    detector: WindowDetector,
    vectors: np.ndarray,
    shown: np.ndarray,
    folds: np.ndarray,
    blanks: tuple[float, int] | None,
) -> tuple[Neighbours, np.ndarray]:
    """Return a detector's neighbours, and its examples' out-of-fold distances (items, events).

    Args:
        detector: Its views describe the blanks.
        vectors: Its inputs (items, length).
        shown: (items, events): what each item shows.
        folds: By item.
        blanks: The length and the sample rate of the blanks, if there are to be any.
    """
    distances = np.full(shown.shape, np.nan)
    for train, test in splits(folds):
        if len(train):
            distances[test], _ = Neighbours.fit(vectors[train], shown[train]).measure(vectors[test])
    neighbours = Neighbours.fit(vectors, shown)
    if blanks:
        _, inputs = detector.inputs(blank_vectors(detector.views, *blanks))
        neighbours = neighbours.with_blanks(inputs)
    return neighbours, distances


def discount(log_odds: np.ndarray, factors: np.ndarray) -> np.ndarray:
    """Return the log odds of each probability times its factor."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.log(factors) - np.logaddexp(np.log1p(-factors), -log_odds)


def _nearest_event(parts: np.ndarray) -> np.ndarray:
    """Return each row's least novelty over the events, from its parts (rows, events, 2)."""
    return np.fmin.reduce(parts.shape[2] * _mean(parts, axis=2), axis=1)


def _novelty_of_strangers(parts: np.ndarray, shown: np.ndarray) -> float:
    """Return how novel nearly all examples would be to a model without their own events."""
    others = np.where(shown[..., None], np.nan, parts)
    distances = np.fmin.reduce(others[..., _DISTANCE], axis=1)
    if not len(distances := distances[~np.isnan(distances)]):
        return -np.inf
    shortfall = np.nan_to_num(_mean(others[..., _SHORTFALL], axis=(0, 1)))
    return np.quantile(distances, _STRANGERS, method="lower") + _STRANGERS_SHORTFALL * shortfall


def _inverse_spread(deviations: np.ndarray, axis: tuple[int, ...]) -> np.ndarray:
    spread = np.sqrt(_mean(deviations**2, axis))
    return 1 / np.where(spread > 1e-6, spread, np.nan)


def _mean(
    values: np.ndarray, axis: int | tuple[int, ...], weights: np.ndarray | float = 1.0
) -> np.ndarray:
    """Return the weighted mean of what is not NaN; NaN, and no warning, if there is none."""
    total = (~np.isnan(values) * weights).sum(axis)
    return np.nansum(values * weights, axis) / np.where(total > 0, total, np.nan)
