from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from medsys.contracts.parameters import Positive
from medsys.registry import Spec
from medsys_plugins.fusion.learned import LearnedFusion, Model, balanced_weights


@dataclass(eq=False, repr=False)
class LinearSvmFusion(LearnedFusion):
    """A linear SVM on balanced classes, with a tuned cost (Cortes and Vapnik 1995).

    `cost` multiplies the mean hinge loss, so it does not depend on the number of items.
    """

    cost: Positive | None = None
    normaliser: Spec | None = "z-score"
    random_state: int = 0

    def _settings(self) -> Sequence[float]:
        return [self.cost] if self.cost else [1.0, 0.1, 10.0, 100.0, 1e4]

    def _fit_models(
        self, scores: np.ndarray, positive: np.ndarray, settings: Sequence[float]
    ) -> list[Model]:
        signed = np.vstack([scores.T, np.ones(len(scores))]) * np.where(positive, 1, -1)
        weights = balanced_weights(positive)
        return [{"coefficients": _solve(signed, cost * weights)} for cost in settings]


def _solve(signed: np.ndarray, costs: np.ndarray) -> np.ndarray:
    """Return the weights and bias, by a primal-dual interior-point method.

    With few columns each step is linear in the items, where LIBSVM is quadratic.
    """
    ridge = np.append(np.ones(len(signed) - 1), 0)
    coefficients = np.zeros(len(signed))
    # Each item has a hinge loss and a surplus of margin, and each of those a multiplier.
    primal = np.array([np.full(len(costs), 2.0), np.ones(len(costs))])
    dual = np.array([costs, costs]) / 2
    length = 0.0
    for _ in range(200):
        gap = np.vdot(primal, dual)
        if gap < 1e-6 * (costs @ primal[0] + ridge @ coefficients**2):
            break
        target = gap / (2 * costs.sum()) * costs * max(0.05, 0.3 * (1 - length))
        pull, stiffness = target / dual, primal / dual
        give = 1 / stiffness.sum(axis=0)
        residual = 1 - coefficients @ signed - pull[0] + pull[1]
        step = np.linalg.lstsq(
            np.diag(ridge) + (signed * give) @ signed.T,
            signed @ (dual[1] + give * residual) - ridge * coefficients,
        )[0]
        dual_step = np.outer([-1, 1], give * (residual - step @ signed))
        primal_step = pull - primal - stiffness * dual_step
        length = 0.99 / max(0.99, -(primal_step / primal).min(), -(dual_step / dual).min())
        coefficients += length * step
        primal += length * primal_step
        dual += length * dual_step
    return coefficients
