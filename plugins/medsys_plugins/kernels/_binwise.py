"""Sums over the bins of two histograms, which no matrix product can give."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numba
import numpy as np
from threadpoolctl import threadpool_info

from medsys_plugins.kernels._histograms import shares

_TILE_VALUES = 2**17  # this many of the rows' values stay in the processor's cache
_LEAST_THREADED_BINS = 10**8


def binwise(rows: np.ndarray, columns: np.ndarray, *, chi2: bool) -> np.ndarray:
    """Return chi-squared distances, or else intersections, of histograms scaled to sum to 1."""
    left = shares(rows)
    right = left if rows is columns else shares(columns)
    block = np.empty((len(rows), len(columns)))
    tile = max(4, _TILE_VALUES // rows.shape[1])
    fill = partial(_fill, block, left, right, chi2, rows is columns, tile)
    if block.size * rows.shape[1] < _LEAST_THREADED_BINS:
        fill(1, 0)
        return block
    # As many threads as a matrix product would get, so that one limit governs both.
    threads = min((pool["num_threads"] for pool in threadpool_info()), default=1)
    with ThreadPoolExecutor(threads) as executor:
        list(executor.map(partial(fill, threads), range(threads)))
    return block


@numba.njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _fill(
    block: np.ndarray,
    left: np.ndarray,
    right: np.ndarray,
    chi2: bool,
    symmetric: bool,
    tile: int,
    threads: int,
    thread: int,
) -> None:
    tiny = np.float32(1e-30)
    for start in range(thread * tile, len(left), threads * tile):
        for j in range(start if symmetric else 0, len(right)):
            for i in range(start, min(start + tile, len(left))):
                total = np.float32(0)
                if chi2:
                    for k in range(left.shape[1]):
                        gap = left[i, k] - right[j, k]
                        total += gap * gap / (left[i, k] + right[j, k] + tiny)
                else:
                    for k in range(left.shape[1]):
                        total += left[i, k] if left[i, k] < right[j, k] else right[j, k]
                block[i, j] = total
                if symmetric:
                    block[j, i] = total
