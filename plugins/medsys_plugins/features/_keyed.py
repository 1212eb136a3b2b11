"""Finds a media file in a list of paths that was written elsewhere."""

import os
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

from medsys.data.cells import compose
from medsys.errors import MedsysError


class PathRows:
    """Row numbers of the paths that a file lists, relative to its folder. None need exist."""

    def __init__(self, file: Path, paths: Iterable[str]) -> None:
        self._paths: list[str] = []
        self._rows: dict[str, int] = {}
        folder = file.absolute().parent
        for row, path in enumerate(paths):
            if not path:
                raise MedsysError(f"{file}: item {row + 1} has no path")
            self._paths.append(str(folder / path))
            if self._rows.setdefault(_key(self._paths[-1]), row) != row:
                raise MedsysError(f"{file}: {path} is listed twice")
        if not self._paths:
            raise MedsysError(f"{file}: it lists no paths")

    def get(self, path: Path) -> int | None:
        row = self._rows.get(_key(path))
        return self._real_rows.get(_key(os.path.realpath(path))) if row is None else row

    @cached_property
    def _real_rows(self) -> dict[str, int]:
        """For paths that reach the same file through other links."""
        return {_key(os.path.realpath(path)): row for row, path in enumerate(self._paths)}


def _key(path: str | Path) -> str:
    """Return a path in one form, whether Windows, macOS or Linux wrote it."""
    return compose(os.path.normpath(str(path).replace("\\", "/")))
