"""What the kernels on histograms share."""

import numpy as np

from medsys.errors import UnsupportedInputError


def require_histograms(kernel: str, *blocks: np.ndarray) -> None:
    for block in blocks:
        if (lowest := block.min(initial=0)) < 0:
            raise UnsupportedInputError(
                f"the {kernel} kernel takes histograms, but a vector holds the negative value "
                f"{lowest:.3g}; use the rbf or linear kernel for this feature"
            )


def shares(histograms: np.ndarray, dtype: type = np.float32) -> np.ndarray:
    """Return histograms that sum to 1. An empty one stays empty."""
    totals = histograms.sum(axis=1, keepdims=True, dtype=np.float64)
    result: np.ndarray = np.empty(histograms.shape, dtype)
    return np.divide(histograms, np.where(totals > 0, totals, 1), out=result)
