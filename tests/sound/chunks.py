"""Cuts samples into chunks as the reader does."""

from math import ceil

import numpy as np

from medsys.contracts.features import CHUNK_S, Descriptors, Sound


def describe_in_chunks(feature, samples, chunk_s=CHUNK_S):
    need = feature.need
    samples = np.asarray(samples, np.float32)
    parts = []
    for number in range(ceil(len(samples) / need.rate_hz / chunk_s)):
        start_s, end_s = number * chunk_s, (number + 1) * chunk_s
        first = max(round((start_s - need.context_s) * need.rate_hz), 0)
        own = samples[first : round((end_s + need.context_s) * need.rate_hz)]
        part = feature.describe(Sound(own, need.rate_hz, first, start_s, end_s))
        parts.append(part.between(start_s, end_s))
    return Descriptors(
        np.vstack([part.values for part in parts]), np.hstack([part.times_s for part in parts])
    )


def noise(length_s, rate_hz, seed=0):
    """Noise whose level swells and fades."""
    t = np.arange(max(round(length_s * rate_hz), 1)) / rate_hz
    return (np.random.default_rng(seed).normal(0, 0.1, len(t)) * (1.1 + np.sin(7 * t))).astype("f4")
