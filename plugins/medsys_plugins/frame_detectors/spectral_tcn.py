"""The default frame detector for spectrograms."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import gaussian_filter1d

from medsys.contracts.parameters import Fraction, NonNegative
from medsys_plugins.frame_detectors.tcn import TcnFrameDetector

_MOST_PITCH_SHIFT, _FILTER_WIDTH = 0.05, 0.1  # shares of the bands
# In spreads of the levels.
_GAIN, _FILTER_GAIN = 0.4, 0.25
_MOST_CONTRAST = 0.2  # the logarithm of a factor


@dataclass(eq=False)
class SpectralTcnFrameDetector(TcnFrameDetector):
    """`tcn` for the log levels of neighbouring bands: training also varies pitch, gain and tone."""

    noise: NonNegative = 0.0
    dropout: Fraction = 0.0

    def _scales(self, sample: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """One scale serves all bands, so that a pattern looks the same at another pitch."""
        mean, spread = super()._scales(sample.reshape(-1, 1))
        return mean.repeat(sample.shape[1]), spread.repeat(sample.shape[1])

    def _augment(self, crops: np.ndarray, random: np.random.Generator) -> np.ndarray:
        count, _, bands = crops.shape
        most = round(_MOST_PITCH_SHIFT * bands)
        shifted = [
            crop[:, np.clip(np.arange(bands) + shift, 0, bands - 1)]
            for crop, shift in zip(crops, random.integers(-most, most + 1, count), strict=True)
        ]
        filters = gaussian_filter1d(random.normal(size=(count, 1, bands)), _FILTER_WIDTH * bands)
        filters *= _FILTER_GAIN / (filters.std() or 1)
        filters += random.normal(0, _GAIN, (count, 1, 1))
        contrasts = np.exp(random.uniform(-_MOST_CONTRAST, _MOST_CONTRAST, (count, 1, 1)))
        levels = super()._augment(np.stack(shifted), random)
        return levels * contrasts.astype(np.float32) + filters.astype(np.float32)
