"""Histograms of a vector field's directions on a lattice, for gradients and for optical flow."""

import cv2
import numba
import numpy as np

BINS = 8


def gradients(plane: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return central differences along x and y, per pixel; zero across the border."""
    return (
        cv2.Sobel(plane, cv2.CV_32F, 1, 0, ksize=1, scale=0.5),
        cv2.Sobel(plane, cv2.CV_32F, 0, 1, ksize=1, scale=0.5),
    )


def direction_histograms(along_x: np.ndarray, along_y: np.ndarray, spacing: int) -> np.ndarray:
    """Return (rows, columns, BINS) mean magnitudes around every `spacing`-th pixel.

    A vector is shared linearly between its two nearest directions and four nearest nodes.
    """
    magnitudes, angles = cv2.cartToPolar(along_x, along_y)
    height, width = magnitudes.shape
    nodes = np.zeros(((height - 1) // spacing + 2, (width - 1) // spacing + 2, BINS), np.float32)
    _share_out(magnitudes, angles, spacing, nodes, np.zeros((2, width * BINS), np.float32))
    return nodes


@numba.njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _share_out(
    magnitudes: np.ndarray, angles: np.ndarray, spacing: int, nodes: np.ndarray, strips: np.ndarray
) -> None:
    """Share down the columns into two strips, then along each strip once it is complete."""
    height, width = magnitudes.shape
    one, pitch = np.float32(1), np.float32(1 / spacing)
    for row in range(len(nodes)):
        upper, lower = strips[row % 2], strips[1 - row % 2]
        for y in range(row * spacing, min(height, (row + 1) * spacing)):
            down = np.float32(y - row * spacing) * pitch
            for x in range(width):
                turn = angles[y, x] * np.float32(BINS / (2 * np.pi))
                whole = np.int32(turn)
                second = magnitudes[y, x] * (turn - np.float32(whole))
                first = magnitudes[y, x] - second
                # Unsigned indices spare the check for negative ones.
                at = np.uintp(x * BINS + (whole & (BINS - 1)))
                after = np.uintp(x * BINS + ((whole + 1) & (BINS - 1)))
                upper[at] += first * (one - down)
                upper[after] += second * (one - down)
                lower[at] += first * down
                lower[after] += second * down
        for column in range(nodes.shape[1]):
            node = nodes[row, column]
            for x in range(max(0, (column - 1) * spacing + 1), min(width, (column + 1) * spacing)):
                weight = (one - np.float32(abs(x - column * spacing)) * pitch) * pitch * pitch
                for direction in range(BINS):
                    node[direction] += weight * upper[np.uintp(x * BINS + direction)]
        for index in range(len(upper)):
            upper[index] = 0
