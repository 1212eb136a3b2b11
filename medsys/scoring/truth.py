"""The truth that detections are scored against: a table of labels, a manifest or a folder."""

import logging
import math
import os
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path, PureWindowsPath

import numpy as np

from medsys.contracts.tracks import Segment
from medsys.contracts.truth import UNKNOWN
from medsys.data import keys
from medsys.data.cells import SPLITS, compose, fold_name
from medsys.data.columns import PATH, find_column
from medsys.data.dataset import Dataset, dataset_of, load_dataset
from medsys.data.keys import Keys
from medsys.data.labels import are_flags, find_label_column, read_flag_truth, read_named_truth
from medsys.data.manifests import is_manifest_column
from medsys.data.paths import relative_path
from medsys.data.tables import Table, TableSource, name_of_table, read_table
from medsys.data.times import read_times
from medsys.errors import MediaError, MedsysError

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Truth:
    """1, 0 or UNKNOWN for each item and event. Items are ids, or paths if there is a `root`."""

    items: list[str]
    events: list[str]
    matrix: np.ndarray
    splits: list[str]
    segments: list[Segment] = field(default_factory=list)
    """True occurrences, whose `path` is one of `items`."""
    root: Path | None = None
    known_durations_s: Mapping[str, float] = field(default_factory=dict)
    """Those of the items that have no file."""

    def find_items(self, names: Sequence[str], folder: Path) -> list[int]:
        """Return the place of each item named by a table in `folder`, or -1."""
        if self.root is None:
            places = {compose(name): place for place, name in enumerate(self.items)}
            return [places.get(compose(name), -1) for name in names]
        return _find_files(names, self.items, self.root, folder)

    @property
    def locates_events(self) -> bool:
        """Whether it says when each occurrence is, as it does of files that have none."""
        return bool(self.segments) or (self.root is not None and not (self.matrix == 1).any())

    def durations_s(self, items: Iterable[str], detections: Iterable[Segment]) -> dict[str, float]:
        """Return the length of each file in `items`.

        One that cannot be read lasts until its last occurrence, or the last of its `detections`.
        """
        from medsys.media.timing import declared_duration_s, decoded_duration_s

        reached_s: dict[str, float] = defaultdict(float)
        for segment in chain(self.segments, detections):
            last_s = segment.end if segment.end < math.inf else segment.start
            reached_s[segment.path] = max(reached_s[segment.path], last_s)
        lengths_s, failures = {}, []
        for item in items:
            try:
                declared_s = self.known_durations_s.get(item) or declared_duration_s(Path(item))
                lengths_s[item] = (
                    decoded_duration_s(Path(item)) if declared_s is None else declared_s
                )
            except MediaError as error:
                lengths_s[item] = reached_s[item]
                failures.append(f"{item}: {error}")
        if failures:
            log.warning(
                "%d files cannot be read and count only up to their last interval, so false alarms "
                "per hour may be too high and PSDS too low; the first is %s",
                len(failures), failures[0],
            )  # fmt: skip
        return lengths_s

    def occurrences_within(self, durations_s: Mapping[str, float]) -> list[Segment]:
        """Return the occurrences in the files of `durations_s`, less any after a file's end."""
        listed = [segment for segment in self.segments if segment.path in durations_s]
        if late := [segment for segment in listed if segment.start > durations_s[segment.path]]:
            log.warning(
                "%d occurrences start after their file's end and are left out, such as %s at %g s",
                len(late), late[0].path, late[0].start,
            )  # fmt: skip
        return [segment for segment in listed if segment.start <= durations_s[segment.path]]


def read_truth(
    source: TableSource,
    detected_events: Sequence[str],
    *,
    label: str | None = None,
    id: str | None = None,
    by_path: bool = True,
    timed: bool = False,
) -> Truth:
    """Read any kind of truth.

    Args:
        source: A folder of events, a manifest, or a table of labels in the long or the wide form.
        detected_events: The events to which the labels of a wide table are matched.
        label: The column of labels, if it has none of the usual names.
        id: The column that names the items, likewise.
        by_path: Whether the detections name files, and not ids.
        timed: Whether the detections are intervals.
    """
    if (path := name_of_table(source)).is_dir():
        return _from_dataset(load_dataset(path))
    named = {"id", *map(fold_name, filter(None, [label, id]))}
    table = read_table(source, known=lambda name: name in named or is_manifest_column(name))
    files = find_column(table, PATH) if by_path or table.has("path") else None
    key = id or ("id" if table.has("id") and not (by_path and files) else files)
    label_column = label or find_label_column(table)
    is_long = table.has("event") and fold_name(label_column) != "event"
    if key and not is_long:
        is_plain = files is not None and not (label or id)
        column = files if files and is_plain else key
        if (
            table.has("present")
            or (is_plain and not are_flags(table.texts(label_column)))
            or ((is_plain or timed) and read_times(table, table.texts(column)))
        ):
            return _from_dataset(dataset_of(table, path=column, label=label_column))
    truth = _from_table(table, detected_events, label_column, key, is_long)
    if key and files and fold_name(key) == fold_name(files):
        paths = [str(path.parent / PureWindowsPath(name).as_posix()) for name in truth.items]
        return replace(truth, items=paths, root=path.parent)
    return truth


