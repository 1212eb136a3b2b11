"""The one figure by which segmenters and their settings are chosen."""

from collections.abc import Sequence

import numpy as np

from medsys.scoring.intervals import OVERLAPS, average_precision
from medsys.scoring.matching import match


def mean_average_precision(found: Sequence[np.ndarray], true: Sequence[np.ndarray]) -> float:
    """Return the mean over events and overlaps, given each event's rows on one time axis."""
    precisions = [
        average_precision(detections[:, 2], match(detections, occurrences, least), len(occurrences))
        for detections, occurrences in zip(found, true, strict=True)
        for least in OVERLAPS
        if len(occurrences)
    ]
    return float(np.mean(precisions or [0]))
