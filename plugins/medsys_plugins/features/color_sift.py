"""Dense SIFT on opponent colour channels."""

from dataclasses import dataclass
from math import gcd
from typing import Literal

import cv2
import numba
import numpy as np

from medsys.contracts.parameters import Positive
from medsys_plugins.features.orientations import BINS, direction_histograms, gradients
from medsys_plugins.features.patches import (
    PatchFeature,
    Pixels,
    Scales,
    Size,
    at_scales,
    grid_positions,
)

CELLS = 4
LENGTH = CELLS * CELLS * BINS
CAP = 0.2
CONTRAST_FLOOR = 0.004  # weaker gradients are mostly noise, and are not scaled up to length one
SMOOTHING_PER_CELL = 1 / 6

_OPPONENT = np.array([[1, -1, 0], [1, 1, -2], [1, 1, 1]]) / np.sqrt([[2], [6], [3]]) / 255
_COSINES = np.cos(np.arange(BINS) * 2 * np.pi / BINS).astype(np.float32)
_FALL_OFF = np.exp(-0.5 * ((np.arange(CELLS) - (CELLS - 1) / 2) / (CELLS / 2)) ** 2)
_WINDOW = np.outer(_FALL_OFF, _FALL_OFF).repeat(BINS).astype(np.float32)


@dataclass
class ColorSiftFeature(PatchFeature):
    """Dense OpponentSIFT or C-SIFT, 384 values (van de Sande, Gevers and Snoek, 2010).

    A patch has 4 x 4 cells of `cell` pixels, and one starts every `step` pixels. Each further
    one of `scales` halves the picture's area. The Gaussian window weighs whole cells, so that
    patches share them. `root` takes square roots (RootSIFT; Arandjelovic and Zisserman, 2012).
    `mirror` flips patches that are brighter on the left, so that left and right look alike.
    """

    space: Literal["opponent", "c"] = "opponent"
    step: Pixels = 6
    cell: Pixels = 6
    scales: Scales = 4
    root: bool = True
    mirror: bool = True
    size: Size = 256
    every_s: Positive = 1.0

    def describe_picture(self, rgb: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        spacing = gcd(self.step, self.cell)
        step, cell = self.step // spacing, self.cell // spacing
        span = (CELLS - 1) * self.cell
        pictures = at_scales(rgb, self.scales, span + 1)
        grids = [
            tuple((side - 1 - span) // self.step + 1 for side in picture.shape[:2])
            for picture in pictures
        ]
        positions = [
            grid_positions(grid, self.step, (span + 1) / 2, picture.shape)
            for grid, picture in zip(grids, pictures, strict=True)
        ]
        ends = np.cumsum([len(places) for places in positions])
        values = np.empty((ends[-1], 3 * LENGTH), np.float32)
        for picture, grid, rows in zip(pictures, grids, np.split(values, ends[:-1]), strict=True):
            cells = np.stack([self._cells(plane, spacing) for plane in self._channels(picture)])
            flipped = _leans_left(cells[-1], step, cell) if self.mirror else np.zeros(grid, bool)
            _assemble(cells, step, cell, flipped, self.root, rows.reshape(*grid, 3, LENGTH))
        return values, np.concatenate(positions)

    def _channels(self, rgb: np.ndarray) -> list[np.ndarray]:
        opponent = cv2.transform(rgb.astype(np.float32), _OPPONENT)
        red_green, yellow_blue, intensity = cv2.split(opponent)
        if self.space == "c":
            return [red_green / (intensity + 1e-3), yellow_blue / (intensity + 1e-3), intensity]
        return [red_green, yellow_blue, intensity]

    def _cells(self, plane: np.ndarray, spacing: int) -> np.ndarray:
        smooth = cv2.GaussianBlur(plane, (0, 0), SMOOTHING_PER_CELL * self.cell)
        nodes = direction_histograms(*gradients(smooth), spacing)
        if spacing == self.cell:
            return nodes
        # A cell's triangular weighting is exactly a sum of the lattice's narrower triangles.
        ratio = self.cell // spacing
        triangle = np.bartlett(2 * ratio + 1)[1:-1] / ratio
        return cv2.sepFilter2D(nodes, -1, triangle, triangle, borderType=cv2.BORDER_CONSTANT)


def _leans_left(intensity: np.ndarray, step: int, cell: int) -> np.ndarray:
    """Return whether each patch's gradients, summed, point left."""
    span = (CELLS - 1) * cell
    rightward = intensity @ _COSINES
    parts = [slice(first, first - span or None, step) for first in range(0, span + 1, cell)]
    down = np.sum([rightward[part] for part in parts], axis=0)
    return np.sum([down[:, part] for part in parts], axis=0) < 0


@numba.njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _assemble(
    cells: np.ndarray, step: int, cell: int, flipped: np.ndarray, root: bool, patches: np.ndarray
) -> None:
    """Fill patches (rows, columns, channels, LENGTH); `step` and `cell` count lattice nodes."""
    for row in range(patches.shape[0]):
        for column in range(patches.shape[1]):
            for channel in range(len(cells)):
                patch = patches[row, column, channel]
                for down in range(CELLS):
                    for across in range(CELLS):
                        y, x = row * step + down * cell, column * step + across * cell
                        node = cells[channel, np.uintp(y), np.uintp(x)]
                        if flipped[row, column]:
                            first = (down * CELLS + CELLS - 1 - across) * BINS
                            for direction in range(BINS):
                                patch[first + direction] = node[(BINS // 2 - direction) % BINS]
                        else:
                            first = (down * CELLS + across) * BINS
                            for direction in range(BINS):
                                patch[first + direction] = node[direction]
                energy = np.float32(1e-30)
                for index in range(len(patch)):
                    patch[index] *= _WINDOW[index]
                    energy += patch[index] * patch[index]
                contrast = np.sqrt(energy)
                cap = np.float32(CAP) * contrast
                total = energy = np.float32(1e-30)
                for index in range(len(patch)):
                    patch[index] = min(patch[index], cap)
                    total += patch[index]
                    energy += patch[index] * patch[index]
                length = min(np.float32(1), contrast / np.float32(CONTRAST_FLOOR))
                scale = length / np.sqrt(total if root else energy)
                for index in range(len(patch)):
                    patch[index] = scale * (np.sqrt(patch[index]) if root else patch[index])
