from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from medsys.contracts.parameters import NonNegative
from medsys.registry import Spec
from medsys_plugins.fusion.learned import LearnedFusion, Model, balanced_weights
from medsys_plugins.fusion.least_squares import moments, regress


@dataclass(eq=False, repr=False)
class MmseFusion(LearnedFusion):
    """Non-negative weights with the least squared error (Yin, Porikli and Collins)."""

    ridge: NonNegative | None = None
    normaliser: Spec | None = "z-score"
    random_state: int = 0

    def _settings(self) -> Sequence[float]:
        return [1.0, 10.0, 0.1, 1e-3] if self.ridge is None else [self.ridge]

    def _fit_models(
        self, scores: np.ndarray, positive: np.ndarray, settings: Sequence[float]
    ) -> list[Model]:
        sums = moments(scores, positive, balanced_weights(positive))
        return [{"coefficients": regress(sums, ridge, non_negative=True)} for ridge in settings]
