"""Reads frame features from chosen chunks of files, at the step that a search asks for."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any, NamedTuple

from medsys.contracts.features import CHUNK_S, Descriptors, Feature, FrameNeed, SoundNeed
from medsys.contracts.tracks import Interval
from medsys.errors import MediaError
from medsys.execution.run import Run
from medsys.extraction.decoding import Reading, decode
from medsys.extraction.plan import Grid, Plan
from medsys.extraction.shard_cache import ShardCache
from medsys.extraction.sources import Shard, Source
from medsys.extraction.steps import Steps, on_grid
from medsys.extraction.vectors import make_plan
from medsys.extraction.views import View


class Chunk(NamedTuple):
    source: Source
    number: int
    frames: dict[Grid, Steps]
    """It lacks the features that the file cannot serve."""


def chunks_in(start_s: float, end_s: float) -> range:
    """Return the numbers of the chunks that an interval reaches into."""
    first = math.floor(max(start_s, 0) / CHUNK_S)
    return range(first, max(first + 1, math.ceil(end_s / CHUNK_S)))


def read_chunks(
    run: Run, views: Mapping[Grid, View], wanted: Mapping[Source, Collection[int]]
) -> Iterator[Chunk]:
    """Yield the wanted chunks, file by file and in order of time. Each is cached by itself."""
    plan = make_plan(run, list(wanted), others=views.values(), grids=tuple(views))
    passes = [one for source, numbers in wanted.items() for one in _passes(source, numbers)]
    costs = [len(numbers) for _, numbers in passes]
    results = run.map("Matching", _read_pass, plan, passes, costs)
    for result, (source, numbers) in zip(results, passes, strict=True):
        if isinstance(result, MediaError):
            run.report(source.path, f"{result} (from {numbers[0] * CHUNK_S:g} s)", skipped=False)
        else:
            yield from (Chunk(source, number, result[number]) for number in numbers)


def _passes(source: Source, numbers: Iterable[int]) -> list[tuple[Source, list[int]]]:
    """Group the chunks between which reading on is quicker than seeking."""
    groups: list[list[int]] = []
    for number in sorted(numbers):
        if groups and (number - groups[-1][-1]) * CHUNK_S <= source.run_up_s:
            groups[-1].append(number)
        else:
            groups.append([number])
    return [(source, group) for group in groups]


def _read_pass(plan: Plan, task: tuple[Source, Sequence[int]]) -> dict[int, dict[Grid, Steps]]:
    source, numbers = task
    readings: dict[str, Reading] = {}
    served = {key for key, feature in plan.features.items() if source.serves(feature.need)}
    grids = {grid.feature: grid for grid in plan.grids if grid.feature in served}
    caches = {n: ShardCache(plan.cache, _shard(source, n, n), readings) for n in numbers}
    found: dict[int, dict[Grid, Steps]] = {number: {} for number in numbers}
    lacking = defaultdict(set)
    for (key, grid), (number, cache) in product(grids.items(), caches.items()):
        if (stored := cache.get_numbered(*grid)) is None:
            lacking[key].add(number)
        elif stored:
            found[number][grid] = Steps(*stored.popitem())
    for key, chunk, descriptors in _descriptors(plan, source, lacking, readings):
        found[chunks_in(*chunk)[0]][grids[key]] = on_grid(descriptors, grids[key].step_s)
    for key, fresh in lacking.items():
        for number in fresh:
            steps = found[number].get(grids[key])
            caches[number].put_numbered({steps.first: steps.values} if steps else {}, *grids[key])
    return found


def _descriptors(
    plan: Plan, source: Source, wanted: Mapping[str, set[int]], readings: dict[str, Reading]
) -> Iterator[tuple[str, Interval, Descriptors]]:
    """Take a network's descriptors from the cache if indexing left them, and decode the rest."""
    features = {}
    for key, numbers in wanted.items():
        left = set(numbers)
        for start_s, end_s in source.shards() if plan.features[key].keep else ():
            if inside := {number for number in left if start_s <= number * CHUNK_S < end_s}:
                cache = ShardCache(plan.cache, Shard(source, start_s, end_s), readings)
                for chunk, descriptors in cache.get_descriptors(key) or ():
                    if (number := chunks_in(*chunk)[0]) in inside:
                        left.remove(number)
                        yield key, chunk, descriptors
        if left:
            features[key] = _InChunks(plan.features[key], left)
    if unread := [number for feature in features.values() for number in feature.numbers]:
        yield from decode(_shard(source, min(unread), max(unread)), features, readings)


def _shard(source: Source, first: int, last: int) -> Shard:
    return Shard(source, first * CHUNK_S, (last + 1) * CHUNK_S)


@dataclass
class _InChunks(Feature):
    """Spares a feature the chunks that are decoded only because the file allows no seeking."""

    feature: Feature
    numbers: set[int]

    @property
    def need(self) -> FrameNeed | SoundNeed:
        return self.feature.need

    def describe(self, chunk: Any) -> Descriptors | None:
        wanted = chunks_in(chunk.start_s, chunk.end_s)[0] in self.numbers
        return self.feature.describe(chunk) if wanted else None
