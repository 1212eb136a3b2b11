"""The Gaussian kernel."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from medsys.contracts.parameters import Positive
from medsys_plugins.kernels._vectors import EuclideanKernel, inner_products


@dataclass
class RbfKernel(EuclideanKernel):
    """Gaussian kernel, with its bandwidth taken from the training items.

    k = exp(-gamma D / A), where D is the squared distance and A its mean over training pairs.
    `standardise` first gives every column the same spread.
    """

    standardise: bool = True
    gamma: Positive = 1.0

    divisible: ClassVar[bool] = True

    def __call__(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        block, row_norms, column_norms = inner_products(rows, columns, self._embed)
        block -= row_norms[:, None] / 2  # the embedding makes A equal to 2
        block -= column_norms / 2
        block *= self.gamma
        return np.exp(np.minimum(block, 0, out=block), out=block)

    def linear_features(self, vectors: np.ndarray) -> np.ndarray:
        values = self._embed(vectors)
        values *= np.sqrt(self.gamma) * np.exp(-self.gamma / 2 * np.vecdot(values, values))[:, None]
        return values
