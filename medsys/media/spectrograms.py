"""Spectrograms of any interval of a file, from a millisecond to hours, on one scale of colour."""

import io
import math
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Self

import av
import numpy as np
from PIL import Image

from medsys.contracts.features import CHUNK_S, SoundNeed
from medsys.errors import MediaError
from medsys.media.container import Container
from medsys.media.reader import Media, fill_samples, read_stretch

AUDIBLE_RATE_HZ = 48_000
"""A file with a higher sample rate may hold ultrasound."""

_LONGEST_READ_S, _MOST_READ_SAMPLES = 64, 2**23  # a longer interval is sampled
_LONGEST_WINDOW_S, _SHORTEST_WINDOW = 0.03, 64
_LEAST_RANGE_DB, _MOST_RANGE_DB = 45, 80
_PROBES = 96
_QUIET_TO_LOUD = np.array(
    [(8, 8, 32), (84, 24, 112), (196, 60, 80), (248, 150, 32), (255, 250, 190)]
)


@dataclass(frozen=True)
class Spectrogram:
    """Draws one file. Time runs across and pitch upwards; louder is brighter."""

    path: Path
    version: object
    """Differs when the file has changed."""
    rate_hz: int
    quiet_db: float
    loud_db: float

    @classmethod
    @lru_cache(maxsize=64)
    def of(cls, path: Path, version: object, start_s: float, end_s: float) -> Self:
        """Choose the colours from a few moments between `start_s` and `end_s`."""
        with Media(path) as media:
            if not (rate_hz := media.measure_sample_rate_hz(lambda: None)):
                raise MediaError("it has no sound")
        power = _sampled_power(path, np.linspace(start_s, end_s, _PROBES, endpoint=False), rate_hz)
        levels_db = _decibels(power[power.any(axis=1)]) if power.any() else np.zeros(1)
        loud_db, quiet_db = float(levels_db.max()), float(np.percentile(levels_db, 25))
        quiet_db = max(quiet_db, loud_db - _MOST_RANGE_DB)
        return cls(path, version, rate_hz, quiet_db, max(loud_db, quiet_db + _LEAST_RANGE_DB))

    @property
    def exponent(self) -> int:
        """Frequency grows as this power of the height: audible sound needs room at the bottom."""
        return 1 if self.rate_hz > AUDIBLE_RATE_HZ else 2

    def jpeg(self, start_s: float, end_s: float, width: int, height: int) -> bytes:
        span_s = end_s - start_s
        if span_s <= min(_LONGEST_READ_S, _MOST_READ_SAMPLES / self.rate_hz):
            power = self._power(start_s, end_s, width)
        else:
            times_s = np.linspace(start_s, end_s, width, endpoint=False)
            power = _sampled_power(self.path, times_s, self.rate_hz)
        bins = (np.arange(height) / height) ** self.exponent * power.shape[1]
        levels_db = _decibels(np.maximum.reduceat(power, bins.astype(int), axis=1)).T[::-1]
        shades_db = np.linspace(self.quiet_db, self.loud_db, len(_QUIET_TO_LOUD))
        pixels = np.dstack([np.interp(levels_db, shades_db, shade) for shade in _QUIET_TO_LOUD.T])
        Image.fromarray(pixels.astype(np.uint8)).save(jpeg := io.BytesIO(), "JPEG", quality=85)
        return jpeg.getvalue()

    def _power(self, start_s: float, end_s: float, width: int) -> np.ndarray:
        """Return (width, bins) from windows that leave no sample out. Zooming in shortens them."""
        per_column = (end_s - start_s) * self.rate_hz / width
        window = min(_longest_window(self.rate_hz), 2 ** math.ceil(math.log2(32 * per_column)))
        window = max(window, _SHORTEST_WINDOW)
        count = math.ceil(2 * per_column / window)
        firsts = (np.arange(width * count) + 0.5) * per_column / count
        first = round(start_s * self.rate_hz) - window // 2
        samples = self._samples(first, first + int(firsts[-1]) + window)
        windows = np.lib.stride_tricks.sliding_window_view(samples, window)[firsts.astype(int)]
        return _power(windows).reshape(width, count, -1).mean(axis=1)

    def _samples(self, first: int, end: int) -> np.ndarray:
        samples, per_chunk = np.zeros(end - first, np.float32), round(CHUNK_S * self.rate_hz)
        numbers = max(first, 0) // per_chunk, (end - 1) // per_chunk + 1
        read = _cached_chunks if numbers[1] - numbers[0] <= 2 else _chunks
        fill_samples(samples, first, read(self, *numbers))
        return samples


def _chunks(file: Spectrogram, first: int, end: int) -> list:
    return read_stretch(file.path, SoundNeed(file.rate_hz), first * CHUNK_S, end * CHUNK_S)


_cached_chunks = lru_cache(maxsize=4)(_chunks)  # close views ask for the same ones many times


def _longest_window(rate_hz: int) -> int:
    samples = _LONGEST_WINDOW_S * min(rate_hz, AUDIBLE_RATE_HZ)
    return max(2 ** int(math.log2(samples)), _SHORTEST_WINDOW)


def _power(windows: np.ndarray) -> np.ndarray:
    """Return the power density, so that noise has one colour at any length of window."""
    taper = np.hanning(windows.shape[-1]).astype(np.float32)
    return np.abs(np.fft.rfft(windows * taper)) ** 2 / (taper @ taper)


def _decibels(power: np.ndarray) -> np.ndarray:
    return 10 * np.log10(power + 1e-14)


def _sampled_power(path: Path, times_s: np.ndarray, rate_hz: int) -> np.ndarray:
    """Return (times, bins) from a brief read at each time, so that length costs nothing."""
    window = _longest_window(rate_hz)
    windows = np.zeros((len(times_s), 4 * window), np.float32)
    with Container(path) as container:
        for samples, time_s in zip(windows, times_s.tolist(), strict=True):
            if time_s < (container.duration_s or math.inf):
                with suppress(av.FFmpegError, IndexError, ValueError):  # damage stays dark
                    _read_at(container, time_s, samples)
    return _power(windows.reshape(len(times_s), -1, window)).mean(axis=1)


def _read_at(container: Container, time_s: float, out: np.ndarray) -> None:
    assert container.sound is not None
    container.seek(time_s)
    mono, filled = av.AudioResampler("flt", "mono"), 0
    for frame in container.file.decode(container.sound):
        end_s = (
            (frame.time or 0) - container.origin_of(container.sound) + frame.samples / frame.rate
        )
        for part in mono.resample(frame) if end_s > time_s else ():
            samples = np.nan_to_num(part.to_ndarray()[0, : len(out) - filled])
            out[filled:][: len(samples)] = samples
            filled += len(samples)
        if filled == len(out):
            return
