"""Finds the media file that a name recorded on another machine means."""

import os
import re
import unicodedata
from collections import defaultdict
from pathlib import Path, PureWindowsPath

from medsys.data.folders import MEDIA_SUFFIXES, find_media
from medsys.errors import MedsysError


class MediaNames:
    """The media under one folder, by name and by stem."""

    def __init__(self, folder: Path) -> None:
        self._files: dict[str, list[Path]] = defaultdict(list)
        for file in find_media([folder.resolve()]):
            for key in {_loose(file.name), _loose(file.stem)}:
                self._files[key].append(file)

    def find(self, name: str, source: Path) -> Path | None:
        """Return the file that the annotation file `source` calls `name`, if there is one."""
        recorded = PureWindowsPath(name)  # splits at both kinds of slash
        candidates = self._files.get(_loose(recorded.name), [])
        if not candidates and recorded.suffix.lower() in MEDIA_SUFFIXES:
            candidates = self._files.get(_loose(recorded.stem), [])
        if not candidates:
            return None
        beside = Path(os.path.normpath(source.resolve().parent / recorded.as_posix())).parent

        def closeness(file: Path) -> tuple[bool, int, bool]:
            folders = [[_loose(part) for part in path.parts[-2::-1]] for path in (file, recorded)]
            shared = len(os.path.commonprefix(folders))
            return file.parent == beside, shared, recorded.name in (file.name, file.stem)

        closest = max(map(closeness, candidates))
        best, *others = (file for file in candidates if closeness(file) == closest)
        if others:
            raise MedsysError(
                f"{source}: {recorded.name!r} could be {best} or {others[0]}; "
                "give a media folder that holds only one of them"
            )
        return best


def _loose(name: str) -> str:
    """Drop what file systems and upload forms change: case, Unicode form and punctuation."""
    name = unicodedata.normalize("NFC", name).casefold()
    return re.sub(r"[^-\w.]", "", name.strip().replace(" ", "_"))
