"""Tells a track that starts late from one that is stamped by another clock than its partner."""

from collections.abc import Callable
from typing import Any

_LEAST_OFFSET_S = 10.0
_SURE_OFFSET_S = 3600.0  # where no end is stated
_TOLERANCE = 0.1  # as a share of the offset


def clock_offsets_s(tracks: list[Any], first_time_s: Callable[[int], float]) -> dict[int, float]:
    """Return how far a track's clock is ahead of the other's, by its index; usually nothing.

    A track that only starts late ends with the other, and one on its own clock ends as late as it
    starts. `first_time_s` reads on to the first packet of the track with an index.
    """
    if len(tracks) != 2:
        return {}
    early, late = sorted(tracks, key=start_s)
    if any(end_s(track) is None for track in tracks):
        offset_s = start_s(late) - start_s(early)
        return {late.index: offset_s} if offset_s >= _SURE_OFFSET_S else {}
    ends_s = {track.index: end_s(track) or 0.0 for track in tracks}
    early, late = sorted(tracks, key=lambda track: ends_s[track.index])
    if (overhang_s := ends_s[late.index] - ends_s[early.index]) < _LEAST_OFFSET_S:
        return {}
    if (offset_s := start_s(late) - start_s(early)) <= 0:
        # FFmpeg gives the file's own start to a track of which it saw no packet on opening.
        offset_s = first_time_s(late.index) - start_s(early)
    return {late.index: offset_s} if abs(overhang_s - offset_s) < _TOLERANCE * offset_s else {}


def start_s(track: Any) -> float:
    """Return the timestamp at which the header says that a track starts."""
    return float((track.start_time or 0) * track.time_base)


def end_s(track: Any) -> float | None:
    """Return the timestamp at which the header says that a track ends, if it does."""
    if not track.container.format.name.startswith("matroska"):
        return start_s(track) + float(track.duration * track.time_base) if track.duration else None
    hours, minutes, seconds = [*track.metadata.get("DURATION", "").split(":"), "", ""][:3]
    if f"{hours}{minutes}{seconds}".replace(".", "", 1).isdecimal() and seconds:
        return int(hours) * 3600 + int(minutes) * 60 + float(seconds)
    return None
