"""Sampling, scaling and matrix products that several kernels share."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import polygamma

from medsys.contracts.kernels import Kernel

_BLOCK_VALUES = 2**23  # bounds the float64 copies, however long the vectors are
_MOST_DEVIATIONS = 8.0  # a column that barely varied in training must not swamp the rest later


def spread_rows(count: int, most: int) -> np.ndarray:
    """Return up to `most` row numbers, spread evenly and without a period, in order."""
    golden_turns = np.arange(count) * (np.sqrt(5) - 1) / 2 % 1
    return np.sort(np.argsort(golden_turns)[:most])


def feature_variance(gram: np.ndarray) -> float:
    """Return the items' mean squared distance from their mean, or 1 if they are all alike."""
    size = gram.diagonal().mean()
    variance = size - gram.mean()
    return float(variance) if variance > 1e-9 * size else 1.0


def _parts(count: int, length: int) -> list[slice]:
    width = max(256, _BLOCK_VALUES // max(count, 1))
    return [slice(start, start + width) for start in range(0, length, width)]


def inner_products(
    rows: np.ndarray, columns: np.ndarray, embed: Callable[[np.ndarray, slice], np.ndarray]
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the products of embedded vectors, then each side's squared norms, in float64.

    `embed(vectors, part)` maps one range of the vectors' values.
    """
    products = np.zeros((len(rows), len(columns)))
    row_norms, column_norms = np.zeros(len(rows)), np.zeros(len(columns))
    for part in _parts(max(len(rows), len(columns)), rows.shape[1]):
        left = embed(rows, part)
        right = left if rows is columns else embed(columns, part)  # symmetry halves the work
        products += left @ right.T
        row_norms += np.vecdot(left, left)
        column_norms += np.vecdot(right, right)
    return products, row_norms, column_norms


class SeriesKernel(Kernel):
    """A power series in a dot product, whose first-order term has explicit features."""

    @abstractmethod
    def linear_features(self, vectors: np.ndarray) -> np.ndarray:
        """Return float64 features, shaped like the vectors, whose products are that term."""


@dataclass
class EuclideanKernel(SeriesKernel):
    """Centres vectors and scales them to a mean squared length of 1 on the training items."""

    standardise: bool = False

    def fit(self, vectors: np.ndarray, truth: np.ndarray | None = None) -> Self:
        parts = _parts(*vectors.shape)
        centre = vectors.mean(axis=0, dtype=np.float64)
        deviations = np.concatenate([vectors[:, part].std(0, np.float64) for part in parts])
        varies = deviations > 1e-6 * np.abs(centre)  # less than this is float32's rounding
        scales = np.ones(len(centre))
        if self.standardise and varies.any():
            scales[~varies] = 0
            scales[varies] = 1 / _steadied(deviations[varies], len(vectors))
        length = np.linalg.norm((deviations * scales)[varies]) or 1.0
        self.centre_ = centre
        self.scales_ = scales / length
        self.limit_ = float(_MOST_DEVIATIONS / length)
        return self

    def _embed(self, vectors: np.ndarray, part: slice = slice(None)) -> np.ndarray:
        """Return the centred and scaled values, in float64."""
        values = vectors[:, part] - self.centre_[part]
        values *= self.scales_[part]
        if self.standardise:
            np.clip(values, -self.limit_, self.limit_, out=values)
        return values


def _steadied(deviations: np.ndarray, items: int) -> np.ndarray:
    """Pull deviations together by the share of their spread that sampling alone explains.

    Working on logarithms leaves columns in different units almost as they are.
    """
    logs = np.log(deviations)
    sampling_variance = polygamma(1, (items - 1) / 2) / 4
    trust = 1 - sampling_variance / max(logs.var(), sampling_variance)
    return np.exp(logs.mean() + trust * (logs - logs.mean()))
