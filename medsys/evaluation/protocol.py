"""Which items each round of an evaluation trains on, and which it tests."""

import logging

import numpy as np

from medsys.contracts.tracks import Interval
from medsys.data.dataset import Dataset
from medsys.data.folds import Protocol, choose_protocol, given_sides
from medsys.errors import MedsysError
from medsys.training.corpus import Corpus

log = logging.getLogger(__name__)


def tested_split(dataset: Dataset) -> str | None:
    """Return the split to report on, if the data has one."""
    return sides[1] if (sides := given_sides(dataset.column("split"))) else None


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
    if not (sides := given_sides(splits := dataset.column("split"))):
        return dataset
    if sides[0] not in splits:
        raise MedsysError(f"{dataset.origin}: it has no train split; to test a model, give --model")
    return dataset.select(np.isin(splits, sides))


def protocol_for(corpus: Corpus, seed: int) -> Protocol:
    """Choose the rounds, in none of which a copy of a test item is trained on."""
    dataset = corpus.dataset
    description, rounds = choose_protocol(
        dataset.column("split"), dataset.column("fold"), corpus.truth, corpus.groups, seed
    )
    clean = [(_without_tested(corpus, train, test), test) for train, test in rounds]
    lost_side = has_given_sides(dataset) and description.endswith("stratified folds")
    if lost_side or not all(len(train) and len(test) for train, test in clean):
        raise MedsysError(f"{dataset.origin}: a split or fold has no items of its own")
    if copies := sum(len(old[0]) - len(new[0]) for old, new in zip(rounds, clean, strict=True)):
        log.warning("%d training items are copies of test items, and are not trained on", copies)
    return Protocol(description, clean)


def _without_tested(corpus: Corpus, train: np.ndarray, test: np.ndarray) -> np.ndarray:
    """Leave out training items that overlap a test item in a file with the same bytes."""
    intervals = corpus.excerpts
    tested: dict[str, list[Interval]] = {}
    for row in test:
        tested.setdefault(intervals[row][0].digest, []).append(intervals[row][1])

    def overlaps(row: int) -> bool:
        source, interval = intervals[row]
        return any(interval.overlaps(*other) for other in tested.get(source.digest, ()))

    return np.array([row for row in train if not overlaps(row)], int)
