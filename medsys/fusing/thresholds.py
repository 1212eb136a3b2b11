"""The probabilities from which events count as detected."""

import numpy as np

from medsys.scoring.metrics import Sweep

_FEWEST_POSITIVES = 5


def fit_thresholds(probabilities: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """Return each event's threshold of best F1; one with few positives takes that of all events."""
    rare = (truth == 1).sum(axis=0) < _FEWEST_POSITIVES
    thresholds = np.empty(len(rare))
    if rare.any():
        thresholds[rare] = _best_f1_threshold(probabilities.ravel(), truth.ravel())
    for event in np.flatnonzero(~rare):
        thresholds[event] = _best_f1_threshold(probabilities[:, event], truth[:, event])
    return thresholds


def _best_f1_threshold(probabilities: np.ndarray, y: np.ndarray) -> float:
    if not (y == 1).any():
        return 0.5
    sweep = Sweep.of(probabilities, y)
    f1 = 2 * sweep.hits / (sweep.hits + sweep.false_alarms + sweep.hits[-1])
    middles = (sweep.thresholds + np.r_[sweep.thresholds[1:], 0]) / 2
    best = middles[f1 == f1.max()]
    # For true probabilities the best threshold is half the best F1 (Lipton et al. 2014).
    return float(best[np.argmin(np.abs(best - f1.max() / 2))])
