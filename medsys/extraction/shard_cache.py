"""What the cache holds of one shard of one file."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence

import numpy as np

from medsys import runtime
from medsys.contracts.features import Descriptors, Feature
from medsys.contracts.tracks import Interval
from medsys.extraction.decoding import Described, Reading
from medsys.extraction.reducers import Reducer
from medsys.extraction.sources import READER_VERSION, Shard
from medsys.storage.cache import Arrays, Cache, cache_key


class ShardCache:
    """Each entry carries its feature's reading, so a warm run reports the same damage."""

    def __init__(self, cache: Cache, shard: Shard, readings: dict[str, Reading]) -> None:
        self._cache, self._shard, self._readings = cache, shard, readings

    def recall(self, reducer: Reducer) -> bool:
        """Give a reducer its finished result, and say whether there was one."""
        stored = self.get_numbered(reducer.feature, *reducer.facts)
        reducer.arrays = stored or {}
        return stored is not None

    def keep(self, reducer: Reducer) -> None:
        if reducer.worth_keeping:
            self.put_numbered(reducer.arrays, reducer.feature, *reducer.facts)

    def descriptors(
        self,
        features: Mapping[str, Feature],
        compute: Callable[[Mapping[str, Feature]], Iterator[Described]],
    ) -> Iterator[Described]:
        """Yield those that were kept, then what `compute` gives for the other features."""
        fresh = {}
        for key, feature in features.items():
            if feature.keep and (chunks := self.get_descriptors(key)) is not None:
                yield from (Described(key, *chunk) for chunk in chunks)
            else:
                fresh[key] = feature
        kept: dict[str, list] = {key: [] for key, feature in fresh.items() if feature.keep}
        for described in compute(fresh) if fresh else ():
            kept.get(described.feature, []).append(described[1:])
            yield described
        for key, found in kept.items():
            self._put_descriptors(found, key)

    def get_numbered(self, feature: str, *facts: object) -> dict[int, np.ndarray] | None:
        if not (stored := self._get(feature, facts)):
            return None
        values = np.split(stored["values"], stored["ends"])[:-1]
        return dict(zip(stored["numbers"].tolist(), values, strict=True))

    def put_numbered(self, arrays: Mapping[int, np.ndarray], feature: str, *facts: object) -> None:
        values = list(arrays.values())
        packed = {
            "numbers": np.array(list(arrays), int),
            "ends": np.cumsum([len(value) for value in values], dtype=int),
            "values": np.concatenate(values) if values else np.empty(0),
        }
        self._put(feature, facts, packed)

    def get_descriptors(self, feature: str) -> Iterator[tuple[Interval, Descriptors]] | None:
        if not (stored := self._get(feature, ())):
            return None
        chunks = [Interval(*times_s) for times_s in stored["chunks"].tolist()]
        if not chunks:
            return iter(())
        found = Descriptors(stored["values"], stored["times_s"], stored.get("positions"))
        return ((chunk, found.between(*chunk)) for chunk in chunks)

    def _put_descriptors(
        self, chunks: Sequence[tuple[Interval, Descriptors]], feature: str
    ) -> None:
        packed = {"chunks": np.array([chunk for chunk, _ in chunks])}
        for name in ("values", "times_s", "positions"):
            if chunks and getattr(chunks[0][1], name) is not None:
                packed[name] = np.concatenate([getattr(found, name) for _, found in chunks])
        self._put(feature, (), packed)

    def _key(self, feature: str, facts: tuple) -> str:
        where = (self._shard.source.key, self._shard.start_s, self._shard.end_s)
        if self._shard.widened_to_hz:
            facts = (*facts, "widened", self._shard.widened_to_hz)
        if self._shard.in_pieces and facts:  # pieces never keep descriptors of their own
            facts = (*facts, "in pieces")
        return cache_key(READER_VERSION, runtime.settings.device, where, feature, *facts)

    def _get(self, feature: str, facts: tuple) -> Arrays | None:
        if stored := self._cache.get(self._key(feature, facts)):
            self._readings[feature] = Reading(*json.loads(stored["reading"].item()))
        return stored

    def _put(self, feature: str, facts: tuple, arrays: Arrays) -> None:
        # The key names the content that was hashed, and what was read may have been another.
        if not self._shard.source.has_changed():
            reading = np.array(json.dumps(self._readings[feature]))
            self._cache.put(self._key(feature, facts), arrays | {"reading": reading})
