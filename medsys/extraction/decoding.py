"""Decodes one shard of one file once, and hands its chunks to the features."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from medsys.contracts.features import Descriptors, Feature, Frames, Sound
from medsys.contracts.tracks import Interval
from medsys.errors import MediaError, MedsysError
from medsys.execution.watchdog import watchdog
from medsys.extraction.sources import Shard
from medsys.extraction.widening import widen


class Reading(NamedTuple):
    """How far decoding got for one feature, and what was lost."""

    duration_s: float
    problems: list[str]


class Described(NamedTuple):
    """One chunk's descriptors, with their feature's key."""

    feature: str
    chunk: Interval
    descriptors: Descriptors


def decode(
    shard: Shard, features: Mapping[str, Feature], readings: dict[str, Reading]
) -> Iterator[Described]:
    """Yield each feature's key and descriptors chunk by chunk; at the end, fill in `readings`."""
    from medsys.media.reader import JoinedMedia, Media

    needs, source = {key: feature.need for key, feature in features.items()}, shard.source
    with watchdog.watching():
        pieces = [(piece.location, start_s) for piece, start_s in source.pieces]
        media = (
            JoinedMedia(pieces, source.focus)
            if pieces
            else Media(source.location, focus=source.focus)
        )
    with media:
        chunks = media.chunks(
            needs.values(), shard.start_s, shard.end_s, watchdog.feed, source.run_up_s
        )
        for need, chunk in watchdog.watch(chunks):
            yield from describe_all(shard, features, need, chunk)
    changes = ["it changed while it was being read"] if source.has_changed() else []
    for key, need in needs.items():
        reading = media.readings[type(need)]
        readings[key] = Reading(reading.duration_s, reading.problems + changes)


def describe_all(
    shard: Shard, features: Mapping[str, Feature], need: object, chunk: Frames | Sound
) -> Iterator[Described]:
    """Yield a chunk's descriptors from each of the features that have this need."""
    if isinstance(chunk, Sound):
        chunk = widen(chunk, shard.source.sample_rate_hz, shard.widened_to_hz)
    for key, feature in features.items():
        if feature.need == need and (found := describe(feature, chunk)):
            yield Described(key, Interval(chunk.start_s, chunk.end_s), found)


def describe(feature: Feature, chunk: Any) -> Descriptors | None:
    """Return a chunk's descriptors, or raise a MediaError that names the feature."""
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
