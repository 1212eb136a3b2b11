"""Finds the media in folders as they really are."""

import logging
import os
from collections import Counter
from collections.abc import Container, Iterable, Iterator
from pathlib import Path

from medsys.storage.files import as_path
from medsys.storage.kinds import MEDIA_SUFFIXES, SIDECAR_SUFFIXES

log = logging.getLogger(__name__)

_SIDECAR_NAMES = {"license", "licence", "readme"}
_SYSTEM_FOLDERS = {"__macosx", "$recycle.bin", "system volume information", "@eadir", "lost+found"}
_MOST_ENDINGS_SHOWN = 10


def find_media(
    paths: Iterable[str | Path], *, quiet: bool = False, known: Container[Path] = ()
) -> list[Path]:
    """Return the named files and the media below the named folders, each once.

    A named file is taken whatever its ending. A folder that cannot be listed is returned
    itself, so that reading it fails and the user is told. One warning counts the files that are
    neither media nor sidecars, unless `quiet`, which is for a look ahead of the real listing.
    The `known` paths are only names, and are not looked for.
    """
    found: dict[Path, Path] = {}
    unknown: set[Path] = set()
    for path in map(as_path, paths):
        for file in (
            _walk(path, frozenset(), None) if path not in known and _is_folder(path) else [path]
        ):
            if file == path or is_media(file) or _is_folder(file):
                found.setdefault(file.absolute(), file)
            elif not _is_sidecar(file):
                unknown.add(file.absolute())
    if (passed_over := unknown - found.keys()) and not quiet:
        log.warning("passed over, as not known to be media: %s", _count_by_ending(passed_over))
    return list(found.values())


def is_media(path: Path) -> bool:
    return path.suffix.lower() in MEDIA_SUFFIXES


def is_hidden(path: Path) -> bool:
    return path.name.startswith(".") or path.name.lower() in _SYSTEM_FOLDERS


def _is_sidecar(path: Path) -> bool:
    return path.suffix.lower() in SIDECAR_SUFFIXES or path.name.lower() in _SIDECAR_NAMES


def _count_by_ending(files: Iterable[Path]) -> str:
    counts = Counter(sorted(file.suffix.lower() or "with no ending" for file in files))
    shown = counts.most_common(_MOST_ENDINGS_SHOWN)
    if others := counts.total() - sum(count for _, count in shown):
        shown.append(("with other endings", others))
    return ", ".join(f"{count} {ending}" for ending, count in shown)


def _is_folder(path: Path) -> bool:
    return os.path.isdir(path)  # noqa: PTH112 - unlike Path.is_dir, it never raises


def _walk(folder: Path, ancestors: frozenset[Path], linked: set[Path] | None) -> Iterator[Path]:
    """`linked` holds the folders seen below the outermost link, so each is entered once there."""
    real = folder.resolve()
    if linked is None and ancestors and folder.is_symlink():
        linked = set()
    if linked is not None:
        if real in linked:
            return
        linked.add(real)
    # A link to a folder above would bring in that folder's other branches too.
    if any(ancestor.is_relative_to(real) for ancestor in ancestors):
        return
    try:
        children = sorted(folder.iterdir())
    except OSError:
        yield folder
        return
    for child in children:
        if is_hidden(child):
            continue
        if _is_folder(child):
            yield from _walk(child, ancestors | {real}, linked)
        else:
            yield child
