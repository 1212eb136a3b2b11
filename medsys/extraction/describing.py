"""A worker's task: decode one stretch of one file once, and reduce it for every view."""

import json
import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from medsys import runtime
from medsys.contracts.encoders import Encoder
from medsys.contracts.features import Descriptors, Feature
from medsys.errors import MediaError, MedsysError
from medsys.execution.watchdog import watchdog
from medsys.extraction.sources import READER_VERSION, Source
from medsys.storage.archive import using
from medsys.storage.cache import Arrays, Cache, cache_key

Span = tuple[float, float]


@dataclass(frozen=True)
class Plan:
    """What to compute. Features and views go by their keys."""

    cache: Cache
    features: dict[str, Feature]
    encoders: dict[str, tuple[str, Encoder]]  # view -> its feature and its encoder
    quotas: dict[str, int]  # feature -> descriptors to sample per span
    seed: int


@dataclass(frozen=True)
class Stretch:
    """Part of a file, to be reduced over the given spans or else over slices of `slice_s`."""

    source: Source
    start_s: float
    end_s: float
    spans: tuple[Span, ...] = ()
    slice_s: float = 0.0


@dataclass
class Reduced:
    """Summaries by view and samples by feature, each by the number of the span or slice.

    A sample's first column is a random priority, by which its rows are sorted; so the first rows
    of a sample, or of several merged, are a fair sample too.
    """

    summaries: dict[str, dict[int, np.ndarray]] = field(default_factory=dict)
    samples: dict[str, dict[int, np.ndarray]] = field(default_factory=dict)
    duration_s: float = 0.0
    problems: list[str] = field(default_factory=list)


def reduce_stretch(plan: Plan, stretch: Stretch) -> Reduced:
    return _Reduction(plan, stretch).run()


def merge_samples(first: np.ndarray, second: np.ndarray, quota: int) -> np.ndarray:
    both = np.concatenate([first, second])
    return both[np.argsort(both[:, 0], kind="stable")[:quota]]


