"""Finds the media file that a name recorded on another machine means."""

import os
import re
from collections import defaultdict
from itertools import takewhile
from pathlib import Path, PureWindowsPath

from medsys.data.cells import fold_name
from medsys.data.folders import MEDIA_SUFFIXES, find_media
from medsys.errors import MedsysError


class MediaNames:
    """The media under one folder, by name and by stem."""

    def __init__(self, folder: Path) -> None:
        self._files: dict[str, list[Path]] = defaultdict(list)
        for file in find_media([folder.resolve()]):
            name = fold_name(file.name)
            for key in {name, fold_name(file.stem), _as_uploaded(name)}:
                self._files[key].append(file)

    def find(self, name: str, source: Path) -> Path | None:
        """Return the file that the annotation file `source` calls `name`, if there is one."""
        recorded = PureWindowsPath(name)  # splits at both kinds of slash
        candidates = self._files.get(fold_name(recorded.name), [])
        if not candidates and recorded.suffix.lower() in MEDIA_SUFFIXES:
            candidates = self._files.get(fold_name(recorded.stem), [])
        if not candidates:
            return None
        beside = Path(os.path.normpath(source.resolve().parent / recorded.as_posix())).parent

        def closeness(file: Path) -> tuple[bool, int, bool]:
            folders = zip(file.parts[-2::-1], recorded.parts[-2::-1], strict=False)
            shared = sum(takewhile(bool, (fold_name(a) == fold_name(b) for a, b in folders)))
            return file.parent == beside, shared, recorded.name in (file.name, file.stem)

        closest = max(map(closeness, candidates))
        best, *others = (file for file in candidates if closeness(file) == closest)
        if others:
            raise MedsysError(
                f"{source}: {recorded.name!r} could be {best} or {others[0]}; "
                "give a media folder that holds only one of them"
            )
        return best


def _as_uploaded(name: str) -> str:
    """Return the name as web forms store it, with no spaces and little punctuation."""
    return re.sub(r"[^-\w.]", "", name.replace(" ", "_"))
