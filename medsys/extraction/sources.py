"""What is known of a file before it is decoded: a hash of its content, and its header."""

import json
import math
import os
import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from medsys.contracts.features import CHUNK_S, FrameNeed, SoundNeed
from medsys.contracts.focus import EVERYTHING, Focus
from medsys.contracts.tracks import WHOLE, Interval
from medsys.data.folders import find_media
from medsys.errors import MediaError, MedsysError, UnreadableError, UsageError
from medsys.execution.run import Run
from medsys.execution.watchdog import watchdog
from medsys.media.memory import InMemory, is_in_memory, name_each
from medsys.media.notes import log_notes
from medsys.messages import is_address, without_secrets
from medsys.storage.cache import Cache, cache_key
from medsys.storage.files import content_hash

MediaSource = str | Path | InMemory | np.ndarray
"""A file, a folder to search, `Audio`, `Video`, or a picture as an array."""
MediaPaths = MediaSource | Iterable[MediaSource]

READER_VERSION = 2
"""Rises when decoding changes, which outdates the cache."""

_SHORTEST_SHARD_S, _LONG_SHARD_S = 20, 70
_TAPER = 0.8  # the first shard is this much longer than the mean, and the last shorter
_SHARD_PER_RUN_UP = 4
_SETTLED_NS = 2 * 10**9  # timestamps are coarse, so a newer file may yet change unnoticed


@dataclass(frozen=True)
class Source:
    path: Path  # as the user gave it
    location: Path  # absolute
    digest: str
    declared_s: float | None = None
    has_picture: bool = False
    sample_rate_hz: int = 0
    run_up_s: float = math.inf  # how much is read in vain before a shard
    stamp: str = ""  # the size and the time of the last change when it was hashed
    note: str = ""  # how its times were settled, if the file does not state them plainly
    stands_for_clips: bool = False
    """Whether each of its items is heard alone, as if it had been cut out."""
    focus: Focus = EVERYTHING
    pieces: tuple[tuple["Source", float], ...] = ()
    """If it is several files read as one: each, with the time at which it starts."""

    @property
    def key(self) -> str:
        """The same for sources that give features the same frames and samples."""
        return cache_key(self.digest, repr(self.focus)) if self.focus else self.digest

    def has_changed(self) -> bool:
        if self.pieces:
            return any(piece.has_changed() for piece, _ in self.pieces)
        return self.stamp not in ("", _stamp(self.location))

    def serves(self, need: FrameNeed | SoundNeed) -> bool:
        return self.has_picture if isinstance(need, FrameNeed) else self.sample_rate_hz > 0

    def shards(self, shortest_s: float = 0.0) -> list[Interval]:
        """Cut a long file for several workers, into parts of at least `shortest_s`.

        The cuts never depend on the number of workers.
        """
        duration_s = min(self.declared_s or 0, 10**7)
        most = duration_s / max(_SHORTEST_SHARD_S, _SHARD_PER_RUN_UP * self.run_up_s)
        # A few shards keep the usual numbers of cores equally busy if they are a power of two.
        few = max(count for count in (1, 2, 4, 8) if count <= max(most, 1))
        count = max(few, math.floor(min(most, duration_s / _LONG_SHARD_S)))
        shares = np.arange(count) / count
        if count >= 8:  # ending with the shortest lets the workers finish together
            shares += _TAPER * shares * (1 - shares)
        starts = [0.0]
        for start_s in np.unique(CHUNK_S * np.rint(shares * duration_s / CHUNK_S)).tolist()[1:]:
            if start_s - starts[-1] >= shortest_s:
                starts.append(start_s)
        return list(map(Interval, starts, [*starts[1:], math.inf]))


class Excerpt(NamedTuple):
    """An interval of a file."""

    source: Source
    interval: Interval = WHOLE


@dataclass(frozen=True)
class Shard:
    """The part of a file that one task reads."""

    source: Source
    start_s: float
    end_s: float
    intervals: tuple[Interval, ...] = ()
    """Those of the items in it, if it is read for items."""
    widened_to_hz: int = 0
    """The higher sample rate at which its sound should seem to be recorded, if any."""

    @property
    def in_pieces(self) -> bool:
        return self.source.stands_for_clips and bool(self.intervals)