class _Reduction:
    def __init__(self, plan: Plan, stretch: Stretch) -> None:
        self.plan, self.stretch, self.result = plan, stretch, Reduced()
        self.views: dict[str, list[str]] = {}  # feature -> its views that are not in the cache
        self.sampled: set[str] = set()
        self.unsaved: dict[str, tuple[str, dict[int, np.ndarray]]] = {}  # key -> feature, values
        self.readings: dict[str, str] = {}  # feature -> its own track's duration and problems
        self.changed = False

    def run(self) -> Reduced:
        plan, result = self.plan, self.result
        served = {key for key, one in plan.features.items() if self.stretch.source.serves(one.need)}
        for view, (feature, _) in plan.encoders.items():
            if feature in served and not self._recall(feature, result.summaries, view, view):
                self.views.setdefault(feature, []).append(view)
        for feature in served & plan.quotas.keys():
            if not self._recall(feature, result.samples, feature, plan.quotas[feature], plan.seed):
                self.sampled.add(feature)
        for feature, start_s, end_s, descriptors in self._described(self.sampled | set(self.views)):
            self._absorb(feature, start_s, end_s, descriptors)
        for key, (feature, by_span) in self.unsaved.items():
            values = list(by_span.values())
            arrays = {
                "spans": np.array(list(by_span), int),
                "ends": np.cumsum([len(value) for value in values], dtype=int),
                "values": np.concatenate(values) if values else np.empty(0),
            }
            self._store(feature, key, arrays)
        return result

    def _key(self, *facts: object) -> str:
        stretch = self.stretch
        where = (stretch.source.digest, stretch.start_s, stretch.end_s)
        return cache_key(READER_VERSION, runtime.settings.device, where, *facts)

    def _load(self, feature: str, key: str) -> Arrays | None:
        if stored := self.plan.cache.get(key):
            self._note(feature, *json.loads(stored["reading"].item()))
        return stored

    def _store(self, feature: str, key: str, arrays: Arrays) -> None:
        if not self.changed:
            self.plan.cache.put(key, arrays | {"reading": np.array(self.readings[feature])})

    def _note(self, feature: str, duration_s: float, problems: list[str]) -> None:
        self.readings[feature] = json.dumps([duration_s, problems])
        self.result.duration_s = max(self.result.duration_s, duration_s)
        self.result.problems = sorted({*self.result.problems, *problems})

    def _recall(
        self, feature: str, into: dict[str, dict[int, np.ndarray]], name: str, *facts: object
    ) -> bool:
        """Fill `into[name]` from the cache, or note that it is to be saved there."""
        into[name] = {}
        if not self.stretch.spans:  # every slice's summary would be too much to keep
            return False
        key = self._key(self.stretch.spans, name, *facts)
        if stored := self._load(feature, key):
            values = np.split(stored["values"], stored["ends"])[:-1]
            into[name] = dict(zip(stored["spans"].tolist(), values, strict=True))
        else:
            self.unsaved[key] = feature, into[name]
        return stored is not None

    def _described(self, wanted: set[str]) -> Iterator[tuple[str, float, float, Descriptors]]:
        """Yield each feature's descriptors chunk by chunk, decoding only if some are not kept."""
        fresh: dict[str, list[tuple[float, float, Descriptors]]] = {}
        for key in sorted(wanted):
            if self.plan.features[key].keep and (stored := self._load(key, self._key(key))):
                yield from ((key, *chunk) for chunk in _unpack(stored))
            else:
                fresh[key] = []
        if not fresh:
            return
        for key, start_s, end_s, descriptors in self._decoded(list(fresh)):
            if self.plan.features[key].keep:
                fresh[key].append((start_s, end_s, descriptors))
            yield key, start_s, end_s, descriptors
        for key, chunks in fresh.items():
            if self.plan.features[key].keep:
                self._store(key, self._key(key), _pack(chunks))

    def _decoded(self, keys: list[str]) -> Iterator[tuple[str, float, float, Descriptors]]:
        from medsys.media.reader import Media

        needs = {key: self.plan.features[key].need for key in keys}
        stretch = self.stretch
        with watchdog.watching():
            media = Media(stretch.source.location)
        with media:
            chunks = media.chunks(
                needs.values(),
                stretch.start_s,
                stretch.end_s,
                watchdog.feed,
                stretch.source.run_up_s,
            )
            for need, chunk in watchdog.watch(chunks):
                for key in keys:
                    if needs[key] == need and (found := _describe(self.plan.features[key], chunk)):
                        yield key, chunk.start_s, chunk.end_s, found
        # The cache's keys name the content that was hashed, and this may have been another.
        self.changed = stretch.source.has_changed()
        changes = ["it changed while it was being read"] if self.changed else []
        for key, need in needs.items():
            reading = media.readings[type(need)]
            self._note(key, reading.duration_s, reading.problems + changes)

    def _absorb(self, feature: str, start_s: float, end_s: float, found: Descriptors) -> None:
        for number, own in self._by_span(start_s, end_s, found):
            for view in self.views.get(feature, []):
                encoder, summaries = self.plan.encoders[view][1], self.result.summaries[view]
                with using(type(encoder).__name__):
                    summary, before = encoder.summarise(own), summaries.get(number)
                    summaries[number] = (
                        summary if before is None else encoder.merge(before, summary)
                    )
            if feature in self.sampled:
                quota, samples = self.plan.quotas[feature], self.result.samples[feature]
                seed = [self.plan.seed, int(self.stretch.source.digest[:16], 16), int(start_s)]
                priorities = np.random.default_rng(seed).random(len(own), np.float32)
                rows = np.argsort(priorities, kind="stable")[:quota]
                sample = np.column_stack([priorities[rows], own.values[rows]])
                samples[number] = merge_samples(samples.get(number, sample[:0]), sample, quota)

    def _by_span(
        self, start_s: float, end_s: float, found: Descriptors
    ) -> Iterator[tuple[int, Descriptors]]:
        if slice_s := self.stretch.slice_s:
            for number in range(math.floor(start_s / slice_s), math.ceil(end_s / slice_s)):
                if own := found.between(number * slice_s, (number + 1) * slice_s):
                    yield number, own
        for number, (low_s, high_s) in enumerate(self.stretch.spans):
            own = found.between(low_s, high_s)
            in_file = low_s < (self.stretch.source.declared_s or math.inf)
            if not own and in_file and start_s <= low_s and high_s <= end_s:
                # A span shorter than the feature's step takes the nearest descriptors.
                gaps_s = np.abs(found.times_s - (low_s + high_s) / 2)
                nearest_s = found.times_s[gaps_s.argmin()]
                own = found.between(nearest_s, np.nextafter(nearest_s, np.inf))
            if own:
                yield number, own


def _describe(feature: Feature, chunk: Any) -> Descriptors | None:
    name = type(feature).__name__
    try:
        found = feature.describe(chunk)
        found = found and found.between(chunk.start_s, chunk.end_s)
    except MedsysError:
        raise
    except Exception as error:
        raise MediaError(f"{name} failed on it: {type(error).__name__}: {error}") from error
    if found and not np.isfinite(found.values.sum()):
        raise MediaError(f"{name} gave values that are not finite")
    return found


def _pack(chunks: list[tuple[float, float, Descriptors]]) -> Arrays:
    arrays = {"chunks": np.array([(start_s, end_s) for start_s, end_s, _ in chunks])}
    for name in ("values", "times_s", "positions"):
        if chunks and getattr(chunks[0][2], name) is not None:
            arrays[name] = np.concatenate([getattr(found, name) for *_, found in chunks])
    return arrays


def _unpack(stored: Arrays) -> Iterator[tuple[float, float, Descriptors]]:
    for start_s, end_s in stored["chunks"].tolist():
        found = Descriptors(stored["values"], stored["times_s"], stored.get("positions"))
        yield start_s, end_s, found.between(start_s, end_s)
