"""A small picture of a stretch of a file: a frame, or a spectrogram where there is only sound."""

import io
import math
from itertools import pairwise
from pathlib import Path

import numpy as np
from PIL import Image

from medsys.contracts.features import CHUNK_S, FrameNeed, Frames
from medsys.errors import MediaError
from medsys.media.reader import Media, read_stretch
from medsys.media.spectrograms import Spectrogram

_WIDTH, _HEIGHT = 240, 135
_FRAMES = FrameNeed(every_s=0.2, size=_WIDTH, fit="long")
_NEAR_S = 0.5
_FRAMES_IN_STRIP = 5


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
        spare_s = max(0.0, end_s - start_s - CHUNK_S) / 2
        start_s, end_s = start_s + spare_s, max(end_s - spare_s, start_s + spare_s + 0.001)
        colours = Spectrogram.of(Path(path), Path(path).stat().st_mtime_ns, start_s, end_s)
        return colours.jpeg(start_s, end_s, _WIDTH, _HEIGHT)
    if pixels is None:
        raise MediaError(f"nothing decodes from {start_s:.1f} to {end_s:.1f} s")
    jpeg = io.BytesIO()
    Image.fromarray(pixels).save(jpeg, "JPEG", quality=75)
    return jpeg.getvalue()


def strip(path: Path, start_s: float, end_s: float) -> bytes:
    """Return a JPEG of an interval with time across it: some frames, or else a spectrogram."""
    with Media(path) as media:
        has_picture = media.has_picture
    if not has_picture:
        colours = Spectrogram.of(path, path.stat().st_mtime_ns, start_s, end_s)
        return colours.jpeg(start_s, end_s, 2 * _WIDTH, _HEIGHT)
    borders_s = np.linspace(start_s, end_s, _FRAMES_IN_STRIP + 1).tolist()
    frames = [_frame(path, *interval) for interval in pairwise(borders_s)]
    if len({None if one is None else one.shape for one in frames}) > 1 or frames[0] is None:
        raise MediaError(f"not all decodes from {start_s:.1f} to {end_s:.1f} s")
    Image.fromarray(np.hstack(frames)).save(jpeg := io.BytesIO(), "JPEG", quality=60)  # type: ignore[arg-type]
    return jpeg.getvalue()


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
