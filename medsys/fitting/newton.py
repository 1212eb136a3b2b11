"""Newton's method under lower bounds, and logistic regression by it."""

from collections.abc import Callable

import numpy as np
from scipy.special import expit

from medsys.fitting.quadratic import solve_non_negative

_CLOSE_NATS = 10.0  # in a large objective, a small share can still be a whole rare event

Derivatives = Callable[[], tuple[np.ndarray, np.ndarray]]
"""Computes the gradient and the Hessian, which a rejected trial step does not need."""
Objective = Callable[[np.ndarray], tuple[float, Derivatives]]


def minimise(
    objective: Objective,
    start: np.ndarray,
    lowest: np.ndarray,
    tolerance: float = 1e-10,
    most_steps: int = 100,
) -> np.ndarray:
    """Return the parameters at which a positive objective is least.

    Args:
        objective: Gives the value at some parameters, and a way to its derivatives there.
        start: Parameters within the bounds.
        lowest: Each parameter's bound, or -inf.
        tolerance: It stops after a step that promises less than this share of the value.
        most_steps: It also stops after so many.
    """
    parameters = start
    value, derivatives = objective(parameters)
    for _ in range(most_steps):
        gradient, hessian = derivatives()
        step = _bounded_step(gradient, hessian, parameters - lowest)
        for length in 0.5 ** np.arange(30):
            reached, derivatives = objective(parameters + length * step)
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


def fit_logistic(
    design: np.ndarray,
    positives: np.ndarray,
    negatives: np.ndarray,
    precisions: np.ndarray,
    *,
    mean: np.ndarray | float = 0.0,
    lowest: np.ndarray | float = -np.inf,
    offsets: np.ndarray | float = 0.0,
) -> np.ndarray:
    """Return the most probable weights under a Gaussian prior.

    Unlike scikit-learn's, this regression takes soft labels, offsets and bounds.

    Args:
        design: (rows, weights). A bias is a column of ones.
        positives: How much each row counts as a positive.
        negatives: How much as a negative.
        precisions: Of each weight's prior, above zero.
        mean: Of each weight's prior, where the search starts.
        lowest: Each weight's bound.
        offsets: Added to each row's log odds.
    """
    counts, mean = positives + negatives, np.broadcast_to(mean, precisions.shape)

    def objective(weights: np.ndarray) -> tuple[float, Derivatives]:
        log_odds, pull = design @ weights + offsets, precisions * (weights - mean)

        def derivatives() -> tuple[np.ndarray, np.ndarray]:
            rates = expit(log_odds)
            hessian = (design.T * (counts * rates * (1 - rates))) @ design + np.diag(precisions)
            return (counts * rates - positives) @ design + pull, hessian

        return log_loss(log_odds, positives, negatives) + pull @ (weights - mean) / 2, derivatives

    return minimise(objective, mean, np.broadcast_to(lowest, precisions.shape))


def log_loss(log_odds: np.ndarray, positives: np.ndarray, negatives: np.ndarray) -> float:
    """Return the negative log-likelihood of rows that count so much for each class."""
    return float((positives + negatives) @ softplus(log_odds) - positives @ log_odds)


def softplus(values: np.ndarray) -> np.ndarray:
    """Return log(1 + exp(values)), several times faster than `np.logaddexp`."""
    return np.maximum(values, 0) + np.log1p(np.exp(-np.abs(values)))


def _bounded_step(gradient: np.ndarray, hessian: np.ndarray, room: np.ndarray) -> np.ndarray:
    """Eliminate the unbounded parameters, and solve for the others within their `room` to fall."""
    free, bound = np.flatnonzero(np.isinf(room)), np.flatnonzero(np.isfinite(room))
    mixed, room = hessian[np.ix_(free, bound)], room[bound]
    solved = np.linalg.solve(hessian[np.ix_(free, free)], np.column_stack([mixed, gradient[free]]))
    reduced = hessian[np.ix_(bound, bound)] - mixed.T @ solved[:, :-1]
    target = reduced @ room - gradient[bound] + mixed.T @ solved[:, -1]
    step = np.empty(len(gradient))
    step[bound] = solve_non_negative(reduced, target, room > 0) - room
    step[free] = -solved[:, -1] - solved[:, :-1] @ step[bound]
    return step
