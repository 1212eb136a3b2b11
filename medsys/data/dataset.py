"""Labelled items, from a folder with one subfolder per event or from a manifest."""

import logging
import math
import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path, PureWindowsPath

import numpy as np

from medsys.contracts.truth import BACKGROUND, UNKNOWN
from medsys.data.cells import compose, fold_name, parse_flag
from medsys.data.folders import find_media
from medsys.data.tables import read_table
from medsys.errors import MedsysError, UsageError

log = logging.getLogger(__name__)

SPLITS = {
    "train": "train", "training": "train", "val": "val", "valid": "val", "validation": "val",
    "dev": "val", "test": "test", "testing": "test", "eval": "test",
}  # fmt: skip
_COLUMNS = ("path", "label", "group", "split", "fold", "start", "end", "present")


@dataclass(frozen=True)
class Item:
    """A file, or a stretch of one. An empty text means that nothing was said."""

    path: Path
    start_s: float = 0.0
    end_s: float = math.inf
    group: str = ""
    split: str = ""
    fold: str = ""

    @property
    def is_whole(self) -> bool:
        return self.start_s == 0 and self.end_s == math.inf

    def __str__(self) -> str:
        return str(self.path) if self.is_whole else f"{self.path}@{self.start_s:g}-{self.end_s:g}"


@dataclass(frozen=True)
class Dataset:
    """Items with their truth (items, events) of 1, 0 and UNKNOWN."""

    origin: Path
    items: list[Item]
    events: list[str]
    truth: np.ndarray

    def select(self, rows: np.ndarray) -> "Dataset":
        """Keep the rows given as numbers or as a mask."""
        rows = np.arange(len(self.items))[rows]
        return replace(self, items=[self.items[row] for row in rows], truth=self.truth[rows])

    def column(self, field: str) -> np.ndarray:
        return np.array([getattr(item, field) for item in self.items])


@dataclass(frozen=True)
class _Row:
    item: Item
    label: str
    present: bool | None = None  # given, the row speaks of its own event alone


def load_dataset(data: str | Path, group_by: str | None = None) -> Dataset:
    """Read a folder or a manifest. `group_by` takes groups from paths by a regular expression."""
    origin = Path(data)
    rows = list(_folder_rows(origin) if origin.is_dir() else _manifest_rows(origin))
    if not rows:
        raise MedsysError(f"{origin}: no labelled media; expected a subfolder or rows per event")
    dataset = _gather(origin, rows)
    return _regroup(dataset, group_by) if group_by else dataset


def _folder_rows(folder: Path) -> Iterator[_Row]:
    # A folder that cannot be listed stands for its files, so that it is reported as unread.
    files = {
        path: path.relative_to(folder).parts + ("",) * os.path.isdir(path)  # noqa: PTH112
        for path in find_media([folder])
    }
    nested = {parts[0].lower() for parts in files.values() if len(parts) > 2}
    has_splits = bool(nested & SPLITS.keys())  # else "train" may be an event, beside "car"
    tops = {parts[0] for parts in files.values() if len(parts) > 1}
    if has_splits and (others := sorted(top for top in tops if top.lower() not in SPLITS)):
        if len({top.lower() for top in tops} & SPLITS.keys()) > 1:
            raise MedsysError(f"{folder}: move {others[0]}/ into one of the split folders")
        has_splits = False
    loose = [path for path, parts in files.items() if len(parts) < 2 + has_splits]
    if loose and len(loose) < len(files):
        log.warning("%d files in no event's folder are left out, such as %s", len(loose), loose[0])
    for path, parts in files.items():
        if len(parts) >= 2 + has_splits:
            split = SPLITS[parts[0].lower()] if has_splits else ""
            yield _Row(Item(path, split=split), parts[has_splits])


