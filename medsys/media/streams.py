"""Opens streams, standard input and capture devices, and reads their packets as they come."""

import io
import math
import os
import queue
import re
import threading
import time
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, suppress
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import av

from medsys.contracts.features import FrameNeed, SoundNeed
from medsys.contracts.focus import Focus
from medsys.contracts.tracks import WHOLE
from medsys.errors import MediaError
from medsys.media.container import Container
from medsys.media.geometry import MAX_PIXELS
from medsys.media.headers import Header
from medsys.media.tracks import Served, open_tracks
from medsys.messages import is_address

STANDARD_INPUT = "-"
SILENCE_S = 10.0
"""A stream that sends nothing for so long is lost."""

_DEVICE = re.compile(r"(alsa|pulse|oss|v4l2|avfoundation|dshow):(.+)")
_NETWORK = "rtsp,rtsps,rtp,udp,tcp,tls,http,https,crypto,rtmp,rtmps,srt"  # and never a local file
_PLAYLISTS = ("hls", "dash", "sdp")
_MOST_QUEUED, _MOST_QUEUED_BYTES = 4096, 2**27
_CLIP_ENDINGS = {"matroska": ".mkv", "mov": ".mov", "nut": ".nut"}  # G.711 needs the second
_MOST_KEPT_BYTES = 2**28


def is_device(source: str) -> bool:
    return bool(_DEVICE.fullmatch(source)) or source.startswith("/dev/video")


class Stream(Container):
    """An open stream. Times are seconds from its first packet."""

    is_live = True

    def __init__(self, source: str) -> None:
        self.header, self.clock_offsets_s, self._path = Header(), {}, Path()
        self._options = {"max_pixels": str(MAX_PIXELS), "protocol_whitelist": _NETWORK}
        format, self._typed_address = None, is_address(source)
        if source.lower().startswith("rtsp"):
            self._options["rtsp_transport"] = "tcp"  # UDP loses packets whenever we are busy
        elif source.lower().startswith("udp"):
            self._options["overrun_nonfatal"] = "1"
        elif device := _DEVICE.fullmatch(source):
            format, source = device.groups()
        elif is_device(source):
            format = "v4l2"
        elif not self._typed_address:
            protocol, name = (
                ("pipe", "0") if source == STANDARD_INPUT else ("file", Path(source).absolute())
            )
            self._options["protocol_whitelist"], source = protocol, f"{protocol}:{name}"
        timeout = None if source.startswith(("pipe:", "file:")) else SILENCE_S
        with ExitStack() as opened:
            try:
                self.file = opened.enter_context(
                    av.open(source, "r", format, self._options, timeout=timeout)
                )
            except (av.FFmpegError, ValueError) as error:  # its own text holds the address
                raise MediaError(_cause(error)) from None
            self._choose_tracks()
            self._opened = opened.pop_all()
        self.origin_s = (self.file.start_time or 0) / av.time_base
        self.duration_s = self.file.duration and self.file.duration / av.time_base
        self.assumed_frame_rate = 25 if self._lacks_frame_rate() else None
        self.sample_rate_hz = self.sound.codec_context.sample_rate if self.sound else 0

    def _is_media(self) -> bool:
        return super()._is_media() or (self._typed_address and self.file.format.name in _PLAYLISTS)


class Arrival(NamedTuple):
    packet: av.Packet
    time_s: float
    """In the stream."""
    clock_s: float
    """When it came, by `time.monotonic`."""
    is_entry: bool
    """Whether decoding can begin with it."""


