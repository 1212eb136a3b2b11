"""Finds the windows that lie between two sudden changes, such as cuts or onsets."""

import numpy as np
from scipy.ndimage import convolve1d

_NEIGHBOURS = 33  # borders, among which a change must stand out
_SHARPEST = 1.5
_INNER_WEIGHT = 0.5


def framing(spans_s: np.ndarray, changes: np.ndarray, step_s: float) -> np.ndarray:
    """Return how much sharper the changes at both ends of each window are than those within it.

    `changes` is that of a `Scan`. In footage that changes evenly, the result is near or below 0.
    """
    if not len(changes):
        return np.zeros(len(spans_s))
    borders, sharpness = np.rint(changes[:, 0] / step_s), np.r_[_sharpness(changes[:, 1:]), 0]
    ends = np.rint(spans_s / step_s)
    before, after = (np.searchsorted(borders, ends, side) for side in ("left", "right"))
    at_ends = np.where(before < after, sharpness[before], 0)
    inner = np.column_stack([after[:, 0], before[:, 1]])
    within = np.maximum.reduceat(sharpness, inner.ravel())[::2] * (inner[:, 0] < inner[:, 1])
    contrast = at_ends.mean(axis=1) - _INNER_WEIGHT * np.maximum(within, 0)
    return np.where(at_ends.min(axis=1) > 0, contrast, 0)


def _sharpness(distances: np.ndarray) -> np.ndarray:
    """Return by what share each border's distances pass those nearby, averaged over the views."""
    known = np.ma.masked_invalid(distances)
    sums, counts = (
        convolve1d(own, np.ones(_NEIGHBOURS), axis=0, mode="constant")
        for own in (known.filled(0), np.isfinite(distances).astype(float))
    )
    return np.minimum((known * counts / sums).mean(axis=1).filled(1) - 1, _SHARPEST)
