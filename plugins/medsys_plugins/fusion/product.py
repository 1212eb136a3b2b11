from dataclasses import dataclass

import numpy as np

from medsys.registry import Spec
from medsys_plugins.fusion.geometric_mean import GeometricMeanFusion


@dataclass(eq=False, repr=False)
class ProductFusion(GeometricMeanFusion):
    """The product, in which a missing score counts as the rest do (Kittler et al. 1998)."""

    normaliser: Spec | None = "platt"

    def _combine(self, scores: np.ndarray) -> np.ndarray:
        return super()._combine(scores) ** scores.shape[1]
