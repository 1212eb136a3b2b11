"""A dataset whose files have been opened, grouped and checked."""

import logging
import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from medsys.contracts.tracks import WHOLE, Interval
from medsys.contracts.truth import UNKNOWN
from medsys.data.checked import union
from medsys.data.dataset import Dataset, Item
from medsys.data.folds import N_FOLDS
from medsys.data.grouping import independent_groups
from medsys.errors import MedsysError
from medsys.execution.run import Run
from medsys.extraction.sources import Excerpt, Source, identify
from medsys.scoring.matching import ranges

log = logging.getLogger(__name__)

LONGEST_TRIMMED_S = 6.0
"""An event whose files are usually no longer than this is taken to fill them."""

LONG = 2.0
"""A file over this many times as long as the examples is a recording, and no clip of their kind."""

_MOST_NAMED = 5
_MOST_PIECES = 20_000
_FILLING = 0.98  # of its file, which makes an interval a clip
_SHORTEST_PIECE_S = 1.0


@dataclass(frozen=True)
class Corpus:
    dataset: Dataset
    sources: list[Source]
    groups: np.ndarray
    territories_s: np.ndarray
    """(items, 2): the time that is nearer to an item than to any other of its file.

    Unlabelled time goes to the fold or the split of its item.
    """

    def __len__(self) -> int:
        return len(self.sources)

    @property
    def truth(self) -> np.ndarray:
        return self.dataset.truth

    @property
    def excerpts(self) -> list[Excerpt]:
        pairs = zip(self.sources, self.dataset.items, strict=True)
        return [Excerpt(source, item.interval) for source, item in pairs]

    @property
    def lengths_s(self) -> np.ndarray:
        return _lengths_s(self.dataset.items, self.sources)

    @property
    def timed(self) -> np.ndarray:
        """Which items are a part of their file, and not all of it."""
        files_s = np.array([source.declared_s or math.inf for source in self.sources])
        return ~self.dataset.column("is_whole") & (self.lengths_s < _FILLING * files_s)

    @property
    def has_times(self) -> bool:
        """Whether the labels say when some event occurs."""
        return bool((self.timed & (self.truth == 1).any(axis=1)).any())

    @property
    def territories(self) -> dict[Source, list[Interval]]:
        """The items' territories, joined where they touch, in one recording per content."""
        sources = {source.digest: source for source in self.sources if source.declared_s != 0}
        intervals = defaultdict(list)
        for source, interval_s in zip(self.sources, self.territories_s.tolist(), strict=True):
            if source.digest in sources:
                intervals[sources[source.digest]].append(interval_s)
        return {source: union(parts) for source, parts in intervals.items()}

    def select(self, rows: np.ndarray) -> "Corpus":
        rows = np.arange(len(self))[rows]
        sources = [self.sources[row] for row in rows]
        return Corpus(
            self.dataset.select(rows), sources, self.groups[rows], self.territories_s[rows]
        )

    def parts(self, rows: np.ndarray, intervals_s: np.ndarray, truth: np.ndarray) -> "Corpus":
        """Return new items at these intervals, each in the file and the group of a row's item."""
        chosen = self.select(rows)
        items = [
            replace(item, start_s=start_s, end_s=end_s)
            for item, (start_s, end_s) in zip(
                chosen.dataset.items, intervals_s.tolist(), strict=True
            )
        ]
        return replace(chosen, dataset=replace(chosen.dataset, items=items, truth=truth))

    def __add__(self, other: "Corpus") -> "Corpus":
        items, truth = self.dataset.items + other.dataset.items, np.r_[self.truth, other.truth]
        return Corpus(
            replace(self.dataset, items=items, truth=truth),
            self.sources + other.sources,
            np.r_[self.groups, other.groups],
            np.r_[self.territories_s, other.territories_s],
        )

    def groups_with(self, value: int) -> np.ndarray:
        """Count, for each event, the independent groups that have an item with this truth."""
        return np.array([len(np.unique(self.groups[y == value])) for y in self.truth.T])


