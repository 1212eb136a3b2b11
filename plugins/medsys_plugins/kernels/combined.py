"""One kernel over several views, whose vectors are joined side by side."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import ClassVar, Self

import numpy as np

from medsys.contracts.kernels import Kernel
from medsys.contracts.parameters import Count
from medsys.errors import MedsysError, UsageError
from medsys.registry import Spec, create
from medsys_plugins.kernels._vectors import feature_variance, spread_rows

_REFERENCE_ITEMS = 128
_DIAGONAL_ROWS = 64


@dataclass
class CombinedKernel(Kernel):
    """Weighted sum or product of one kernel per view; a block of NaN is a missing view.

    A missing view counts as the average of up to 128 training items in that kernel's feature
    space. So the result stays positive semi-definite, and a classifier gives the view its mean
    contribution: absence is no evidence. The combiner sees up to `sample` training items.
    """

    kernels: Sequence[Spec]
    widths: Sequence[Count]
    combiner: Spec = "dominant-sets"
    sample: Count = 3000

    takes_missing: ClassVar[bool] = True

    def fit(self, vectors: np.ndarray, truth: np.ndarray | None = None) -> Self:
        if not self.kernels or len(self.kernels) != len(self.widths):
            raise UsageError("kernel combined needs one kernel and one width for each view")
        truth = np.zeros((len(vectors), 0), np.int8) if truth is None else truth
        truth = truth[:, None] if truth.ndim == 1 else truth
        self.kernels_: list[Kernel] = [create("kernel", spec) for spec in self.kernels]
        self.references_: list[np.ndarray] = []
        self.variances_ = np.ones(len(self.kernels))
        sample = spread_rows(len(vectors), self.sample)
        sources = {}
        for index, (view, present) in enumerate(self._views(vectors)):
            rows = np.flatnonzero(present)
            references = view[rows[spread_rows(len(rows), _REFERENCE_ITEMS)]]
            self.references_.append(references)
            if present[sample].any():
                kernel = self.kernels_[index].fit(_chosen(view, present), truth[rows])
                self.variances_[index] = feature_variance(kernel(references, references))
                sources[index] = partial(self._gram, index, view, present, sample)
        if not sources:
            raise MedsysError("no training item has any of the combined views")
        combiner = create("combiner", self.combiner)
        self.multiplies_ = combiner.multiplies
        self.weights_ = np.zeros(len(self.kernels))
        self.weights_[list(sources)] = combiner.weigh(list(sources.values()), truth[sample])
        if not np.isfinite(self.weights_).all() or self.weights_.min() < 0:
            raise MedsysError(f"combiner {self.combiner} gave a negative or undefined weight")
        if not self.weights_.any():
            self.weights_[list(sources)] = 1
        self.weights_ /= self.weights_.sum()
        return self

    def __call__(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        total = np.full((len(rows), len(columns)), float(self.multiplies_))
        row_views = list(self._views(rows))
        column_views = row_views if rows is columns else list(self._views(columns))
        for index in np.flatnonzero(self.weights_).tolist():
            if self.multiplies_:
                total *= self._completed(index, *row_views[index], *column_views[index])
            else:
                total += self._completed(index, *row_views[index], *column_views[index])
        return total

    def _views(self, vectors: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield each view's columns, and which items have it."""
        if vectors.shape[1] != sum(self.widths):
            raise MedsysError(
                f"the combined views hold {sum(self.widths)} values, "
                f"but the vectors have {vectors.shape[1]}"
            )
        for number, edges in enumerate(pairwise(np.cumsum([0, *self.widths])), 1):
            view = vectors[:, slice(*edges)]
            present = np.isfinite(view.sum(axis=1, dtype=np.float64))
            if not np.isnan(view[~present]).all():
                raise MedsysError(f"combined view {number} is neither finite nor wholly missing")
            yield view, present

    def _gram(
        self, index: int, view: np.ndarray, present: np.ndarray, sample: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        rows = np.flatnonzero(present[sample])
        vectors = view[sample[rows]]
        gram = np.asarray(self.kernels_[index](vectors, vectors), np.float64)
        gram /= self.variances_[index]
        return gram, rows

    def _completed(
        self,
        index: int,
        rows: np.ndarray,
        has_row: np.ndarray,
        columns: np.ndarray,
        has_column: np.ndarray,
    ) -> np.ndarray:
        """Return one view's term, with the references' mean standing in where it is missing."""
        left = _chosen(rows, has_row)
        right = left if rows is columns else _chosen(columns, has_column)
        if has_row.all() and has_column.all():
            return self._term(index, left, right)
        references = self.references_[index]
        block = np.full((len(rows), len(columns)), self._term(index, references, references).mean())
        block[np.ix_(has_row, has_column)] = self._term(index, left, right)
        if not has_row.all():
            block[np.ix_(~has_row, has_column)] = self._term(index, references, right).mean(axis=0)
        if not has_column.all():
            means = self._term(index, left, references).mean(axis=1, keepdims=True)
            block[np.ix_(has_row, ~has_column)] = means
        return block

    def _term(self, index: int, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        kernel, weight = self.kernels_[index], self.weights_[index]
        if not len(rows) or not len(columns):
            return np.zeros((len(rows), len(columns)))
        block = np.asarray(kernel(rows, columns), np.float64)
        if not self.multiplies_:
            block *= weight / self.variances_[index]
            return block
        if kernel.divisible:
            return np.power(block, weight, out=block)
        # A root of any other kernel may be indefinite, but a Gaussian of its distances is not.
        block -= _diagonal(kernel, rows)[:, None] / 2
        block -= _diagonal(kernel, columns) / 2
        block *= weight / self.variances_[index]
        return np.exp(block, out=block)


def _chosen(view: np.ndarray, present: np.ndarray) -> np.ndarray:
    return view if present.all() else view[present]


def _diagonal(kernel: Kernel, vectors: np.ndarray) -> np.ndarray:
    pieces = np.split(vectors, range(_DIAGONAL_ROWS, len(vectors), _DIAGONAL_ROWS))
    return np.concatenate([kernel(piece, piece).diagonal() for piece in pieces])
