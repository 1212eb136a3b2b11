"""Logistic regression on a few columns. Unlike scikit-learn's, it takes soft targets."""

import numpy as np
from scipy.special import expit, logit


def fit_logistic(
    inputs: np.ndarray,
    targets: np.ndarray,
    penalty: float,
    weights: np.ndarray | None = None,
    start: np.ndarray | None = None,
) -> np.ndarray:
    """Minimise weighted cross-entropy + penalty |w|^2 / 2; return w followed by the bias."""
    weights = np.ones(len(inputs)) if weights is None else weights
    design = np.vstack([inputs.T, np.ones(len(inputs))])
    ridge = np.append(np.full(inputs.shape[1], penalty), 1e-12)

    def loss(coefficients: np.ndarray) -> tuple[float, np.ndarray]:
        logits = coefficients @ design
        softplus = np.maximum(logits, 0) + np.log1p(np.exp(-np.abs(logits)))
        return weights @ (softplus - targets * logits) + ridge @ coefficients**2 / 2, logits

    if start is None:
        start = np.append(np.zeros(inputs.shape[1]), logit(np.average(targets, weights=weights)))
    coefficients = start
    value, logits = loss(coefficients)
    for _ in range(100):
        predicted = expit(logits)
        gradient = design @ (weights * (predicted - targets)) + ridge * coefficients
        hessian = (design * (weights * predicted * (1 - predicted))) @ design.T + np.diag(ridge)
        step = np.linalg.lstsq(hessian, gradient)[0]
        gain = gradient @ step
        if gain < 1e-8 * (1 + value):
            return coefficients - step
        for length in 0.5 ** np.arange(40):
            trial, logits = loss(coefficients - length * step)
            if trial <= value - 1e-4 * length * gain:
                break
        coefficients, value = coefficients - length * step, trial
    return coefficients
