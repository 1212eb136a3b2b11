"""The negative geodesic distance kernel."""

from dataclasses import dataclass

import numpy as np

from medsys_plugins.kernels._histograms import require_histograms, shares
from medsys_plugins.kernels._vectors import SeriesKernel, inner_products


@dataclass
class NgdKernel(SeriesKernel):
    """Negative geodesic distance between histograms (Zhang, Chen and Lee 2005).

    This is the positive definite form, 1 - 2 arccos(sum of sqrt(p q)) / pi, on histograms
    scaled to sum to 1. An SVM gives the same result as on the paper's form.
    """

    def __call__(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        require_histograms("ngd", rows, columns)
        block, row_totals, column_totals = inner_products(rows, columns, _roots)
        block /= np.sqrt(np.where(row_totals > 0, row_totals, 1))[:, None]
        block /= np.sqrt(np.where(column_totals > 0, column_totals, 1))
        np.arcsin(np.minimum(block, 1, out=block), out=block)
        block *= 2 / np.pi
        return block

    def linear_features(self, vectors: np.ndarray) -> np.ndarray:
        require_histograms("ngd", vectors)
        return np.sqrt(2 / np.pi * shares(vectors, np.float64))


def _roots(histograms: np.ndarray, part: slice) -> np.ndarray:
    return np.sqrt(histograms[:, part], dtype=np.float64)
