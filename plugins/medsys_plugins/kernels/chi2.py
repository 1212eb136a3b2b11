"""The exponential chi-squared kernel."""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from medsys.contracts.kernels import Kernel
from medsys.contracts.parameters import Positive
from medsys_plugins.kernels._binwise import binwise
from medsys_plugins.kernels._histograms import require_histograms
from medsys_plugins.kernels._vectors import spread_rows

_SCALE_ITEMS = 200


@dataclass
class Chi2Kernel(Kernel):
    """Exponential chi-squared kernel on histograms.

    k = exp(-gamma D / A), where D sums (p - q)^2 / (p + q) over the bins of histograms scaled
    to sum to 1, and A is its mean over pairs of up to 200 training items.
    """

    gamma: Positive = 1.0

    divisible: ClassVar[bool] = True

    def fit(self, vectors: np.ndarray, truth: np.ndarray | None = None) -> Self:
        sample = vectors[spread_rows(len(vectors), _SCALE_ITEMS)]
        require_histograms("chi2", sample)
        pairs = max(1, len(sample) * (len(sample) - 1))
        self.mean_distance_ = float(binwise(sample, sample, chi2=True).sum() / pairs) or 1.0
        return self

    def __call__(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        require_histograms("chi2", rows, columns)
        block = binwise(rows, columns, chi2=True)
        block *= -self.gamma / self.mean_distance_
        return np.exp(block, out=block)
