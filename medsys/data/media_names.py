"""Finds the media file that a name recorded on another machine means."""

import os
import re
from collections import defaultdict
from itertools import takewhile
from pathlib import Path, PureWindowsPath

from medsys.contracts.importers import Recording
from medsys.data.cells import fold_name
from medsys.data.folders import find_media
from medsys.errors import MedsysError
from medsys.storage.kinds import MEDIA_SUFFIXES

_TOOL_ENDING = re.compile(
    r"([-_. ](labels?|annotations?|selections?|audacity|onsets?|class|events)"
    r"|\.(table\.\d|band\.limited|birdnet).*)$",
    re.IGNORECASE,
)


def named_after(path: Path) -> tuple[Recording, ...]:
    """Return the recordings that the annotation file at `path` means, if it names none inside.

    They are its own name, then that name without what tools and people add to it.
    """
    stem = Path(path.stem).stem if path.suffix.lower() == ".gz" else path.stem
    stems = dict.fromkeys([stem, _TOOL_ENDING.sub("", stem) or stem])
    return tuple(Recording(str(path.resolve().parent / stem)) for stem in stems)


class MediaNames:
    """The media under one folder, by name and by stem."""

    def __init__(self, folder: Path) -> None:
        self.files = find_media([folder.resolve()])
        self._by_name: dict[str, list[Path]] = defaultdict(list)
        for file in self.files:
            name = fold_name(file.name)
            for key in {name, fold_name(file.stem), _as_uploaded(name)}:
                self._by_name[key].append(file)

    def find(self, name: str, source: Path) -> Path | None:
        """Return the file that the annotation file `source` calls `name`, if there is one."""
        files = self.closest(name, source)
        if len(files) > 1:
            raise MedsysError(
                f"{source}: {PureWindowsPath(name).name!r} could be {files[0]} or {files[1]}; "
                "give a media folder that holds only one of them"
            )
        return files[0] if files else None

    def closest(self, name: str, source: Path) -> list[Path]:
        """Return the files that best fit the `name` in the annotation file `source`."""
        recorded = PureWindowsPath(name)  # splits at both kinds of slash
        candidates = self._by_name.get(fold_name(recorded.name), [])
        if not candidates and recorded.suffix.lower() in MEDIA_SUFFIXES:
            candidates = self._by_name.get(fold_name(recorded.stem), [])
        beside = Path(os.path.normpath(source.resolve().parent / recorded.as_posix())).parent

        def closeness(file: Path) -> tuple[bool, int, bool]:
            folders = zip(file.parts[-2::-1], recorded.parts[-2::-1], strict=False)
            shared = sum(takewhile(bool, (fold_name(a) == fold_name(b) for a, b in folders)))
            return file.parent == beside, shared, recorded.name in (file.name, file.stem)

        best = max(map(closeness, candidates), default=None)
        return [file for file in candidates if closeness(file) == best]


def _as_uploaded(name: str) -> str:
    """Return the name as web forms store it, with no spaces and little punctuation."""
    return re.sub(r"[^-\w.]", "", name.replace(" ", "_"))
