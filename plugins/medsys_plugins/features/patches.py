"""What the features that describe a picture patch by patch have in common."""

from abc import abstractmethod
from typing import Annotated

import cv2
import numpy as np
from annotated_types import Ge, Le
from numpy.lib.stride_tricks import sliding_window_view

from medsys.contracts.features import Descriptors, Feature, FrameNeed, Frames

Size = Annotated[int, Ge(32), Le(2048)]
"""The side in pixels of a square with the area to which frames are scaled."""

Pixels = Annotated[int, Ge(1), Le(64)]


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
    return Descriptors(joined(values), times_s, joined(positions))


def joined(arrays: tuple[np.ndarray, ...]) -> np.ndarray:
    return arrays[0] if len(arrays) == 1 else np.concatenate(arrays)


def at_least(pixels: np.ndarray, side: int, axes: tuple[int, int] = (0, 1)) -> np.ndarray:
    """Repeat the last row or column of a picture that is too thin for one patch."""
    padding = [(0, 0)] * pixels.ndim
    for axis in axes:
        padding[axis] = (0, max(0, side - pixels.shape[axis]))
    return np.pad(pixels, padding, mode="edge") if np.any(padding) else np.ascontiguousarray(pixels)


def grid_positions(
    counts: tuple[int, ...], step: float, first: float, shape: tuple[int, ...]
) -> np.ndarray:
    """Return x and y, as fractions of `shape`, of a grid's (rows, columns) points, row by row."""
    positions = np.empty((counts[0], counts[1], 2), np.float32)
    positions[..., 0] = (first + step * np.arange(counts[1])) / shape[1]
    positions[..., 1] = (first + step * np.arange(counts[0])[:, None]) / shape[0]
    return positions.reshape(-1, 2)


def blocks_of_cells(
    cells: np.ndarray, side: int, cell_pixels: int, shape: tuple[int, ...]
) -> tuple[np.ndarray, np.ndarray]:
    """Join each square of side x side cells, out of (rows, columns, values), into a descriptor."""
    blocks = sliding_window_view(cells, (side, side), axis=(0, 1)).transpose(0, 1, 3, 4, 2)
    positions = grid_positions(blocks.shape, cell_pixels, side * cell_pixels / 2, shape)
    return np.ascontiguousarray(blocks, np.float32).reshape(len(positions), -1), positions


def cell_means(picture: np.ndarray, cell: int) -> np.ndarray:
    """Average (height, width, values) over whole square cells."""
    rows, columns = picture.shape[0] // cell, picture.shape[1] // cell
    whole = picture[: rows * cell, : columns * cell]
    return cv2.resize(whole, (columns, rows), interpolation=cv2.INTER_AREA)
