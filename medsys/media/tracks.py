"""Decodes the packets of one video or sound track and feeds that track's chunkers."""

from collections.abc import Iterable, Iterator
from typing import Any, ClassVar

import av
import numpy as np

from medsys.contracts.features import FrameNeed, Frames, Sound, SoundNeed
from medsys.contracts.focus import Focus
from medsys.contracts.tracks import Interval
from medsys.errors import MediaError, counted
from medsys.media.chunking import ROUNDING_S, FrameChunker, SoundChunker
from medsys.media.container import Container
from medsys.media.video import FrameScaler

Served = tuple[FrameNeed | SoundNeed, Frames | Sound]

_AUDIO_DRIFT_S = 0.1  # samples are placed by count unless timestamps say otherwise by this much
_LOUDEST = 1e6
_BLOCK_SAMPLES, _LIVE_BLOCK_SAMPLES = 2**16, 2**12


class Track:
    """What both kinds of track share: the clock, and the count of what was lost."""

    what: ClassVar[str]
    chunkers: list

    def __init__(self, stream: Any, origin_s: float, until_s: float) -> None:
        self.stream = stream
        self._decoder = stream.codec_context
        self._time_base = stream.time_base.numerator, stream.time_base.denominator
        self.origin_s = origin_s
        self.until_s = until_s
        self.first_s: float | None = None
        self.reached_s = 0.0
        self._latest_s = 0.0  # where the last frame began; its duration is less to be trusted
        self.damaged_at_s: list[float] = []
        self.bad_samples = 0
        self._decoder.thread_count = 1  # threaded decoders hide errors

    @property
    def done(self) -> bool:
        return self._latest_s > self.until_s

    def feed(self, packet: av.Packet | None) -> Iterator[Served]:
        """Decode a packet; None asks for the frames that are held back."""
        try:
            frames = self._decoder.decode(packet)
        except av.FFmpegError:
            frames = None
        if packet is not None and (frames is None or packet.is_corrupt):
            self.damaged_at_s.append(self.reached_s)
        for frame in frames or []:
            yield from self._take(frame)

    def _take(self, frame: Any) -> Iterator[Served]:
        raise NotImplementedError

    def finish(self, *, last: bool = True) -> Iterator[Served]:
        """Yield what is held. Unless it is the `last` file, its chunks stay open for the next."""
        for chunker in self.chunkers if last else ():
            for chunk in chunker.flush():
                yield chunker.need, chunk

    def carry_on(self, before: "Track") -> None:
        """Fill the chunks that the same track of the file `before` has left open."""
        self.chunkers = before.chunkers

    def _time_of(self, stamp: int | None) -> float:
        time_s = self.reached_s if stamp is None else self._seconds(stamp) - self.origin_s
        if self.first_s is None:
            self.first_s = time_s
        elif time_s < self._latest_s - 1:  # joined recordings restart their clock
            self.origin_s -= self.reached_s - time_s
            time_s = self.reached_s
        self._latest_s = time_s
        return time_s

    def _seconds(self, ticks: int) -> float:
        numerator, denominator = self._time_base
        return ticks * numerator / denominator


class VideoTrack(Track):
    what = "picture"

    def __init__(
        self,
        container: Container,
        needs: list[FrameNeed],
        start_s: float,
        end_s: float,
        focus: Focus,
    ) -> None:
        stream, until_s = container.video, end_s + max(need.context_s for need in needs) + 0.1
        super().__init__(stream, container.origin_of(stream), until_s)
        self.chunkers = [FrameChunker(need, start_s, end_s) for need in needs]
        self._zone = focus.zone
        self._scalers: dict[FrameNeed, FrameScaler] = {}
        self._frame_s = 1 / float(container.frame_rate)
        self._is_timed = container.assumed_frame_rate is None
        self._recent_s: list[float] = []
        # Only these containers are sure to stamp each packet with its own frame's time.
        name = stream.container.format.name
        self._may_skip = name.startswith(("mov", "matroska")) and not _has_layers(stream)
        # AVI has only decoding times, which run ahead by the frames that are held back.
        self._is_avi = name == "avi"

    def feed(self, packet: av.Packet | None) -> Iterator[Served]:
        if self._may_skip and packet is not None:
            self._decoder.skip_frame = "NONREF" if self._unused(packet) else "DEFAULT"
        return super().feed(packet)

    def _unused(self, packet: av.Packet) -> bool:
        """Say whether an earlier frame has already come in this one's period, for every need."""
        if packet.pts is None or packet.is_discard:
            return False
        time_s = self._seconds(packet.pts) - self.origin_s
        earlier_s = max((t for t in self._recent_s if 0 <= t < time_s), default=None)
        self._recent_s = [*self._recent_s[-8:], time_s]
        return earlier_s is not None and all(
            chunker.period(earlier_s) == chunker.period(time_s) for chunker in self.chunkers
        )

    def _take(self, frame: av.VideoFrame) -> Iterator[Served]:
        if self._is_avi and self.first_s is None:
            ahead_s = self._seconds(frame.dts or 0) - self.origin_s
            self.origin_s += min(ahead_s, self.stream.video_delay * self._frame_s)
        stamp = frame.dts if self._is_avi else frame.pts
        time_s = self._time_of(stamp if self._is_timed else None)
        shown_s = self._seconds(frame.duration) if self._is_timed else 0
        self.reached_s = max(self.reached_s, time_s + (shown_s or self._frame_s))
        if time_s > self.until_s:
            return
        time_s = round(time_s, 6)
        if abs(time_s - round(time_s)) <= ROUNDING_S:  # chunks start at whole seconds
            time_s = float(round(time_s))
        for chunker in self.chunkers:
            if chunker.claim(time_s):
                need = chunker.need
                if need not in self._scalers:
                    pixel_aspect = float(self.stream.sample_aspect_ratio or 1)
                    self._scalers[need] = FrameScaler(need, frame, pixel_aspect, self._zone)
                for chunk in chunker.add(time_s, self._scalers[need](frame)):
                    yield need, chunk


