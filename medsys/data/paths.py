"""Paths as another machine wrote them, and paths from a folder that may be on another drive."""

import os
import re
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path, PurePath, PureWindowsPath

from medsys.data.cells import fold_name


def relative_path(file: PurePath, folder: PurePath) -> PurePath:
    """Return the way from `folder` to `file`, both absolute, or `file` if on another drive."""
    for steps, ancestor in enumerate([folder, *folder.parents]):
        if file.is_relative_to(ancestor):
            return type(file)(*[".."] * steps, file.relative_to(ancestor))
    return file


def below_common_folder(files: Sequence[PurePath]) -> list[PurePath]:
    """Return absolute `files` from the deepest folder that holds them all.

    Files on several drives have no such folder, so each drive becomes a folder: `D/rec/a.wav`.
    """
    for ancestor in files[0].parents:
        if all(file.is_relative_to(ancestor) for file in files):
            return [file.relative_to(ancestor) for file in files]
    return [type(file)(*re.findall(r"[^\\:?]+", file.drive), *file.parts[1:]) for file in files]


def locate(folder: Path, text: str) -> Path:
    """Return the path `text` from `folder`, as typed or as Windows or macOS would find it."""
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
