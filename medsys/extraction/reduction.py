"""A worker's task: reduce the descriptors of one stretch of one file for all who want them."""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from medsys.contracts.encoders import Encoder
from medsys.contracts.features import Descriptors, Feature, SoundNeed
from medsys.contracts.tracks import Interval
from medsys.extraction.decoding import Reading, decode
from medsys.extraction.pieces import InPieces
from medsys.extraction.sources import Stretch
from medsys.extraction.steps import RollingScorer, ScoredStretch, Steps, StepScorer, on_grid
from medsys.extraction.stretch_cache import StretchCache
from medsys.extraction.widening import is_narrow
from medsys.storage.archive import using
from medsys.storage.cache import Cache

Numbered = dict[int, np.ndarray]


class Grid(NamedTuple):
    """A feature's descriptors, one per step."""

    feature: str
    step_s: float


@dataclass(frozen=True)
class Plan:
    """What to compute. Features and views go by their keys."""

    cache: Cache
    seed: int
    features: dict[str, Feature]
    encoders: dict[str, tuple[str, Encoder]] = field(default_factory=dict)
    """By view: its feature, and the encoder that summarises each of a stretch's intervals."""
    slice_s: float = 0.0
    """If given, slices of this length are summarised in place of the intervals."""
    quotas: dict[str, int] = field(default_factory=dict)
    """By feature: how many descriptors to sample from each interval."""
    grids: tuple[Grid, ...] = ()
    """These are returned, and cached."""
    scorers: dict[str, tuple[Grid, StepScorer]] = field(default_factory=dict)
    """By name: these are run on their grids."""
    rate_hz: int = 0
    """Sound recorded at a lower rate is widened to this one."""


@dataclass
class Reduced:
    summaries: dict[str, Numbered] = field(default_factory=dict)
    """By view, and by the number of the interval or slice."""
    samples: dict[str, Numbered] = field(default_factory=dict)
    """By feature, and by the number of the interval."""
    grids: dict[Grid, list[Steps]] = field(default_factory=dict)
    scored: dict[str, ScoredStretch] = field(default_factory=dict)
    duration_s: float = 0.0
    problems: list[str] = field(default_factory=list)


def reduce_stretch(plan: Plan, stretch: Stretch) -> Reduced:
    """Decode the stretch at most once, and not at all if the cache has what the plan asks for."""
    if is_narrow(stretch.source.sample_rate_hz, plan.rate_hz):
        stretch = replace(stretch, widened_to_hz=plan.rate_hz)
    readings: dict[str, Reading] = {}
    cache = StretchCache(plan.cache, stretch, readings)
    served = {key for key, feature in plan.features.items() if stretch.source.serves(feature.need)}
    jobs = [job for job in _jobs(plan, stretch) if job.feature in served]
    waiting = defaultdict(list)
    for job in jobs:
        if not job.recall(cache):
            waiting[job.feature].append(job)
    features = {key: plan.features[key] for key in sorted(waiting)}
    for key, feature in features.items():
        if stretch.in_pieces and isinstance(feature.need, SoundNeed):
            features[key] = InPieces(feature, stretch.intervals)
    for key, chunk, found in _descriptors(stretch, features, cache, readings):
        for job in waiting[key]:
            job.add(chunk, found)
    reduced = Reduced(
        duration_s=max((reading.duration_s for reading in readings.values()), default=0.0),
        problems=sorted({one for reading in readings.values() for one in reading.problems}),
    )
    for job in jobs:
        if job in waiting[job.feature]:
            job.save(cache)
        job.deliver(reduced)
    return reduced


def merge_samples(first: np.ndarray, second: np.ndarray, quota: int) -> np.ndarray:
    """A sample's first column is a random priority, so the first rows of several are fair too."""
    both = np.concatenate([first, second])
    return both[np.argsort(both[:, 0], kind="stable")[:quota]]


def _descriptors(
    stretch: Stretch,
    features: dict[str, Feature],
    cache: StretchCache,
    readings: dict[str, Reading],
) -> Iterator[tuple[str, Interval, Descriptors]]:
    fresh = {}
    for key, feature in features.items():
        if feature.keep and (chunks := cache.get_descriptors(key)) is not None:
            yield from ((key, *chunk) for chunk in chunks)
        else:
            fresh[key] = feature
    kept: dict[str, list] = {key: [] for key, feature in fresh.items() if feature.keep}
    for key, chunk, found in decode(stretch, fresh, readings) if fresh else ():
        if key in kept:
            kept[key].append((chunk, found))
        yield key, chunk, found
    for key, described in kept.items():
        cache.put_descriptors(described, key)


def _jobs(plan: Plan, stretch: Stretch) -> Iterator["_Job"]:
    for view, (feature, encoder) in plan.encoders.items():
        yield _Summaries(feature, stretch, view, encoder, plan.slice_s)
    for feature, quota in plan.quotas.items():
        yield _Samples(feature, stretch, quota, plan.seed)
    yield from map(_Gridded, plan.grids)
    for name, (grid, scorer) in plan.scorers.items():
        yield _Scored(grid, name, scorer)


