"""Keeps a command from losing its result, or the user's files."""

import os
from collections.abc import Iterable
from pathlib import Path

from medsys.data.folders import is_media
from medsys.errors import MedsysError, UsageError


def check_outputs(outputs: Iterable[Path | None], inputs: Iterable[Path | None] = ()) -> None:
    """Refuse, before any long work, an output that cannot be written or that is an input."""
    existing = [path for path in inputs if path and path.exists()]
    for path in filter(None, outputs):
        if path.is_dir():
            raise UsageError(f"{path} is a folder; name the file to write")
        if path.is_file() and (is_media(path) or any(map(path.samefile, existing))):
            raise UsageError(f"{path} is an input or a media file, so it is not overwritten")
        if not path.exists() or path.is_file():
            folder = next(parent for parent in path.resolve().parents if parent.exists())
            if not (folder.is_dir() and os.access(folder, os.W_OK)):
                raise MedsysError(f"{path}: cannot write in {folder}")
