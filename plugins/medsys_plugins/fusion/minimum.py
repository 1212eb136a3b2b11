from dataclasses import dataclass

import numpy as np

from medsys.registry import Spec
from medsys_plugins.fusion.fixed_rule import FixedRuleFusion


@dataclass(eq=False, repr=False)
class MinimumFusion(FixedRuleFusion):
    """The lowest normalised score (Kittler et al. 1998)."""

    normaliser: Spec | None = "platt"

    def _combine(self, scores: np.ndarray) -> np.ndarray:
        return np.nanmin(scores, axis=1)
