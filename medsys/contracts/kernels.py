"""Kernels measure how alike two vectors are; combiners weigh several kernels."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import ClassVar, Self

import numpy as np


class Kernel(ABC):
    """A positive semi-definite similarity, computed in blocks on demand."""

    version: ClassVar[int] = 1

    divisible: ClassVar[bool] = False
    """Whether every entry-wise root is a kernel too, as it is for exp(-distance)."""

    takes_missing: ClassVar[bool] = False
    """Whether vectors may hold NaN, which the kernel then checks for itself."""

    def fit(self, vectors: np.ndarray, truth: np.ndarray | None = None) -> Self:
        """Learn any scale from the training vectors (items, length)."""
        return self

    @abstractmethod
    def __call__(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Return the block of similarities, (len(rows), len(columns)), as a new array."""


GramSource = Callable[[], tuple[np.ndarray, np.ndarray]]
"""Computes one view's kernel on the training items that have the view.

It returns the square matrix, scaled to unit variance in feature space, and those items' row
numbers. Nothing is kept between calls, and the caller may overwrite the matrix.
"""


class Combiner(ABC):
    """Weighs the kernels of several views, which are then summed or multiplied."""

    version: ClassVar[int] = 1

    multiplies: ClassVar[bool] = False
    """Whether the weights are exponents in a product, rather than factors in a sum."""

    @abstractmethod
    def weigh(self, grams: Sequence[GramSource], truth: np.ndarray) -> np.ndarray:
        """Return a weight per kernel, none negative. Only their ratios matter.

        `truth` is (items, events), holding 1, 0 or UNKNOWN.
        """
