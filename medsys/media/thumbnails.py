"""A small picture of a stretch of a file: a frame, or a spectrogram where there is only sound."""

import io
import math
from contextlib import suppress
from pathlib import Path

import numpy as np
from PIL import Image

from medsys.contracts.features import CHUNK_S, FrameNeed, Frames, Sound, SoundNeed
from medsys.errors import MediaError
from medsys.media.reader import Media

_WIDTH, _HEIGHT = 240, 135
_FRAMES = FrameNeed(every_s=0.2, size=_WIDTH, fit="long")
_NEAR_S = 0.5
_SLOW_SEEK_S = 60.0  # decoding this much from the start of a file is still quick
_LOWEST_HZ, _HIGHEST_RATE_HZ, _WINDOW, _RANGE_DB = 50, 48000, 1024, 70
_QUIET_TO_LOUD = np.array(
    [(8, 8, 32), (84, 24, 112), (196, 60, 80), (248, 150, 32), (255, 250, 190)]
)


def thumbnail(path: str | Path, start_s: float = 0.0, end_s: float = math.inf) -> bytes:
    """Return a JPEG of the middle of the stretch, or raise MediaError.

    It is at most 240 pixels on a side. A spectrogram covers at most ten seconds.
    """
    with Media(path) as media:
        end_s = min(end_s, math.inf if media.declared_s is None else media.declared_s)
        end_s = start_s + CHUNK_S if math.isinf(end_s) else end_s
        has_picture, rate_hz = media.has_picture, media.sample_rate_hz
    start_s = max(0.0, min(start_s, end_s))
    pixels = _frame(Path(path), start_s, end_s) if has_picture else None
    if pixels is None and rate_hz:
        pixels = _spectrogram(Path(path), start_s, end_s, min(rate_hz, _HIGHEST_RATE_HZ))
    if pixels is None:
        raise MediaError(f"nothing decodes from {start_s:.1f} to {end_s:.1f} s")
    jpeg = io.BytesIO()
    Image.fromarray(pixels).save(jpeg, "JPEG", quality=75)
    return jpeg.getvalue()


def read_stretch(path: Path, need: FrameNeed | SoundNeed, from_s: float, to_s: float) -> list:
    """Return the chunks of an interval, seeking even where that is not exact to the frame."""
    if from_s > _SLOW_SEEK_S:
        with suppress(MediaError), Media(path) as media:
            if served := list(media.chunks([need], from_s, to_s, run_up_s=CHUNK_S)):
                return [chunk for _, chunk in served]
    with Media(path) as media:
        return [chunk for _, chunk in media.chunks([need], from_s, to_s)]


def _frame(path: Path, start_s: float, end_s: float) -> np.ndarray | None:
    middle_s = (start_s + end_s) / 2
    near = max(start_s, middle_s - _NEAR_S), middle_s + _NEAR_S
    # A time-lapse, or a file that ends early, has no frame near the middle.
    wide = max(0.0, start_s - CHUNK_S), min(end_s, start_s + CHUNK_S) + _NEAR_S
    for from_s, to_s in (near, wide):
        chunks: list[Frames] = read_stretch(path, _FRAMES, from_s, to_s)
        frames = [
            pair for chunk in chunks for pair in zip(chunk.times_s, chunk.pixels, strict=True)
        ]
        if frames:
            return min(frames, key=lambda pair: abs(pair[0] - middle_s))[1]
    return None


def _spectrogram(path: Path, start_s: float, end_s: float, rate_hz: int) -> np.ndarray | None:
    """Draw time across and pitch upwards on a logarithmic scale; louder is brighter."""
    spare_s = max(0.0, end_s - start_s - CHUNK_S) / 2
    start_s, end_s = start_s + spare_s, max(end_s - spare_s, start_s + spare_s + 0.01)
    chunks: list[Sound] = read_stretch(
        path, SoundNeed(rate_hz), start_s // CHUNK_S * CHUNK_S, end_s
    )
    if not chunks:
        return None
    first = round(start_s * rate_hz) - chunks[0].first_sample
    samples = np.concatenate([chunk.samples for chunk in chunks])
    samples = samples[max(0, first) : max(0, first + round((end_s - start_s) * rate_hz))]
    if not len(samples):
        return None

    windows = np.lib.stride_tricks.sliding_window_view(np.pad(samples, _WINDOW // 2), _WINDOW)
    centres = np.linspace(0, len(samples), 4 * _WIDTH).astype(int)  # so that no click is skipped
    power = np.abs(np.fft.rfft(windows[centres] * np.hanning(_WINDOW))) ** 2
    lowest_bin = max(1.0, _LOWEST_HZ * _WINDOW / rate_hz)
    bins = np.geomspace(lowest_bin, _WINDOW / 2, _HEIGHT, endpoint=False).astype(int)
    power = np.maximum.reduceat(power.reshape(_WIDTH, 4, -1).mean(axis=1), bins, axis=1)
    decibels = 10 * np.log10(power.T[::-1] + 1e-12)
    level = 1 + (decibels - max(decibels.max(), -20)) / _RANGE_DB  # silence stays dark
    steps = np.linspace(0, 1, len(_QUIET_TO_LOUD))
    return np.dstack([np.interp(level, steps, shade) for shade in _QUIET_TO_LOUD.T]).astype(
        np.uint8
    )
