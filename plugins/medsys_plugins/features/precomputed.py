"""Vectors computed elsewhere."""

import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from medsys.contracts.features import Lookup
from medsys.data.cells import UNNAMED, fold_name
from medsys.data.columns import LABEL, PATH, require_column, squeeze
from medsys.data.tables import read_table
from medsys.data.times import is_time_column
from medsys.data.workbooks import is_workbook
from medsys.errors import MedsysError
from medsys.storage.files import as_path
from medsys_plugins.features._keyed import PathRows
from medsys_plugins.kernels._files import read_array, read_matrix

_TEXT_SUFFIXES = (".csv", ".tsv", ".txt", ".gz")
# Labels, splits and where an event lies must never become features.
_NOT_VALUES = re.compile("id|group|split|fold|present|(low|high)(freq)?hz")


@dataclass
class PrecomputedFeature(Lookup):
    """One ready vector per path, from an .npz file or a table.

    An .npz holds `paths` and matrices with a row per path, as `medsys features` writes; `key`
    names one if there are several. A table has a `path` column and columns of numbers; `key`
    keeps those whose names start with it. Paths are relative to the file. An item that is not
    listed, or whose row is all NaN or empty, lacks the feature. `ignore` lists the columns that
    are no values; by default, those of labels, splits, times and frequency bounds.
    """

    version = 2

    file: str
    key: str | None = None
    ignore: list[str] | None = None

    @classmethod
    def migrate(cls, version: int, settings: dict, state: dict) -> tuple[dict, dict]:
        """A model keeps the columns that it was trained on."""
        ignore = ["label", "group", "split", "fold", "start", "end", "present", "id"]
        return settings | {"ignore": ignore}, state

    def vector(self, path: Path) -> np.ndarray | None:
        rows, matrix = self._content
        row = rows.get(path)
        return None if row is None or np.isnan(matrix[row, 0]) else matrix[row]

    @cached_property
    def _content(self) -> tuple[PathRows, np.ndarray]:
        file = as_path(self.file)
        is_table = file.suffix.lower() in _TEXT_SUFFIXES or is_workbook(file)
        paths, matrix = self._read_table(file) if is_table else self._read_npz(file)
        with np.errstate(over="ignore"):  # reported below, as infinity
            matrix = matrix.astype(np.float32, copy=False)
        for row in np.flatnonzero(~np.isfinite(matrix).all(axis=1)):
            if not np.isnan(matrix[row]).all():
                raise MedsysError(
                    f"{file}: the vector of {paths[row]} is partly missing or infinite; "
                    "it must be all numbers or all missing"
                )
        matrix.flags.writeable = False
        return PathRows(file, paths), matrix

    def _read_npz(self, file: Path) -> tuple[list[str], np.ndarray]:
        paths, matrix = read_array(file, "paths"), read_matrix(file, self.key, ignore=["paths"])
        if paths.dtype.kind != "U" or paths.shape != matrix.shape[:1]:
            raise MedsysError(
                f"{file}: needs an array `paths` of text, one for each of the {len(matrix)} rows"
            )
        return paths.tolist(), matrix

    def _read_table(self, file: Path) -> tuple[list[str], np.ndarray]:
        table = read_table(file, known=PATH.matches)
        path_column = table.position(require_column(table, PATH))
        columns = [
            table.numbers(position)
            for position, name in sorted(enumerate(table.columns), key=lambda at: _place(at[1]))
            if position != path_column and self._holds_values(name)
        ]
        if not columns:
            named = f" whose name starts with {self.key!r}" if self.key else ""
            raise MedsysError(f"{file}: no column of values{named}")
        return table.texts(path_column), np.column_stack(columns)

    def _holds_values(self, column: str) -> bool:
        if fold_name(column) in UNNAMED or not column.startswith(self.key or ""):
            return False  # an unnamed column is an index
        if self.ignore is not None:
            return fold_name(column) not in map(fold_name, self.ignore)
        is_label_or_time = LABEL.matches(column) or is_time_column(column)
        return not (is_label_or_time or _NOT_VALUES.fullmatch(squeeze(column)))


def _place(name: str) -> str:
    """Order columns by name, with x2 before x10, so that moving one changes no vector."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(12), fold_name(name))
