"""Local binary patterns, by scikit-image."""

from dataclasses import dataclass

import cv2
import numpy as np
from skimage.feature import local_binary_pattern

from medsys.contracts.parameters import Positive
from medsys_plugins.features.patches import PatchFeature, Pixels, Size, at_least, grid_positions

NEIGHBOURS = 8
PATTERNS = NEIGHBOURS + 2
RADII = (1, 2, 4)
CELLS = 2


@dataclass
class TextureFeature(PatchFeature):
    """Rotation-invariant uniform local binary patterns at three radii (Ojala et al., 2002).

    A patch is two cells wide, and gives the square root of each pattern's share. This stands in
    for the Texture feature of Nilsback and Zisserman (2006), which came from a filter bank.
    """

    cell: Pixels = 6
    size: Size = 160
    every_s: Positive = 1.0

    def describe_picture(self, rgb: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        gray = cv2.cvtColor(at_least(rgb, CELLS * self.cell), cv2.COLOR_RGB2GRAY)
        cells = np.dstack([self._count(gray, radius) for radius in RADII])
        counts = cells[:-1, :-1] + cells[:-1, 1:] + cells[1:, :-1] + cells[1:, 1:]
        positions = grid_positions(counts.shape, self.cell, self.cell, gray.shape)
        shares = counts.reshape(len(positions), -1) / (CELLS * self.cell) ** 2
        return np.sqrt(shares, dtype=np.float32), positions

    def _count(self, gray: np.ndarray, radius: int) -> np.ndarray:
        rows, columns = (side // self.cell for side in gray.shape)
        patterns = local_binary_pattern(gray, NEIGHBOURS, radius, "uniform").astype(np.intp)
        patterns = patterns[: rows * self.cell, : columns * self.cell]
        cells = np.arange(rows * columns).reshape(rows, 1, columns, 1)
        bins = cells * PATTERNS + patterns.reshape(rows, self.cell, columns, self.cell)
        return np.bincount(bins.ravel(), minlength=cells.size * PATTERNS).reshape(rows, columns, -1)
