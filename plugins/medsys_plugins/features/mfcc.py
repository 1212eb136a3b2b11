"""Mel-frequency cepstral coefficients."""

from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
import scipy.fft
from annotated_types import Interval

from medsys.contracts.features import Descriptors, Feature, Sound, SoundNeed
from medsys.contracts.parameters import Count, Positive
from medsys.errors import UsageError
from medsys_plugins.features.spectra import mel_decibels

_DELTA_REACH = 4
_OFFSETS = np.arange(-_DELTA_REACH, _DELTA_REACH + 1)
# Savitzky-Golay filters: derivatives of the line and of the parabola that fit nine frames best.
_DELTA_FILTERS = np.array(
    [order * np.linalg.pinv(np.vander(_OFFSETS, order + 1))[0] for order in (1, 2)], np.float32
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
        cepstra = scipy.fft.dct(mel.values, norm="ortho")[:, : self.coefficients]

        padded = np.pad(cepstra, ((_DELTA_REACH, _DELTA_REACH), (0, 0)), mode="edge")
        deltas = [
            self.delta_weight**order
            * sum(tap * padded[shift : shift + len(cepstra)] for shift, tap in enumerate(taps))
            for order, taps in enumerate(_DELTA_FILTERS[: self.deltas], start=1)
        ]
        values = np.hstack([cepstra, *deltas])
        values[:, 0] *= self.level_weight
        return Descriptors(values, mel.times_s).between(chunk.start_s, chunk.end_s)
