"""Finds the files that are pieces of one recording, and leads times in it back to them."""

import logging
import math
import re
from bisect import bisect_right
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import UTC
from itertools import accumulate, groupby

from medsys.contracts.tracks import Segment
from medsys.errors import counted
from medsys.extraction.sources import Source
from medsys.inference.clock import Clock
from medsys.storage.cache import cache_key

log = logging.getLogger(__name__)

_SLACK_S = 1.5  # names give whole seconds


def join_pieces(sources: Sequence[Source], clocks: Mapping[Source, Clock]) -> list[Source]:
    """Return the recordings, each of one file or of several that follow without a gap.

    Pieces lie in one folder, have the same tracks, and are named alike but for a time or a
    counter. Their clocks, or else their counters, must run on from one to the next.
    """
    from medsys.media.start_times import NAME_TIME, from_name

    def place(source: Source) -> tuple[tuple, float, float]:
        """Return what its pieces share, where it starts in their order, and where the next does."""
        stem, kind = source.path.stem, (source.has_picture, source.sample_rate_hz)
        shared = (str(source.location.parent), source.path.suffix, kind)
        counter = re.search(r"\d+(?=\D*$)", stem)
        uncounted = stem[: counter.start()] + stem[counter.end() :] if counter else stem
        named = from_name(stem)
        if source.declared_s and (
            start := clocks[source].start if source in clocks else named and named.time
        ):
            start_s = start.replace(tzinfo=start.tzinfo or UTC).timestamp()
            name = NAME_TIME.sub("", stem) if named else re.sub(r"\d+", "", stem)
            if source not in clocks or not len(clocks[source].silences_s):
                return (*shared, "clock", name), start_s, start_s + source.declared_s
        elif source.declared_s and counter:
            number = int(counter[0]) * 2 * _SLACK_S
            return (*shared, "counter", uncounted), number, number + 2 * _SLACK_S
        return (*shared, "alone", source.path.name), 0, 0

    places, chains = {source: place(source) for source in sources}, list[list[Source]]()
    for _, alike in groupby(
        sorted(sources, key=places.__getitem__), key=lambda one: places[one][0]
    ):
        reached = -math.inf
        for source in alike:
            if abs(places[source][1] - reached) > _SLACK_S:
                chains.append([])
            chains[-1].append(source)
            reached = places[source][2]
    log.info("%s make %s.", counted(len(sources), "file"), counted(len(chains), "recording"))
    return [_as_one(chain) if len(chain) > 1 else chain[0] for chain in chains]


def pieces_of(source: Source, duration_s: float) -> list[tuple[Source, float]]:
    """Return each file of a recording that was read up to `duration_s`, and its length."""
    return [(piece, piece.declared_s or 0) for piece, _ in source.pieces] or [(source, duration_s)]


def in_its_piece(source: Source, row: Segment) -> Segment:
    """Give a row to the file in which it starts. Its end may then lie past that file's."""
    if not source.pieces:
        return row
    piece, start_s = source.pieces[bisect_right(source.pieces, row.start, key=lambda p: p[1]) - 1]
    start, end = round(row.start - start_s, 6), round(row.end - start_s, 6)
    return row._replace(path=str(piece.path), start=start, end=end)


def _as_one(pieces: list[Source]) -> Source:
    *starts_s, duration_s = accumulate((piece.declared_s or 0 for piece in pieces), initial=0.0)
    return replace(
        pieces[0],
        digest=cache_key([piece.digest for piece in pieces]),
        declared_s=duration_s,
        run_up_s=max(min(piece.run_up_s, piece.declared_s or 0) for piece in pieces),
        pieces=tuple(zip(pieces, starts_s, strict=True)),
    )
