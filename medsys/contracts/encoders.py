"""Encoders reduce any number of descriptors to one vector, through summaries that merge."""

from abc import ABC, abstractmethod
from typing import ClassVar, Self

import numpy as np

from medsys.contracts.features import Descriptors


class Encoder(ABC):
    """Merging the summaries of two stretches must equal summarising them together."""

    version: ClassVar[int] = 1

    @property
    def sample_size(self) -> int:
        """How many training descriptors `fit` wants; 0 if the encoder learns nothing."""
        return 0

    def fit(self, sample: np.ndarray) -> Self:
        """Learn from float32 descriptors (n, length), where n may be as low as 1."""
        return self

    @abstractmethod
    def summarise(self, descriptors: Descriptors) -> np.ndarray:
        """Return a summary of one or more descriptors, whose shape is always the same."""

    def merge(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """Return the summary of both stretches, changing neither argument."""
        return first + second

    @abstractmethod
    def finish(self, summary: np.ndarray) -> np.ndarray:
        """Return the finite float32 vector that a classifier takes."""
