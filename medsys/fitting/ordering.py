"""An order of rows and events that their content alone decides.

Folds and samples that are drawn in it stay the same if a table is shuffled or an event renamed.
"""

from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np

from medsys.fitting.events import TrainingSet


class ContentOrder(NamedTuple):
    rows: np.ndarray
    events: np.ndarray

    @classmethod
    def of(cls, data: TrainingSet) -> Self:
        """Sort by hashes of the scores (items, events, detectors) and their labels."""
        cells = np.asarray(data.truth, np.int64).astype(np.uint64)
        for scores in np.moveaxis(np.asarray(data.X, float), 2, 0):
            cells += _mix(np.nan_to_num(scores, nan=np.pi).view(np.uint64))
        cells = _mix(cells)
        rows = cells.sum(axis=1)  # integers add up alike in any order
        return cls(np.argsort(rows, kind="stable"), np.argsort(cells.sum(axis=0), kind="stable"))

    def arrange(self, data: TrainingSet) -> TrainingSet:
        """Put the rows in this order, and number the groups as they first appear in it."""
        data = data.select(self.rows)
        if data.groups is not None:
            _, firsts, members = np.unique(data.groups, return_index=True, return_inverse=True)
            data = replace(data, groups=firsts[members])
        return replace(data, X=np.asarray(data.X, float))

    def restore(self, values: np.ndarray) -> np.ndarray:
        """Return values that have a row for each arranged row, in the original order."""
        return values[np.argsort(self.rows)]


def _mix(values: np.ndarray) -> np.ndarray:
    """Spread each bit over the whole word, by Fibonacci hashing."""
    values = (values ^ (values >> np.uint64(32))) * np.uint64(0x9E3779B97F4A7C15)
    return values ^ (values >> np.uint64(29))