def _from_table(
    table: Table, detected_events: Sequence[str], label: str, key: str | None, is_long: bool
) -> Truth:
    items = Keys.read(table, key) if key else keys.number_rows(table)
    typed = set(table.texts(label))
    names_events = max(keys.find_names(typed, detected_events), default=-1) >= 0
    if is_long or (are_flags(typed) and not names_events):
        events = keys.read_events(table, items, "event" if is_long else None)
        keys.check_pairs(table, key or 0, items, events)
        names = events.names
        matrix = np.full((len(items.names), len(names)), UNKNOWN, np.int8)
        matrix[items.places, events.places] = read_flag_truth(table, label)
    else:
        names = list(detected_events)
        matrix = np.zeros((len(items.names), len(names)), np.int8)
        np.maximum.at(matrix, items.places, read_named_truth(table, label, names))
    splits = np.array(table.texts("split"))[items.first_rows()] if table.has("split") else []
    return Truth(items.names, names, matrix, [SPLITS.get(fold_name(s), s) for s in splits])


def _from_dataset(dataset: Dataset) -> Truth:
    """A file shows an event if any interval of it does."""
    files = Keys.of([os.path.normpath(item.path) for item in dataset.items])
    matrix = np.full((len(files.names), len(dataset.events)), UNKNOWN, np.int8)
    np.maximum.at(matrix, files.places, dataset.truth)
    segments = [
        Segment(files.names[files.places[row]], dataset.events[event], item.start_s, item.end_s)
        for row, item in enumerate(dataset.items)
        for event in np.flatnonzero(dataset.truth[row] == 1)
    ]
    return Truth(
        files.names,
        dataset.events,
        matrix,
        dataset.column("split")[files.first_rows()].tolist(),
        [] if all(item.is_whole for item in dataset.items) else segments,
        root=dataset.origin if dataset.origin.is_dir() else dataset.origin.parent,
        known_durations_s={str(path): one.duration_s for path, one in dataset.in_memory.items()},
    )


def _find_files(names: Sequence[str], files: list[str], root: Path, folder: Path) -> list[int]:
    """Match names to files by where they lead, or else by how their paths end."""
    places = {os.path.realpath(file): place for place, file in enumerate(files)}
    places |= {_absolute(file): place for place, file in enumerate(files)}
    whole, endings = defaultdict(list), defaultdict(list)
    origin = Path(_absolute(root))
    for place, file in enumerate(files):
        parts = _parts(str(relative_path(Path(_absolute(file)), origin)))
        whole[parts].append(place)
        for start in range(1, len(parts)):
            endings[parts[start:]].append(place)

    def leads_to(name: str) -> int:
        for base in (Path(), folder, root):
            for resolve in (_absolute, os.path.realpath):
                if (place := places.get(resolve(base / name))) is not None:
                    return place
        return -1

    found = list(map(leads_to, names))
    led_to = set(found)
    claimed: dict[int, str] = {}
    for index, name in enumerate(names):
        if found[index] < 0:
            parts = _parts(name)
            tails = (whole.get(parts[start:]) for start in range(len(parts)))
            best = whole.get(parts) or endings.get(parts) or next(filter(None, tails), [])
            if len(best) > 1:
                raise MedsysError(f"{name!r} could be {files[best[0]]} or {files[best[1]]}")
            if not best or best[0] in led_to:
                continue
            found[index] = best[0]
        if (other := claimed.setdefault(found[index], name)) != name:
            raise MedsysError(f"{other!r} and {name!r} could both be {files[found[index]]}")
    return found


def _absolute(path: str | Path) -> str:
    return os.path.abspath(path)  # noqa: PTH100 - unlike Path.resolve, it follows no links


def _parts(path: str) -> tuple[str, ...]:
    return tuple(fold_name(part) for part in PureWindowsPath(path).parts if part != "..")
