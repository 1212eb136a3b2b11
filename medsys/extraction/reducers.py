"""The uses of a feature's descriptors. Each takes them chunk by chunk, and keeps a small result."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator

import numpy as np

from medsys.contracts.encoders import Encoder
from medsys.contracts.features import Descriptors
from medsys.contracts.tracks import Interval
from medsys.extraction.plan import Grid, Numbered, Plan, Reduced
from medsys.extraction.sources import Shard
from medsys.extraction.steps import RollingScorer, Steps, StepScorer, on_grid
from medsys.storage.archive import using


class Reducer(ABC):
    """Its `arrays` depend on the shard, the feature and the `facts` alone."""

    worth_keeping = True

    def __init__(self, feature: str, *facts: object) -> None:
        self.feature, self.facts = feature, facts
        self.arrays: Numbered = {}

    @abstractmethod
    def add(self, chunk: Interval, found: Descriptors) -> None: ...

    @abstractmethod
    def deliver(self, reduced: Reduced) -> None: ...


def reducers_for(plan: Plan, shard: Shard) -> Iterator[Reducer]:
    for view, (feature, encoder) in plan.encoders.items():
        yield _Summaries(feature, shard, view, encoder, plan.slice_s)
    for feature, quota in plan.quotas.items():
        yield _Samples(feature, shard, quota, plan.seed)
    yield from map(_Gridded, plan.grids)
    for name, (grid, scorer) in plan.scorers.items():
        yield _Scored(grid, name, scorer)


def merge_samples(first: np.ndarray, second: np.ndarray, quota: int) -> np.ndarray:
    """Priorities are random, so the first records of several samples are a fair sample too."""
    both = np.concatenate([first, second])
    return both[np.argsort(both["priority"], kind="stable")[:quota]]


class _Summaries(Reducer):
    def __init__(
        self, feature: str, shard: Shard, view: str, encoder: Encoder, slice_s: float
    ) -> None:
        super().__init__(feature, view, slice_s or shard.intervals)
        self.worth_keeping = not slice_s  # every slice's summary would be too much
        self._shard, self._view, self._encoder, self._slice_s = shard, view, encoder, slice_s

    def add(self, chunk: Interval, found: Descriptors) -> None:
        parts = (
            _by_slice(self._slice_s, chunk, found)
            if self._slice_s
            else _by_interval(self._shard, chunk, found)
        )
        with using(type(self._encoder).__name__):
            for number, part in parts:
                summary, before = self._encoder.summarise(part), self.arrays.get(number)
                self.arrays[number] = (
                    summary if before is None else self._encoder.merge(before, summary)
                )

    def deliver(self, reduced: Reduced) -> None:
        reduced.summaries[self._view] = self.arrays


class _Samples(Reducer):
    def __init__(self, feature: str, shard: Shard, quota: int, seed: int) -> None:
        super().__init__(feature, "sample", quota, seed, shard.intervals)
        self._shard, self._quota, self._seed = shard, quota, seed

    def add(self, chunk: Interval, found: Descriptors) -> None:
        seed = [self._seed, int(self._shard.source.digest[:16], 16), int(chunk.start_s)]
        for number, part in _by_interval(self._shard, chunk, found):
            priorities = np.random.default_rng(seed).random(len(part), np.float32)
            rows = np.argsort(priorities, kind="stable")[: self._quota]
            record = [("priority", np.float32), ("values", np.float32, part.values.shape[1:])]
            sample = np.empty(len(rows), record)
            sample["priority"], sample["values"] = priorities[rows], part.values[rows]
            before = self.arrays.get(number, sample[:0])
            self.arrays[number] = merge_samples(before, sample, self._quota)

    def deliver(self, reduced: Reduced) -> None:
        reduced.samples[self.feature] = self.arrays


class _Gridded(Reducer):
    def __init__(self, grid: Grid) -> None:
        super().__init__(*grid)
        self._grid = grid

    def add(self, chunk: Interval, found: Descriptors) -> None:
        first, values = on_grid(found, self._grid.step_s)
        self.arrays[first] = values

    def deliver(self, reduced: Reduced) -> None:
        reduced.grids[self._grid] = [Steps(*part) for part in self.arrays.items()]


class _Scored(_Gridded):
    """It uses a grid that training has cached, but adds none: hours of them would be too much."""

    worth_keeping = False

    def __init__(self, grid: Grid, name: str, scorer: StepScorer) -> None:
        super().__init__(grid)
        self._name, self._rolling = name, RollingScorer(scorer, grid.step_s)

    def add(self, chunk: Interval, found: Descriptors) -> None:
        self._rolling.add(on_grid(found, self._grid.step_s))

    def deliver(self, reduced: Reduced) -> None:
        for part in self.arrays.items():
            self._rolling.add(Steps(*part))
        reduced.scored[self._name] = self._rolling.finish()


def _by_slice(
    slice_s: float, chunk: Interval, found: Descriptors
) -> Iterator[tuple[int, Descriptors]]:
    for number in range(math.floor(chunk.start_s / slice_s), math.ceil(chunk.end_s / slice_s)):
        if part := found.between(number * slice_s, (number + 1) * slice_s):
            yield number, part


def _by_interval(
    shard: Shard, chunk: Interval, found: Descriptors
) -> Iterator[tuple[int, Descriptors]]:
    for number, (start_s, end_s) in enumerate(shard.intervals):
        part = found.between(start_s, end_s)
        in_file = start_s < (shard.source.declared_s or math.inf)
        if not part and in_file and chunk.start_s <= start_s and end_s <= chunk.end_s:
            # An interval shorter than the feature's period takes the nearest descriptors.
            nearest_s = found.times_s[np.abs(found.times_s - (start_s + end_s) / 2).argmin()]
            part = found.between(nearest_s, np.nextafter(nearest_s, np.inf))
        if part:
            yield number, part
