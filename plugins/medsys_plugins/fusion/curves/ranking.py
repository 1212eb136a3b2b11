"""Ranking quality, for choices made while fitting."""

import numpy as np


def auc(positives: np.ndarray, negatives: np.ndarray) -> float:
    """Return the share of pairs in the right order, ties counting half; 0.5 without pairs."""
    if not (len(positives) and len(negatives)):
        return 0.5
    ordered = np.sort(negatives)
    below = np.searchsorted(ordered, positives) + np.searchsorted(ordered, positives, side="right")
    return float(below.mean() / (2 * len(ordered)))
