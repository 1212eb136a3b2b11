"""Chooses a baseline fusion's setting by cross-validation on its training items."""

from collections.abc import Callable

import numpy as np

from medsys.contracts.truth import learnable
from medsys.data.folds import make_folds, splits
from medsys.scoring.metrics import auc


def sample_by_class(positive: np.ndarray, most: int, seed: int) -> np.ndarray:
    """Return the rows, in order, of a sample that holds at most `most` items of each class."""
    generator = np.random.default_rng(seed)
    drawn = [generator.permutation(np.flatnonzero(rows))[:most] for rows in (positive, ~positive)]
    return np.sort(np.concatenate(drawn))


def best_setting(
    held_out_scores: Callable[[np.ndarray, np.ndarray], np.ndarray],
    truth: np.ndarray,
    groups: np.ndarray | None,
    seed: int,
    n_folds: int = 5,
    most_per_class: int = 10_000,
) -> int:
    """Return the index of the setting with the surest gain in AUC over the first.

    `truth` is (items, events). `held_out_scores(train_rows, test_rows)` fits every setting and
    returns (settings, test items, events).
    """
    rows = sample_by_class((truth == 1).any(axis=1), most_per_class, seed)
    row_groups = None if groups is None else np.asarray(groups)[rows]
    if row_groups is not None and len(np.unique(row_groups)) < 2:
        return 0
    merit = []
    for train, test in splits(make_folds(truth[rows], row_groups, n_folds, seed)):
        train, test = rows[train], rows[test]
        events = np.flatnonzero(learnable(truth[train]) & learnable(truth[test]))
        if events.size:
            scores = held_out_scores(train, test)
            merit += [[auc(s, truth[test, e]) for s in scores[:, :, e]] for e in events]
    if len(merit) < 2:
        return 0
    gains = np.array(merit) - np.array(merit)[:, :1]
    # With few positives, the best of several settings is often only the luckiest.
    errors = gains.std(axis=0, ddof=1) / np.sqrt(len(gains))
    return int(np.argmax(gains.mean(axis=0) - errors))
