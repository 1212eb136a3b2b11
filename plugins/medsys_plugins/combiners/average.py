"""The plain average of kernels."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from medsys.contracts.kernels import Combiner, GramSource


@dataclass
class AverageCombiner(Combiner):
    """Equal weights for kernels brought to a common variance."""

    def weigh(self, grams: Sequence[GramSource], truth: np.ndarray) -> np.ndarray:
        return np.ones(len(grams))
