"""Brings each detector's raw scores onto an axis that all events share."""

from typing import TypedDict

import numpy as np
from scipy.special import expit

_LARGEST = 1e150  # infinities are clipped to this, whose square is still finite
_LINEAR_SPREADS = 4.0  # beyond this many spreads from the centre, the axis turns logarithmic
_MOST_SPREADS = 1e6
_CONVINCING_Z = 2.5
_REVERSING_Z = 2.0
REACH = float(_LINEAR_SPREADS * np.arcsinh(_MOST_SPREADS / _LINEAR_SPREADS))
"""No score lies further from 0 on an axis."""


class Axis(TypedDict):
    """One detector's map from raw scores; arrays have a value per event."""

    logit_padding: list[float] | None  # for scores in [0, 1]; keeps exact 0 and 1 finite
    centre: np.ndarray
    unit: np.ndarray  # negative where lower means more likely
    shift: np.ndarray


def directions(scores: np.ndarray, truth: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the direction of each (event, detector), and which detectors carry any signal.

    Both come from rank-sum tests. An event follows the others unless it clearly disagrees.
    """
    from scipy.stats import rankdata  # slow to import, and scoring has no need of it

    positive = (truth == 1)[..., None]
    seen = ~np.isnan(scores)
    count = np.maximum(seen.sum(axis=0), 1)
    ranks = rankdata(np.where(seen, np.clip(scores, -_LARGEST, _LARGEST), np.inf), axis=0)
    ranks = np.where(seen, (ranks - 0.5) / count - 0.5, 0)
    share = (seen & positive).sum(axis=0) / count
    lead = (ranks * positive).sum(axis=0)
    variance = share * (1 - share) * (ranks**2).sum(axis=0) + 1e-12
    by_event, pooled = lead / np.sqrt(variance), lead.sum(axis=0) / np.sqrt(variance.sum(axis=0))
    # The largest of many events' z-values is large by chance alone.
    chance = np.sqrt(_CONVINCING_Z**2 + 2 * np.log(len(by_event))) + 0.5
    common = np.where(pooled < -_REVERSING_Z, -1, 1)
    # With few labels nothing is convincing, so the bar drops to keep the better detectors.
    bar = np.clip(0.25 * np.abs(pooled).max(), 1e-3, _CONVINCING_Z)
    useful = (pooled * common > bar) | (np.abs(by_event) > chance).any(axis=0)
    return np.where(by_event * common < -chance, -common, common), useful


def fit_axis(scores: np.ndarray, direction: np.ndarray) -> Axis:
    """Fit to one detector's scores (items, events), of which at least two differ."""
    finite = scores[np.isfinite(scores)]
    padding = None
    if finite.size and finite.min() >= 0 and finite.max() <= 1:
        gaps = (finite, 1 - finite)
        padding = [float(gap.min(where=gap > 0, initial=1)) for gap in gaps]
    values = _unbounded(np.where(np.isinf(scores), np.nan, scores), padding)
    counts = (~np.isnan(values)).sum(axis=0)
    rows = np.rint(np.outer([0, 0.1, 0.5, 0.9, 1], np.maximum(counts - 1, 0))).astype(int)
    least, low, centre, high, most = np.nan_to_num(np.take_along_axis(np.sort(values, 0), rows, 0))
    spread = np.where(high > low, (high - low) / 2.56, (most - least) / 4)
    typical = np.median(spread[spread > 0]) if spread.any() else 1.0
    spread = np.where(spread > 0, spread, typical)
    middle = np.median(centre[counts > 0]) if counts.any() else 0.0
    # Small differences between events are kept, since they are mostly information. An event on
    # a scale of its own is standardised.
    alike = (spread < 8 * typical) & (typical < 8 * spread) & (abs(centre - middle) < 6 * typical)
    unit = np.where(alike, typical, spread)
    shift = np.where(alike, centre - middle, 0) / typical
    return Axis(
        logit_padding=padding, centre=centre, unit=unit * direction, shift=shift * direction
    )


def project(axis: Axis, scores: np.ndarray) -> np.ndarray:
    """Return the places on the axis of raw scores (items, events); NaN stays NaN."""
    with np.errstate(over="ignore"):
        spreads = (_unbounded(scores, axis["logit_padding"]) - axis["centre"]) / axis["unit"]
    spreads = np.clip(spreads + axis["shift"], -_MOST_SPREADS, _MOST_SPREADS)
    return _LINEAR_SPREADS * np.arcsinh(spreads / _LINEAR_SPREADS)


def raw_scores(axis: Axis, places: np.ndarray, event: int) -> np.ndarray:
    """Undo `project` for one event."""
    spreads = _LINEAR_SPREADS * np.sinh(places / _LINEAR_SPREADS) - axis["shift"][event]
    values = axis["centre"][event] + spreads * axis["unit"][event]
    if axis["logit_padding"] is None:
        return values
    below, above = axis["logit_padding"]
    return np.clip(expit(values) * (1 + below + above) - below, 0, 1)


def _unbounded(scores: np.ndarray, padding: list[float] | None) -> np.ndarray:
    if padding is None:
        return np.clip(scores, -_LARGEST, _LARGEST)
    scores = np.clip(scores, 0, 1)
    return np.log(scores + padding[0]) - np.log(1 - scores + padding[1])
