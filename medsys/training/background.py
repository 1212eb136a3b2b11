"""Draws more items from files with intervals: background around them, and views within."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from medsys.data.dataset import Dataset, Item
from medsys.extraction.sources import Source

_MARGIN_S = 0.25  # nobody marks a boundary more exactly
_SHORTEST_S = 0.25
_PER_EXAMPLE, _FEWEST, _MOST = 5, 300, 1500
_SPARE = 2500
_EXCERPTS, _MOST_EXCERPTS_EACH = 400, 4
_SHORTEST_EXCERPT = 0.8  # of a usual example


@dataclass(frozen=True)
class Background(Item):
    """A stretch that medsys drew, and nobody labelled."""

    certain: bool = False
    """It is known to show no event; otherwise that is only likely."""
    spare: bool = False
    """It is trained on only if it proves hard."""


@dataclass(frozen=True)
class Excerpt(Item):
    """A labelled interval as a sliding window might meet it. It is never tested."""


def draw_excerpts(
    dataset: Dataset, sources: Mapping[Path, Source], seed: int
) -> tuple[list[int], list[Excerpt]]:
    """Return a few excerpts of each interval that shows an event, and the row each is from.

    Without them, a detector may rely on seeing an event's exact start and end.
    """
    rows = np.flatnonzero((dataset.truth == 1).any(axis=1) & ~dataset.column("is_whole"))
    items = [dataset.items[row] for row in rows]
    limits_s = np.array([_end_s(item, sources) for item in items])
    starts_s, ends_s = spans_of(items).T
    lengths_s = np.minimum(ends_s, limits_s) - starts_s
    random = np.random.default_rng(seed)
    each = min(_EXCERPTS // max(len(rows), 1), _MOST_EXCERPTS_EACH)
    origins, excerpts = [], []
    for at in np.flatnonzero(lengths_s > 0).repeat(each):
        alike = (dataset.truth[rows] == dataset.truth[rows[at]]).all(axis=1) & (lengths_s > 0)
        length_s = min(lengths_s[at], random.choice(lengths_s[alike]))
        length_s *= random.uniform(_SHORTEST_EXCERPT, 1)
        slack_s = min(_MARGIN_S, length_s / 4)
        offset_s = random.uniform(-slack_s, lengths_s[at] - length_s + slack_s)
        start_s = float(np.clip(starts_s[at] + offset_s, 0, limits_s[at] - length_s))
        end_s = start_s + float(length_s)
        origins.append(int(rows[at]))
        excerpts.append(replace(Excerpt(**vars(items[at])), start_s=start_s, end_s=end_s))
    return origins, excerpts


def add_background(
    dataset: Dataset,
    sources: Mapping[Path, Source],
    held_back: Sequence[Item],
    *,
    complete: bool,
    seed: int,
) -> Dataset:
    """Add stretches as long as the events, spread evenly over the unlabelled time.

    Each takes the group, split and fold of the nearest item. The time nearest to an item that is
    `held_back` is left alone. A long item without events is drawn from too.
    """
    lengths_s = np.array(
        [min(one.end_s, _end_s(one, sources)) - one.start_s for one in dataset.items]
    )
    shown = (dataset.truth == 1).any(axis=1)
    examples_s = lengths_s[shown & ~np.array([item.is_whole for item in dataset.items])]
    if not len(examples_s := examples_s if len(examples_s) else lengths_s[shown]):
        return dataset
    empty = (dataset.truth == 0).all(axis=1) & (lengths_s > 2 * np.percentile(examples_s, 90))
    long_empty = {dataset.items[row] for row in np.flatnonzero(empty)}

    files = by_content([*dataset.items, *held_back], sources)
    gaps = [
        (content, *gap)
        for content, items in files.items()
        for gap in _gaps(
            [item for item in items if item not in long_empty],
            max(_end_s(item, sources) for item in items),
        )
    ]
    random = np.random.default_rng(seed)
    wanted = int(np.clip(_PER_EXAMPLE * shown.sum(), _FEWEST, _MOST))
    edges_s = np.array([gap[1:] for gap in gaps]).reshape(-1, 2)
    most = wanted + _SPARE * bool(complete or long_empty)
    drawn = _draw(edges_s, np.maximum(examples_s, _SHORTEST_S), most, random)

    added, left_alone = [], set(held_back)
    spans_s = {content: spans_of(items) for content, items in files.items()}
    for (gap, start_s, end_s), rank in zip(drawn, random.permutation(len(drawn)), strict=True):
        content = gaps[gap][0]
        owner = files[content][nearest(spans_s[content], (start_s + end_s) / 2)]
        inside = owner in long_empty and owner.start_s <= start_s and end_s <= owner.end_s
        certain, spare = complete or inside, bool(rank >= wanted)
        if owner not in left_alone and (certain or not spare):
            like_owner = Background(**vars(owner), certain=certain, spare=spare)
            added.append(replace(like_owner, start_s=start_s, end_s=end_s))
    truth = np.pad(dataset.truth, [(0, len(added)), (0, 0)])
    return replace(dataset, items=[*dataset.items, *added], truth=truth)


def by_content(items: Sequence[Item], sources: Mapping[Path, Source]) -> dict[str, list[Item]]:
    """Gather the items of each file and of its copies. Those with no source are left out."""
    files: dict[str, list[Item]] = {}
    for item in items:
        if item.path in sources:
            files.setdefault(sources[item.path].digest, []).append(item)
    return files


def spans_of(items: Sequence[Item]) -> np.ndarray:
    return np.array([(item.start_s, item.end_s) for item in items]).reshape(-1, 2)


def nearest(spans_s: np.ndarray, time_s: float) -> int:
    return int(np.maximum(spans_s[:, 0] - time_s, time_s - spans_s[:, 1]).argmin())


def _end_s(item: Item, sources: Mapping[Path, Source]) -> float:
    """Return where an item's file ends or, if its header does not say, how far it surely goes."""
    if (declared_s := sources[item.path].declared_s) is not None:
        return declared_s
    return item.end_s if item.end_s < math.inf else item.start_s


