"""An item's row in a precomputed distance or kernel matrix."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from medsys.contracts.features import Lookup
from medsys.data.columns import PATH, require_column
from medsys.data.tables import read_table
from medsys_plugins.features._keyed import PathRows


@dataclass
class MatrixRowFeature(Lookup):
    """An item's row number in a precomputed matrix, for the kernel `matrix`.

    `file` is a table whose `path` column lists the items in the matrix's order, relative to the
    table. A manifest will do.
    """

    file: str

    def vector(self, path: Path) -> np.ndarray | None:
        row = self._rows.get(path)
        return None if row is None else np.array([row], np.float32)

    @cached_property
    def _rows(self) -> PathRows:
        table = read_table(self.file, known=PATH.matches)
        return PathRows(table.path, table.texts(require_column(table, PATH)))
