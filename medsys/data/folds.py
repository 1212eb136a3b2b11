"""Cross-validation folds that keep groups whole and spread each event evenly."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

N_FOLDS = 5

# Groups are dealt one by one to the fold that needs them most; past this many, in turn.
_MOST_DEALT_BY_NEED = 5000


def make_folds(
    truth: np.ndarray, groups: np.ndarray | None = None, n_folds: int = N_FOLDS, seed: int = 0
) -> np.ndarray:
    """Return each item's fold, from 0. There are fewer folds only if there are fewer groups.

    Unlike scikit-learn's splitters, this takes several labels per item and rare events.
    """
    positive = np.asarray(truth).reshape(len(truth), -1) == 1
    strata = np.column_stack([positive, ~positive.any(axis=1)])
    member = np.arange(len(truth)) if groups is None else np.unique(groups, return_inverse=True)[1]
    counts = np.column_stack([np.bincount(member, weights=column) for column in strata.T])
    shares = counts / np.maximum(counts.sum(axis=0), 1)
    n_folds = min(n_folds, len(shares))
    shuffled = np.random.default_rng(seed).permutation(len(shares))
    order = shuffled[np.lexsort((shares.argmax(axis=1)[shuffled], -shares.max(axis=1)[shuffled]))]

    fold_of = np.empty(len(shares), dtype=int)
    fold_of[order] = np.arange(len(order)) % n_folds
    if groups is not None or positive.sum(axis=1).max() > 1:
        held = np.zeros((n_folds, shares.shape[1]))
        for group in order[:_MOST_DEALT_BY_NEED]:
            fold_of[group] = np.argmin(held @ shares[group] + 1e-12 * held.sum(axis=1))
            held[fold_of[group]] += shares[group]
    return fold_of[member]


class Protocol(NamedTuple):
    description: str
    rounds: list[tuple[np.ndarray, np.ndarray]]
    """The training rows and the test rows of each."""


def given_sides(split: np.ndarray) -> tuple[str, str] | None:
    """Return the split to fit on and the one to report on, if the items have splits."""
    tested = next((name for name in ("test", "val") if name in split), None)
    fitted = "val" if tested == "test" and "val" in split and "train" not in split else "train"
    return (fitted, tested) if tested else None


def choose_protocol(
    split: np.ndarray, fold: np.ndarray, truth: np.ndarray, groups: np.ndarray | None, seed: int
) -> Protocol:
    """Follow the items' splits, or else their folds, or else make folds."""
    if (sides := given_sides(split)) and sides[0] in split:
        train, test = (np.flatnonzero(split == side) for side in sides)
        return Protocol("fitted on {}, measured on {}".format(*sides), [(train, test)])
    kind = "given" if len(np.unique(fold)) > 1 else "grouped, stratified"
    rounds = list(splits(fold if kind == "given" else make_folds(truth, groups, seed=seed)))
    return Protocol(f"{len(rounds)} {kind} folds", rounds)


def splits(folds: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield the training rows and the test rows of each fold."""
    for fold in np.unique(folds):
        yield np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)
