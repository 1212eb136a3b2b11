"""Histograms of gradients in space and time."""

from dataclasses import dataclass
from typing import Annotated

import numba
import numpy as np
from annotated_types import Ge, Le

from medsys.contracts.features import Descriptors, Feature, FrameNeed, Frames
from medsys.contracts.parameters import NonNegative
from medsys_plugins.features.patches import Size, at_least, grid_positions
from medsys_plugins.features.spans import TICKS, Period, span_need, spans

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
    the icosahedron with opposite faces merged, and each cell is normalised by itself. Boxes
    whose cells change by less than `least_change` from tick to tick show the scenery rather than
    an action, and are left out, but for the one that changes most in each span.
    """

    cells: Annotated[int, Ge(1), Le(8)] = 2
    blocks: Annotated[int, Ge(1), Le(16)] = 3
    size: Size = 96
    every_s: Period = 0.25
    least_change: NonNegative = 0.25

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
        rates = (TIME_UNIT_S / np.diff(chunk.times_s)).astype(np.float32)
        histograms = np.empty((len(rates), rows, columns, FACES), np.float32)
        _fill_cells(video, rates, self.blocks, histograms)

        grid = (rows - self.cells + 1, columns - self.cells + 1)
        histograms = histograms.reshape(len(rates), rows, -1)
        kept = np.ones((len(pairs), *grid), bool)
        if self.least_change:
            _mark_changing(histograms, pairs, self.cells, self.least_change, kept)
        values = np.empty((np.count_nonzero(kept), TICKS * self.cells**2 * FACES), np.float32)
        _fill_boxes(histograms, pairs, self.cells, kept, values)
        positions = grid_positions(grid, cell, self.cells * cell / 2, video.shape[1:])
        span, place = np.nonzero(kept.reshape(len(pairs), -1))
        return Descriptors(values, starts_s[span], positions.take(place, axis=0))


# In these loops, unsigned indices spare the check for negative ones.


@numba.njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _fill_cells(video: np.ndarray, rates: np.ndarray, blocks: int, histograms: np.ndarray) -> None:
    """Fill (frames, rows, columns, FACES). Inner loops run along blocks, so that they vectorise."""
    _, rows, columns, _ = histograms.shape
    width = columns * blocks
    work = np.empty((5 + FACES, rows * width), np.float32)
    dx, dy, dt, least, gains, sums = work[0], work[1], work[2], work[3], work[4], work[5:]
    floor = np.float32(NORM_FLOOR * blocks**2 * 255 * BLOCK**2)
    for frame in range(len(histograms)):
        now, later, rate = video[frame], video[frame + 1], rates[frame]
        for face in range(FACES):
            for cell in range(len(dx)):
                sums[face, cell] = 0
        for down in range(blocks):
            for row in range(rows):
                y = np.uintp(BLOCK * (row * blocks + down))
                for across in range(width):
                    x, at = np.uintp(BLOCK * across), np.uintp(row * width + across)
                    dx[at], dy[at], change = _block_gradient(now, later, x, y)
                    dt[at] = np.float32(change) * rate
            for cell in range(len(dx)):
                length = np.sqrt(dx[cell] ** 2 + dy[cell] ** 2 + dt[cell] ** 2)
                threshold, total = np.float32(NEIGHBOUR_COSINE) * length, np.float32(1e-20)
                for face in range(FACES):
                    total += _vote(face, dx[cell], dy[cell], dt[cell], threshold)
                least[cell], gains[cell] = threshold, length / total
            for face in range(FACES):
                for cell in range(len(dx)):
                    vote = _vote(face, dx[cell], dy[cell], dt[cell], least[cell])
                    sums[face, cell] += gains[cell] * vote
        for row in range(rows):
            for column in range(columns):
                histogram, energy = histograms[frame, row, column], np.float32(0)
                for face in range(FACES):
                    histogram[face] = 0
                for across in range(column * blocks, (column + 1) * blocks):
                    for face in range(FACES):
                        histogram[face] += sums[face, np.uintp(row * width + across)]
                for face in range(FACES):
                    energy += histogram[face] ** 2
                scale = np.float32(1) / (np.sqrt(energy) + floor)
                for face in range(FACES):
                    histogram[face] *= scale


@numba.njit(inline="always")
def _block_gradient(
    now: np.ndarray, later: np.ndarray, x: np.uintp, y: np.uintp
) -> tuple[np.intp, np.intp, np.intp]:
    """Sum forward differences over 2 x 2 pixels. In space they cancel, but for the edges."""
    x1, x2, y1, y2 = x + np.uintp(1), x + np.uintp(2), y + np.uintp(1), y + np.uintp(2)
    before = np.intp(now[y, x] + now[y, x1] + now[y1, x] + now[y1, x1])
    return (
        np.intp(now[y, x2] + now[y1, x2]) - np.intp(now[y, x] + now[y1, x]),
        np.intp(now[y2, x] + now[y2, x1]) - np.intp(now[y, x] + now[y, x1]),
        np.intp(later[y, x] + later[y, x1] + later[y1, x] + later[y1, x1]) - before,
    )


@numba.njit(inline="always")
def _vote(face: int, dx: float, dy: float, dt: float, threshold: np.float32) -> np.float32:
    along = NORMALS[face, 0] * dx + NORMALS[face, 1] * dy + NORMALS[face, 2] * dt
    return max(abs(along) - threshold, np.float32(0))


@numba.njit(cache=True, nogil=True, fastmath=True)
def _mark_changing(
    histograms: np.ndarray, pairs: np.ndarray, cells: int, least: float, kept: np.ndarray
) -> None:
    """Mark the boxes whose cells' root mean square change is enough, and each span's greatest."""
    _, rows, width = histograms.shape
    squares = np.empty((rows, width), np.float32)
    by_cell = np.empty((rows, width // FACES), np.float32)
    for span in range(len(pairs)):
        squares[:] = 0
        for tick in range(TICKS - 1):
            now, later = histograms[pairs[span, tick]], histograms[pairs[span, tick + 1]]
            for row in range(rows):
                for at in range(width):
                    squares[row, at] += (later[row, at] - now[row, at]) ** 2
        for row in range(rows):
            for column in range(width // FACES):
                total = np.float32(0)
                for face in range(FACES):
                    total += squares[row, np.uintp(column * FACES + face)]
                by_cell[row, column] = total
        most, best = np.float32(-1), (0, 0)
        for row in range(kept.shape[1]):
            for column in range(kept.shape[2]):
                total = np.float32(0)
                for down in range(cells):
                    for across in range(cells):
                        total += by_cell[np.uintp(row + down), np.uintp(column + across)]
                kept[span, row, column] = total >= least**2 * (TICKS - 1) * cells**2
                if total > most:
                    most, best = total, (row, column)
        kept[span, best[0], best[1]] = True


@numba.njit(cache=True, nogil=True)
def _fill_boxes(
    histograms: np.ndarray, pairs: np.ndarray, cells: int, kept: np.ndarray, boxes: np.ndarray
) -> None:
    """Copy each kept box's cells into a row, by tick, then from the top, then from the left."""
    source, target, filled = histograms.reshape(-1), boxes.reshape(-1), np.uintp(0)
    _, rows, width = histograms.shape
    for span in range(len(kept)):
        for row in range(kept.shape[1]):
            for column in range(kept.shape[2]):
                for tick in range(TICKS if kept[span, row, column] else 0):
                    for down in range(cells):
                        first = (pairs[span, tick] * rows + row + down) * width + column * FACES
                        for across in range(cells):
                            for face in range(FACES):
                                at = np.uintp(first + across * FACES + face)
                                target[filled + np.uintp(face)] = source[at]
                            filled += np.uintp(FACES)
