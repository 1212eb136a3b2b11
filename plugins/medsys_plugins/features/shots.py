"""Splits video at its cuts, across which nothing can be said to move."""

from collections.abc import Iterator
from itertools import pairwise

import cv2
import numpy as np

from medsys.contracts.features import Frames

_THUMBNAIL = (32, 32)
_LEAST_CHANGE = 0.3  # from 0 for the same picture to about 1 for an unrelated one
_SUDDENNESS = 3.0  # a fast pan or a flash changes the neighbouring pairs as much
_NOISE_VARIANCE = 25.0  # or two blank frames would be unrelated


def shots(chunk: Frames) -> Iterator[Frames]:
    """Yield each shot that starts before the chunk's end, as a chunk of its own."""
    firsts = _cuts(chunk.pixels).tolist()
    borders_s = [chunk.start_s, *np.minimum(chunk.times_s[firsts], chunk.end_s), chunk.end_s]
    for rows, (start_s, end_s) in zip(
        pairwise([0, *firsts, None]), pairwise(borders_s), strict=True
    ):
        if start_s < end_s:
            yield Frames(chunk.pixels[slice(*rows)], chunk.times_s[slice(*rows)], start_s, end_s)


def _cuts(pixels: np.ndarray) -> np.ndarray:
    """Return the frames that open a new shot."""
    if len(pixels) < 3:  # no other pair tells how much change is usual
        return np.empty(0, int)
    small = [cv2.resize(frame, _THUMBNAIL, interpolation=cv2.INTER_AREA) for frame in pixels]
    values = np.array(small, np.float32).reshape(len(pixels), -1)
    variances = values.var(axis=1) + _NOISE_VARIANCE
    changes = np.diff(values, axis=0).var(axis=1) / (variances[:-1] + variances[1:])
    around = np.maximum(np.r_[0, changes[:-1]], np.r_[changes[1:], 0])
    return np.flatnonzero(changes > np.maximum(_LEAST_CHANGE, _SUDDENNESS * around)) + 1
