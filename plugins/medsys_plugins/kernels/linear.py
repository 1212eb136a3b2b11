"""The linear kernel."""

from dataclasses import dataclass

import numpy as np

from medsys_plugins.kernels._vectors import EuclideanKernel, inner_products


@dataclass
class LinearKernel(EuclideanKernel):
    """Dot product of centred vectors; `standardise` gives every column the same spread."""

    def __call__(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        return inner_products(rows, columns, self._embed)[0]

    def linear_features(self, vectors: np.ndarray) -> np.ndarray:
        return self._embed(vectors)
