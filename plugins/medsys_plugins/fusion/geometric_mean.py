from dataclasses import dataclass

import numpy as np

from medsys.registry import Spec
from medsys_plugins.fusion.fixed_rule import FixedRuleFusion


@dataclass(eq=False, repr=False)
class GeometricMeanFusion(FixedRuleFusion):
    """The geometric mean of scores normalised to (0, 1] (Kittler et al. 1998)."""

    normaliser: Spec | None = "platt"

    def _combine(self, scores: np.ndarray) -> np.ndarray:
        return np.exp(np.nanmean(np.log(np.maximum(scores, 1e-12)), axis=1))
