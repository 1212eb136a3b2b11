"""Mel-frequency cepstral coefficients."""

from dataclasses import dataclass
from functools import cache
from typing import Annotated, Literal

import numpy as np
import scipy.fft
from annotated_types import Interval
from numpy.lib.stride_tricks import sliding_window_view

from medsys.contracts.features import Descriptors, Feature, Sound, SoundNeed
from medsys.contracts.parameters import Count, Positive
from medsys.errors import UsageError
from medsys_plugins.features.spectra import mel_decibels

_DELTA_REACH = 4
_OFFSETS = np.arange(-_DELTA_REACH, _DELTA_REACH + 1)
# The middle one of nine frames, then the derivatives of the line and of the parabola that fit
# them best (Savitzky-Golay filters).
_FILTERS = np.array(
    [_OFFSETS == 0, *(n * np.linalg.pinv(np.vander(_OFFSETS, n + 1))[0] for n in (1, 2))],
    np.float32,
)


@dataclass
class MfccFeature(Feature[Sound]):
    """Mel-frequency cepstral coefficients of each short frame (Davis and Mermelstein 1980).

    The values are librosa's with `top_db=None`: a floor relative to the loudest frame would make
    each frame depend on the whole file. `deltas` appends the first, or first and second,
    derivatives, multiplied by `delta_weight` so that they count in a distance. `level_weight`
    multiplies coefficient 0, which follows the recording's gain and would swamp the others.
    """

    rate_hz: Annotated[int, Interval(ge=1000, le=768_000)] = 22050
    window_samples: Annotated[int, Interval(ge=16, le=65536)] = 256
    hop_samples: Count = 128
    bands: Annotated[int, Interval(ge=1, le=512)] = 40
    coefficients: Count = 20
    deltas: Literal[0, 1, 2] = 2
    delta_weight: Positive = 7.0
    level_weight: Positive = 0.5

    @property
    def need(self) -> SoundNeed:
        if self.coefficients > self.bands:
            raise UsageError(f"feature mfcc: coefficients cannot exceed bands ({self.bands})")
        reach = self.window_samples + (_DELTA_REACH * self.hop_samples if self.deltas else 0)
        return SoundNeed(self.rate_hz, context_s=reach / self.rate_hz)

    def describe(self, chunk: Sound) -> Descriptors:
        mel = mel_decibels(chunk, self.window_samples, self.hop_samples, self.bands)
        cepstra = mel.values @ _cosines(self.bands)[:, : self.coefficients]
        padded = cepstra.take(np.arange(-_DELTA_REACH, len(mel) + _DELTA_REACH), 0, mode="clip")
        around = sliding_window_view(padded, len(_OFFSETS), axis=0).swapaxes(1, 2)
        weights = self.delta_weight ** np.arange(self.deltas + 1, dtype=np.float32)
        values = (weights[:, None] * _FILTERS[: len(weights)] @ around).reshape(len(mel), -1)
        values[:, 0] *= self.level_weight
        return Descriptors(values, mel.times_s).between(chunk.start_s, chunk.end_s)


@cache
def _cosines(bands: int) -> np.ndarray:
    """Return the cosine transform as a matrix, which is quicker for rows this short."""
    return scipy.fft.dct(np.eye(bands, dtype=np.float32), norm="ortho")
