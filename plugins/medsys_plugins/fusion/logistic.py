from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from medsys.contracts.parameters import Positive
from medsys.registry import Spec
from medsys_plugins.fusion.learned import LearnedFusion, Model, balanced_weights
from medsys_plugins.normalisers.newton import fit_logistic


@dataclass(eq=False, repr=False)
class LogisticFusion(LearnedFusion):
    """Logistic regression on balanced classes, with a tuned ridge penalty."""

    penalty: Positive | None = None
    normaliser: Spec | None = "z-score"
    random_state: int = 0

    def _settings(self) -> Sequence[float]:
        return [self.penalty] if self.penalty else [1.0, 10.0, 0.1, 1e-2, 1e-3, 1e-5]

    def _fit_models(
        self, scores: np.ndarray, positive: np.ndarray, settings: Sequence[float]
    ) -> list[Model]:
        weights, targets = balanced_weights(positive), positive.astype(float)
        models, coefficients = [], None
        for penalty in settings:
            coefficients = fit_logistic(scores, targets, penalty, weights, start=coefficients)
            models.append({"coefficients": coefficients})
        return models
