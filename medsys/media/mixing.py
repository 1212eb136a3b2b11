"""Mixes a few seconds of sound to mono, undoing an inverted channel and a DC offset.

Each is undone only where it would hide the sound, so that any other recording gives exactly the
mean of its channels.
"""

from functools import reduce

import numpy as np

_BLOCK_S = 0.5
_OPPOSED = -0.7  # a correlation at which the mean of two equal channels loses 8 dB
_RUMBLE_LAG_S = 0.0005  # a difference over this lag damps what is below about 300 Hz
_SILENT_RUN = 32  # so many zeros in a row are padding, and never had the offset


def mix_down(channels: np.ndarray, rate_hz: int) -> np.ndarray:
    """Return the mono float32 samples of `channels`, of shape (n_channels, n_samples).

    The result depends on these samples alone. No channel at all is silence.
    """
    if not channels.size:
        return np.zeros(channels.shape[1], np.float32)
    if len(channels) == 1:
        return _without_offset(channels[0], rate_hz)
    inverted = _inverted(channels, rate_hz)
    aligned = (-one if flip else one for one, flip in zip(channels, inverted, strict=True))
    return _without_offset(reduce(np.add, aligned) / len(channels), rate_hz)


def band_pass(
    samples: np.ndarray, rate_hz: int, band_hz: tuple[float, float], reach_s: float
) -> np.ndarray:
    """Return the sound within a band, by a filter that looks `reach_s` to either side.

    Features take logarithms, so the rest must sink below the noise of any recording.
    """
    from scipy.signal import oaconvolve

    half = int(0.9 * reach_s * rate_hz)
    times = np.arange(-half, half + 1)
    low, high = np.clip(2 * np.array(band_hz) / rate_hz, 0, 1)
    taps = (high * np.sinc(high * times) - low * np.sinc(low * times)) * np.kaiser(len(times), 12)
    return oaconvolve(samples, taps, "same").astype(np.float32)


def _inverted(channels: np.ndarray, rate_hz: int) -> np.ndarray:
    """Say which channels oppose the loudest: on the whole, and clearly in some block."""
    # Wind moves each microphone by itself, and so slowly that two can seem opposed by chance.
    lag = max(1, round(_RUMBLE_LAG_S * rate_hz))
    if channels.shape[1] <= lag:
        return np.zeros(len(channels), bool)
    blocks = _blocks(channels[:, lag:] - channels[:, :-lag], rate_hz)
    energies = np.vecdot(blocks, blocks)
    loudest = energies.sum(axis=1).argmax()
    products = np.vecdot(blocks, blocks[loudest])
    amplitudes = np.sqrt(energies)
    opposed = (products < _OPPOSED * amplitudes * amplitudes[loudest]).any(axis=1)
    inverted = opposed & (products.sum(axis=1) < 0)
    return inverted ^ inverted[0]  # the first keeps its sign, whichever is the loudest


def _without_offset(samples: np.ndarray, rate_hz: int) -> np.ndarray:
    """Subtract the typical block's mean if that is stronger than the typical block's sound."""
    blocks = _blocks(samples, rate_hz)
    powers = np.vecdot(blocks, blocks) / blocks.shape[1]
    if not (sounding := powers > 0).any():
        return samples
    means = blocks.mean(axis=1)[sounding]
    if np.median(means) ** 2 <= np.median(powers[sounding] - means**2):
        return samples
    from scipy.ndimage import binary_opening

    recorded = ~binary_opening(samples == 0, np.ones(_SILENT_RUN, bool))
    offset = np.median(_blocks(samples[recorded], rate_hz).mean(axis=1, dtype=float))
    return samples - np.float32(offset) * recorded


def _blocks(samples: np.ndarray, rate_hz: int) -> np.ndarray:
    """Cut the last axis into equal blocks of about _BLOCK_S, which leave out a few samples."""
    count = max(1, samples.shape[-1] // max(1, round(_BLOCK_S * rate_hz)))
    length = samples.shape[-1] // count
    return samples[..., : count * length].reshape(*samples.shape[:-1], count, length)
