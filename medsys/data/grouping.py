"""Which items must stay on the same side of any split."""

import logging
from collections.abc import Hashable, Sequence

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from medsys.data.dataset import Dataset

log = logging.getLogger(__name__)

N_FOLDS = 5

_ROUNDING_S = 0.002


def independent_groups(dataset: Dataset, contents: Sequence[str]) -> np.ndarray:
    """Number the items so that a named group, a file's intervals and its copies share a number.

    `contents` identifies each item's file by its bytes.
    """
    named = [item.group or row for row, item in enumerate(dataset.items)]
    groups = _join(named, contents)
    shown = (dataset.truth == 1).any(axis=1)
    with_events = len(np.unique(groups[shown]))
    # Groups that the user has made of several files each are kept, however few.
    spanning = 1 < with_events < len(np.unique(np.asarray(contents)[shown]))
    if with_events >= N_FOLDS or spanning or all(item.is_whole for item in dataset.items):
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
    """Cut each file into up to N_FOLDS blocks with like numbers of events, far from them."""
    starts_s, ends_s = dataset.column("start_s"), dataset.column("end_s")
    groups = np.zeros(len(contents), int)
    for number, content in enumerate(np.unique(contents)):
        rows = np.flatnonzero(contents == content)
        rows = rows[np.argsort(starts_s[rows], kind="stable")]
        cuts_s, shown = starts_s[rows[1:]], (dataset.truth[rows] == 1).any(axis=1)
        clear = cuts_s >= np.maximum.accumulate(ends_s[rows[:-1]]) - _ROUNDING_S
        before_s = np.maximum.accumulate(np.where(shown, ends_s[rows], 0))[:-1]
        after_s = np.minimum.accumulate(np.where(shown, starts_s[rows], np.inf)[::-1])[::-1][1:]
        room_s = np.minimum(cuts_s - before_s, after_s - cuts_s)
        # With few events, the other items fill the remaining blocks.
        weights = np.where(shown, 1, max(N_FOLDS - shown.sum(), 0.1) / len(rows))
        position = N_FOLDS * np.cumsum(weights)[:-1] / weights.sum()
        cuts = np.zeros(len(rows), int)
        for boundary in range(1, N_FOLDS):
            distance = np.abs(position - boundary)
            near = distance <= max(0.25, distance[clear].min(initial=np.inf))
            if (allowed := np.flatnonzero(near & clear)).size:
                cuts[1 + allowed[room_s[allowed].argmax()]] = 1
        groups[rows] = N_FOLDS * number + np.cumsum(cuts)
    return groups
