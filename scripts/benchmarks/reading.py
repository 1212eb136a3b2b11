"""Decoded media for the benchmarks of single stages."""

from collections.abc import Collection, Iterator
from pathlib import Path

from medsys.contracts.features import Frames, Sound
from medsys.media.reader import Media, Need


def read_chunks(path: str | Path, needs: Collection[Need]) -> Iterator[dict[Need, Frames | Sound]]:
    """Read a whole short file, and yield what each need gets for one chunk after another."""
    by_start: dict[float, dict[Need, Frames | Sound]] = {}
    with Media(path) as media:
        for need, chunk in media.chunks(needs):
            by_start.setdefault(chunk.start_s, {})[need] = chunk
    yield from (by_start[start_s] for start_s in sorted(by_start))
