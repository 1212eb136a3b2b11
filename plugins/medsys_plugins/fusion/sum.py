from dataclasses import dataclass

import numpy as np

from medsys.registry import Spec
from medsys_plugins.fusion.mean import MeanFusion


@dataclass(eq=False, repr=False)
class SumFusion(MeanFusion):
    """The sum, in which a missing score counts as the mean of the rest (Kittler et al. 1998)."""

    normaliser: Spec | None = "z-score"

    def _combine(self, scores: np.ndarray) -> np.ndarray:
        return super()._combine(scores) * scores.shape[1]
