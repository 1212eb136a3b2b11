"""How good the out-of-fold segments of whole recordings are, and how sure that figure is."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import logit, stdtrit

from medsys.contracts.tracks import ScoreTrack, Segment
from medsys.scoring.intervals import HIT_OVERLAP, OVERLAPS, average_precision, summarise_segments
from medsys.scoring.matching import match
from medsys.scoring.measures import SegmentQuality
from medsys.scoring.metrics import placements
from medsys.training.concatenation import Concatenation

_MOST_BUNDLES = 30
_CONVINCING_Z = 2.0


class _Ranking(NamedTuple):
    """One event's segments. A unit is a recording, or a group of them."""

    scores: np.ndarray
    hits: np.ndarray
    units: np.ndarray
    occurrence_units: np.ndarray


def segment_quality(
    layout: Concatenation, found: list[np.ndarray], thresholds: np.ndarray, judged: np.ndarray
) -> SegmentQuality:
    """Measure the judged events' segments that pass their thresholds, as `medsys score` would."""
    events = np.flatnonzero(judged).tolist()
    names, occurrences = layout.corpus.dataset.events, layout.occurrences
    reported = {e: found[e][found[e][:, 2] >= logit(thresholds[e])] for e in events}
    starts_s = layout.firsts * layout.step_s

    def recordings(intervals_s: np.ndarray) -> np.ndarray:
        return np.searchsorted(starts_s, intervals_s[:, :2].mean(axis=1)) - 1

    def segments(event: int, rows: np.ndarray) -> list[Segment]:
        numbers = recordings(rows)
        local = np.column_stack([rows[:, :2] - starts_s[numbers, None], rows[:, 2:]]).round(9)
        pairs = zip(numbers.tolist(), local.tolist(), strict=True)
        return [Segment(str(number), names[event], *row) for number, row in pairs]

    shares = np.add.reduceat(layout.owners >= 0, layout.firsts[:-1]) * layout.step_s
    summary = summarise_segments(
        [one for event in events for one in segments(event, reported[event])],
        [one for event in events for one in segments(event, occurrences[event])],
        {str(number): float(s) for number, s in enumerate(np.minimum(shares, layout.durations_s))},
        [names[event] for event in events],
    )
    # Blocks of one recording resemble each other, so only whole recordings count as independent.
    units = np.full(len(layout.sources), np.iinfo(int).max)
    np.minimum.at(units, layout.recording_of, layout.corpus.groups)
    rankings = [
        _Ranking(
            reported[event][:, 2],
            match(reported[event], occurrences[event], HIT_OVERLAP),
            units[recordings(reported[event])],
            units[recordings(occurrences[event])],
        )
        for event in events
    ]
    interval = _prediction_interval(summary["temporal_map"][str(HIT_OVERLAP)] or 0, rankings)
    return summary | {"map_interval": interval, "recordings": len(np.unique(units))}


def why_useless(
    track: ScoreTrack, layout: Concatenation, quality: SegmentQuality, judged: np.ndarray
) -> str:
    """Say why out-of-fold results are no better than a constant; nothing if they are better."""
    ranks = []
    for event in np.flatnonzero(judged):
        scores, inside = track.scores[:, event], np.zeros(len(track), bool)
        steps = list(map(layout.steps_of, layout.occurrences[event]))
        for one in steps:
            inside[one] = True
        if len(outside := scores[~inside & ~np.isnan(scores)]):
            middles = np.nan_to_num([np.median(scores[one]) for one in steps], nan=-np.inf)
            ranks.append(placements(middles, outside))
    if ranks and not any(
        map(beats_chance, [np.concatenate(ranks), *ranks], [1] + [len(ranks)] * len(ranks))
    ):
        return (
            "in held-out recordings the labelled intervals score no higher than the time around "
            f"them (AUC {np.concatenate(ranks).mean():.2f}, where guessing gives 0.5)"
        )
    if not quality["temporal_map"][str(OVERLAPS[0])]:
        return f"in held-out recordings it finds none of the {quality['positives']} occurrences"
    return ""


def beats_chance(ranks: np.ndarray, tries: int = 1) -> bool:
    """Say whether independent ranks from 0 to 1 are high, even as the best of so many tries."""
    z = (ranks.mean() - 0.5) * np.sqrt(12 * len(ranks))
    return bool(z > np.sqrt(_CONVINCING_Z**2 + 2 * np.log(tries)))


def _prediction_interval(estimate: float, rankings: Sequence[_Ranking]) -> list[float]:
    """Return where the mean AP of as many new recordings would lie 19 times in 20.

    The jackknife leaves out a bundle of units at a time.
    """
    with_events = np.unique(np.concatenate([ranking.occurrence_units for ranking in rankings]))
    if (count := min(len(with_events), _MOST_BUNDLES)) < 2:
        return [0.0, 1.0]

    def without(bundle: int) -> float:
        precisions = []
        for scores, hits, *units in rankings:
            kept, true = (
                np.where(np.isin(u, with_events), np.searchsorted(with_events, u), u) % count
                != bundle
                for u in units
            )
            if true.any():
                precisions.append(average_precision(scores[kept], hits[kept], int(true.sum())))
        return float(np.mean(precisions))

    variance = (count - 1) * float(np.var([without(bundle) for bundle in range(count)]))
    occurrences = sum(len(ranking.occurrence_units) for ranking in rankings)
    share = (estimate * occurrences + 1) / (occurrences + 2)  # no error seen is not none to come
    variance = max(variance, share * (1 - share) / occurrences)
    margin = stdtrit(count - 1, 0.975) * np.sqrt(2 * variance)
    return np.clip([estimate - margin, estimate + margin], 0, 1).tolist()
