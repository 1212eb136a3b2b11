"""Finds what it costs to start reading in the middle of a file."""

import math
from collections.abc import Callable

import av

from medsys.media.container import Container

_PROBES = 64
_SCANNING_SPEED = 400  # times that of describing; MP3 has no index, so a seek scans from the start
_BY_TIMESTAMP = ("mpegts", "mpeg", "avi", "asf")


def run_up_s(container: Container, heartbeat: Callable[[], None]) -> float:
    """Return how many seconds are read in vain before a stretch; infinity if it is all before it.

    This moves through the file, so its chunks cannot be read afterwards.
    """
    if not container.seeks:
        return math.inf
    name = container.file.format.name
    try:
        if name.startswith(("mov", "matroska")):
            return _mean_indexed_lead_s(container)
        if name in _BY_TIMESTAMP:
            # Such a seek lands between keyframes, and the frames after the first may lean on more.
            return 2 * _longest_gap_s(container, heartbeat)
    except (av.FFmpegError, IndexError):  # PyAV raises IndexError for a track added midway
        return math.inf
    if name == "mp3":
        return (container.duration_s or math.inf) / 2 / _SCANNING_SPEED
    return 0.0 if container.seeks_exactly else math.inf


def _mean_indexed_lead_s(container: Container) -> float:
    stream = container.tracks[0]
    container.seek(0)  # Matroska's index is read at the first seek
    entries, tick_s, leads_s = stream.index_entries, float(stream.time_base), []
    for probe in range(_PROBES):
        time_s = container.origin_s + (container.duration_s or 0) * (probe + 0.5) / _PROBES
        found = entries.search_timestamp(round(time_s / tick_s))
        leads_s.append(time_s - (entries[found].timestamp * tick_s if found >= 0 else 0))
    return sum(leads_s) / _PROBES


def _longest_gap_s(container: Container, heartbeat: Callable[[], None]) -> float:
    """Return the longest wait for a keyframe; infinity if a clock runs backwards."""
    ticks_s = {stream.index: float(stream.time_base) for stream in container.tracks}
    latest_s = dict.fromkeys(ticks_s, -math.inf)
    key_s = dict.fromkeys(ticks_s, container.origin_s)
    longest_s = 0.0
    for packet in container.file.demux(container.tracks):
        heartbeat()
        if packet.dts is None:
            continue
        index = packet.stream_index
        if (time_s := packet.dts * ticks_s[index]) < latest_s[index]:
            return math.inf
        latest_s[index], longest_s = time_s, max(longest_s, time_s - key_s[index])
        if packet.is_keyframe:
            key_s[index] = time_s
    return longest_s
