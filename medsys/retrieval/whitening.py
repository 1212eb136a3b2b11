"""Makes compact vectors comparable: what all of an index has in common should not count."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from medsys.retrieval.layout import fixed_noise

HASH_BITS = 256

_AXES = 32
_WHITENING = 0.25  # a power of the variance; 0.5 would level the axes
_WHITENED_FROM = 10  # axes weaker than this one are left nearly as they are
_LEAST_SPREAD = 0.1  # of the view's mean spread


@dataclass(frozen=True)
class Whitening:
    """Each view is standardised, has its strongest axes damped, and is scaled to length one."""

    centres: np.ndarray  # (views, width)
    spreads: np.ndarray  # (views, width)
    axes: np.ndarray  # (views, axes, width), each as long as the root of the share that it loses

    @classmethod
    def fit(cls, batches: Iterable[np.ndarray], views: int, width: int) -> Self:
        counts, sums = np.zeros(views), np.zeros((views, width))
        products = np.zeros((views, width, width))
        for batch in batches:
            for view in range(views):
                rows = batch[~np.isnan(batch[:, view, 0]), view].astype(float)
                counts[view] += len(rows)
                sums[view] += rows.sum(axis=0)
                products[view] += rows.T @ rows
        parts = zip(*map(_fit_view, counts, sums, products), strict=True)
        return cls(*(np.array(part, np.float32) for part in parts))

    def embed(self, vectors: np.ndarray) -> np.ndarray:
        """Return (rows, views, width) with each view of length one, or zero where it is missing."""
        embedded = (vectors - self.centres) / self.spreads
        embedded[np.isnan(vectors[:, :, 0])] = 0
        for view, axes in enumerate(self.axes):
            embedded[:, view] -= embedded[:, view] @ axes.T @ axes
        return unit(embedded)

    def simhash(self, embedded: np.ndarray) -> np.ndarray:
        """Return words (rows, views, 4) whose differing bits measure angles (Charikar 2002)."""
        sides = embedded.reshape(-1, embedded.shape[2]) @ self._planes > 0
        return np.packbits(sides, axis=1).view("<u8").reshape(*embedded.shape[:2], -1)

    @cached_property
    def _planes(self) -> np.ndarray:
        return fixed_noise(self.centres.shape[1], HASH_BITS)


def unit(array: np.ndarray) -> np.ndarray:
    """Scale the last axis to length one, in place. Zeros stay zeros."""
    lengths = np.sqrt(np.einsum("...i,...i", array, array))[..., None]
    array /= np.where(lengths > 0, lengths, 1)
    return array


def _fit_view(count: float, total: np.ndarray, products: np.ndarray) -> tuple[np.ndarray, ...]:
    mean = total / max(count, 1)
    covariance = products / max(count, 1) - np.outer(mean, mean)
    spread = np.sqrt(covariance.diagonal().clip(0))
    # The last term outweighs rounding, which is all the spread there is among equal vectors.
    spread += _LEAST_SPREAD * spread.mean() + 1e-3 * (np.abs(mean).mean() or 1)
    variances, axes = np.linalg.eigh(covariance / np.outer(spread, spread))
    variances, axes = variances[::-1][:_AXES].clip(0), axes.T[::-1][:_AXES]
    level = variances[:_WHITENED_FROM][-1] + 1
    kept = ((variances[-1] + level) / (variances + level)) ** _WHITENING
    # A centre a little short of the mean leaves a direction to a lone vector.
    centre = mean * (1 - 1 / (count + 1) ** 2)
    return centre, spread, axes * np.sqrt(1 - kept)[:, None]
