"""Normalisations that leave a vector of zeros as it is."""

import numpy as np


def unit_length(vectors: np.ndarray) -> np.ndarray:
    """Scale each vector along the last axis to Euclidean length one."""
    lengths = np.linalg.norm(vectors, axis=-1, keepdims=True)
    return vectors / np.where(lengths > 0, lengths, 1)


def signed_power(values: np.ndarray, power: float) -> np.ndarray:
    """Damp large values, which come from bursts of alike descriptors."""
    return np.sign(values) * np.abs(values) ** power
