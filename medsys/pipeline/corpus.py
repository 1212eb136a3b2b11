"""A dataset whose files have been opened, grouped and checked."""

import logging
from dataclasses import dataclass, replace

import numpy as np

from medsys.contracts.truth import UNKNOWN
from medsys.data.dataset import Dataset
from medsys.data.grouping import N_FOLDS, independent_groups
from medsys.errors import MedsysError
from medsys.pipeline.describing import Span
from medsys.pipeline.sources import Source, identify
from medsys.running.run import Run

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

    def select(self, rows: np.ndarray) -> "Corpus":
        rows = np.arange(len(self))[rows]
        sources = [self.sources[row] for row in rows]
        return Corpus(self.dataset.select(rows), sources, self.groups[rows])

    def groups_with(self, value: int) -> np.ndarray:
        """Count, for each event, the independent groups that have an item with this truth."""
        return np.array([len(np.unique(self.groups[y == value])) for y in self.truth.T])


def open_corpus(run: Run, dataset: Dataset, *, opening: bool = True) -> Corpus:
    """Leave out, with a report, the items whose files do not open."""
    found = identify(run, [item.path for item in dataset.items], opening=opening)
    dataset = dataset.select(np.array([item.path in found for item in dataset.items], bool))
    if not dataset.items:
        raise MedsysError(f"{dataset.origin}: none of its files could be read")
    sources = [found[item.path] for item in dataset.items]
    groups = independent_groups(dataset, [source.digest for source in sources])
    corpus = Corpus(dataset, sources, groups)
    _warn_of_conflicts(corpus)
    return corpus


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