def open_corpus(
    run: Run, dataset: Dataset, *, opening: bool = True, held_back: Sequence[Item] = ()
) -> Corpus:
    """Leave out, with a report, the items whose files do not open.

    The time nearest to an item that is `held_back` belongs to no item of the corpus.
    """
    found = identify(
        run, [item.path for item in dataset.items], opening=opening, in_memory=dataset.in_memory
    )
    dataset = dataset.select(np.array([item.path in found for item in dataset.items], bool))
    if not dataset.items:
        raise MedsysError(f"{dataset.origin}: none of its files could be read")
    dataset = _within_files(run, dataset, found)
    sources = [found[item.path] for item in dataset.items]
    groups = independent_groups(dataset, [source.digest for source in sources])
    if dataset.partly_checked:
        territories_s = np.array([item.interval for item in dataset.items])
    else:
        territories_s = _territories_s([*dataset.items, *held_back], found)[: len(sources)]
    corpus = Corpus(dataset, sources, groups, territories_s)
    _warn_of_conflicts(corpus)
    return corpus


def cut_long_background(corpus: Corpus) -> Corpus:
    """Cut each recording without events into clips as long as the events' own.

    Otherwise a detector could learn to tell the two by their lengths.
    """
    lengths_s, shown = corpus.lengths_s, (corpus.truth == 1).any(axis=1)
    usual_s, long_s = np.percentile(lengths_s[shown] if shown.any() else np.inf, [50, 90])
    long = ~shown & (lengths_s > LONG * max(long_s, _SHORTEST_PIECE_S))
    if not long.any():
        return corpus
    starts_s = corpus.dataset.column("start_s")[long]
    rows, pieces_s = tile(np.c_[starts_s, starts_s + lengths_s[long]], usual_s or _SHORTEST_PIECE_S)
    kept = np.unique(np.linspace(0, len(rows) - 1, _MOST_PIECES).astype(int))
    rows = np.flatnonzero(long)[rows[kept]]
    pieces = corpus.parts(rows, pieces_s[kept], corpus.truth[rows])
    if usual_s <= LONGEST_TRIMMED_S:
        alone = {source: replace(source, stands_for_clips=True) for source in set(pieces.sources)}
        pieces = replace(pieces, sources=[alone[source] for source in pieces.sources])
    corpus = corpus.select(~long) + pieces
    contents = [source.digest for source in corpus.sources]
    return replace(corpus, groups=independent_groups(corpus.dataset, contents))


def tile(intervals_s: np.ndarray, length_s: float) -> tuple[np.ndarray, np.ndarray]:
    """Return the pieces of one length that fit in some intervals, and the interval of each."""
    counts = np.floor(np.diff(intervals_s)[:, 0] / length_s + 1e-6).astype(int)
    rows, numbers = ranges(np.zeros_like(counts), counts)
    return rows, (intervals_s[rows, :1] + length_s * (numbers[:, None] + [0, 1])).round(6)


def _lengths_s(items: Sequence[Item], sources: Sequence[Source]) -> np.ndarray:
    """Return 0 where neither the item nor its file's header says where it ends."""
    ends_s = [
        min(item.end_s, math.inf if source.declared_s is None else source.declared_s)
        for item, source in zip(items, sources, strict=True)
    ]
    return np.nan_to_num(np.subtract(ends_s, [item.start_s for item in items]), posinf=0)


def _territories_s(items: Sequence[Item], sources: Mapping[Path, Source]) -> np.ndarray:
    """Cut each file, with its copies, halfway between its items. A whole item has all of it."""
    rows_of = defaultdict(list)
    for row, item in enumerate(items):
        if item.path in sources and not item.is_whole:
            rows_of[sources[item.path].digest].append(row)
    territories_s = np.tile(WHOLE, (len(items), 1))
    for rows in rows_of.values():
        rows.sort(key=lambda row: items[row].start_s)
        starts_s, ends_s = np.transpose([(items[row].start_s, items[row].end_s) for row in rows])
        halfway_s = (
            np.minimum(np.maximum.accumulate(ends_s[:-1]), starts_s[1:]) + starts_s[1:]
        ) / 2
        territories_s[rows] = np.c_[np.r_[0, halfway_s], np.r_[halfway_s, np.inf]]
    return territories_s


