"""Cross-validation folds that keep groups whole and spread each event evenly."""

from collections.abc import Iterator

import numpy as np

# Groups are dealt one by one to the fold that needs them most; past this many, in turn.
_MOST_DEALT_BY_NEED = 5000


def make_folds(
    truth: np.ndarray, groups: np.ndarray | None = None, n_folds: int = 5, seed: int = 0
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


def splits(folds: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield the training rows and the test rows of each fold."""
    for fold in np.unique(folds):
        yield np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)
