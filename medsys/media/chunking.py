"""Gathers a stream of frames or samples into the chunks that one need asks for."""

import math
from collections.abc import Iterator
from itertools import groupby

import numpy as np

from medsys.contracts.features import CHUNK_S, FrameNeed, Frames, Sound, SoundNeed
from medsys.media.mixing import band_pass, mix_down

# Containers round timestamps; a frame this close before a period's start belongs to it.
ROUNDING_S = 0.002
_RESAMPLER_REACH_S = 0.05


class FrameChunker:
    """Takes frames in order of time and gives the chunks that start in [start_s, end_s)."""

    def __init__(self, need: FrameNeed, start_s: float, end_s: float) -> None:
        self.need = need
        self._start_s = start_s
        self._end_s = end_s
        self._last_period = -1
        self._frames: list[tuple[float, np.ndarray]] = []

    def period(self, time_s: float) -> int:
        return math.floor((time_s + ROUNDING_S) / self.need.every_s)

    def claim(self, time_s: float) -> bool:
        """Say whether the frame at this time is wanted. Ask once about every frame."""
        first = self.period(time_s) > self._last_period
        self._last_period = max(self._last_period, self.period(time_s))
        return first and self._start_s <= time_s < self._end_s + self.need.context_s

    def add(self, time_s: float, pixels: np.ndarray) -> Iterator[Frames]:
        yield from self.flush(before_s=time_s)
        self._frames.append((time_s, pixels))

    def flush(self, before_s: float = math.inf) -> Iterator[Frames]:
        """Yield each chunk that, with its context, ends by `before_s`."""
        while self._frames:
            start_s = self._frames[0][0] // CHUNK_S * CHUNK_S
            end_s = start_s + CHUNK_S
            if end_s + self.need.context_s > before_s or start_s >= self._end_s:
                return
            times, pixels = zip(*self._frames, strict=True)
            count = np.searchsorted(times, end_s + self.need.context_s)
            self._frames = self._frames[np.searchsorted(times, end_s) :]
            yield Frames(np.stack(pixels[:count]), np.array(times[:count]), start_s, end_s)


class SoundChunker:
    """Takes channels at the file's rate and gives the mono chunks that start in [start_s, end_s).

    Each chunk is mixed and resampled by itself, so it is the same wherever decoding began.
    """

    def __init__(
        self,
        need: SoundNeed,
        start_s: float,
        end_s: float,
        band_hz: tuple[float, float] | None = None,
    ) -> None:
        self.need = need
        self._band_hz = band_hz
        self._start_s = start_s
        self._end_s = end_s
        self._reach_s = need.context_s + _RESAMPLER_REACH_S
        self._pieces: list[np.ndarray] = []  # each (channels, samples); a gap has no channel
        self._rate_hz = self._first = self._last = 0

    def add(self, first_sample: int, channels: np.ndarray, rate_hz: int) -> Iterator[Sound]:
        gap = first_sample - self._last
        if self._pieces and gap < 0:  # a joined file ran past its stated end
            first_sample, channels = self._last, channels[:, -gap:]
        if self._pieces and gap > CHUNK_S * rate_hz:
            yield from self.flush()
        if not self._pieces:
            self._rate_hz, self._first = rate_hz, first_sample
            self._start_s = max(self._start_s, first_sample / rate_hz // CHUNK_S * CHUNK_S)
        elif gap > 0:
            self._pieces.append(np.empty((0, gap), np.float32))
        self._pieces.append(channels)
        self._last = first_sample + channels.shape[1]
        while self._last / rate_hz >= self._start_s + CHUNK_S + self._reach_s:
            yield from self._cut()
        self._forget()

    def flush(self) -> Iterator[Sound]:
        while self._pieces and self._last > self._start_s * self._rate_hz:
            yield from self._cut()
        self._pieces = []

    def _cut(self) -> Iterator[Sound]:
        start_s, end_s = self._start_s, self._start_s + CHUNK_S
        if start_s < self._end_s:
            samples, first = self._resample(start_s - self._reach_s, end_s + self._reach_s)
            rate_hz, context_s = self.need.rate_hz, self.need.context_s
            low = max(first, round((start_s - context_s) * rate_hz))
            samples = samples[low - first : round((end_s + context_s) * rate_hz) - first]
            if low + len(samples) > start_s * rate_hz:
                yield Sound(samples, rate_hz, low, start_s, end_s)
        self._start_s = end_s

    def _forget(self) -> None:
        """Drop what no later chunk reaches. Resampling may start up to a second earlier."""
        needed = (self._start_s - self._reach_s - 1) * self._rate_hz
        while len(self._pieces) > 1 and self._first + self._pieces[0].shape[1] <= needed:
            self._first += self._pieces.pop(0).shape[1]

    def _mono(self, low: int, high: int) -> np.ndarray:
        """Return the held samples with indices in [low, high), mixed down."""
        parts, first = [], self._first
        for piece in self._pieces:
            parts.append(piece[:, max(0, low - first) : max(0, high - first)])
            first += piece.shape[1]
        runs = (np.hstack(list(run)) for _, run in groupby(parts, key=len))
        return np.concatenate([mix_down(run, self._rate_hz) for run in runs])

    def _resample(self, low_s: float, high_s: float) -> tuple[np.ndarray, int]:
        """Return the samples around an interval at the needed rate, and the first one's index."""
        source_hz, target_hz = self._rate_hz, self.need.rate_hz
        step = source_hz // math.gcd(source_hz, target_hz)  # where both rates have a sample
        low = max(math.floor(low_s * source_hz), self._first) // step * step
        samples = self._mono(low, math.ceil(high_s * source_hz))
        if low < self._first:
            samples = np.pad(samples, (self._first - low, 0))
        if source_hz != target_hz:
            import soxr

            samples = soxr.resample(samples, source_hz, target_hz)
        if self._band_hz:
            samples = band_pass(samples, target_hz, self._band_hz, _RESAMPLER_REACH_S)
        return samples, low * target_hz // source_hz
