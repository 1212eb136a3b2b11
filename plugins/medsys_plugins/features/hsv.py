"""Local colour statistics."""

from dataclasses import dataclass

import cv2
import numpy as np

from medsys.contracts.parameters import Positive
from medsys_plugins.features.patches import (
    PatchFeature,
    Pixels,
    Size,
    at_least,
    blocks_of_cells,
    cell_means,
)

CELLS = 3


@dataclass
class HsvFeature(PatchFeature):
    """Mean and spread of hue, saturation and value in each of a patch's 3 x 3 cells.

    Hue is an angle and saturation a radius, so that reds stay together and grey has no hue. This
    stands in for the Colour and HSV features of Nilsback and Zisserman (2006, 2008).
    """

    cell: Pixels = 3
    size: Size = 128
    every_s: Positive = 1.0

    def describe_picture(self, rgb: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        rgb = at_least(rgb, CELLS * self.cell)
        hue, saturation, value = cv2.split(cv2.cvtColor(rgb / np.float32(255), cv2.COLOR_RGB2HSV))
        # The saturation of a dark pixel is mostly noise.
        radius = saturation * np.sqrt(value)
        colors = cv2.merge([*cv2.polarToCart(radius, hue, angleInDegrees=True), value])
        means = cell_means(colors, self.cell)
        spreads = np.sqrt(np.maximum(cell_means(colors**2, self.cell) - means**2, 0))
        return blocks_of_cells(np.dstack([means, spreads]), CELLS, self.cell, rgb.shape)
