"""Statistics of sound texture that need no weights."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import scipy.fft

from medsys.contracts.features import (
    SLICE_S,
    DatasetStatistics,
    Descriptors,
    Feature,
    Sound,
    SoundNeed,
)
from medsys.contracts.parameters import Fraction
from medsys_plugins.features.rates import DEFAULT_RATE_HZ, Rate, usual_rate_hz
from medsys_plugins.features.spectra import (
    hz_to_mel,
    mel_edges_hz,
    mel_filters,
    power_spectra,
    rows_ending_at,
    spans,
)

_WINDOW_S = 0.032
_HOP_S = 0.01
_SLICE_FRAMES = round(SLICE_S / _HOP_S)
_MELS_PER_BAND = 1.25  # fixed, so a higher rate adds bands and leaves the low ones as fine
_BANDS_PER_GROUP = 4
_FLOOR = 1e-7  # of the slice's strongest band and frame
_RATE_OCTAVES = (1, 2, 4, 8, 16)  # lower edges, in cycles per slice: 2 to 50 Hz
_RIPPLE_EDGES = (0, 1, 2, 3, 5, 8, 13)  # lower edges, in cepstral coefficients
_CEPSTRA = 20
_BAND_LAGS = (1, 3, 9)
_PITCH_BINS = 256  # harmonics are sought below about 8 kHz
_PITCH_EDGES = 2 ** np.arange(-5, 0, 0.5)  # periods from 0.5 to 16 ms, as shares of the longest


@dataclass
class LogMelFeature(Feature[Sound]):
    """Levels, fluctuations and tonality of mel bands in each half second (no weights).

    The statistics follow McDermott and Simoncelli (2011), and none depends on the gain. Each
    descriptor is then multiplied by its amplitude to the `loudness_power`, so that pooling favours
    the loud moments and ignores silence; pooling with `unit` cancels the gain again. Without
    `rate_hz`, the training files decide it.
    """

    rate_hz: Rate | None = None
    loudness_power: Fraction = 0.25

    @property
    def need(self) -> SoundNeed:
        return SoundNeed(self.rate_hz or DEFAULT_RATE_HZ, context_s=SLICE_S + 2 * _WINDOW_S)

    def adapt(self, statistics: DatasetStatistics) -> Self:
        return replace(self, rate_hz=self.rate_hz or usual_rate_hz(statistics))

    def describe(self, chunk: Sound) -> Descriptors:
        rate_hz = chunk.rate_hz
        window_samples = 2 * scipy.fft.next_fast_len(round(_WINDOW_S * rate_hz / 2), real=True)
        power, times_s = power_spectra(chunk, window_samples, round(_HOP_S * rate_hz))
        filters = mel_filters(rate_hz, window_samples, _count_bands(rate_hz))
        filters = filters / filters.sum(axis=0)

        slices = spans(chunk)
        power = np.stack([power[rows_ending_at(times_s, end, _SLICE_FRAMES)] for _, end in slices])
        mel = power @ filters
        level = mel.mean(axis=(1, 2), keepdims=True)
        gain = 1 / np.maximum(level, 1e-30)
        mel *= gain
        floor = _FLOOR * np.maximum(mel.max(axis=(1, 2), keepdims=True), 1)
        mel += floor
        power *= gain
        power += floor
        bands, bins = np.log(mel), np.log(power, out=power)

        statistics = [
            *_levels(mel, bands),
            *_fluctuations(bands),
            *_tonality(mel, bands, bins, filters),
        ]
        values = np.hstack([each.reshape(len(slices), -1) for each in statistics], dtype=np.float32)
        values *= level[:, 0] ** (self.loudness_power / 2)
        return Descriptors(values, np.mean(slices, axis=1))

    def band_statistics(self, means: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the bands' frequencies, and their levels and fluctuations in mean descriptors."""
        count = _count_bands(self.need.rate_hz)
        hz = mel_edges_hz(self.need.rate_hz, count)[1:-1]
        return hz, means[:, :count], means[:, count : 2 * count]


def _count_bands(rate_hz: int) -> int:
    return int(hz_to_mel(rate_hz / 2) / _MELS_PER_BAND) // _BANDS_PER_GROUP * _BANDS_PER_GROUP


# Below, arrays are (slices, frames, frequencies): `mel` is power, `bands` its logarithm, and
# `bins` the logarithm of the full spectrum.


def _levels(mel: np.ndarray, bands: np.ndarray) -> Iterator[np.ndarray]:
    energy = np.log(mel.mean(axis=1))
    yield energy
    yield energy - bands.mean(axis=1)
    yield bands.max(axis=1) - energy
    yield scipy.fft.dct(bands.mean(axis=1), norm="ortho")[:, 1:_CEPSTRA]


def _fluctuations(bands: np.ndarray) -> Iterator[np.ndarray]:
    steps = _change(bands, frames=2)
    yield _by_group(steps.max(axis=1))
    yield _by_group(-steps.min(axis=1))

    swings = bands - bands.mean(axis=1, keepdims=True)
    yield np.sqrt(_by_group(_modulation_power(swings)))
    ripples = _modulation_power(scipy.fft.dct(swings, norm="ortho")[..., :_CEPSTRA])
    yield np.log1p(10 * np.add.reduceat(ripples, _RIPPLE_EDGES, axis=2))

    standard = swings / (swings.std(axis=1, keepdims=True) + 0.05)
    for lag in _BAND_LAGS:
        yield (standard[..., lag:] * standard[..., :-lag]).mean(axis=1)[:, ::2]
    # Whether a band leads or trails its neighbour tells a rising sweep from a falling one.
    rises = _change(standard, frames=1)
    slopes = np.gradient(standard, axis=2)[:, : rises.shape[1]]
    yield _by_group((rises * slopes).mean(axis=1))


def _tonality(
    mel: np.ndarray, bands: np.ndarray, bins: np.ndarray, filters: np.ndarray
) -> Iterator[np.ndarray]:
    yield np.average(bands - bins @ filters, axis=1, weights=mel)
    yield _by_group(np.abs(_change(bins, frames=3)).mean(axis=1) @ filters)
    cepstra = np.abs(scipy.fft.dct(bins[..., :_PITCH_BINS], norm="ortho"))
    peaks = np.maximum.reduceat(cepstra, (_PITCH_EDGES * cepstra.shape[2]).astype(int), axis=2)
    yield np.log1p(peaks.mean(axis=1))
    yield np.log1p(peaks.max(axis=1))


def _change(values: np.ndarray, frames: int) -> np.ndarray:
    """Return the rise over so many frames, or over all of a sound that has fewer."""
    frames = min(frames, values.shape[1] - 1)
    return values[:, frames:] - values[:, : values.shape[1] - frames]


def _modulation_power(swings: np.ndarray) -> np.ndarray:
    spectrum = np.abs(scipy.fft.rfft(swings, n=_SLICE_FRAMES, axis=1, norm="forward")) ** 2
    return np.add.reduceat(spectrum, _RATE_OCTAVES, axis=1)


def _by_group(values: np.ndarray) -> np.ndarray:
    return values.reshape(*values.shape[:-1], -1, _BANDS_PER_GROUP).mean(axis=-1)
