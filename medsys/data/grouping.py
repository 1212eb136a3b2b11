"""Which items must stay on the same side of any split."""

import logging
from collections.abc import Hashable, Sequence

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from medsys.data.dataset import Dataset
from medsys.data.folds import N_FOLDS

log = logging.getLogger(__name__)


_FEWEST_RECORDINGS = 3  # with fewer, a fold would lose half of what there is to learn from


def independent_groups(dataset: Dataset, contents: Sequence[str]) -> np.ndarray:
    """Number the items so that a named group, a file's intervals and its copies share a number.

    `contents` identifies each item's file by its bytes. A group without which an event, or the
    background, could not be learned is cut into blocks of time if its items have times.
    """
    named = [item.group or row for row, item in enumerate(dataset.items)]
    groups = join_groups(named, contents)
    shown = dataset.truth == 1
    classes = [*shown.T, (dataset.truth == 0).all(axis=1)]
    holders = [np.unique(groups[members]) for members in classes]
    vital = [held for held in holders[:-1] if len(held) == 1]
    if len(with_events := np.unique(groups[shown.any(axis=1)])) < _FEWEST_RECORDINGS:
        vital.append(with_events)
    timed = ~dataset.column("is_whole")
    if len(holders[-1]) < N_FOLDS and not (timed & shown.any(axis=1)).any():
        vital.append(holders[-1])
    cut = np.isin(groups, np.concatenate([[], *vital])) & timed
    # Groups that the user has made of several files each are kept, however few.
    if not cut.any() or 1 < len(set(groups[cut])) < len(set(np.asarray(contents)[cut])):
        return groups
    log.info("There are few files, so folds are blocks of time; expect less on new recordings.")
    blocks = _time_blocks(dataset.select(cut), np.asarray(contents)[cut])
    groups[cut] = groups.max() + 1 + blocks
    return groups


def join_groups(*labellings: Sequence[Hashable]) -> np.ndarray:
    """Return the connected components of items that agree in any labelling."""
    count = len(labellings[0])
    firsts = []
    for labels in labellings:
        first_row: dict[Hashable, int] = {}
        firsts += [first_row.setdefault(label, row) for row, label in enumerate(labels)]
    rows = np.tile(np.arange(count), len(labellings))
    return connected_components(coo_array((np.ones(len(rows)), (rows, firsts)), (count, count)))[1]


def _time_blocks(dataset: Dataset, contents: np.ndarray) -> np.ndarray:
    """Cut each file into up to N_FOLDS blocks with like numbers of items, between items."""
    starts_s, ends_s = dataset.column("start_s"), dataset.column("end_s")
    groups = np.zeros(len(contents), int)
    for number, content in enumerate(np.unique(contents)):
        rows = np.flatnonzero(contents == content)
        rows = rows[np.argsort(starts_s[rows], kind="stable")]
        # Labels of touching events may overlap a little, but not as far as either's middle.
        middles_s = (starts_s[rows] + ends_s[rows]) / 2
        clear = np.maximum.accumulate(middles_s[:-1]) < starts_s[rows[1:]]
        clear &= np.maximum.accumulate(ends_s[rows[:-1]]) < middles_s[1:]
        bouts = np.r_[0, np.cumsum(clear)]
        groups[rows] = N_FOLDS * number + bouts * N_FOLDS // (bouts[-1] + 1)
    return groups