class _Job:
    """One use of a feature's descriptors, whose result is arrays by number."""

    def __init__(self, feature: str, *facts: object) -> None:
        self.feature, self._facts = feature, facts
        self._arrays: Numbered = {}

    def recall(self, cache: StretchCache) -> bool:
        stored = cache.get_numbered(self.feature, *self._facts) if self._facts else None
        self._arrays = stored or {}
        return stored is not None

    def save(self, cache: StretchCache) -> None:
        if self._facts:
            cache.put_numbered(self._arrays, self.feature, *self._facts)

    def add(self, chunk: Interval, found: Descriptors) -> None:
        raise NotImplementedError

    def deliver(self, reduced: Reduced) -> None:
        raise NotImplementedError


class _Summaries(_Job):
    def __init__(
        self, feature: str, stretch: Stretch, view: str, encoder: Encoder, slice_s: float
    ) -> None:
        # Every slice's summary would be too much to cache.
        super().__init__(feature, *(() if slice_s else (view, stretch.intervals)))
        self._stretch, self._view, self._encoder, self._slice_s = stretch, view, encoder, slice_s

    def add(self, chunk: Interval, found: Descriptors) -> None:
        parts = (
            _by_slice(self._slice_s, chunk, found)
            if self._slice_s
            else _by_interval(self._stretch, chunk, found)
        )
        with using(type(self._encoder).__name__):
            for number, part in parts:
                summary, before = self._encoder.summarise(part), self._arrays.get(number)
                self._arrays[number] = (
                    summary if before is None else self._encoder.merge(before, summary)
                )

    def deliver(self, reduced: Reduced) -> None:
        reduced.summaries[self._view] = self._arrays


class _Samples(_Job):
    def __init__(self, feature: str, stretch: Stretch, quota: int, seed: int) -> None:
        super().__init__(feature, quota, seed, stretch.intervals)
        self._stretch, self._quota, self._seed = stretch, quota, seed

    def add(self, chunk: Interval, found: Descriptors) -> None:
        seed = [self._seed, int(self._stretch.source.digest[:16], 16), int(chunk.start_s)]
        for number, part in _by_interval(self._stretch, chunk, found):
            priorities = np.random.default_rng(seed).random(len(part), np.float32)
            rows = np.argsort(priorities, kind="stable")[: self._quota]
            sample = np.column_stack([priorities[rows], part.values[rows]])
            before = self._arrays.get(number, sample[:0])
            self._arrays[number] = merge_samples(before, sample, self._quota)

    def deliver(self, reduced: Reduced) -> None:
        reduced.samples[self.feature] = self._arrays


class _Gridded(_Job):
    def __init__(self, grid: Grid) -> None:
        super().__init__(*grid)
        self._grid = grid

    def add(self, chunk: Interval, found: Descriptors) -> None:
        first, values = on_grid(found, self._grid.step_s)
        self._arrays[first] = values

    def deliver(self, reduced: Reduced) -> None:
        reduced.grids[self._grid] = [Steps(*part) for part in self._arrays.items()]


class _Scored(_Gridded):
    """It uses a grid that training has cached, but adds none: hours of them would be too much."""

    def __init__(self, grid: Grid, name: str, scorer: StepScorer) -> None:
        super().__init__(grid)
        self._name, self._rolling = name, RollingScorer(scorer, grid.step_s)

    def add(self, chunk: Interval, found: Descriptors) -> None:
        self._rolling.add(on_grid(found, self._grid.step_s))

    def save(self, cache: StretchCache) -> None:
        pass

    def deliver(self, reduced: Reduced) -> None:
        for part in self._arrays.items():
            self._rolling.add(Steps(*part))
        reduced.scored[self._name] = self._rolling.finish()


def _by_slice(
    slice_s: float, chunk: Interval, found: Descriptors
) -> Iterator[tuple[int, Descriptors]]:
    for number in range(math.floor(chunk.start_s / slice_s), math.ceil(chunk.end_s / slice_s)):
        if part := found.between(number * slice_s, (number + 1) * slice_s):
            yield number, part


def _by_interval(
    stretch: Stretch, chunk: Interval, found: Descriptors
) -> Iterator[tuple[int, Descriptors]]:
    for number, (start_s, end_s) in enumerate(stretch.intervals):
        part = found.between(start_s, end_s)
        in_file = start_s < (stretch.source.declared_s or math.inf)
        if not part and in_file and chunk.start_s <= start_s and end_s <= chunk.end_s:
            # An interval shorter than the feature's period takes the nearest descriptors.
            nearest_s = found.times_s[np.abs(found.times_s - (start_s + end_s) / 2).argmin()]
            part = found.between(nearest_s, np.nextafter(nearest_s, np.inf))
        if part:
            yield number, part