def _manifest_rows(manifest: Path) -> Iterator[_Row]:
    table = read_table(manifest, known=_COLUMNS)
    count = len(table)
    paths, labels = table.texts("path"), table.texts("label")
    groups, folds, marks = (table.optional(name) for name in ("group", "fold", "present"))
    present = table.parsed("present", _parse_mark, object) if any(marks) else [None] * count
    starts, ends = (
        table.seconds(name) if table.has(name) else np.full(count, np.nan)
        for name in ("start", "end")
    )
    splits = list(map(fold_name, table.optional("split")))
    any_split, any_fold = any(splits), any(folds)
    for row in range(count):
        start_s, end_s = (
            float(np.nan_to_num(starts[row], posinf=np.inf)),
            float(np.fmin(ends[row], math.inf)),
        )
        if not paths[row]:
            raise table.error(row, "path", "it is empty")
        if os.name != "nt" and re.match(r"[A-Za-z]:[\\/]|\\\\", paths[row]):
            cause = "is on a Windows drive; give paths from the manifest's folder"
            raise table.error(row, "path", f"{paths[row]} {cause}")
        if not 0 <= start_s < end_s:
            column = "start" if start_s < 0 or not table.has("end") else "end"
            raise table.error(row, column, "start must be 0 or more, and end must be after it")
        if any_split and splits[row] not in SPLITS:
            raise table.error(row, "split", f"{splits[row]!r} is none of train, val and test")
        if any_fold and not folds[row]:
            raise table.error(row, "fold", "it is empty, while other rows have a fold")
        path = _locate(manifest.parent, paths[row])
        split, fold = SPLITS.get(splits[row], ""), re.sub(r"[.,]0+$", "", folds[row])
        item = Item(path, start_s, end_s, fold_name(groups[row]), split, fold_name(fold))
        yield _Row(item, labels[row], present[row])


def _parse_mark(text: str) -> bool | None:
    return parse_flag(text) if text else None


def _locate(folder: Path, text: str) -> Path:
    """Find a path as typed, or as Windows or macOS would have found it."""
    if os.path.lexists(folder / text):
        return folder / text
    text = os.path.expanduser(text)  # noqa: PTH111 - it leaves an unknown user's ~ alone
    found = typed = folder / PureWindowsPath(text).as_posix()
    missing: list[str] = []
    while not os.path.lexists(found) and found != found.parent:
        found, missing = found.parent, [found.name, *missing]
    for name in missing:
        matches = _listing(found).get(fold_name(name), [])
        if len(matches) != 1:
            return typed
        found = matches[0]
    return found


def _listing(folder: Path) -> dict[str, list[Path]]:
    try:
        return _cached_listing(folder, folder.stat().st_mtime_ns)
    except OSError:
        return {}


@lru_cache(maxsize=256)
def _cached_listing(folder: Path, _modified_ns: int) -> dict[str, list[Path]]:
    children: dict[str, list[Path]] = {}
    for child in folder.iterdir():
        children.setdefault(fold_name(child.name), []).append(child)
    return children


def _gather(origin: Path, rows: Sequence[_Row]) -> Dataset:
    spellings: dict[str, str] = {}
    for label, _ in Counter(row.label for row in rows).most_common():
        spellings.setdefault(fold_name(label), " ".join(compose(label).split()))
    events = sorted(label for key, label in spellings.items() if key not in ("", BACKGROUND))
    column_of = {fold_name(event): column for column, event in enumerate(events)}

    by_item: dict[tuple[str, float, float], list[_Row]] = {}
    for row in rows:
        key = (os.path.normpath(row.item.path), row.item.start_s, row.item.end_s)
        by_item.setdefault(key, []).append(row)
    truth = np.full((len(by_item), len(events)), UNKNOWN, np.int8)
    for own, said in zip(truth, by_item.values(), strict=True):
        for field in ("group", "split", "fold"):
            if len({getattr(row.item, field) for row in said}) > 1:
                raise MedsysError(f"{origin}: {said[0].item} is listed in two {field}s")
        if any(row.present is None for row in said):
            own[:] = 0
        for row in sorted(said, key=lambda row: row.present is not False):
            if (column := column_of.get(fold_name(row.label))) is not None:
                own[column] = row.present is not False
    return Dataset(origin, [said[0].item for said in by_item.values()], events, truth)


def _regroup(dataset: Dataset, group_by: str) -> Dataset:
    try:
        pattern = re.compile(group_by)
    except re.error as error:
        raise UsageError(f"--group-by {group_by!r} is no regular expression: {error}") from None
    root = dataset.origin if dataset.origin.is_dir() else dataset.origin.parent
    items = []
    for item in dataset.items:
        name = (
            item.path.relative_to(root) if item.path.is_relative_to(root) else item.path
        ).as_posix()
        if not (match := pattern.search(name)):
            raise UsageError(f"--group-by {group_by!r} does not match {name}")
        items.append(replace(item, group="/".join(match.groups("")) or match[0]))
    return replace(dataset, items=items)