def _gaps(items: Sequence[Item], duration_s: float) -> Iterator[tuple[float, float]]:
    free_s = 0.0
    for item in sorted(items, key=lambda item: item.start_s):
        if free_s < (until_s := min(item.start_s - _MARGIN_S, duration_s)):
            yield free_s, until_s
        free_s = max(free_s, item.end_s + _MARGIN_S)
    if free_s < duration_s:
        yield free_s, duration_s


def _draw(
    gaps_s: np.ndarray, examples_s: np.ndarray, most: int, random: np.random.Generator
) -> list[tuple[int, float, float]]:
    """Lay stretches along the gaps, never overlapping; return each with its gap's number."""
    if not len(gaps_s):
        return []
    ends_s = np.cumsum(np.diff(gaps_s))
    # Events may be long and the gaps short, yet there must be something to tell them from.
    lengths_s = np.minimum(random.choice(examples_s, most), np.diff(gaps_s).max())
    offsets_s = (np.cumsum(lengths_s) - lengths_s) * max(1, ends_s[-1] / lengths_s.sum())
    lengths_s, offsets_s = (own[offsets_s < ends_s[-1]] for own in (lengths_s, offsets_s))
    gaps = np.searchsorted(ends_s, offsets_s, side="right")
    room_s = ends_s[gaps] - offsets_s
    starts_s = np.abs(gaps_s[gaps, 1] - room_s)
    stops_s = starts_s + np.minimum(lengths_s, room_s)
    kept = room_s >= lengths_s / 2
    found = (gaps[kept], starts_s[kept].round(3), stops_s[kept].round(3))
    return list(zip(*(own.tolist() for own in found), strict=True))
