"""Histograms of gradients in space and time."""

from dataclasses import dataclass
from typing import Annotated

import numba
import numpy as np
from annotated_types import Ge, Le
from numpy.lib.stride_tricks import sliding_window_view

from medsys.contracts.features import Descriptors, Feature, FrameNeed, Frames
from medsys.contracts.parameters import Positive
from medsys_plugins.features.patches import Size, at_least, grid_positions
from medsys_plugins.features.spans import span_need, spans

BLOCK = 2  # pixels each way that give one mean gradient
TIME_UNIT_S = 0.04  # the time that counts as much as one pixel
NORM_FLOOR = 0.02  # per block; keeps faint cells faint
FACES = 10
NEIGHBOUR_COSINE = 5**0.5 / 3

_GOLDEN = (1 + 5**0.5) / 2
NORMALS = np.array(
    [(1, y, t) for y in (1, -1) for t in (1, -1)]
    + [np.roll((0, 1 / _GOLDEN, sign * _GOLDEN), turn) for turn in range(3) for sign in (1, -1)],
    dtype=np.float32,
) / np.float32(3**0.5)
"""One of each pair of opposite faces of the icosahedron, as (x, y, t)."""


@dataclass
class Hog3dFeature(Feature[Frames]):
    """HoG3D on a dense grid of half-second boxes (Klaeser, Marszalek and Schmid, 2008).

    A box has `cells` x `cells` x 5 cells, each of `blocks` x `blocks` mean gradients and a tenth
    of a second. Boxes are one cell apart and start every `every_s`. Directions are binned on
    the icosahedron with opposite faces merged, and each cell is normalised by itself.
    """

    cells: Annotated[int, Ge(1), Le(8)] = 2
    blocks: Annotated[int, Ge(1), Le(16)] = 3
    size: Size = 96
    every_s: Positive = 0.25

    @property
    def need(self) -> FrameNeed:
        return span_need(self.size)

    def describe(self, chunk: Frames) -> Descriptors | None:
        if len(chunk.pixels) < 2:
            return None
        cell = BLOCK * self.blocks
        video = at_least(chunk.pixels, self.cells * cell + 1, axes=(1, 2))
        starts_s, pairs = spans(chunk, self.every_s)
        rows, columns = ((side - 1) // cell for side in video.shape[1:])
        histograms = np.empty((pairs.max() + 1, rows, columns, FACES), np.float32)
        rates = np.float32(TIME_UNIT_S / np.diff(chunk.times_s))
        scratch = np.zeros((4 + 2 * FACES, columns * self.blocks), np.float32)
        _fill_cells(video, rates, self.blocks, histograms, scratch)

        boxes = sliding_window_view(histograms[pairs], (self.cells, self.cells), axis=(2, 3))
        boxes = np.ascontiguousarray(boxes.transpose(0, 2, 3, 1, 5, 6, 4))
        positions = grid_positions(boxes.shape[1:], cell, self.cells * cell / 2, video.shape[1:])
        return Descriptors(
            boxes.reshape(len(starts_s) * len(positions), -1),
            np.repeat(starts_s, len(positions)),
            np.tile(positions, (len(starts_s), 1)),
        )


@numba.njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _fill_cells(
    video: np.ndarray, rates: np.ndarray, blocks: int, histograms: np.ndarray, scratch: np.ndarray
) -> None:
    """Fill (frames, rows, columns, FACES), a row of blocks at a time so that loops vectorise."""
    along_x, along_y, along_t, lengths = scratch[0], scratch[1], scratch[2], scratch[3]
    sums = scratch[4 + FACES :]
    to_mean, floor = np.float32(1 / (255 * BLOCK**2)), np.float32(NORM_FLOOR * blocks**2)
    for frame in range(len(histograms)):
        for block_row in range(histograms.shape[1] * blocks):
            y = BLOCK * block_row
            top, middle, below = video[frame, y], video[frame, y + 1], video[frame, y + 2]
            next_top, next_middle = video[frame + 1, y], video[frame + 1, y + 1]
            rate = rates[frame] * to_mean
            for block in range(len(along_x)):
                # Forward differences summed over a block cancel, but for its edges.
                x = BLOCK * block
                left = np.float32(top[x]) + np.float32(middle[x])
                centre = np.float32(top[x + 1]) + np.float32(middle[x + 1])
                right = np.float32(top[x + 2]) + np.float32(middle[x + 2])
                upper = np.float32(top[x]) + np.float32(top[x + 1])
                lower = np.float32(below[x]) + np.float32(below[x + 1])
                later = np.float32(next_top[x]) + np.float32(next_top[x + 1])
                later += np.float32(next_middle[x]) + np.float32(next_middle[x + 1])
                along_x[block] = (right - left) * to_mean
                along_y[block] = (lower - upper) * to_mean
                along_t[block] = (later - left - centre) * rate
            for block in range(len(along_x)):
                lengths[block] = np.sqrt(
                    along_x[block] ** 2 + along_y[block] ** 2 + along_t[block] ** 2
                )
            for face in range(FACES):
                share = scratch[4 + face]
                nx, ny, nt = NORMALS[face, 0], NORMALS[face, 1], NORMALS[face, 2]
                for block in range(len(along_x)):
                    aligned = abs(nx * along_x[block] + ny * along_y[block] + nt * along_t[block])
                    share[block] = max(
                        np.float32(0), aligned - np.float32(NEIGHBOUR_COSINE) * lengths[block]
                    )
            for block in range(len(along_x)):
                along_x[block] = 1e-20
            for face in range(FACES):
                share = scratch[4 + face]
                for block in range(len(along_x)):
                    along_x[block] += share[block]
            for block in range(len(along_x)):
                lengths[block] /= along_x[block]
            for face in range(FACES):
                share, total = scratch[4 + face], sums[face]
                for block in range(len(along_x)):
                    total[block] += share[block] * lengths[block]
            if (block_row + 1) % blocks == 0:
                for column in range(histograms.shape[2]):
                    histogram = histograms[frame, block_row // blocks, column]
                    energy = np.float32(0)
                    for face in range(FACES):
                        value = np.float32(0)
                        for block in range(column * blocks, (column + 1) * blocks):
                            value += sums[face, np.uintp(block)]
                            sums[face, np.uintp(block)] = 0
                        histogram[face] = value
                        energy += value * value
                    for face in range(FACES):
                        histogram[face] /= np.sqrt(energy) + floor
