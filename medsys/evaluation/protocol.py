"""Which items each round of an evaluation trains on, and which it tests."""

import logging
from dataclasses import dataclass

import numpy as np

from medsys.data.dataset import Dataset
from medsys.data.folds import make_folds, splits
from medsys.data.grouping import N_FOLDS
from medsys.errors import MedsysError
from medsys.training.corpus import Corpus

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Protocol:
    description: str
    rounds: list[tuple[np.ndarray, np.ndarray]]
    """The training rows and the test rows of each."""


def tested_split(dataset: Dataset) -> str | None:
    """Return the split to report on, if the data has one."""
    return next((name for name in ("test", "val") if name in dataset.column("split")), None)


def has_given_sides(dataset: Dataset) -> bool:
    """Say whether the data has a split to report on, or folds."""
    return bool(tested_split(dataset)) or len(np.unique(dataset.column("fold"))) > 1


def used_items(dataset: Dataset) -> Dataset:
    """Check that no group spans the given splits or folds, and leave out an unused `val`."""
    tested = tested_split(dataset)
    field = "split" if tested else "fold"
    side_of: dict[str, str] = {}
    for item in dataset.items:
        side = getattr(item, field)
        if item.group and side_of.setdefault(item.group, side) != side:
            raise MedsysError(
                f"{dataset.origin}: group {item.group!r} is in {field} {side_of[item.group]} and "
                f"in {field} {side} ({item}); a group must stay in one"
            )
    if tested and "train" not in dataset.column("split"):
        raise MedsysError(f"{dataset.origin}: it has no train split; to test a model, give --model")
    return (
        dataset.select(np.isin(dataset.column("split"), ["train", tested])) if tested else dataset
    )


def choose_protocol(corpus: Corpus, seed: int) -> Protocol:
    dataset = corpus.dataset
    if tested := tested_split(dataset):
        testing = dataset.column("split") == tested
        rounds = [(np.flatnonzero(~testing), np.flatnonzero(testing))]
        description = f"fitted on train, measured on {tested}"
    elif len(np.unique(folds := dataset.column("fold"))) > 1:
        rounds = list(splits(folds))
        description = f"mean of the {len(rounds)} given folds"
    else:
        rounds = list(splits(make_folds(corpus.truth, corpus.groups, N_FOLDS, seed)))
        description = f"mean of {len(rounds)} grouped, stratified folds"
    clean = [(_without_tested(corpus, train, test), test) for train, test in rounds]
    if not all(len(train) and len(test) for train, test in clean):
        raise MedsysError(f"{dataset.origin}: a split or fold has no items of its own")
    if copies := sum(len(old[0]) - len(new[0]) for old, new in zip(rounds, clean, strict=True)):
        log.warning("%d training items are copies of test items, and are not trained on", copies)
    return Protocol(description, clean)


def _without_tested(corpus: Corpus, train: np.ndarray, test: np.ndarray) -> np.ndarray:
    """Leave out training items that overlap a test item in a file with the same bytes."""
    intervals = corpus.intervals
    tested: dict[str, list[tuple[float, float]]] = {}
    for row in test:
        tested.setdefault(intervals[row][0].digest, []).append(intervals[row][1])

    def overlaps(row: int) -> bool:
        source, (start_s, end_s) = intervals[row]
        return any(low < end_s and start_s < high for low, high in tested.get(source.digest, ()))

    return np.array([row for row in train if not overlaps(row)], int)
