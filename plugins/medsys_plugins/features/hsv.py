"""Local colour statistics."""

from dataclasses import dataclass

import cv2
import numpy as np

from medsys.contracts.parameters import Positive
from medsys_plugins.features.patches import (
    PatchFeature,
    Pixels,
    Scales,
    Size,
    at_scales,
    grid_positions,
)

CELLS = 3


@dataclass
class HsvFeature(PatchFeature):
    """Local statistics of hue, saturation and value, which ignore how a patch is turned.

    Each of a patch's 3 x 3 cells has a mean and a spread of colour. The 30 values are the middle
    cell's, then their mean, spread, maximum and minimum over the cells. Hue is an angle and
    saturation a radius, so that reds stay together and grey has no hue. This stands in for the
    Colour and HSV features of Nilsback and Zisserman (2006, 2008).
    """

    cell: Pixels = 4
    scales: Scales = 3
    size: Size = 192
    every_s: Positive = 1.0

    def describe_picture(self, rgb: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        values, positions = [], []
        for picture in at_scales(rgb, self.scales, CELLS * self.cell):
            cells = self._cells(picture)
            rows, columns = (side - CELLS + 1 for side in cells.shape[:2])
            around = np.stack(
                [cells[y : y + rows, x : x + columns] for y, x in np.ndindex(CELLS, CELLS)]
            )
            middle = around[CELLS**2 // 2]
            statistics = [middle, around.mean(0), 2 * around.std(0), around.max(0), around.min(0)]
            values.append(np.dstack(statistics).reshape(rows * columns, -1))
            positions.append(
                grid_positions((rows, columns), self.cell, CELLS * self.cell / 2, picture.shape)
            )
        return np.concatenate(values), np.concatenate(positions)

    def _cells(self, rgb: np.ndarray) -> np.ndarray:
        rows, columns = (side // self.cell for side in rgb.shape[:2])
        whole = rgb[: rows * self.cell, : columns * self.cell] / np.float32(255)
        hue, saturation, value = cv2.split(cv2.cvtColor(whole, cv2.COLOR_RGB2HSV))
        radius = saturation * np.sqrt(value)  # the saturation of a dark pixel is mostly noise
        colors = cv2.merge([*cv2.polarToCart(radius, hue, angleInDegrees=True), value])
        means, squares = (
            cv2.resize(moment, (columns, rows), interpolation=cv2.INTER_AREA)
            for moment in (colors, colors**2)
        )
        return np.dstack([means, np.sqrt(np.maximum(squares - means**2, 0))])