def _within_files(run: Run, dataset: Dataset, sources: Mapping[Path, Source]) -> Dataset:
    kept = np.ones(len(dataset.items), bool)
    for row, item in enumerate(dataset.items):
        if item.start_s and (end_s := sources[item.path].declared_s) is not None:
            kept[row] = item.start_s < end_s
        is_empty_gap = item.checked and not (dataset.truth[row] == 1).any()
        if not (kept[row] or is_empty_gap):
            cause = f"the interval starts after the file's end, at {end_s:g} s"
            run.report(Path(str(item)), cause, skipped=True)
    if not kept.any():
        raise MedsysError(
            f"{dataset.origin}: every interval starts after its file's end; "
            "start and end are in seconds"
        )
    return dataset.select(kept)


def require_examples(corpus: Corpus, fewest: int, purpose: str) -> Corpus:
    """Leave out each event that lacks `fewest` independent examples or counter-examples."""
    dataset = corpus.dataset
    if not dataset.events:
        raise MedsysError(f"{dataset.origin}: no item has a label")
    positives, negatives = corpus.groups_with(1), corpus.groups_with(0)
    if corpus.has_times:  # the time between the intervals is without them
        negatives = np.maximum(negatives, len(np.unique(corpus.groups[corpus.timed])))
    enough = np.minimum(positives, negatives) >= fewest
    causes = [
        f"event {dataset.events[column]!r} has {positives[column]} independent examples and "
        f"{negatives[column]} without it; {purpose} needs at least {fewest} of each"
        for column in np.flatnonzero(~enough)
    ]
    if not enough.any():
        hint = "" if negatives.any() else " (add another event, or a folder called background)"
        raise MedsysError(f"{dataset.origin}: {'; '.join(causes[:_MOST_NAMED])}{hint}")
    for cause in causes:
        log.warning("%s, so it is left out", cause)
    truth = dataset.truth[:, enough]
    orphaned = (dataset.truth == 1).any(axis=1) & ~(truth == 1).any(axis=1)
    events = [event for event, kept in zip(dataset.events, enough, strict=True) if kept]
    corpus = replace(corpus, dataset=replace(dataset, events=events, truth=truth))
    if corpus.has_times:
        return corpus
    # Items of the left-out events go too, unless they are the only counter-examples.
    rest = corpus.select(~orphaned & (truth != UNKNOWN).any(axis=1))
    return rest if (rest.groups_with(0) >= fewest).all() else corpus


def warn_of_few_groups(corpus: Corpus) -> None:
    if corpus.has_times:  # the interval of its quality says as much
        return
    counts = dict(zip(corpus.dataset.events, corpus.groups_with(1), strict=True))
    if few := [f"{event} ({count})" for event, count in counts.items() if count < N_FOLDS]:
        log.warning(
            "too few independent examples to judge these events; each needs %d or more: %s",
            N_FOLDS,
            ", ".join(few),
        )


def _warn_of_conflicts(corpus: Corpus) -> None:
    first_row: dict[tuple[str, Interval], int] = {}
    conflicts = []
    for row, (source, interval) in enumerate(corpus.excerpts):
        first = first_row.setdefault((source.digest, interval), row)
        if first != row and (corpus.truth[first] + corpus.truth[row] == 1).any():
            conflicts.append(f"{corpus.dataset.items[first]} and {corpus.dataset.items[row]}")
    if conflicts:
        log.warning(
            "the same file is under different labels (%d times): %s",
            len(conflicts),
            "; ".join(conflicts[:_MOST_NAMED]),
        )
