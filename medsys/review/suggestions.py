"""Chooses the unchecked stretches whose labels would teach a model most."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from medsys.contracts.tracks import Interval
from medsys.data.checked import gaps
from medsys.execution.run import Run
from medsys.extraction.sources import Excerpt, Source
from medsys.inference.scanning import scan
from medsys.model.model import Model

_LENGTHS_PER_STRETCH = 40  # usual lengths of an event, which still show apart on one screen
_SHORTEST_S, _LONGEST_S = 5.0, 120.0
# How much is scanned for one round of suggestions, so that a round never takes long.
_SCANNED_SOUND_S, _SCANNED_VIDEO_S = 3600.0, 600.0


class Suggestion(NamedTuple):
    source: Source
    interval: Interval
    expected: float
    """How many occurrences the model expects in it."""


def suggest(
    run: Run,
    model: Model | None,
    unchecked: Mapping[Source, Sequence[Interval]],
    count: int,
) -> list[Suggestion]:
    """Return stretches to check, the most instructive first.

    Those are where the model expects most occurrences for their length: they hold both the
    examples that it lacks and the false alarms that it is sure of.

    Args:
        run: The workers, the cache, and the seed of the footage that is looked at.
        model: Without one, the stretches are drawn at random.
        unchecked: The time in each recording that no one has checked.
        count: How many to return at most.
    """
    usual_s = model.usual_duration_s if model else 0
    length_s = float(np.clip(_LENGTHS_PER_STRETCH * usual_s, _SHORTEST_S, _LONGEST_S))
    sample = _sample(unchecked, np.random.default_rng(run.seed))
    stretches = [Excerpt(source, one) for source, part in sample for one in _cut(part, length_s)]
    if model is None:
        return [Suggestion(*stretch, 0.0) for stretch in stretches[:count]]
    wanted = defaultdict(list)
    for source, interval in sample:
        wanted[source].append(interval)
    found = {
        one.source: np.vstack(one.segments) for one in scan(run, model, [*wanted], wanted=wanted)
    }
    suggestions = []
    for source, (start_s, end_s) in stretches:
        if (segments := found.get(source)) is not None:
            middles_s = segments[:, :2].mean(axis=1)
            expected = expit(segments[(start_s <= middles_s) & (middles_s < end_s), 2]).sum()
            suggestions.append(Suggestion(source, Interval(start_s, end_s), float(expected)))
    return sorted(suggestions, key=lambda one: -one.expected / np.ptp(one.interval))[:count]


def unchecked_time(duration_s: float, checked: Sequence[Interval]) -> list[Interval]:
    """Return what is left of a recording; `checked` is a union."""
    left = gaps(Interval(0, duration_s), checked)
    return [gap for gap in left if np.ptp(gap) >= min(_SHORTEST_S, duration_s) / 2]


def _sample(
    unchecked: Mapping[Source, Sequence[Interval]], random: np.random.Generator
) -> list[Excerpt]:
    """Draw whole shards, since a part of one costs as much."""
    parts = [
        Excerpt(source, Interval(max(gap.start_s, shard.start_s), min(gap.end_s, shard.end_s)))
        for source, left in unchecked.items()
        for shard in source.shards()
        for gap in left
        if gap.overlaps(*shard)
    ]
    parts = [parts[row] for row in random.permutation(len(parts))]
    costs = [
        np.ptp(interval) / (_SCANNED_VIDEO_S if source.has_picture else _SCANNED_SOUND_S)
        for source, interval in parts
    ]
    return parts[: np.searchsorted(np.cumsum(costs), 1) + 1]


def _cut(interval: Interval, length_s: float) -> Iterator[Interval]:
    count = max(1, round(np.ptp(interval) / length_s))
    borders_s = np.linspace(*interval, count + 1).round(3).tolist()
    return map(Interval, borders_s[:-1], borders_s[1:])
