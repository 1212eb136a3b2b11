"""The polyphonic sound detection score (PSDS), as in scenario 1 of DCASE's task 4.

Every distinct score is an operating point. The scenario gives cross-triggers no cost, so an event's
curve depends on its own detections alone.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from medsys.scoring.timeline import ROUNDING, Timeline

DETECTION_TOLERANCE = 0.7
"""A detection is a false positive unless occurrences cover this share of it."""
GROUND_TRUTH_INTERSECTION = 0.7
"""An occurrence is found once tolerated detections cover this share of it."""
INSTABILITY_COST = 1.0
"""How many standard deviations between events are taken off their mean true positive rate."""
MAX_FALSE_POSITIVES_PER_HOUR = 100.0

SETTINGS = {
    "dtc_threshold": DETECTION_TOLERANCE,
    "gtc_threshold": GROUND_TRUTH_INTERSECTION,
    "alpha_ct": 0.0,
    "alpha_st": INSTABILITY_COST,
    "max_efpr": MAX_FALSE_POSITIVES_PER_HOUR,
}
"""The same, by the names that psds_eval gives them."""


@dataclass(frozen=True, eq=False)
class Roc:
    """One event's true positive rate, as a staircase over false positives per hour."""

    steps_per_hour: np.ndarray
    """For each occurrence that is ever found, the rate at which it is; in rising order."""
    positives: int

    @classmethod
    def of(cls, detections: Timeline, truth: Timeline, hours: float) -> Self:
        """Return the curve of `detections` against `truth`, in recordings that last `hours`.

        Time that several detections or several occurrences cover counts once.
        """
        rows, _, shared = detections.intersect(truth.flatten())
        covered = np.bincount(rows, shared / detections.lengths[rows], len(detections))
        tolerated = covered >= DETECTION_TOLERANCE - ROUNDING
        thresholds = _finding_thresholds(detections.select(tolerated).flatten(), truth)
        false_scores = np.sort(detections.scores[~tolerated])
        false_positives = len(false_scores) - false_scores.searchsorted(thresholds)
        return cls(np.sort(false_positives) / hours, len(truth))

    def true_positive_rate(self, per_hour: np.ndarray) -> np.ndarray:
        """Return the share of occurrences found with at most `per_hour` false positives."""
        return self.steps_per_hour.searchsorted(per_hour, "right") / self.positives


def psds(curves: Sequence[Roc]) -> float | None:
    """Return the normalised area under the events' `curves`, less their spread; None if none."""
    if not curves:
        return None
    steps = np.concatenate([[0], *(curve.steps_per_hour for curve in curves)])
    steps = np.unique(steps[steps < MAX_FALSE_POSITIVES_PER_HOUR])
    # One curve at a time: hundreds of events by all their steps would be a large matrix.
    mean = sum(curve.true_positive_rate(steps) for curve in curves) / len(curves)
    variance = sum((curve.true_positive_rate(steps) - mean) ** 2 for curve in curves) / len(curves)
    effective = np.maximum(mean - INSTABILITY_COST * np.sqrt(variance), 0)
    widths = np.diff(steps, append=MAX_FALSE_POSITIVES_PER_HOUR)
    return float((effective * widths).sum() / MAX_FALSE_POSITIVES_PER_HOUR)


def _finding_thresholds(disjoint: Timeline, truth: Timeline) -> np.ndarray:
    """Return the highest threshold that finds each occurrence, leaving out those never found."""
    rows, occurrences, shared = disjoint.intersect(truth)
    order = np.lexsort((-disjoint.scores[rows], occurrences))
    rows, occurrences = rows[order], occurrences[order]
    running = np.r_[0, np.cumsum(shared[order] / truth.lengths[occurrences])]
    covered = running[1:] - running[occurrences.searchsorted(occurrences)]
    enough = np.flatnonzero(covered >= GROUND_TRUTH_INTERSECTION - ROUNDING)
    _, firsts = np.unique(occurrences[enough], return_index=True)
    return disjoint.scores[rows[enough[firsts]]]
