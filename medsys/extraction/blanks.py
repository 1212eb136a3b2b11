"""Made-up media with nothing in it: silence, hiss, flat pictures and a sensor's noise."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from medsys.contracts.features import CHUNK_S, SLICE_S, Feature, FrameNeed, Frames, Sound
from medsys.errors import MediaError
from medsys.extraction.decoding import describe
from medsys.extraction.vectors import Vectors
from medsys.extraction.views import View
from medsys.extraction.widening import widen


class _Hiss(NamedTuple):
    slope: float
    """Of the amplitude: 0 is white, 0.5 pink and 1 brown."""
    level: float
    share: float = 1.0
    """Of the band, which a codec has left."""
    rate_hz: int = 0
    """That of a file that has to be widened."""


_HISSES = (
    _Hiss(0, level=0),
    *(_Hiss(0, level) for level in (3e-4, 3e-2)),
    *(_Hiss(slope, 3e-2) for slope in (0.5, 1)),
    *(_Hiss(slope, 1e-3, share=0.7) for slope in (0, 0.5, 1)),
    *(_Hiss(0, level, rate_hz=rate_hz) for level in (1e-3, 3e-2) for rate_hz in (8000, 16000)),
)
# Pictures, flat then noisy: the gray level, the noise, and the channels that it differs in.
_PICTURES = (
    *((0, 0, 1), (128, 0, 1), (255, 0, 1)),
    *((8, 4, 1), (8, 4, 3), (128, 4, 3), (128, 64, 1), (128, 64, 3)),
)
_LOWEST_HZ = 20
_MOST_FRAMES = 3


def blank_vectors(views: Iterable[View], length_s: float, rate_hz: int) -> Vectors:
    """Return the vectors of some blanks.

    Args:
        views: Those that decode nothing, or fail on a blank, are missing.
        length_s: How long the blanks are; 0 makes photos.
        rate_hz: The sample rate at which they seem to be recorded; 0 is each feature's own.
    """
    vectors = Vectors(len(_HISSES))
    for view in {view.key: view for view in views}.values():
        if not isinstance(feature := view.feature, Feature):
            continue
        feature.prepare()
        need, end_s = feature.need, float(np.clip(length_s, SLICE_S, CHUNK_S))
        chunks = (
            _pictures(need, _MOST_FRAMES if length_s else 1)
            if isinstance(need, FrameNeed)
            else _sounds(need.rate_hz, min(rate_hz or need.rate_hz, need.rate_hz), end_s)
        )
        with suppress(MediaError):
            for row, chunk in enumerate(chunks):
                if descriptors := describe(feature, chunk):
                    vectors.put(view, row, view.encoder.finish(view.encoder.summarise(descriptors)))
    return vectors


def _sounds(rate_hz: int, recorded_hz: int, end_s: float) -> Iterator[Sound]:
    count, random = round(end_s * rate_hz), np.random.default_rng(0)
    hz = np.maximum(np.fft.rfftfreq(count, 1 / rate_hz), _LOWEST_HZ)
    for slope, level, share, own_hz in _HISSES:
        top_hz = share * min(own_hz or recorded_hz, recorded_hz) / 2
        spectrum = np.fft.rfft(random.normal(size=count)) * hz**-slope * (hz <= top_hz)
        samples = np.fft.irfft(spectrum, count)
        sound = Sound((level * samples / samples.std()).astype(np.float32), rate_hz, 0, 0, end_s)
        yield widen(sound, own_hz, recorded_hz)


def _pictures(need: FrameNeed, count: int) -> Iterator[Frames]:
    shape, random = (count, need.size, need.size), np.random.default_rng(0)
    for level, noise, channels in _PICTURES:
        pixels = random.normal(level, noise, (*shape, channels)).clip(0, 255).astype(np.uint8)
        pixels = pixels.repeat(3 // channels, 3) if need.color == "rgb" else pixels[..., 0].copy()
        yield Frames(pixels, need.every_s * np.arange(count), 0, need.every_s * count)
