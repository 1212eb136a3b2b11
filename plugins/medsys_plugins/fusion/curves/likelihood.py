"""The likelihood that `calibration` maximises, and its Newton solver."""

from dataclasses import dataclass
from typing import ClassVar, Literal

import numpy as np
from scipy.special import expit

from medsys_plugins.fusion.curves.quadratic import solve_non_negative

Relation = Literal["independent", "at-most-one", "exactly-one"]
"""How many events an item can show."""

_CLOSE_NATS = 10.0  # in a large objective, a small share can still be a whole rare event
_HESSIAN_ROWS = 4000
_NEGLIGIBLE_CURVATURE = 1e-5


def relation_of(truth: np.ndarray) -> Relation:
    shown = (truth == 1).sum(axis=1)
    if truth.shape[1] == 1 or shown.max() > 1 or (truth >= 0).mean() < 0.9:
        return "independent"
    return "exactly-one" if shown.min() == 1 else "at-most-one"


def log_odds(logits: np.ndarray, relation: Relation) -> np.ndarray:
    """Return each event's log-odds against all else that the item might show."""
    if relation == "independent":
        return logits
    earlier = later_rivals(logits[:, ::-1], "exactly-one")[:, ::-1]
    return logits - np.logaddexp(earlier, later_rivals(logits, relation))


def later_rivals(logits: np.ndarray, relation: Relation) -> np.ndarray:
    """Return the log of the summed weights of the events after each, and of showing none."""
    none = np.full((len(logits), 1), -np.inf if relation == "exactly-one" else 0.0)
    return np.logaddexp.accumulate(np.hstack([none, logits[:, :0:-1]]), axis=1)[:, ::-1]


def surprise(
    logits: np.ndarray, positive: np.ndarray, relation: Relation
) -> tuple[np.ndarray, np.ndarray]:
    """Return each item's negative log-likelihood, and the events' probabilities."""
    fit = (logits * positive).sum(axis=1)
    if relation == "independent":
        totals = np.maximum(logits, 0) + np.log1p(np.exp(-np.abs(logits)))
        return totals.sum(axis=1) - fit, expit(logits)
    none = -np.inf if relation == "exactly-one" else 0.0
    peak = logits.max(axis=1, keepdims=True, initial=none)
    weights = np.exp(logits - peak)
    total = weights.sum(axis=1, keepdims=True) + np.exp(none - peak)
    return (np.log(total) + peak)[:, 0] - fit, weights / total


@dataclass(frozen=True)
class Likelihood:
    """Logits are `design @ rises + biases + offsets`, with rises >= 0 and a bias per event."""

    design: np.ndarray  # (items, events, rises)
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
        """Return the most probable rises and biases, joined, under a Gaussian prior.

        Stops after a step that promises less than `tolerance` of the objective, and keeps it.
        """

        def objective(parameters: np.ndarray) -> tuple[float, np.ndarray]:
            losses, chances = surprise(self.logits(parameters), self.positive, self.relation)
            return losses.sum() + (parameters - mean) @ precision @ (parameters - mean) / 2, chances

        size = len(start) - self.positive.shape[1]
        parameters = start
        value, chances = objective(parameters)
        for _ in range(self.most_steps):
            gradient, hessian = self._derivatives(self.slopes(parameters), chances)
            gradient += precision @ (parameters - mean)
            hessian += precision
            step = _newton_step(gradient, hessian, parameters[:size])
            for length in 0.5 ** np.arange(30):
                reached, chances = objective(parameters + length * step)
                if reached <= value:
                    break
            parameters = parameters + length * step
            # A small gain alone proves nothing: the step may have overshot a rare event's bias.
            promised = -gradient @ step - step @ hessian @ step / 2
            close = promised <= min(tolerance * reached, _CLOSE_NATS)
            if close and value - reached >= 0.75 * promised - 1e-9:
                break
            value = reached
        return parameters

    def _derivatives(
        self, slopes: np.ndarray, chances: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        items, events, size = slopes.shape
        rows = slopes.reshape(items * events, size)
        errors = chances - self.positive
        gradient = np.r_[errors.ravel() @ rows, errors.sum(axis=0)]
        curvature = chances * (1 - chances) if self.relation == "independent" else chances
        # Most rows are easy, and leaving them out of the Hessian does not move the optimum.
        curvature = np.where(curvature > _NEGLIGIBLE_CURVATURE, curvature, 0)
        if events == 1 and items > _HESSIAN_ROWS:
            curvature = _thinned(curvature)
        kept = np.flatnonzero(curvature)
        weighted = rows[kept]
        weighted *= np.sqrt(curvature.ravel()[kept])[:, None]
        hessian = np.zeros((size + events, size + events))
        hessian[:size, :size] = weighted.T @ weighted
        hessian[size:, :size] = (curvature.T[:, None] @ slopes.transpose(1, 0, 2))[:, 0]
        hessian[:size, size:] = hessian[size:, :size].T
        hessian[size:, size:] = np.diag(curvature.sum(axis=0))
        if self.relation != "independent":
            expected = np.hstack([(curvature[:, None] @ slopes)[:, 0], curvature])
            hessian -= expected.T @ expected
        return gradient, hessian


def _thinned(curvature: np.ndarray) -> np.ndarray:
    """Gather the weight of many light rows (items, 1) on an even sample of them."""
    unit = curvature.sum() / _HESSIAN_ROWS + _NEGLIGIBLE_CURVATURE
    light = curvature < unit
    units = np.cumsum(curvature * light, axis=0) // unit
    return np.where(light, unit * np.diff(units, axis=0, prepend=0), curvature)


def _newton_step(gradient: np.ndarray, hessian: np.ndarray, rises: np.ndarray) -> np.ndarray:
    """Eliminate the biases, which are unbounded, and solve for rises that stay non-negative."""
    size = len(rises)
    mixed = hessian[size:, :size]
    solved = np.linalg.solve(hessian[size:, size:], np.column_stack([mixed, gradient[size:]]))
    reduced = hessian[:size, :size] - mixed.T @ solved[:, :-1]
    target = reduced @ rises - gradient[:size] + mixed.T @ solved[:, -1]
    step = solve_non_negative(reduced, target, rises > 0) - rises
    return np.concatenate([step, -solved[:, -1] - solved[:, :-1] @ step])
