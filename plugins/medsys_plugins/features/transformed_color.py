"""Colour histograms that ignore each channel's gain and offset."""

from dataclasses import dataclass

import cv2
import numba
import numpy as np

from medsys.contracts.parameters import Positive
from medsys_plugins.features.patches import PatchFeature, Pixels, Size, at_least, grid_positions

BINS = 15
REACH = 3.0  # standard deviations each side of the mean


@dataclass
class TransformedColorFeature(PatchFeature):
    """Histograms of R, G and B, each standardised within its patch (van de Sande et al., 2010).

    A square of `patch` pixels starts every `step` pixels and gives 3 x 15 values that sum to one.
    """

    step: Pixels = 4
    patch: Pixels = 10
    size: Size = 128
    every_s: Positive = 1.0

    def describe_picture(self, rgb: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        rgb = at_least(rgb, self.patch)
        sums, squares = cv2.integral2(rgb, sdepth=cv2.CV_64F)
        area = self.patch**2
        total = self._in_patches(sums)
        spread = np.sqrt(area * self._in_patches(squares) - total**2) / area
        # With no gain, all of a flat channel lands in the middle bin.
        gains = BINS / (2 * REACH) / np.where(spread > 0, spread, np.inf)
        counts = np.zeros((*gains.shape, BINS), np.float32)
        _count(rgb, self.step, self.patch, gains, BINS / 2 - gains * total / area, counts)
        counts /= 3 * area
        positions = grid_positions(counts.shape, self.step, self.patch / 2, rgb.shape)
        return counts.reshape(len(positions), -1), positions

    def _in_patches(self, integral: np.ndarray) -> np.ndarray:
        rows = integral[self.patch :: self.step] - integral[: -self.patch : self.step]
        return rows[:, self.patch :: self.step] - rows[:, : -self.patch : self.step]


@numba.njit(cache=True, nogil=True)
def _count(
    rgb: np.ndarray,
    step: int,
    patch: int,
    gains: np.ndarray,
    offsets: np.ndarray,
    counts: np.ndarray,
) -> None:
    for row in range(counts.shape[0]):
        for column in range(counts.shape[1]):
            gain, offset, count = gains[row, column], offsets[row, column], counts[row, column]
            for y in range(row * step, row * step + patch):
                for x in range(column * step, column * step + patch):
                    for channel in range(3):
                        place = (
                            rgb[np.uintp(y), np.uintp(x), channel] * gain[channel] + offset[channel]
                        )
                        count[channel, np.uintp(min(max(int(place), 0), BINS - 1))] += np.float32(1)
