"""The histogram intersection kernel."""

from dataclasses import dataclass

import numpy as np

from medsys.contracts.kernels import Kernel
from medsys_plugins.kernels._binwise import binwise
from medsys_plugins.kernels._histograms import require_histograms


@dataclass
class IntersectionKernel(Kernel):
    """Histogram intersection: the sum of min(p, q) over histograms scaled to sum to 1."""

    def __call__(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        require_histograms("intersection", rows, columns)
        return binwise(rows, columns, chi2=False)
