"""Histograms of oriented gradients, by scikit-image."""

from dataclasses import dataclass

import numpy as np
from skimage.feature import hog

from medsys.contracts.parameters import Positive
from medsys_plugins.features.patches import PatchFeature, Pixels, Size, at_least, grid_positions

CELLS = 3


@dataclass
class HogFeature(PatchFeature):
    """HOG blocks of 3 x 3 cells with 9 unsigned directions (Dalal and Triggs, 2005).

    This stands in for the HOG and Shape features of Nilsback and Zisserman (2006, 2008).
    """

    cell: Pixels = 8
    size: Size = 192
    every_s: Positive = 1.0

    def describe_picture(self, rgb: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        rgb = at_least(rgb, CELLS * self.cell)
        blocks = hog(
            rgb / np.float32(255),
            pixels_per_cell=(self.cell, self.cell),
            cells_per_block=(CELLS, CELLS),
            feature_vector=False,
            channel_axis=-1,
        )
        positions = grid_positions(blocks.shape, self.cell, CELLS * self.cell / 2, rgb.shape)
        return blocks.reshape(len(positions), -1), positions
