"""Distances between items' vectors, whatever their units and their length."""

from dataclasses import dataclass
from typing import Self

import numpy as np

_LEAST_SPREAD = 0.1  # of the columns' mean spread, so that a nearly constant one swamps nothing
_MOST_FITTED = 2000
_BLOCK_ROWS = 256


@dataclass(frozen=True, eq=False)
class Embedding:
    """Standardises vectors, and shortens them by feature hashing (Weinberger et al. 2009).

    Two training items taken at random lie a squared distance of about 2 apart.
    """

    centre: np.ndarray
    scales: np.ndarray
    """With random signs, which keep distances when columns are added up."""
    length: int

    @classmethod
    def fit(cls, vectors: np.ndarray, length: int) -> Self:
        """Fit to vectors (items, columns), in which NaN is missing, to give at most `length`."""
        sample = vectors[:: len(vectors) // _MOST_FITTED + 1]
        counts = np.maximum((~np.isnan(sample)).sum(axis=0), 1)
        centre = (np.nansum(sample, axis=0, dtype=float) / counts).astype(np.float32)
        spreads = np.sqrt(np.nansum(np.square(sample - centre), axis=0) / counts)
        scales = 1 / (spreads + (_LEAST_SPREAD * spreads.mean() or 1))
        scales /= np.linalg.norm(spreads * scales) or 1
        scales *= np.random.default_rng(0).choice([-1, 1], len(scales))
        return cls(centre, scales.astype(np.float32), min(length, len(scales)))

    def __call__(self, vectors: np.ndarray) -> np.ndarray:
        """Return a point for each row. A missing value stands at the centre."""
        points = np.zeros((len(vectors), self.length), np.float32)
        for first in range(0, len(vectors), _BLOCK_ROWS):
            rows = slice(first, first + _BLOCK_ROWS)
            values = np.nan_to_num((vectors[rows] - self.centre) * self.scales)
            values = np.pad(values, [(0, 0), (0, -len(self.scales) % self.length)])
            points[rows] = values.reshape(len(values), -1, self.length).sum(axis=1)
        return points


def squared_distances(rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Return them for each pair, in float64, so that a batch's size changes next to nothing."""
    rows, columns = rows.astype(float), columns.astype(float)
    lengths = np.vecdot(rows, rows)[:, None] + np.vecdot(columns, columns)
    return np.maximum(lengths - 2 * rows @ columns.T, 0)
