from dataclasses import dataclass

import numpy as np

from medsys.registry import Spec
from medsys_plugins.fusion.margin_program import MarginProgram
from medsys_plugins.fusion.margin_weights import MarginWeightsFusion, Nu


@dataclass(eq=False, repr=False)
class LcdmFusion(MarginWeightsFusion):
    """Weights per event for the widest margin, none above twice the mean (Ma and Yuen 2011)."""

    nu: Nu | None = None
    normaliser: Spec | None = "sigmoid"
    random_state: int = 0

    def _program(self, scores: np.ndarray, truth: np.ndarray) -> MarginProgram:
        return MarginProgram(scores, truth, shared=False, cap=2 / scores.shape[2])
