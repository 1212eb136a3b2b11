"""Reads a manifest: a table of files or their intervals, with labels."""

import math
import os
import re

import numpy as np

from medsys.data.cells import fold_name, parse_flag, parse_split
from medsys.data.columns import LABEL, PATH, require_column
from medsys.data.entries import Entry
from medsys.data.labels import find_label_column, read_labels
from medsys.data.paths import locate
from medsys.data.tables import Table
from medsys.data.times import is_time_column, read_times

_WINDOWS_DRIVE = re.compile(r"[A-Za-z]:[\\/]|\\\\")


def is_manifest_column(name: str) -> bool:
    """Say whether a manifest gives a meaning to the column `name`, which is in lower case."""
    is_fixed = name in ("group", "split", "fold", "present", "checked")
    return is_fixed or PATH.matches(name) or LABEL.matches(name) or is_time_column(name)


def read_manifest(
    table: Table, *, path: str | None = None, label: str | None = None
) -> list[Entry]:
    """Return an entry for each row of `table`.

    `path` and `label` name those two columns, which are otherwise found by their usual spellings.
    """
    paths = _read_paths(table, path or require_column(table, PATH))
    labels = read_labels(table, label or find_label_column(table))
    starts_s, ends_s = _read_intervals(table, paths)
    return list(
        map(
            Entry,
            (locate(table.path.parent, text) for text in paths),
            labels,
            starts_s,
            ends_s,
            map(fold_name, table.optional("group")),
            _read_splits(table),
            _read_folds(table),
            _read_flags(table, "present"),
            _read_bands(table),
            map(bool, _read_flags(table, "checked")),
        )
    )


def _read_paths(table: Table, column: str) -> list[str]:
    paths = table.texts(column)
    for row, text in enumerate(paths):
        if not text:
            raise table.error(row, column, "it is empty")
        if os.name != "nt" and _WINDOWS_DRIVE.match(text):
            cause = f"{text} is on a Windows drive; give paths from the manifest's folder"
            raise table.error(row, column, cause)
    return paths


def _read_intervals(table: Table, paths: list[str]) -> tuple[list[float], list[float]]:
    if (times := read_times(table, paths)) is None:
        return [0.0] * len(table), [math.inf] * len(table)
    starts_s = np.where(np.isnan(times.starts_s), 0, times.starts_s)
    ends_s = np.where(np.isnan(times.ends_s), math.inf, times.ends_s)
    if not (valid := (starts_s >= 0) & (starts_s < ends_s)).all():
        row = int(valid.argmin())
        column = times.start_column if starts_s[row] < 0 else times.end_column
        raise table.error(row, column, "start must be 0 or more, and end must be after it")
    return starts_s.tolist(), ends_s.tolist()


def _read_splits(table: Table) -> list[str]:
    splits = table.optional("split")
    return table.parsed("split", parse_split, object).tolist() if any(splits) else splits


def _read_folds(table: Table) -> list[str]:
    folds = table.optional("fold")
    if any(folds) and "" in folds:
        raise table.error(folds.index(""), "fold", "it is empty, while other rows have a fold")
    return [fold_name(re.sub(r"[.,]0+$", "", fold)) for fold in folds]


def _read_bands(table: Table) -> list[tuple[float, float] | None]:
    if not (table.has("low_hz") and table.has("high_hz")):
        return [None] * len(table)
    bounds_hz = zip(
        table.numbers("low_hz").tolist(), table.numbers("high_hz").tolist(), strict=True
    )
    return [(low, high) if 0 <= low < high < math.inf else None for low, high in bounds_hz]


def _read_flags(table: Table, column: str) -> list[bool | None]:
    if not table.has(column):
        return [None] * len(table)
    return table.parsed(column, lambda text: parse_flag(text) if text else None, object).tolist()