class SoundTrack(Track):
    what = "sound"

    def __init__(
        self,
        container: Container,
        needs: list[SoundNeed],
        start_s: float,
        end_s: float,
        focus: Focus,
    ) -> None:
        stream, until_s = container.sound, end_s + max(need.context_s for need in needs) + 0.2
        super().__init__(stream, container.origin_of(stream), until_s)
        self.chunkers = [SoundChunker(need, start_s, end_s, focus.band_hz) for need in needs]
        self._channel = focus.channel
        self._block_samples = _LIVE_BLOCK_SAMPLES if container.is_live else _BLOCK_SAMPLES
        self._resampler: av.AudioResampler | None = None
        self._waiting = av.AudioFifo()  # converting each small frame by itself would be slow
        self._shape: tuple[int, str, str] | None = None
        self._rate_hz = 0
        self._next_sample = 0

    def _take(self, frame: av.AudioFrame) -> Iterator[Served]:
        self._rate_hz = self._rate_hz or frame.sample_rate
        starting = self.first_s is None
        time_s = self._time_of(frame.pts)
        shape = (frame.sample_rate, frame.layout.name, frame.format.name)
        # Raw streams count time at their first rate, so it is wrong once the rate has changed.
        jumped = time_s > self.reached_s + _AUDIO_DRIFT_S and frame.sample_rate == self._rate_hz
        if starting or jumped or shape != self._shape:
            yield from self._convert(last=True)
            self._shape, self._waiting = shape, av.AudioFifo()
            # Most codecs give planes of floats, which then need no converting.
            planar = frame.format.name == "fltp" and frame.layout.nb_channels <= 2
            self._resampler = av.AudioResampler(
                "fltp" if planar else "flt", frame.layout, self._rate_hz
            )
        if starting or jumped:
            self._next_sample, self.reached_s = round(time_s * self._rate_hz), time_s
        self.reached_s += frame.samples / frame.sample_rate
        frame.pts = None
        self._waiting.write(frame)
        if self._waiting.samples >= self._block_samples:
            yield from self._convert(last=False)

    def _convert(self, *, last: bool) -> Iterator[Served]:
        if self._resampler is None:
            return
        blocks = []
        if (gathered := self._waiting.read()) is not None:
            gathered.pts = None
            blocks = self._resampler.resample(gathered)
        for block in filter(None, blocks + (self._resampler.resample(None) if last else [])):
            values = block.to_ndarray()
            channels = values if block.format.is_planar else values.reshape(block.samples, -1).T
            if self._channel:
                if self._channel > len(channels):
                    has = counted(len(channels), "channel")
                    raise MediaError(f"it has {has}, so no channel {self._channel}")
                channels = channels[self._channel - 1][None]
            if not -_LOUDEST < channels.min() <= channels.max() < _LOUDEST:
                bad = ~(np.abs(channels) < _LOUDEST)
                self.bad_samples += int(bad.sum())
                channels = np.where(bad, 0, channels)
            first, self._next_sample = self._next_sample, self._next_sample + block.samples
            heard = np.ascontiguousarray(channels[:, max(0, -first) :])
            for chunker in self.chunkers if heard.size else []:
                for chunk in chunker.add(max(0, first), heard, self._rate_hz):
                    yield chunker.need, chunk

    def finish(self, *, last: bool = True) -> Iterator[Served]:
        yield from self._convert(last=True)
        yield from super().finish(last=last)


def open_tracks(
    container: Container, needs: Iterable[FrameNeed | SoundNeed], interval: Interval, focus: Focus
) -> dict[type, Track]:
    """Return the tracks that serve some `needs` in an `interval`, by the kind of need."""
    distinct, tracks = dict.fromkeys(needs), dict[type, Track]()
    if (frames := [need for need in distinct if isinstance(need, FrameNeed)]) and container.video:
        tracks[FrameNeed] = VideoTrack(container, frames, *interval, focus)
    if (sounds := [need for need in distinct if isinstance(need, SoundNeed)]) and container.sound:
        tracks[SoundNeed] = SoundTrack(container, sounds, *interval, focus)
    return tracks


def _has_layers(stream: Any) -> bool:
    """Say whether it is HEVC in temporal layers, where "non-reference" frames are referred to."""
    header = stream.codec_context.extradata or b""  # as laid out in ISO/IEC 14496-15
    return stream.codec_context.name == "hevc" and len(header) > 21 and header[21] >> 3 & 7 > 1
