"""The likelihood that `calibration` maximises."""

from dataclasses import dataclass
from typing import ClassVar, Literal

import numpy as np
from scipy.special import expit

from medsys.contracts.truth import are_exclusive
from medsys.fitting.newton import Derivatives, minimise, softplus

Relation = Literal["independent", "at-most-one", "exactly-one"]
"""How many events an item can show."""


def relation_of(truth: np.ndarray) -> Relation:
    if not are_exclusive(truth):
        return "independent"
    return "exactly-one" if (truth == 1).any(axis=1).all() else "at-most-one"


def log_odds(logits: np.ndarray, relation: Relation) -> np.ndarray:
    """Return each event's log-odds against all else that the item might show."""
    return logits - rival_logits(logits, relation)


def rival_logits(logits: np.ndarray, relation: Relation) -> np.ndarray:
    """Return for each event the log of the summed weights of all else that the item might show."""
    if relation == "independent":
        return np.zeros(logits.shape)
    earlier = _later_rivals(logits[:, ::-1], "exactly-one")[:, ::-1]
    return np.logaddexp(earlier, _later_rivals(logits, relation))


def _later_rivals(logits: np.ndarray, relation: Relation) -> np.ndarray:
    """Return the log of the summed weights of the events after each, and of showing none."""
    none = np.full((len(logits), 1), -np.inf if relation == "exactly-one" else 0.0)
    return np.logaddexp.accumulate(np.hstack([none, logits[:, :0:-1]]), axis=1)[:, ::-1]


def log_losses(
    logits: np.ndarray, positive: np.ndarray, relation: Relation
) -> tuple[np.ndarray, np.ndarray]:
    """Return each item's negative log-likelihood, and the events' probabilities."""
    fit = (logits * positive).sum(axis=1)
    if relation == "independent":
        return softplus(logits).sum(axis=1) - fit, expit(logits)
    none = -np.inf if relation == "exactly-one" else 0.0
    peak = logits.max(axis=1, keepdims=True, initial=none)
    weights = np.exp(logits - peak)
    total = weights.sum(axis=1, keepdims=True) + np.exp(none - peak)
    return (np.log(total) + peak)[:, 0] - fit, weights / total


@dataclass(frozen=True)
class Likelihood:
    """Logits are `design @ increments + biases + offsets`, and no increment is negative."""

    design: np.ndarray  # (items, events, increments)
    positive: np.ndarray
    offsets: np.ndarray
    relation: Relation
    most_steps: ClassVar[int] = 50

    def logits(self, parameters: np.ndarray) -> np.ndarray:
        size = self.design.shape[2]
        sums = self.design.reshape(self.positive.size, size) @ parameters[:size]
        return sums.reshape(self.positive.shape) + parameters[size:] + self.offsets

    def slopes(self, parameters: np.ndarray) -> np.ndarray:
        """Return the logits' derivatives by every parameter but the biases."""
        return self.design

    def maximise(
        self, mean: np.ndarray, precision: np.ndarray, start: np.ndarray, tolerance: float = 0.01
    ) -> np.ndarray:
        """Return the most probable increments and biases, joined, under a Gaussian prior.

        Stops after a step that promises less than `tolerance` of the objective, and keeps it.
        """

        def objective(parameters: np.ndarray) -> tuple[float, Derivatives]:
            losses, chances = log_losses(self.logits(parameters), self.positive, self.relation)
            pull = precision @ (parameters - mean)

            def derivatives() -> tuple[np.ndarray, np.ndarray]:
                gradient, hessian = self._derivatives(self.slopes(parameters), chances)
                return gradient + pull, hessian + precision

            return losses.sum() + pull @ (parameters - mean) / 2, derivatives

        lowest = np.zeros(len(start))
        lowest[-self.positive.shape[1] :] = -np.inf
        return minimise(objective, start, lowest, tolerance, self.most_steps)

    def _derivatives(
        self, slopes: np.ndarray, chances: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        items, events, size = slopes.shape
        rows = slopes.reshape(items * events, size)
        errors = chances - self.positive
        gradient = np.r_[errors.ravel() @ rows, errors.sum(axis=0)]
        curvature = chances * (1 - chances) if self.relation == "independent" else chances
        weighted = rows * np.sqrt(curvature).reshape(-1, 1)
        hessian = np.zeros((size + events, size + events))
        hessian[:size, :size] = weighted.T @ weighted
        hessian[size:, :size] = (curvature.T[:, None] @ slopes.transpose(1, 0, 2))[:, 0]
        hessian[:size, size:] = hessian[size:, :size].T
        hessian[size:, size:] = np.diag(curvature.sum(axis=0))
        if self.relation != "independent":
            expected = np.hstack([(curvature[:, None] @ slopes)[:, 0], curvature])
            hessian -= expected.T @ expected
        return gradient, hessian
