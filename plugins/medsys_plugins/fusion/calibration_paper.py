"""The fusion of Ma, Oh, Perera and Latecki, with the errata in docs/reference/fusions.md mended."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np

from medsys.contracts.parameters import Count, Positive
from medsys.data.folds import make_folds
from medsys.fitting.events import TrainingSet
from medsys.scoring.metrics import placements
from medsys_plugins.classes import InputError
from medsys_plugins.fusion.curves.base import CurveFusion
from medsys_plugins.fusion.curves.pairwise import PairwiseHinge, node_matrix, node_values

_COSTS = (1.0, 10.0, 100.0, 1e3, 1e4)
_LEAST_TRIALS = 5
_MOST_INCREMENTS = 2000  # a Newton step takes their number cubed


@dataclass(eq=False, repr=False)
class CalibrationPaperFusion(CurveFusion):
    """Monotone curves per event that maximise AUC (Ma et al. 2013).

    "Learning Non-linear Calibration for Score Fusion with Applications to Image and Video
    Classification". `c` weighs the mean loss of a pair, and is chosen on held-out AUC if None.
    Each event's training scores are scaled to [-1/2, 1/2], so that events compare.
    """

    bins: Count = 60
    loss: Literal["l2", "l1"] = "l2"
    c: Positive | None = None
    folds: Count = 5
    random_state: int = 0

    def curve(self, detector: int, event: int = 0) -> tuple[np.ndarray, np.ndarray]:
        low, high = self.limits_[:, event, detector] / 2
        return 2 * np.linspace(low, high, self.bins + 1), self.values_[event, detector]

    def _fit(self, data: TrainingSet, events: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        scores, truth = data.X, data.truth
        if scores.shape[2] * self.bins > _MOST_INCREMENTS:
            raise InputError(
                f"{scores.shape[2]} detectors x {self.bins} bins is past the limit of "
                f"{_MOST_INCREMENTS}; set fewer bins"
            )
        rng = np.random.default_rng(self.random_state)
        folds = make_folds(truth[:, events], data.groups, self.folds, self.random_state)
        problems = [
            _Event(self._positions(scores, event), truth[:, event], folds, self.bins, rng)
            for event in events
        ]
        self.c_ = self.c or self._choose_cost(problems, rng)
        self.values_ = np.empty((*scores.shape[1:], self.bins + 1))
        self.offsets_ = np.empty(len(events))
        held_out = np.full(truth.shape, np.nan)
        for number, event in zip(events, problems, strict=True):
            kept = {
                fold: event.best_iterate(fold, self._iterates(event.problem(fold), self.c_, rng))[0]
                for fold in event.usable_folds
            }
            if kept:
                increments = np.mean(list(kept.values()), axis=0)
            elif event.is_learnable():
                *_, increments = self._iterates(event.problem(), self.c_, rng)
            else:  # equal straight curves stand in for an event without examples
                increments = np.outer(np.less(*self.limits_[:, number]), np.ones(self.bins))
            self.values_[number], self.offsets_[number] = event.scaled(increments)
            for fold, increments in kept.items():
                values, offset = event.scaled(increments)
                rows = folds == fold
                held_out[rows, number] = _add_curves(event.positions[rows], values) + offset
        return self.values_[..., -1] - self.values_[..., 0], held_out

    def _fuse(self, scores: np.ndarray) -> np.ndarray:
        fused = [
            _add_curves(self._positions(scores, event), values)
            for event, values in enumerate(self.values_)
        ]
        return np.column_stack(fused) + self.offsets_

    def _positions(self, scores: np.ndarray, event: int) -> np.ndarray:
        low, high = self.limits_[:, event] / 2  # halved, so that no difference overflows
        above = np.clip(scores[:, event] / 2, low, high) - low
        return above / np.where(high > low, high - low, 1) * self.bins

    def _iterates(
        self,
        problem: PairwiseHinge,
        c: float,
        rng: np.random.Generator,
        start: np.ndarray | None = None,
    ) -> Iterator[np.ndarray]:
        return problem.newton(c, start) if self.loss == "l2" else problem.pegasos(c, rng)

    def _choose_cost(self, events: list["_Event"], rng: np.random.Generator) -> float:
        """Return the one cost that ranks best; many events need only a fold or two each."""
        folds_each = -(-_LEAST_TRIALS // len(events))
        totals = np.zeros(len(_COSTS))
        for number, event in enumerate(events):
            for fold in np.roll(event.usable_folds, number)[:folds_each]:
                problem, increments = event.problem(fold), None
                for place, cost in enumerate(_COSTS):
                    iterates = self._iterates(problem, cost, rng, increments)
                    increments, quality = event.best_iterate(fold, iterates)
                    totals[place] += quality
        return _COSTS[totals.argmax()]


class _Event:
    """One event's training items."""

    def __init__(
        self,
        positions: np.ndarray,
        labels: np.ndarray,
        folds: np.ndarray,
        n_bins: int,
        rng: np.random.Generator,
    ) -> None:
        self.positions, self._folds, self._n_bins = positions, folds, n_bins
        self._classes = (labels == 1, labels == 0)
        self._seed = rng.integers(2**32)
        self.usable_folds = [fold for fold in np.unique(folds) if self.is_learnable(fold)]
        # Half way between the two classes' mean contributions, a score favours neither.
        self._neutral = np.zeros((positions.shape[1], n_bins + 1))
        for neutral, column in zip(self._neutral, positions.T, strict=True):
            seen = [column[rows & ~np.isnan(column)] for rows in self._classes]
            if seen := [part for part in seen if len(part)]:
                shares = [node_matrix(part[:, None], n_bins).mean(axis=0) for part in seen]
                neutral[:] = np.mean(shares, axis=0)

    def is_learnable(self, fold: int = -1) -> bool:
        return all((rows & (self._folds != fold)).any() for rows in self._classes)

    def problem(self, fold: int = -1) -> PairwiseHinge:
        """Return the objective on the other folds.

        A gap is filled with a draw from its class, which leaves no mark to learn from.
        """
        rng = np.random.default_rng(self._seed)
        classes = [self.positions[rows & (self._folds != fold)] for rows in self._classes]
        unseen = np.any([np.isnan(part).all(axis=0) for part in classes], axis=0)
        for part in classes:
            part[:, unseen] = 0
            for column in part.T:
                gaps = np.isnan(column)
                column[gaps] = rng.choice(column[~gaps], gaps.sum())
        return PairwiseHinge(classes[0], classes[1], self._n_bins)

    def best_iterate(self, fold: int, iterates: Iterator[np.ndarray]) -> tuple[np.ndarray, float]:
        """Return the latest of the iterates with the highest AUC on a fold, and that AUC."""
        classes = [self.positions[rows & (self._folds == fold)] for rows in self._classes]
        trials = [
            (increments, _auc(*(_add_curves(part, self._centred(increments)) for part in classes)))
            for increments in iterates
        ]
        return max(reversed(trials), key=lambda trial: trial[1])

    def scaled(self, increments: np.ndarray) -> tuple[np.ndarray, float]:
        """Return node values and an offset under which the training scores span [-1/2, 1/2]."""
        values = self._centred(increments)
        fused = _add_curves(self.positions, values)
        span = np.ptp(fused) or 1.0
        return values / span, -(fused.min() + fused.max()) / 2 / span

    def _centred(self, increments: np.ndarray) -> np.ndarray:
        values = node_values(increments)
        return values - (values * self._neutral).sum(axis=1, keepdims=True)


def _auc(positives: np.ndarray, negatives: np.ndarray) -> float:
    """A fold that lacks a class favours no iterate."""
    has_pairs = len(positives) and len(negatives)
    return float(placements(positives, negatives).mean()) if has_pairs else 0.5


def _add_curves(positions: np.ndarray, values: np.ndarray) -> np.ndarray:
    missing = np.isnan(positions)
    positions = np.where(missing, 0, positions)
    below = np.minimum(positions.astype(int), values.shape[1] - 2)
    detectors = np.arange(len(values))
    low = values[detectors, below]
    heights = low + (positions - below) * (values[detectors, below + 1] - low)
    return np.where(missing, 0, heights).sum(axis=1)
