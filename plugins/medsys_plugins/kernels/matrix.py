"""A kernel that is looked up in a precomputed matrix."""

import hashlib
import logging
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal, Self

import numpy as np
from scipy import linalg

from medsys.contracts.kernels import Kernel
from medsys.errors import MedsysError
from medsys.storage.files import as_path
from medsys_plugins.kernels._files import read_matrix

log = logging.getLogger(__name__)


@dataclass
class MatrixKernel(Kernel):
    """Distances or similarities from a .npy, .npz or .mat file; use the feature matrix-row.

    `key` names the matrix in a file of several. A matrix with a zero diagonal `holds` distances
    D, which become exp(-D / A), with A their mean over training pairs. Negative eigenvalues are
    removed. A model keeps the file's name and checksum, not its values.
    """

    file: str
    key: str | None = None
    holds: Literal["auto", "distances", "similarities"] = "auto"

    def fit(self, vectors: np.ndarray, truth: np.ndarray | None = None) -> Self:
        matrix = _read_square(as_path(self.file), self.key)
        vars(self).pop("_gram", None)
        self.checksum_ = _checksum(matrix)
        self.mean_distance_: float | None = None
        if self.holds == "distances" or (self.holds == "auto" and not matrix.diagonal().any()):
            if matrix.min() < 0:
                raise MedsysError(f"{self.file}: a distance is negative")
            rows = self._numbers(vectors, len(matrix))
            pairs = max(1, len(rows) * (len(rows) - 1))
            self.mean_distance_ = float(matrix[np.ix_(rows, rows)].sum() / pairs) or 1.0
        return self

    def __call__(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        size = len(self._gram)
        return self._gram[np.ix_(self._numbers(rows, size), self._numbers(columns, size))]

    @cached_property
    def _gram(self) -> np.ndarray:
        matrix = _read_square(as_path(self.file), self.key)
        if _checksum(matrix) != self.checksum_:
            raise MedsysError(f"{self.file}: the matrix has changed since training")
        gram = (matrix + matrix.T) / 2
        if self.mean_distance_ is not None:
            gram = np.exp(-gram / self.mean_distance_)
        rounding = 1e-6 * np.abs(gram.diagonal()).mean()
        if linalg.lapack.dpotrf(gram + rounding * np.eye(len(gram)), overwrite_a=True)[1]:
            log.info("%s: removing the kernel's negative eigenvalues", self.file)
            values, axes = linalg.eigh(gram, driver="evd", overwrite_a=True)
            axes *= np.sqrt(values.clip(0))
            gram = axes @ axes.T
        return gram

    def _numbers(self, vectors: np.ndarray, size: int) -> np.ndarray:
        if vectors.shape[1] != 1 or (vectors % 1).any() or vectors.min(initial=0) < 0:
            raise MedsysError("the matrix kernel takes row numbers: use the feature matrix-row")
        if vectors.max(initial=0) >= size:
            raise MedsysError(f"{self.file}: it has {size} rows, fewer than the list of paths")
        return vectors[:, 0].astype(int)


def _read_square(file: Path, key: str | None) -> np.ndarray:
    matrix = read_matrix(file, key).astype(np.float64, order="C")
    if matrix.shape[0] != matrix.shape[1]:
        raise MedsysError(f"{file}: the matrix is {len(matrix)} x {matrix.shape[1]}, not square")
    if not np.isfinite(matrix).all():
        raise MedsysError(f"{file}: the matrix holds NaN or infinity")
    if np.abs(matrix - matrix.T).max() > 1e-3 * np.abs(matrix).max():
        raise MedsysError(f"{file}: the matrix is not symmetric")
    return matrix


def _checksum(matrix: np.ndarray) -> str:
    return hashlib.sha256(matrix.data).hexdigest()
