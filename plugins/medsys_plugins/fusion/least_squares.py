"""Weighted least squares on 0/1 labels, from moments that add up over items."""

import numpy as np
from scipy.optimize import nnls


def moments(inputs: np.ndarray, positive: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return the weighted sums of products of the columns (inputs, label, 1)."""
    columns = np.column_stack([inputs, positive, np.ones(len(inputs))])
    return (columns.T * weights) @ columns


def regress(sums: np.ndarray, ridge: float, *, non_negative: bool) -> np.ndarray:
    """Return weights followed by a free bias. `ridge` is relative to the inputs' mean variance."""
    means = sums[-1, :-1] / sums[-1, -1]
    covariance = sums[:-1, :-1] / sums[-1, -1] - np.outer(means, means)
    gram, target = covariance[:-1, :-1], covariance[:-1, -1]
    # The floor outweighs rounding in the covariance, which keeps it positive definite.
    floor = 1e-12 * np.trace(sums[:-2, :-2]) / sums[-1, -1] or 1.0
    gram = gram + (ridge * np.trace(gram) / len(gram) + floor) * np.eye(len(gram))
    weights = np.linalg.solve(gram, target)
    if non_negative and weights.min() < 0:
        root = np.linalg.cholesky(gram).T
        weights = nnls(root, root @ weights, maxiter=100 * len(root))[0]
    return np.append(weights, means[-1] - weights @ means[:-1])
