"""A dataset whose files have been opened, grouped and checked."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path

import numpy as np

from medsys.contracts.truth import UNKNOWN
from medsys.data.dataset import Dataset, Item
from medsys.data.grouping import N_FOLDS, independent_groups
from medsys.errors import MedsysError
from medsys.execution.run import Run
from medsys.extraction.describing import Span
from medsys.extraction.sources import Source, identify
from medsys.training.background import (
    Background,
    Excerpt,
    add_background,
    by_content,
    draw_excerpts,
)

log = logging.getLogger(__name__)

_MOST_NAMED = 5


@dataclass(frozen=True)
class Corpus:
    dataset: Dataset
    sources: list[Source]
    groups: np.ndarray

    def __len__(self) -> int:
        return len(self.sources)

    @property
    def truth(self) -> np.ndarray:
        return self.dataset.truth

    @property
    def spans(self) -> list[tuple[Source, Span]]:
        pairs = zip(self.sources, self.dataset.items, strict=True)
        return [(source, (item.start_s, item.end_s)) for source, item in pairs]

    @property
    def drawn(self) -> np.ndarray:
        """Which items medsys drew from the files, beside those that the user gave."""
        items = self.dataset.items
        return np.array([isinstance(item, Background | Excerpt) for item in items], bool)

    @property
    def testable(self) -> np.ndarray:
        """Which items are a fair sample of the data, and not merely of use in training."""
        return ~self.spare & ~(self.drawn & (self.truth == 1).any(axis=1))

    @property
    def spare(self) -> np.ndarray:
        """Which items are background that is trained on only if it proves hard."""
        items = self.dataset.items
        return np.array([isinstance(item, Background) and item.spare for item in items], bool)

    def select(self, rows: np.ndarray) -> "Corpus":
        rows = np.arange(len(self))[rows]
        sources = [self.sources[row] for row in rows]
        return Corpus(self.dataset.select(rows), sources, self.groups[rows])

    def groups_with(self, value: int) -> np.ndarray:
        """Count, for each event, the independent groups that have an item with this truth."""
        return np.array([len(np.unique(self.groups[y == value])) for y in self.truth.T])


def open_corpus(
    run: Run,
    dataset: Dataset,
    *,
    opening: bool = True,
    complete: bool = False,
    held_back: Sequence[Item] = (),
) -> Corpus:
    """Leave out, with a report, the items whose files do not open.

    Intervals gain background from the time between them, away from the items `held_back`.
    `complete` says that no event is left unlabelled there.
    """
    found = identify(run, [item.path for item in dataset.items], opening=opening)
    dataset = dataset.select(np.array([item.path in found for item in dataset.items], bool))
    if not dataset.items:
        raise MedsysError(f"{dataset.origin}: none of its files could be read")
    if timed := opening and not all(item.is_whole for item in dataset.items):
        dataset = _within_files(run, dataset, found)
        dataset = add_background(dataset, found, held_back, complete=complete, seed=run.seed)
    elif complete:
        log.warning("--complete changes nothing, as %s has no start and end", dataset.origin)
    sources = [found[item.path] for item in dataset.items]
    groups = independent_groups(dataset, [source.digest for source in sources])
    corpus = Corpus(dataset, sources, groups)
    _warn_of_conflicts(corpus)
    if not timed:
        return corpus
    corpus = corpus.select(~_at_borders(corpus, found))
    origins, excerpts = draw_excerpts(corpus.dataset, found, run.seed)
    items = [*corpus.dataset.items, *excerpts]
    corpus = corpus.select(np.array([*range(len(corpus)), *origins]))
    return replace(corpus, dataset=replace(corpus.dataset, items=items))


def _within_files(run: Run, dataset: Dataset, sources: Mapping[Path, Source]) -> Dataset:
    kept = np.ones(len(dataset.items), bool)
    for row, item in enumerate(dataset.items):
        if item.start_s and (end_s := sources[item.path].declared_s) is not None:
            kept[row] = item.start_s < end_s
        if not kept[row]:
            cause = f"the interval starts after the file's end, at {end_s:g} s"
            run.report(Path(str(item)), cause, skipped=True)
    if not kept.any():
        raise MedsysError(
            f"{dataset.origin}: every interval starts after its file's end; "
            "start and end are in seconds"
        )
    return dataset.select(kept)


def _at_borders(corpus: Corpus, sources: Mapping[Path, Source]) -> np.ndarray:
    """Mark the drawn stretches that adjoin another block of time, split or fold of their file."""
    items = corpus.dataset.items
    side_of = {
        item: (group, item.split, item.fold)
        for item, group in zip(items, corpus.groups, strict=True)
    }
    bordering = set()
    for own in by_content(items, sources).values():
        own.sort(key=lambda item: item.start_s)
        for first, second in pairwise(own):
            if side_of[first] != side_of[second]:
                bordering |= {first, second}
    return corpus.drawn & np.array([item in bordering for item in items])


def require_examples(corpus: Corpus, fewest: int, purpose: str) -> Corpus:
    """Leave out each event that lacks `fewest` independent examples or counter-examples."""
    dataset = corpus.dataset
    if not dataset.events:
        raise MedsysError(f"{dataset.origin}: no item has a label")
    positives, negatives = corpus.groups_with(1), corpus.groups_with(0)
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
    # Items of the left-out events go too, unless they are the only counter-examples.
    rest = corpus.select(~orphaned & (truth != UNKNOWN).any(axis=1))
    return rest if (rest.groups_with(0) >= fewest).all() else corpus


def warn_of_few_groups(corpus: Corpus) -> None:
    counts = dict(zip(corpus.dataset.events, corpus.groups_with(1), strict=True))
    if few := [f"{event} ({count})" for event, count in counts.items() if count < N_FOLDS]:
        log.warning(
            "too few independent examples to judge these events; each needs %d or more: %s",
            N_FOLDS,
            ", ".join(few),
        )


def _warn_of_conflicts(corpus: Corpus) -> None:
    first_row: dict[tuple[str, Span], int] = {}
    conflicts = []
    for row, (source, span) in enumerate(corpus.spans):
        first = first_row.setdefault((source.digest, span), row)
        if first != row and (corpus.truth[first] + corpus.truth[row] == 1).any():
            conflicts.append(f"{corpus.dataset.items[first]} and {corpus.dataset.items[row]}")
    if conflicts:
        log.warning(
            "the same file is under different labels (%d times): %s",
            len(conflicts),
            "; ".join(conflicts[:_MOST_NAMED]),
        )
