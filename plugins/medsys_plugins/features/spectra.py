"""Short-time spectra on a grid that is fixed to the file, so that chunking changes nothing."""

from functools import cache
from math import ceil, floor

import numpy as np
import scipy.fft
from numpy.lib.stride_tricks import sliding_window_view

from medsys.contracts.features import SLICE_S, Descriptors, Sound

POWER_FLOOR = 1e-10

_BLOCK_SAMPLES = 2**16  # frames are transformed in blocks that stay in the processor's cache
_HZ_PER_MEL = 200 / 3
_LOG_FROM_MEL = 15.0
_LOG_STEP = np.log(6.4) / 27


def hz_to_mel(hz: float) -> float:
    """Slaney's mel scale: linear below 1 kHz and logarithmic above."""
    return hz / _HZ_PER_MEL if hz < 1000 else _LOG_FROM_MEL + np.log(hz / 1000) / _LOG_STEP


def mel_edges_hz(rate_hz: int, bands: int) -> np.ndarray:
    """Return 0, each band's peak, and half the rate."""
    mels = np.linspace(0, hz_to_mel(rate_hz / 2), bands + 2)
    return np.where(
        mels < _LOG_FROM_MEL, mels * _HZ_PER_MEL, 1000 * np.exp(_LOG_STEP * (mels - _LOG_FROM_MEL))
    )


@cache
def mel_filters(rate_hz: int, window_samples: int, bands: int) -> np.ndarray:
    """Return (frequencies, bands) triangles of unit area, from 0 Hz to half the rate."""
    edges_hz = mel_edges_hz(rate_hz, bands)
    low, peak, high = edges_hz[:-2], edges_hz[1:-1], edges_hz[2:]
    hz = scipy.fft.rfftfreq(window_samples, 1 / rate_hz)[:, None]
    triangles = np.minimum((hz - low) / (peak - low), (high - hz) / (high - peak)).clip(0)
    return (triangles * 2 / (high - low)).astype(np.float32)


def power_spectra(
    sound: Sound, window_samples: int, hop_samples: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the (frames, frequencies) power under a Hann window, and each frame's time.

    Frames are centred on the file's multiples of the hop, with silence beyond the samples. A
    sound so short that it holds no such multiple gets one frame, on its first sample.
    """
    centres = np.arange(-sound.first_sample % hop_samples, len(sound.samples), hop_samples)
    if not len(centres):
        centres = np.zeros(1, int)
    padded = np.pad(sound.samples, window_samples // 2)
    frames = sliding_window_view(padded, window_samples)[centres[0] :: hop_samples][: len(centres)]
    return power_of_frames(frames), (sound.first_sample + centres) / sound.rate_hz


def power_of_frames(frames: np.ndarray, padded_to: int | None = None) -> np.ndarray:
    """Return the power spectrum of each row under a periodic Hann window."""
    length = frames.shape[1]
    window = np.hanning(length + 1)[:-1].astype(np.float32)
    power = np.empty((len(frames), (padded_to or length) // 2 + 1), np.float32)
    step = ceil(_BLOCK_SAMPLES / length)
    for first in range(0, len(frames), step):
        rows = slice(first, first + step)
        np.abs(scipy.fft.rfft(frames[rows] * window, padded_to), out=power[rows])
    return np.square(power, out=power)


def mel_decibels(sound: Sound, window_samples: int, hop_samples: int, bands: int) -> Descriptors:
    """Return the level of each mel band in each frame, context included."""
    power, times_s = power_spectra(sound, window_samples, hop_samples)
    mel = power @ mel_filters(sound.rate_hz, window_samples, bands)
    return Descriptors(10 * np.log10(np.maximum(mel, POWER_FLOOR)), times_s)


def spans(sound: Sound, length_s: float = SLICE_S) -> list[tuple[float, float]]:
    """Cut the chunk's own samples at the file's multiples of `length_s`."""
    start_s = max(sound.start_s, sound.first_sample / sound.rate_hz)
    end_s = min(sound.end_s, (sound.first_sample + len(sound.samples)) / sound.rate_hz)
    return [
        (max(start_s, number * length_s), min(end_s, (number + 1) * length_s))
        for number in range(floor(start_s / length_s + 1e-9), ceil(end_s / length_s - 1e-9))
    ]


def rows_ending_at(times_s: np.ndarray, end_s: float, count: int) -> slice:
    """Select `count` frames up to `end_s`, reaching back or forward where a span is short.

    A file's last few milliseconds would otherwise get a descriptor of their own, unlike any other.
    """
    stop = max(int(np.searchsorted(times_s, end_s)), count)
    return slice(stop - count, stop)
