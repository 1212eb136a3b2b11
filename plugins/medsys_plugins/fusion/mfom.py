from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from medsys.contracts.parameters import Positive
from medsys.registry import Spec
from medsys_plugins.fusion.learned import LearnedFusion, Model, balanced_weights


@dataclass(eq=False, repr=False)
class MfomFusion(LearnedFusion):
    """Linear weights for the least smoothed detection cost (Kim, Oh, Byun, Perera and Lee).

    `miss_ratio` is the wanted rate of misses over that of false alarms; TRECVID's is 12.5.
    """

    miss_ratio: Positive = 12.5
    sharpness: Positive | None = None
    normaliser: Spec | None = "z-score"
    random_state: int = 0

    def _settings(self) -> Sequence[float]:
        return [self.sharpness] if self.sharpness else [0.5, 1.5, 5.0]

    def _fit_models(
        self, scores: np.ndarray, positive: np.ndarray, settings: Sequence[float]
    ) -> list[Model]:
        signs, shares = np.where(positive, 1.0, -1.0), 2 * balanced_weights(positive)
        rates = np.array([shares * positive, self.miss_ratio * shares * ~positive])
        # Equal weights, each on the side that its detector favours.
        start = np.where((signs * shares) @ scores < 0, -1.0, 1.0) / np.sqrt(scores.shape[1])
        start = np.append(start, -np.mean(scores[positive] @ start))
        models = []
        for sharpness in settings:
            arguments = (scores, -sharpness * signs, rates)
            found = minimize(_cost, start, arguments, "L-BFGS-B", jac=True, tol=1e-6).x
            found[:-1] /= np.linalg.norm(found[:-1])
            models.append({"coefficients": found})
        return models


def _cost(
    coefficients: np.ndarray, scores: np.ndarray, slopes: np.ndarray, rates: np.ndarray
) -> tuple[float, np.ndarray]:
    """Return the cost and its gradient, with the weights taken at unit length."""
    length = np.linalg.norm(coefficients[:-1])
    weights = coefficients[:-1] / length
    errors = expit(slopes * (scores @ weights + coefficients[-1]))
    misses, false_alarms = rates @ errors
    imbalance = misses - false_alarms
    pull = np.array([1 + 2 * imbalance, 1 - 2 * imbalance]) @ rates * slopes * errors * (1 - errors)
    gradient = pull @ scores
    gradient = (gradient - weights * (weights @ gradient)) / length
    return misses + false_alarms + imbalance**2, np.append(gradient, pull.sum())
