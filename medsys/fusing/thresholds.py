"""The probabilities from which events count as detected."""

from collections.abc import Mapping, Sequence

import numpy as np

from medsys.data.keys import find_names
from medsys.errors import UsageError, unknown_name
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


def override_thresholds(
    thresholds: np.ndarray,
    events: Sequence[str],
    settings: Sequence[str] | Mapping[str, float] | float,
) -> np.ndarray:
    """Apply a probability for all events, a mapping by event, or texts such as "[EVENT=]P"."""
    if isinstance(settings, Mapping):
        settings = [f"{event}={value}" for event, value in settings.items()]
    elif isinstance(settings, str) or not isinstance(settings, Sequence):
        settings = [str(settings)]
    thresholds = np.array(thresholds, float)
    for setting in sorted(map(str, settings), key=lambda text: "=" in text):  # named ones win
        event, named, text = setting.rpartition("=")
        try:
            value = float(text)
        except ValueError:
            value = np.nan
        if not 0 <= value <= 1:
            raise UsageError(f"a threshold is a probability from 0 to 1, not {text!r}")
        if not named:
            thresholds[:] = value
        elif (place := find_names([event], events)[0]) >= 0:
            thresholds[place] = value
        else:
            raise unknown_name("event", event, events)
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
