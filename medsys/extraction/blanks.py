"""Made-up media with nothing in it: silence, hiss, flat pictures and a sensor's noise."""

from collections.abc import Iterable, Iterator
from contextlib import suppress

import numpy as np

from medsys.contracts.features import CHUNK_S, SLICE_S, Feature, FrameNeed, Frames, Sound
from medsys.errors import MediaError
from medsys.extraction.decoding import describe
from medsys.extraction.vectors import Vectors
from medsys.extraction.views import View

# Silence, then white, pink and brown noise: the amplitude's slope, the level, and the share of
# the band that a codec has left.
_HISSES = (
    (0, 0, 1),
    *((0, 3e-4, 1), (0, 3e-2, 1), (0, 3e-3, 0.7)),
    *((0.5, 3e-2, 1), (0.5, 1e-3, 0.7)),
    *((1, 3e-2, 1), (1, 1e-3, 0.7)),
)
# As many pictures, flat then noisy: the gray level, the noise, and the channels that it differs in.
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
            else _sounds(need.rate_hz, min(rate_hz or need.rate_hz, need.rate_hz) / 2, end_s)
        )
        with suppress(MediaError):
            for row, chunk in enumerate(chunks):
                if descriptors := describe(feature, chunk):
                    vectors.put(view, row, view.encoder.finish(view.encoder.summarise(descriptors)))
    return vectors


def _sounds(rate_hz: int, top_hz: float, end_s: float) -> Iterator[Sound]:
    count, random = round(end_s * rate_hz), np.random.default_rng(0)
    hz = np.maximum(np.fft.rfftfreq(count, 1 / rate_hz), _LOWEST_HZ)
    for slope, level, share in _HISSES:
        spectrum = np.fft.rfft(random.normal(size=count)) * hz**-slope * (hz <= share * top_hz)
        samples = np.fft.irfft(spectrum, count)
        yield Sound((level * samples / samples.std()).astype(np.float32), rate_hz, 0, 0, end_s)


def _pictures(need: FrameNeed, count: int) -> Iterator[Frames]:
    shape, random = (count, need.size, need.size), np.random.default_rng(0)
    for level, noise, channels in _PICTURES:
        pixels = random.normal(level, noise, (*shape, channels)).clip(0, 255).astype(np.uint8)
        pixels = pixels.repeat(3 // channels, 3) if need.color == "rgb" else pixels[..., 0].copy()
        yield Frames(pixels, need.every_s * np.arange(count), 0, need.every_s * count)
