"""Labelled items, from a folder with one subfolder per event or from a manifest."""

import math
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from medsys.contracts.tracks import Interval
from medsys.contracts.truth import UNKNOWN
from medsys.data.checked import spell_out
from medsys.data.entries import Entry
from medsys.data.event_folders import read_event_folders
from medsys.data.labels import mark_events, name_events
from medsys.data.manifests import is_manifest_column, read_manifest
from medsys.data.tables import Table, TableSource, is_path, read_table
from medsys.errors import MedsysError, UsageError
from medsys.media.memory import InMemory
from medsys.storage.files import as_path


@dataclass(frozen=True)
class Item:
    """A file, or a stretch of one. An empty text means that nothing was said."""

    path: Path
    start_s: float = 0.0
    end_s: float = math.inf
    group: str = ""
    split: str = ""
    fold: str = ""
    band_hz: tuple[float, float] | None = None
    checked: frozenset[str] = frozenset()
    """The events of which no occurrence in or around it is left unlabelled."""

    @property
    def interval(self) -> Interval:
        return Interval(self.start_s, self.end_s)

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
    in_memory: Mapping[Path, InMemory] = field(default_factory=dict)
    """The media that some items' paths stand for."""
    partly_checked: bool = False
    """Whether checked stretches hold occurrences. Time outside the items is then unknown."""

    def select(self, rows: np.ndarray) -> "Dataset":
        """Keep the rows given as numbers or as a mask."""
        rows = np.arange(len(self.items))[rows]
        return replace(self, items=[self.items[row] for row in rows], truth=self.truth[rows])

    @property
    def measurable(self) -> np.ndarray:
        """(items, events): where each event's segments can be judged.

        Marks outside checked stretches were picked by a search or a model, so they would flatter.
        """
        if not self.partly_checked:
            return np.ones(self.truth.shape, bool)
        return np.array([[e in item.checked for e in self.events] for item in self.items], bool)

    @property
    def event_bands_hz(self) -> dict[str, tuple[float, float]]:
        """The median frequency bounds of each event whose occurrences have some."""
        bands_hz = {}
        for event, shown in zip(self.events, (self.truth == 1).T, strict=True):
            if bounds_hz := [one.band_hz for one in self.select(shown).items if one.band_hz]:
                low_hz, high_hz = np.median(bounds_hz, axis=0).tolist()
                bands_hz[event] = (low_hz, high_hz)
        return bands_hz

    def column(self, name: str) -> np.ndarray:
        return np.array([getattr(item, name) for item in self.items])


def load_dataset(data: TableSource, group_by: str | None = None) -> Dataset:
    """Read labelled items.

    Args:
        data: A folder with a subfolder per event, or a manifest.
        group_by: A regular expression, whose match in each path is the item's group.

    Raises:
        MedsysError: There are no items, or the manifest has a wrong or ambiguous cell.
    """
    if is_path(data) and (origin := as_path(data)).is_dir():
        dataset = gather_entries(origin, read_event_folders(origin))
    else:
        dataset = dataset_of(read_table(data, known=is_manifest_column))
    return _regroup(dataset, group_by) if group_by else dataset


def dataset_of(table: Table, *, path: str | None = None, label: str | None = None) -> Dataset:
    """Read a manifest, whose `path` and `label` columns may be named."""
    entries = read_manifest(table, path=path, label=label)
    return replace(gather_entries(table.path, entries), in_memory=table.in_memory)


def gather_entries(origin: Path, entries: Sequence[Entry]) -> Dataset:
    """Make one item of the `entries` with the same path and times. Errors name their `origin`."""
    if not (entries := spell_out(entries)):
        raise MedsysError(f"{origin}: no labelled media; expected a subfolder or rows per event")
    items: list[Item] = []
    numbers: dict[tuple[str, float, float], int] = {}
    rows = np.empty(len(entries), int)
    for index, entry in enumerate(entries):
        key = (os.path.normpath(entry.path), entry.start_s, entry.end_s)
        rows[index] = row = numbers.setdefault(key, len(items))
        if row == len(items):
            items.append(
                Item(entry.path, *key[1:], entry.group, entry.split, entry.fold, entry.band_hz)
            )
        for name in ("group", "split", "fold"):
            if getattr(entry, name) != getattr(items[row], name):
                raise MedsysError(f"{origin}: {items[row]} is listed in two {name}s")

    labels = [entry.label for entry in entries]
    events = name_events(labels)
    if_named = np.array([[entry.present is not False] for entry in entries], np.int8)
    if_not = np.array([[0 if entry.present is None else UNKNOWN] for entry in entries], np.int8)
    truth = np.full((len(items), len(events)), UNKNOWN, np.int8)
    np.maximum.at(truth, rows, np.where(mark_events(labels, events), if_named, if_not))
    for row, entry in zip(rows.tolist(), entries, strict=True):
        if entry.checked:
            items[row] = replace(items[row], checked=items[row].checked | set(entry.label))
    dataset = Dataset(origin, items, events, truth, partly_checked=True)
    is_checked = any(entry.checked for entry in entries)
    return replace(dataset, partly_checked=is_checked and (dataset.measurable & (truth == 1)).any())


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
