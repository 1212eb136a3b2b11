"""Writes a stretch of a recording as a file that common players open."""

import math
from collections.abc import Callable, Iterable
from contextlib import suppress
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
from av.container import OutputContainer

from medsys.contracts.features import FrameNeed
from medsys.errors import MediaError
from medsys.media.container import Container
from medsys.media.video import FrameScaler

_LEAD_S = 0.5  # decoders of sound need what came just before
_PATIENCE_S = 30.0  # how far one track may run ahead of the other
_TICK_S = Fraction(1, 90000)
_AAC_RATE_HZ = 48000


def cut(
    source: Path, start_s: float, end_s: float, path: Path, heartbeat: Callable[[], None]
) -> None:
    """Write H.264 and AAC in MP4, or WAV if there is no picture.

    The stretch is encoded anew, since copied packets could only start at a keyframe.
    """
    container = Container(source)
    video, sound = container.video, container.sound
    try:
        with container, av.open(f"file:{path}", "w", "mp4" if video else "wav") as file:
            writers: dict[int, _Picture | _Sound] = {}
            if video:
                writers[video.index] = _Picture(container, _first_frame(source), file)
            if sound:
                writers[sound.index] = _Sound(
                    sound.codec_context, file, end_s - start_s, lossless=not video
                )
            _copy(container, writers, start_s, end_s, heartbeat)
    except av.FFmpegError as error:
        raise MediaError(error.strerror) from error


def _first_frame(source: Path) -> av.VideoFrame:
    """The picture's size must be known before any sound is written."""
    with Container(source) as container:
        for packet in container.file.demux(container.video):
            with suppress(av.FFmpegError):
                for frame in packet.decode():
                    return frame
    raise MediaError("its picture does not decode")


def _copy(
    container: Container,
    writers: "dict[int, _Picture | _Sound]",
    start_s: float,
    end_s: float,
    heartbeat: Callable[[], None],
) -> None:
    if start_s > _LEAD_S and container.seeks_exactly:
        container.seek(start_s - _LEAD_S)
    unfinished = set(writers)
    # On two clocks, a muxer may have stored one track after the other.
    last_s = math.inf if container.clock_offsets_s else end_s + _PATIENCE_S
    packets: Iterable[Any] = container.file.demux(container.tracks)
    for packet in packets:
        heartbeat()
        index = packet.stream.index
        try:
            frames: list[Any] = packet.decode()
        except av.FFmpegError:  # the scan has reported the damage
            continue
        for frame in frames:
            writer = writers[index]
            untimed = frame.time is None or container.assumed_frame_rate
            time_s = (
                writer.reached_s if untimed else frame.time - container.origin_of(packet.stream)
            )
            writer.reached_s = time_s + writer.length_s(frame)
            if time_s < end_s:
                writer.add(frame, time_s - start_s)
            else:
                unfinished.discard(index)
        if not unfinished or max(one.reached_s for one in writers.values()) > last_s:
            break
    if not any([writer.finish() for writer in writers.values()]):  # noqa: C419 - all must finish
        raise MediaError("nothing decodes there")


class _Picture:
    """Writes upright frames with square pixels, at their own times from the start of the clip."""

    def __init__(self, source: Container, first: av.VideoFrame, file: OutputContainer) -> None:
        self.file = file
        self.reached_s = 0.0
        self.rate = source.frame_rate
        self.stream: Any = file.add_stream(
            "libx264", self.rate, {"preset": "veryfast", "crf": "20"}, time_base=_TICK_S
        )
        aspect = float(source.video.sample_aspect_ratio or 1)
        need = FrameNeed(1, max(round(first.width * aspect), first.height, 2), "long")
        self.scaler = FrameScaler(need, first, aspect)
        height, width = self.scaler(first).shape[:2]
        self.height, self.width = max(2, height // 2 * 2), max(2, width // 2 * 2)
        codec = self.stream.codec_context
        codec.height, codec.width, codec.thread_count = self.height, self.width, 1
        self.held: av.VideoFrame | None = None  # the frame on show when the clip starts
        self.last_tick = -1

    def length_s(self, frame: av.VideoFrame) -> float:
        return 1 / float(self.rate)

    def add(self, frame: av.VideoFrame, time_s: float) -> None:
        if time_s <= 0:
            self.held = frame
        else:
            self._release()
            self._write(frame, time_s)

    def finish(self) -> bool:
        self._release()
        if self.last_tick >= 0:
            self.file.mux(self.stream.encode())
        return self.last_tick >= 0

    def _release(self) -> None:
        if self.held:
            self._write(self.held, 0)
        self.held = None

    def _write(self, frame: av.VideoFrame, time_s: float) -> None:
        if (tick := round(time_s / _TICK_S)) > self.last_tick:
            pixels = self.scaler(frame)[: self.height, : self.width]
            upright = av.VideoFrame.from_ndarray(pixels.copy(), "rgb24")
            upright.pts, upright.time_base, self.last_tick = tick, _TICK_S, tick
            self.file.mux(self.stream.encode(upright))


class _Sound:
    """Writes exactly the samples of the clip."""

    def __init__(
        self, source: Any, file: OutputContainer, duration_s: float, lossless: bool
    ) -> None:
        self.file, self.duration_s = file, duration_s
        self.reached_s = 0.0
        self.rate_hz = source.sample_rate if lossless else _AAC_RATE_HZ
        channels = source.channels if lossless else min(source.channels or 2, 2)  # 0 if unseen
        self.layout = {1: "mono", 2: "stereo"}.get(channels, f"{channels}c")
        codec = ("pcm_s16le" if source.format.bytes <= 2 else "pcm_s24le") if lossless else "aac"
        self.stream: Any = file.add_stream(codec, self.rate_hz, layout=self.layout)
        self.resampler: av.AudioResampler | None = None
        self.shape: tuple[int, str, str] | None = None
        self.next_sample = 0
        self.wrote = False

    def length_s(self, frame: av.AudioFrame) -> float:
        return frame.samples / frame.sample_rate

    def add(self, frame: av.AudioFrame, time_s: float) -> None:
        if time_s < -_LEAD_S - self.length_s(frame):
            return
        if (shape := (frame.sample_rate, frame.layout.name, frame.format.name)) != self.shape:
            self.shape, self.next_sample = shape, round(time_s * self.rate_hz)
            self.resampler = av.AudioResampler("flt", self.layout, self.rate_hz)
        frame.pts = None
        self._write(frame)

    def finish(self) -> bool:
        self._write(None)
        if self.wrote:
            self.file.mux(self.stream.encode())
        return self.wrote

    def _write(self, frame: av.AudioFrame | None) -> None:
        for block in self.resampler.resample(frame) if self.resampler else []:
            first, self.next_sample = self.next_sample, self.next_sample + block.samples
            low, high = max(0, -first), max(0, round(self.duration_s * self.rate_hz) - first)
            if len(samples := block.to_ndarray().reshape(block.samples, -1)[low:high]):
                kept = av.AudioFrame.from_ndarray(samples.reshape(1, -1), "flt", self.layout)
                kept.sample_rate, kept.pts = self.rate_hz, first + low
                self.file.mux(self.stream.encode(kept))
                self.wrote = True
