from dataclasses import dataclass

import numpy as np

from medsys.registry import Spec
from medsys_plugins.fusion.fixed_rule import FixedRuleFusion


@dataclass(eq=False, repr=False)
class MeanFusion(FixedRuleFusion):
    """The mean of the normalised scores (Kittler et al. 1998)."""

    normaliser: Spec | None = "z-score"

    def _combine(self, scores: np.ndarray) -> np.ndarray:
        return np.nanmean(scores, axis=1)
