"""Reads labels from the names of folders."""

import logging
import os
from collections.abc import Collection
from pathlib import Path

from medsys.contracts.truth import BACKGROUND
from medsys.data.cells import SPLITS, fold_name
from medsys.data.entries import Entry
from medsys.data.folders import find_media
from medsys.data.keys import list_some
from medsys.data.labels import Label, without_background
from medsys.errors import MedsysError

_BIRDNET_NON_EVENTS = ("noise", "other", "silence")

log = logging.getLogger(__name__)


def read_event_folders(folder: Path) -> list[Entry]:
    """Return the media in `folder`, which has a subfolder per event or one per split above them."""
    # A folder that cannot be listed stands for its files, so that it is reported as unread.
    files = {
        path: path.relative_to(folder).parts + ("",) * os.path.isdir(path)  # noqa: PTH112
        for path in find_media([folder])
    }
    depth = int(_has_splits(folder, files.values()))
    names = {path: parts[depth] for path, parts in files.items() if len(parts) > depth + 1}
    if names and (loose := [path for path in files if path not in names]):
        log.warning("%d files in no event's folder are left out, such as %s", len(loose), loose[0])
    splits = {path: SPLITS[files[path][0].lower()] if depth else "" for path in names}
    if not _follow_birdnet(set(names.values())):
        return [Entry(p, without_background([name]), split=splits[p]) for p, name in names.items()]
    labels = {name: _parse_birdnet(name) for name in sorted(set(names.values()))}
    background = list_some(name for name, label in labels.items() if not label)
    log.info("the folders follow BirdNET's layout, so these are background: %s", background)
    entries = [Entry(path, labels[name], split=splits[path]) for path, name in names.items()]
    # Folds depend on the order, which is made that of the same files in plain folders.
    return sorted(entries, key=lambda entry: (entry.label or (BACKGROUND,), entry.path.name))


def _has_splits(folder: Path, files: Collection[tuple[str, ...]]) -> bool:
    if not any(len(parts) > 2 and parts[0].lower() in SPLITS for parts in files):
        return False  # "train" may be an event, beside "car"
    tops = {parts[0] for parts in files if len(parts) > 1}
    others = sorted(top for top in tops if top.lower() not in SPLITS)
    if others and len({top.lower() for top in tops} & SPLITS.keys()) > 1:
        raise MedsysError(f"{folder}: move {others[0]}/ into one of the split folders")
    return not others


def _follow_birdnet(names: Collection[str]) -> bool:
    """BirdNET's layout is known by a folder of negatives: `-owl` beside `owl`."""
    parts = {fold_name(part) for name in names for part in name.split(",")}
    return any(f"-{part}" in parts for part in parts if part[:1].isalpha())  # -5 is a number


def _parse_birdnet(name: str) -> Label:
    return tuple(
        part
        for part in without_background(name.split(","))
        if not part.startswith("-") and fold_name(part) not in _BIRDNET_NON_EVENTS
    )
