"""Fills the band that a low sample rate leaves empty.

A model that never heard an empty band takes it for a sound of its own, and often for an event.
"""

from dataclasses import replace

import numpy as np

from medsys.contracts.features import Sound

_NARROW = 0.9  # so 44.1 kHz passes for 48 kHz
_EDGE = (0.6, 0.85)  # of the file's band: its top, below where resampling starts to cut
_WINDOW_CYCLES = 64  # of the file's highest frequency


def is_narrow(own_hz: int, wanted_hz: int) -> bool:
    """Say whether a file at one sample rate lacks a band that another rate holds."""
    return 0 < own_hz < _NARROW * wanted_hz


def widen(sound: Sound, own_hz: int, wanted_hz: int) -> Sound:
    """Add noise above a file's band, which follows the level at the top of that band.

    Args:
        sound: A chunk, at the rate of the feature that asked for it.
        own_hz: The file's sample rate.
        wanted_hz: The sample rate at which it should seem to be recorded.
    """
    if not is_narrow(own_hz, min(wanted_hz, sound.rate_hz)):
        return sound
    from scipy.signal import istft, stft

    top_hz, count = own_hz / 2, len(sound.samples)
    size = 2 ** round(np.log2(_WINDOW_CYCLES * sound.rate_hz / top_hz))
    samples = np.pad(sound.samples, (0, max(size - count, 0)))
    noise = np.random.default_rng(abs(sound.first_sample)).standard_normal(len(samples), np.float32)
    hz, _, (spectra, hiss) = stft(np.stack([samples, noise]), sound.rate_hz, nperseg=size)
    heights = hz / top_hz
    edge = np.abs(spectra[(heights > _EDGE[0]) & (heights < _EDGE[1])])
    levels = np.sqrt(np.mean(edge**2, axis=0) / np.mean(np.abs(hiss) ** 2))
    gains = np.interp(heights, [_EDGE[1], 1], [0, 1]) * (hz <= wanted_hz / 2)
    gains *= np.mean(_EDGE) / np.maximum(heights, _EDGE[0])  # as real sounds fade
    _, added = istft(hiss * levels * gains[:, None].astype(np.float32), nperseg=size)
    return replace(sound, samples=sound.samples + added[:count].astype(np.float32))
