"""The inputs behind published.json, which scripts/check_networks.py writes."""

import numpy as np

KEPT_VALUES = 48


def picture(size):
    """Rings, stripes and a disc, as (1, size, size, 3) bytes."""
    y, x = np.mgrid[:size, :size] / size
    disc = np.hypot(x - 0.6, y - 0.4) < 0.2
    planes = [np.sin(30 * np.hypot(x - 0.3, y - 0.7)), np.sin(20 * x * y), disc * 1.5 - y]
    return np.rint(127 + 80 * np.stack(planes, axis=-1)).astype(np.uint8)[None]


def sound():
    """A pulsed sweep over noise, as (1, 80000) samples at 16 kHz."""
    t = np.arange(80000) / 16000
    sweep = np.sin(2 * np.pi * (200 * t + 300 * t**2)) * np.sin(5 * t) ** 2
    noise = np.random.RandomState(0).normal(0, 0.01, len(t))  # this stream never changes
    return (0.3 * sweep + noise).astype(np.float32)[None]


def kept(values):
    """Return a few values from all over an output."""
    return values.ravel()[np.linspace(0, values.size - 1, KEPT_VALUES).astype(int)]
