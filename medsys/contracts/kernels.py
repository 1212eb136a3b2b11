"""Kernels measure how alike two vectors are; combiners weigh several kernels."""

from abc import ABC, abstractmethod
from typing import ClassVar, Self

import numpy as np


class Kernel(ABC):
    """A positive semi-definite similarity, computed in blocks on demand."""

    version: ClassVar[int] = 1

    def fit(self, vectors: np.ndarray, truth: np.ndarray | None = None) -> Self:
        """Learn any scale from the training vectors (items, length)."""
        return self

    @abstractmethod
    def __call__(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Return the block of similarities, (len(rows), len(columns))."""
