"""What the features that describe a picture patch by patch have in common."""

from abc import abstractmethod
from typing import Annotated

import cv2
import numpy as np
from annotated_types import Ge, Le

from medsys.contracts.features import Descriptors, Feature, FrameNeed, Frames

Size = Annotated[int, Ge(32), Le(2048)]
"""The side in pixels of a square with the area to which frames are scaled."""

Pixels = Annotated[int, Ge(1), Le(64)]
Scales = Annotated[int, Ge(1), Le(8)]


class PatchFeature(Feature[Frames]):
    """Describes each sampled frame by itself."""

    every_s: float
    size: int

    @property
    def need(self) -> FrameNeed:
        return FrameNeed(self.every_s, self.size)

    def describe(self, chunk: Frames) -> Descriptors:
        described = [self.describe_picture(picture) for picture in chunk.pixels]
        return in_order(chunk.times_s, described)

    @abstractmethod
    def describe_picture(self, rgb: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the patches' descriptors and positions."""


def in_order(times_s: np.ndarray, described: list[tuple[np.ndarray, np.ndarray]]) -> Descriptors:
    """Join the descriptors and positions of several moments."""
    values, positions = zip(*described, strict=True)
    times_s = np.repeat(times_s, [len(rows) for rows in values])
    return Descriptors(_joined(values), times_s, _joined(positions))


def _joined(arrays: tuple[np.ndarray, ...]) -> np.ndarray:
    return arrays[0] if len(arrays) == 1 else np.concatenate(arrays)


def at_least(pixels: np.ndarray, side: int, axes: tuple[int, int] = (0, 1)) -> np.ndarray:
    """Repeat the last row or column of a picture that is too thin for one patch."""
    padding = [(0, 0)] * pixels.ndim
    for axis in axes:
        padding[axis] = (0, max(0, side - pixels.shape[axis]))
    return np.pad(pixels, padding, mode="edge") if np.any(padding) else np.ascontiguousarray(pixels)


def at_scales(rgb: np.ndarray, scales: int, least_side: int) -> list[np.ndarray]:
    """Return the picture and smaller copies, each with half the area of the one before."""
    pictures = [rgb]
    for scale in range(1, scales):
        source = pictures[max(0, scale - 2)]  # halving both sides is OpenCV's fast case
        factor, method = (0.5**0.5, cv2.INTER_LINEAR) if scale == 1 else (0.5, cv2.INTER_AREA)
        height, width = (max(1, int(side * factor)) for side in source.shape[:2])
        whole = source if scale == 1 else source[: 2 * height, : 2 * width]
        pictures.append(cv2.resize(whole, (width, height), interpolation=method))
    return [at_least(picture, least_side) for picture in pictures]


def grid_positions(
    counts: tuple[int, ...], step: float, first: float, shape: tuple[int, ...]
) -> np.ndarray:
    """Return x and y, as fractions of `shape`, of a grid's (rows, columns) points, row by row."""
    positions = np.empty((counts[0], counts[1], 2), np.float32)
    positions[..., 0] = (first + step * np.arange(counts[1])) / shape[1]
    positions[..., 1] = (first + step * np.arange(counts[0])[:, None]) / shape[0]
    return positions.reshape(-1, 2)
