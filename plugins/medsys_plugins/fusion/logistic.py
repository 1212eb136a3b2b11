from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from medsys.contracts.parameters import Positive
from medsys.fitting.newton import fit_logistic
from medsys.registry import Spec
from medsys_plugins.fusion.learned import LearnedFusion, Model, balanced_weights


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
        design, weights = (
            np.column_stack([scores, np.ones(len(scores))]),
            balanced_weights(positive),
        )
        counts, ridge = (
            (weights * positive, weights * ~positive),
            np.r_[np.ones(scores.shape[1]), 0],
        )
        return [
            {"coefficients": fit_logistic(design, *counts, penalty * ridge + 1e-12)}
            for penalty in settings
        ]
