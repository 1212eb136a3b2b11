"""Linear models with a smooth loss, by preconditioned conjugate gradients.

All folds and events descend together, so that a step is two matrix products.
"""

from collections.abc import Callable

import numpy as np

from medsys_plugins.classifiers._bases import Basis
from medsys_plugins.classifiers._problem import Problem, Solution

Loss = Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]]
"""Gives a loss's slope and curvature from scores and targets; both are 0 where a target is."""

_TOLERANCE = 1e-5  # on the remaining decrease, relative to the penalty term
_MOST_STEPS = 200
_LINE_STEPS = 8
_PRINCIPAL_AXES = 192


class DescentSolver:
    """Minimises loss + penalty |w|^2 / 2 on centred float32 features (items, length)."""

    def __init__(self, basis: Basis, problem: Problem, loss: Loss) -> None:
        features = basis.values
        self._features, self._barred, self._loss = features, basis.barred, loss
        self._shape = problem.targets.shape
        self._targets = problem.targets.reshape(-1, len(features)).astype(np.float32)
        self._weights = np.zeros((len(self._targets), features.shape[1] + 1), np.float32)
        self._axes, self._variances = _principal_axes(features)

    def __call__(self, penalty: float) -> Solution:
        weights = self._weights  # the intercept is last; the previous result is a warm start
        scores = self._scores(weights)
        live = np.flatnonzero(self._targets.any(axis=1))
        direction, previous = np.zeros((2, len(live), weights.shape[1]), np.float32)
        previous_decrease = np.ones(len(live), np.float32)
        for _ in range(_MOST_STEPS):
            slopes, curvatures = self._loss(scores[live], self._targets[live])
            shrinkage = penalty * weights[live, :-1]
            gradient = np.column_stack([slopes @ self._features + shrinkage, slopes.sum(axis=1)])
            self._restrict(gradient, live)
            newton = self._precondition(gradient, curvatures.sum(axis=1), penalty)
            self._restrict(newton, live)
            decrease = np.vecdot(gradient, newton)
            momentum = np.maximum(decrease - np.vecdot(previous, newton), 0) / previous_decrease
            direction = momentum[:, None] * direction - newton
            uphill = np.vecdot(direction, gradient) >= 0
            direction[uphill] = -newton[uphill]
            going = decrease > _TOLERANCE * np.vecdot(shrinkage, weights[live, :-1]) + 1e-9
            if not going.any():
                break
            live, direction = live[going], direction[going]
            previous, previous_decrease = gradient[going], decrease[going]
            change = self._scores(direction)
            step = self._line_search(live, scores[live], change, direction[:, :-1], penalty)
            weights[live] += step * direction
            scores[live] += step * change
        final = weights[-self._shape[1] :].astype(np.float64)
        return Solution(final[:, :-1].T, final[:, -1], scores.reshape(self._shape))

    def _scores(self, weights: np.ndarray) -> np.ndarray:
        return weights[:, :-1] @ self._features.T + weights[:, -1:]

    def _restrict(self, steps: np.ndarray, live: np.ndarray) -> None:
        for fit, barred in enumerate(self._barred):
            if barred.size:
                of_fit = live // self._shape[1] == fit
                steps[of_fit, :-1] -= steps[of_fit, :-1] @ barred @ barred.T

    def _precondition(self, gradient: np.ndarray, mass: np.ndarray, penalty: float) -> np.ndarray:
        """Divide by the Hessian as if curvature were even, and all minor axes alike."""
        mass = mass[:, None] + 1e-3
        inverse = 1 / (mass * self._variances + penalty)
        minor = inverse[:, -1:]
        major = (gradient[:, :-1] @ self._axes * (inverse - minor)) @ self._axes.T
        return np.hstack([major + minor * gradient[:, :-1], gradient[:, -1:] / mass])

    def _line_search(
        self,
        live: np.ndarray,
        scores: np.ndarray,
        change: np.ndarray,
        direction: np.ndarray,
        penalty: float,
    ) -> np.ndarray:
        """Return each fit's best step, by Newton's method inside a shrinking bracket."""
        targets, squared_change = self._targets[live], change * change
        penalty_slope = penalty * np.vecdot(self._weights[live, :-1], direction)
        penalty_curvature = penalty * np.vecdot(direction, direction) + 1e-30
        step, low = np.zeros((2, len(live)), np.float32)
        high = np.full_like(step, np.inf)
        for _ in range(_LINE_STEPS):
            slopes, curvatures = self._loss(scores + step[:, None] * change, targets)
            slope = np.vecdot(slopes, change) + penalty_slope + step * penalty_curvature
            low, high = np.where(slope <= 0, step, low), np.where(slope > 0, step, high)
            guess = step - slope / (np.vecdot(curvatures, squared_change) + penalty_curvature)
            guess = np.where((low <= guess) & (guess <= high), guess, (low + high) / 2)
            settled = np.abs(guess - step) <= 0.1 * guess
            step = guess
            if settled.all():
                break
        return step[:, None]


def _principal_axes(features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Estimate the leading axes and their variances, largest first, from some of the items."""
    sample = features[:: max(1, len(features) // 4096)]
    axes = sample[:: max(1, len(sample) // _PRINCIPAL_AXES)][:_PRINCIPAL_AXES].T
    for _ in range(2):
        axes, _ = np.linalg.qr(sample.T @ (sample @ axes))
    projected = (sample @ axes).astype(np.float64)
    variances, rotation = np.linalg.eigh(projected.T @ projected / len(sample))
    return (axes @ rotation[:, ::-1]).astype(np.float32), variances[::-1].clip(0).astype(np.float32)
