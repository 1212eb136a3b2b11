from dataclasses import dataclass

import numpy as np

from medsys.registry import Spec
from medsys_plugins.fusion.margin_program import MarginProgram
from medsys_plugins.fusion.margin_weights import MarginWeightsFusion, Nu


@dataclass(eq=False, repr=False)
class LpBetaFusion(MarginWeightsFusion):
    """One set of weights for all events, for the widest margin (Gehler and Nowozin 2009)."""

    nu: Nu | None = None
    normaliser: Spec | None = "z-score"
    random_state: int = 0

    def _program(self, scores: np.ndarray, truth: np.ndarray) -> MarginProgram:
        return MarginProgram(scores, truth, shared=True, cap=1.0)