class Receiver:
    """Reads packets in a thread of its own, so that a camera is never kept waiting."""

    def __init__(self, stream: Stream) -> None:
        self.cause = ""
        """Why the stream ended, unless it came to its end."""
        self._stream, self._queue = stream, queue.Queue[Arrival | None](_MOST_QUEUED)
        self._released, self._bytes_in, self._bytes_out = threading.Event(), 0, 0
        threading.Thread(target=self._read, daemon=True).start()

    def arrivals(self, stop: threading.Event) -> Iterator[Arrival]:
        while not stop.is_set():
            with suppress(queue.Empty):
                if (arrival := self._queue.get(timeout=0.2)) is None:
                    return
                self._bytes_out += arrival.packet.size
                yield arrival

    def release(self) -> None:
        """Have the stream closed, which only the thread that reads it can do safely."""
        self._released.set()

    def _read(self) -> None:
        stream, time_s = self._stream, 0.0
        with stream:
            try:
                for packet in filter(lambda one: one.size, stream.file.demux(stream.tracks)):
                    if packet.pts is not None:
                        time_s = float(packet.pts * packet.time_base) - stream.origin_s
                    self._bytes_in += packet.size
                    is_entry = packet.is_keyframe and packet.stream_index == stream.tracks[0].index
                    if not self._put(Arrival(packet, time_s, time.monotonic(), is_entry)):
                        return
            except (av.FFmpegError, IndexError) as error:
                self.cause = _cause(error)
            self._put(None)
            self._released.wait()

    def _put(self, arrival: Arrival | None) -> bool:
        while not self._released.is_set():
            if self._bytes_in - self._bytes_out > _MOST_QUEUED_BYTES and not self._queue.empty():
                time.sleep(0.05)
                continue
            with suppress(queue.Full):
                self._queue.put(arrival, timeout=0.2)
                return True
        return False


class Decoder:
    """Turns an unbroken run of packets into chunks."""

    def __init__(
        self, stream: Stream, needs: Iterable[FrameNeed | SoundNeed], focus: Focus
    ) -> None:
        tracks = open_tracks(stream, needs, WHOLE, focus).values()
        self._tracks = {track.stream.index: track for track in tracks}
        for track in tracks:
            track.stream.codec_context.flush_buffers()

    @property
    def reached_s(self) -> float:
        return max(track.reached_s for track in self._tracks.values())

    def feed(self, packet: av.Packet) -> Iterable[Served]:
        track = self._tracks.get(packet.stream_index)
        return track.feed(packet) if track else ()

    def finish(self) -> Iterator[Served]:
        for track in self._tracks.values():
            yield from track.feed(None)
            yield from track.finish()


class Recent:
    """The last packets of a stream, from which clips are copied without encoding them again."""

    def __init__(self, stream: Stream, span_s: float) -> None:
        self._stream, self._span_s = stream, span_s
        self._arrivals, self._bytes = deque[Arrival](), 0

    def add(self, arrival: Arrival) -> None:
        self._arrivals.append(arrival)
        self._bytes += arrival.packet.size
        while len(self._arrivals) > 1 and (
            self._bytes > _MOST_KEPT_BYTES
            or abs(arrival.time_s - self._arrivals[0].time_s) > self._span_s
        ):
            self._bytes -= self._arrivals.popleft().packet.size

    @cached_property
    def _format(self) -> str:
        codecs = {track.codec_context.codec.canonical_name for track in self._stream.tracks}
        for format in _CLIP_ENDINGS:
            with av.open(io.BytesIO(), "w", format) as file:
                if codecs <= file.supported_codecs:
                    break
        return format

    @property
    def ending(self) -> str:
        """Of a kind of file that can hold the stream's codecs."""
        return _CLIP_ENDINGS[self._format]

    def write(self, start_s: float, end_s: float, path: Path) -> None:
        """Write a clip from the last keyframe before `start_s`, or else the first one held."""
        entries_s = [one.time_s for one in self._arrivals if one.is_entry]
        from_s = max(
            (t for t in entries_s if t <= start_s), default=min(entries_s, default=math.inf)
        )
        if from_s >= end_s:
            raise MediaError("it is no longer in the buffer")
        try:
            with av.open(os.fspath(path), "w", self._format) as file:
                copies = {t.index: file.add_stream_from_template(t) for t in self._stream.tracks}
                for packet, time_s, *_ in self._arrivals:
                    if from_s <= time_s <= end_s and packet.pts is not None:
                        copy, shift = (
                            av.Packet(bytes(packet)),
                            round((self._stream.origin_s + from_s) / packet.time_base),
                        )
                        copy.stream, copy.time_base = copies[packet.stream_index], packet.time_base
                        copy.pts, copy.dts = (
                            packet.pts - shift,
                            None if packet.dts is None else packet.dts - shift,
                        )
                        copy.duration, copy.is_keyframe = packet.duration, packet.is_keyframe
                        file.mux(copy)
        except (av.FFmpegError, ValueError) as error:
            raise MediaError(_cause(error)) from None


def _cause(error: Exception) -> str:
    if isinstance(error, av.ExitError):
        return f"nothing came for {SILENCE_S:g} s"
    return str(getattr(error, "strerror", None) or "it cannot be opened").lower()
