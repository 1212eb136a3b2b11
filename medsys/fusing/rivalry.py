"""Probabilities for events that exclude each other: evidence for one counts against the rest."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, log_softmax, softmax

_SHARPNESS_SD = 0.5
_EVENT_BIAS_SD = 0.25
_BACKGROUND_BIAS_SD = 2.0
_MOST_PAIRS = 200_000


@dataclass(frozen=True)
class Rivalry:
    """A softmax over the events' log odds. One more bias than events stands for background."""

    sharpness: float
    biases: np.ndarray

    @classmethod
    def fit(cls, log_odds: np.ndarray, truth: np.ndarray, background: bool) -> Self | None:
        """Fit to items of at most one label; None unless comparing events explains them better."""
        items, events = truth.shape
        if items * events > _MOST_PAIRS:
            kept = np.random.default_rng(0).permutation(items)[: max(_MOST_PAIRS // events, 1000)]
            log_odds, truth = log_odds[kept], truth[kept]
        inputs = _padded(log_odds, events + background)
        targets = np.column_stack([truth, 1 - truth.sum(axis=1)])[:, : inputs.shape[1]]
        doubt = 1 / (len(targets) + 2)
        targets = (1 - doubt) * targets + doubt * targets.mean(axis=0)
        start = np.r_[1.0, np.zeros(inputs.shape[1])]
        spreads = np.r_[
            _SHARPNESS_SD, np.full(events, _EVENT_BIAS_SD), [_BACKGROUND_BIAS_SD] * background
        ]

        def loss_and_gradient(weights: np.ndarray) -> tuple[float, np.ndarray]:
            logs = log_softmax(weights[0] * inputs + weights[1:], axis=1)
            errors, departures = np.exp(logs) - targets, (weights - start) / spreads
            gradient = np.r_[np.vdot(errors, inputs), errors.sum(axis=0)] + departures / spreads
            return departures @ departures / 2 - np.vdot(logs, targets), gradient

        bounds = [(0.05, None)] + [(None, None)] * inputs.shape[1]
        weights = minimize(loss_and_gradient, start, jac=True, bounds=bounds, tol=1e-6).x
        rivalry = cls(float(weights[0]), weights[1:])
        gain = _likelihood(rivalry(log_odds), truth) - _likelihood(expit(log_odds), truth)
        return rivalry if gain > 0 else None

    def __call__(self, log_odds: np.ndarray) -> np.ndarray:
        inputs = _padded(log_odds, len(self.biases))
        return softmax(self.sharpness * inputs + self.biases, axis=1)[:, : log_odds.shape[1]]


def _padded(log_odds: np.ndarray, width: int) -> np.ndarray:
    return np.pad(log_odds, [(0, 0), (0, width - log_odds.shape[1])])


def _likelihood(probabilities: np.ndarray, truth: np.ndarray) -> float:
    return float(np.log(np.where(truth == 1, probabilities, 1 - probabilities) + 1e-12).sum())