def identify(
    run: Run,
    paths: Iterable[Path],
    *,
    opening: bool = True,
    in_memory: Mapping[Path, InMemory] | None = None,
) -> dict[Path, Source]:
    """Return the source of each file that opens, and report the others.

    Without `opening`, a path is only a name, and its file need not exist. A path that names
    something `in_memory` gets a temporary file, so that workers read it like any other.
    """
    locations = {path: path.absolute() for path in paths}
    if not opening:
        return {path: Source(path, place, cache_key(place)) for path, place in locations.items()}
    for path, media in (in_memory or {}).items():
        if path in locations:
            locations[path] = media.write_in(run.scratch)
    facts = {path: _remembered(run.cache, location) for path, location in locations.items()}
    unknown = [path for path, known in facts.items() if not known]
    inspected = run.map("Opening", _inspect, run.cache, [locations[path] for path in unknown])
    for found, path in zip(inspected, unknown, strict=True):
        if isinstance(found, MediaError):
            run.report(path, str(found), skipped=True)
        else:
            facts[path] = found
    sources = {
        path: Source(path, locations[path], focus=run.focus, **one)
        for path, one in facts.items()
        if one
    }
    log_notes({path: source.note for path, source in sources.items()})
    return sources


def open_media(run: Run, media: MediaPaths, *, opening: bool = True) -> list[Source]:
    """Return the sources of the named files, of the media below named folders, and of arrays."""
    if not (named := listed(media)):
        raise UsageError("give at least one file or folder; the list is empty")
    for address in filter(is_address, named):
        raise UsageError(f"{without_secrets(str(address))} is a stream; `medsys watch` reads those")
    names, in_memory = name_each(named)
    if not (paths := find_media(names, known=in_memory)):
        raise MedsysError(f"no video, sound or picture in {', '.join(map(str, names))}")
    if not (sources := identify(run, paths, opening=opening, in_memory=in_memory)):
        raise UnreadableError("none of the files could be read")
    return list(sources.values())


def listed(media: Any) -> list[Any]:
    """Return one piece of media, or several, as a list."""
    is_one = isinstance(media, str | os.PathLike) or is_in_memory(media)
    return [media] if is_one or not isinstance(media, Iterable) else list(media)


def _stamp(location: Path) -> str:
    try:
        status = location.stat()
    except (OSError, ValueError):
        return "gone"
    return f"{status.st_size} {status.st_mtime_ns}"


def _status_key(location: Path) -> str | None:
    try:
        status = location.stat()
    except (OSError, ValueError):
        return None
    if 0 <= time.time_ns() - max(status.st_mtime_ns, status.st_ctime_ns) < _SETTLED_NS:
        return None
    marks = (status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino)
    return cache_key("facts", READER_VERSION, str(location), marks)


def _remembered(cache: Cache, location: Path) -> dict[str, Any] | None:
    stored = cache.get(key) if (key := _status_key(location)) else None
    return json.loads(stored["facts"].item()) if stored else None


def _inspect(cache: Cache, location: Path) -> dict[str, Any]:
    from medsys.media.reader import Media

    key, stamp = _status_key(location), _stamp(location)
    with watchdog.watching(), Media(location, header_only=True) as media:
        long = (media.declared_s or 0) >= 2 * _SHORTEST_SHARD_S
        facts: dict[str, Any] = {
            "run_up_s": media.measure_run_up_s(watchdog.feed) if long else math.inf,
            "sample_rate_hz": media.measure_sample_rate_hz(watchdog.feed),
            "declared_s": media.declared_s,
            "has_picture": media.has_picture,
            "note": media.note,
            "stamp": stamp,
        }
    try:
        facts["digest"] = content_hash(location)
    except OSError as error:
        raise MediaError(str(error)) from error
    if key and key == _status_key(location):
        cache.put(key, {"facts": np.array(json.dumps(facts))})
    return facts
