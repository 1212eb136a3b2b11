"""The truth that detections are scored against: a table of labels, a manifest or a folder."""

import logging
import math
import os
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PureWindowsPath

import numpy as np

from medsys.contracts.truth import UNKNOWN
from medsys.data.cells import compose, fold_name
from medsys.data.tables import Table, read_table
from medsys.errors import MediaError, MedsysError
from medsys.scoring import labels
from medsys.scoring.intervals import Segment
from medsys.scoring.labels import Keys

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Truth:
    """1, 0 or UNKNOWN for each item and event. Items are ids, or paths if there is a `root`."""

    items: list[str]
    events: list[str]
    matrix: np.ndarray
    splits: list[str]
    segments: list[Segment] = field(default_factory=list)
    """True occurrences, whose `path` is a place in `items`."""
    root: Path | None = None

    def find_items(self, names: Sequence[str], folder: Path) -> list[int]:
        """Return the place of each item named by a table in `folder`, or -1."""
        if self.root is None:
            places = {compose(name): place for place, name in enumerate(self.items)}
            return [places.get(compose(name), -1) for name in names]
        return _find_files(names, self.items, self.root, folder)

    def durations_s(
        self, items: Collection[int], segments: Iterable[Segment]
    ) -> dict[object, float]:
        """Return each file's length; one that tells none lasts until its last segment."""
        from medsys.media.reader import Media

        lengths_s: dict[object, float] = defaultdict(float)
        for segment in segments:
            reached_s = segment.end if segment.end < math.inf else segment.start
            lengths_s[segment.path] = max(lengths_s[segment.path], reached_s)
        for item in items:
            try:
                with Media(self.items[item]) as media:
                    if media.declared_s is None:
                        raise MediaError("it states no duration")
                    lengths_s[item] = media.declared_s
            except MediaError as error:
                log.warning("%s: %s; counting up to its last interval", self.items[item], error)
        return lengths_s


def read_truth(
    path: Path, detected_events: Sequence[str], *, label: str | None, id: str | None
) -> Truth:
    """Read any kind of truth. Labels that name events are matched to `detected_events`."""
    if path.is_dir():
        return _from_data(path)
    known = {"path", "id", "event", "label", *map(fold_name, filter(None, [label, id]))}
    table = read_table(path, known=known)
    is_manifest = table.has("path") and not (label or id or table.has("event"))
    if is_manifest and (table.has("start") or not all(map(labels.is_flag, table.texts("label")))):
        return _from_data(path)
    key = id or next((name for name in ("id", "path") if table.has(name)), None)
    return _from_table(table, detected_events, label or "label", key)


def _from_table(table: Table, detected_events: Sequence[str], label: str, key: str | None) -> Truth:
    items = Keys.read(table, key) if key else labels.number_rows(table)
    typed = set(table.texts(label))
    names_events = max(labels.find_names(typed, detected_events), default=-1) >= 0
    if table.has("event") or (all(map(labels.is_flag, typed)) and not names_events):
        events = labels.read_events(table, items)
        labels.check_pairs(table, key or 0, items, events)
        names = events.names
        matrix = np.full((len(items.names), len(names)), UNKNOWN, np.int8)
        matrix[items.places, events.places] = labels.read_flag_labels(table, label)
    else:
        names = list(detected_events)
        rows = labels.read_named_labels(table, label, names)
        matrix = np.zeros((len(items.names), len(names)), np.int8)
        np.maximum.at(matrix, items.places, rows)
    splits = np.array(table.texts("split"))[items.first_rows()] if table.has("split") else []
    if key and fold_name(key) == "path":
        files = [str(table.path.parent / PureWindowsPath(name).as_posix()) for name in items.names]
        return Truth(files, names, matrix, list(splits), root=table.path.parent)
    return Truth(items.names, names, matrix, list(splits))


def _from_data(path: Path) -> Truth:
    """Read a folder or a manifest, in which a file shows an event if any stretch of it does."""
    from medsys.data.dataset import load_dataset

    dataset = load_dataset(path)
    files = Keys.of([os.path.normpath(item.path) for item in dataset.items])
    matrix = np.full((len(files.names), len(dataset.events)), UNKNOWN, np.int8)
    np.maximum.at(matrix, files.places, dataset.truth)
    segments = [
        Segment(int(files.places[row]), dataset.events[event], item.start_s, item.end_s)
        for row, item in enumerate(dataset.items)
        for event in np.flatnonzero(dataset.truth[row] == 1)
    ]
    return Truth(
        files.names,
        dataset.events,
        matrix,
        dataset.column("split")[files.first_rows()].tolist(),
        [] if all(item.is_whole for item in dataset.items) else segments,
        root=path if path.is_dir() else path.parent,
    )


def _find_files(names: Sequence[str], files: list[str], root: Path, folder: Path) -> list[int]:
    """Match names to files by where they lead, or else by how their paths end."""
    places = {os.path.realpath(file): place for place, file in enumerate(files)}
    places |= {os.path.abspath(file): place for place, file in enumerate(files)}  # noqa: PTH100
    whole, endings = defaultdict(list), defaultdict(list)
    for place, file in enumerate(files):
        parts = _parts(os.path.relpath(file, root))
        whole[parts].append(place)
        for start in range(1, len(parts)):
            endings[parts[start:]].append(place)

    def leads_to(name: str) -> int:
        for base in (Path(), folder, root):
            for resolve in (os.path.abspath, os.path.realpath):
                if (place := places.get(resolve(base / name))) is not None:
                    return place
        return -1

    found = list(map(leads_to, names))
    led_to = set(found)
    claimed: dict[int, str] = {}
    for index, name in enumerate(names):
        if found[index] < 0:
            own = _parts(name)
            tails = (whole.get(own[start:]) for start in range(len(own)))
            best = whole.get(own) or endings.get(own) or next(filter(None, tails), [])
            if len(best) > 1:
                raise MedsysError(f"{name!r} could be {files[best[0]]} or {files[best[1]]}")
            if not best or best[0] in led_to:
                continue
            found[index] = best[0]
        if (other := claimed.setdefault(found[index], name)) != name:
            raise MedsysError(f"{other!r} and {name!r} could both be {files[found[index]]}")
    return found


def _parts(path: str) -> tuple[str, ...]:
    return tuple(fold_name(part) for part in PureWindowsPath(path).parts if part != "..")
