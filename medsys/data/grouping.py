"""Which items must stay on the same side of any split."""

import logging
from collections.abc import Hashable, Sequence

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from medsys.data.dataset import Dataset

log = logging.getLogger(__name__)

N_FOLDS = 5


def independent_groups(dataset: Dataset, contents: Sequence[str]) -> np.ndarray:
    """Number the items so that a named group, a file's intervals and its copies share a number.

    `contents` identifies each item's file by its bytes.
    """
    named = [item.group or row for row, item in enumerate(dataset.items)]
    groups = _join(named, contents)
    if len(np.unique(groups)) >= N_FOLDS or all(item.is_whole for item in dataset.items):
        return groups
    log.info("There are few files, so folds are blocks of time; expect less on new recordings.")
    return _time_blocks(dataset, np.asarray(contents))


def _join(*labellings: Sequence[Hashable]) -> np.ndarray:
    """Return the connected components of items that agree in any labelling."""
    count = len(labellings[0])
    firsts = []
    for labels in labellings:
        first_row: dict[Hashable, int] = {}
        firsts += [first_row.setdefault(label, row) for row, label in enumerate(labels)]
    rows = np.tile(np.arange(count), len(labellings))
    return connected_components(coo_array((np.ones(len(rows)), (rows, firsts)), (count, count)))[1]


def _time_blocks(dataset: Dataset, contents: np.ndarray) -> np.ndarray:
    """Cut each file into up to N_FOLDS blocks with like numbers of events, at the widest gaps."""
    starts_s, ends_s = dataset.column("start_s"), dataset.column("end_s")
    groups = np.zeros(len(contents), int)
    for number, content in enumerate(np.unique(contents)):
        rows = np.flatnonzero(contents == content)
        rows = rows[np.argsort(starts_s[rows], kind="stable")]
        gaps_s = starts_s[rows[1:]] - np.maximum.accumulate(ends_s[rows[:-1]])
        weights = (dataset.truth[rows] == 1).any(axis=1) + 1e-3
        position = N_FOLDS * np.cumsum(weights)[:-1] / weights.sum()
        cuts = np.zeros(len(rows), int)
        for boundary in range(1, N_FOLDS):
            distance = np.abs(position - boundary)
            near = distance <= max(0.25, distance.min(initial=np.inf))
            if (allowed := np.flatnonzero(near & (gaps_s >= 0))).size:
                cuts[1 + allowed[gaps_s[allowed].argmax()]] = 1
        groups[rows] = N_FOLDS * number + np.cumsum(cuts)
    return groups
