"""The fits that one classifier needs: every event, without each fold and then on everything."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import expit

from medsys.contracts.truth import UNKNOWN

_STEP = 10**0.5
_MOST_STEPS = 6  # so the penalty lies between 0.001 and 1,000
_UNMEASURED_PENALTY = 0.3  # with one example per event, say
_LEAST_GAIN = 0.002  # a smaller relative gain is noise, and weak penalties are slow to fit
_BIN_EDGES = np.linspace(0, 1, 129)


@dataclass(frozen=True)
class Solution:
    """One penalty's result. Only the last fit's weights are kept."""

    weights: np.ndarray  # (basis functions, events)
    intercepts: np.ndarray  # (events,)
    scores: np.ndarray  # (fits, events, items): every fit's score for every item


Solver = Callable[[float], Solution]


@dataclass(frozen=True)
class Problem:
    """Labels for each fit. The last fit is the final model."""

    signs: np.ndarray  # (events, items): 1, -1, or 0 where unknown
    held_out: np.ndarray  # (fits, items), boolean
    targets: np.ndarray  # (fits, events, items): the signs that each fit may learn from

    @classmethod
    def of(cls, truth: np.ndarray, folds: np.ndarray | None = None) -> Self:
        """A fit that would see only one class gets no targets at all."""
        signs = np.ascontiguousarray(np.where(truth == UNKNOWN, 0, 2 * truth - 1).T, np.int8)
        held_out = np.zeros((1, len(truth)), bool)
        if folds is not None and len(names := np.unique(folds)) > 1:
            held_out = np.vstack([names[:, None] == folds, held_out])
        targets = signs * ~held_out[:, None]
        targets *= np.ptp(targets, axis=2, keepdims=True) == 2
        return cls(signs, held_out, targets)

    @property
    def learnable(self) -> np.ndarray:
        """Which (fit, event) pairs have both classes."""
        return np.asarray(self.targets.any(axis=2))

    def out_of_fold(self, scores: np.ndarray) -> np.ndarray:
        """Return (items, events) scores from the fits that left each item out.

        A fold rich in positives leaves a training set poor in them, which lowers and shrinks
        its scores. So each fit is mapped to give its own training positives and negatives the
        mean scores that the final model gives to its own. A fit that could learn nothing
        gives the final model's mean score.
        """
        high, low = _mean(scores, self.targets > 0), _mean(scores, self.targets < 0)
        gaps = high - low
        stretch = np.divide(gaps[-1], gaps, out=np.ones_like(gaps), where=gaps > 1e-9).clip(0.5, 2)
        shift = (high[-1] + low[-1] - stretch * (high + low)) / 2
        stretch *= self.learnable
        shift = np.where(self.learnable, shift, _mean(scores[-1], self.signs != 0))
        result = np.full(self.signs.shape, np.nan)
        for fit, rows in enumerate(self.held_out[:-1]):
            result[:, rows] = scores[fit][:, rows] * stretch[fit, :, None] + shift[fit, :, None]
        return result.T

    def error(self, scores: np.ndarray) -> float:
        """Return the events' mean out-of-fold ranking error, or NaN if it cannot be measured."""
        usable = self.learnable[:-1].T @ self.held_out[:-1]
        errors = [
            _ranking_error(column[signs > 0], column[signs < 0])
            for column, signs in zip(self.out_of_fold(scores).T, self.signs * usable, strict=True)
            if (signs > 0).any() and (signs < 0).any()
        ]
        return float(np.mean(errors)) if errors else np.nan

    def search(self, solve: Solver) -> tuple[float, Solution]:
        """Walk from a penalty of 1 in whichever direction lowers the error, while it does."""
        penalty, best = 1.0, solve(1.0)
        least = self.error(best.scores)
        if np.isnan(least):
            return _UNMEASURED_PENALTY, solve(_UNMEASURED_PENALTY)
        for direction in (-1, 1):
            if penalty != 1:
                break
            for step in range(1, _MOST_STEPS + 1):
                trial = solve(_STEP ** (direction * step))
                error = self.error(trial.scores)
                if not error < least * (1 - _LEAST_GAIN):
                    break
                penalty, best, least = _STEP ** (direction * step), trial, error
        return penalty, best


def _mean(scores: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    return (scores * chosen).sum(axis=-1, dtype=np.float64) / np.maximum(chosen.sum(axis=-1), 1)


def _ranking_error(positives: np.ndarray, negatives: np.ndarray) -> float:
    """Return 1 - average precision, with soft comparisons.

    Unlike the exact measure, it goes on falling as classes that are already separate move apart.
    """
    deviations = np.concatenate([positives - positives.mean(), negatives - negatives.mean()])
    softness = 0.25 * deviations.std() + 1e-12
    positives, positive_counts = _binned(positives / softness)
    negatives, negative_counts = _binned(negatives / softness)
    hits = expit(positives - positives[:, None]) @ positive_counts + 0.5
    false_alarms = expit(negatives - positives[:, None]) @ negative_counts
    return float(positive_counts @ (false_alarms / (hits + false_alarms)) / positive_counts.sum())


def _binned(scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the means and sizes of runs of sorted scores, the shortest runs at the top."""
    edges = np.unique(np.expm1(_BIN_EDGES * np.log1p(len(scores))).round().astype(int))
    counts = np.diff(edges)
    return np.add.reduceat(np.sort(scores)[::-1], edges[:-1]) / counts, counts
