"""Reads each file of a growing folder once it is complete, and remembers that across restarts."""

import json
import logging
import os
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import batched
from pathlib import Path
from typing import Any, NamedTuple

from medsys.data.folders import find_media
from medsys.errors import UnreadableError
from medsys.inference.occurrences import locate
from medsys.model.schema import model_state
from medsys.storage.cache import cache_key
from medsys.storage.files import state_folder
from medsys.storage.state import digest
from medsys.watching.sightings import Report, Sighting, Watch

log = logging.getLogger(__name__)

QUIET_S = 10.0
"""A file that has not changed for so long is taken to be complete."""

_FILES_AT_ONCE = 16
_LOOK_EVERY_S = 1.0


class _Read(NamedTuple):
    size: int
    modified_ns: int
    last_end_s: float
    """Of the occurrences reported, so that a file which grows after all repeats none."""


class _Ledger:
    """The files of one folder that one model has read. Lines are only ever added."""

    def __init__(self, folder: Path, watch: Watch) -> None:
        key = cache_key(str(folder.resolve()), digest(model_state(watch.model)))
        self._path = state_folder() / "watched" / f"{key}.jsonl"
        self._path.parent.mkdir(parents=True, exist_ok=True)
        self._path.touch(0o600)
        self.files: dict[str, _Read] = {}
        for line in self._path.read_text().splitlines():
            with suppress(ValueError):  # a power cut may have torn it
                name, *facts = json.loads(line)
                self.files[name] = _Read(*facts)

    def keep(self, name: str, read: _Read) -> None:
        with self._path.open("a") as file:
            file.write(f"\n{json.dumps([name, *read])}")


def follow_folder(watch: Watch, folder: Path, **options: Any) -> Iterator[Report]:
    """Yield the occurrences in a folder's files until stopped; `options` are those of `locate`.

    The folder is listed again and again, since network shares tell of no changes.
    """
    ledger, pause_s = _Ledger(folder, watch), 0.0
    log.info("Watching %s", folder)
    while not watch.stop.wait(pause_s):
        began_s = time.monotonic()
        ready = sorted(_complete(folder, ledger, watch.clips), key=lambda pair: pair[1].modified_ns)
        pause_s = max(_LOOK_EVERY_S, 10 * (time.monotonic() - began_s))
        for batch in batched(ready, _FILES_AT_ONCE, strict=False):
            if not watch.stop.is_set():
                yield from _read(watch, folder, dict(batch), ledger, options)


def _complete(folder: Path, ledger: _Ledger, clips: Path | None) -> Iterator[tuple[Path, _Read]]:
    for path in find_media([folder], quiet=True):
        with suppress(OSError):  # a recorder deletes its oldest files
            status, before = path.stat(), ledger.files.get(os.path.relpath(path, folder))
            now = _Read(status.st_size, status.st_mtime_ns, 0.0)
            if (before and before[:2] == now[:2]) or not path.is_file():
                continue
            # A copy keeps its original's time, but not that of the last change of status.
            age_s = min(abs(time.time() - t) for t in (status.st_ctime, status.st_mtime))
            if age_s > QUIET_S and not (clips and path.resolve().is_relative_to(clips.resolve())):
                yield (
                    path,
                    now._replace(last_end_s=before.last_end_s)
                    if before and before.size < now.size
                    else now,
                )


def _read(
    watch: Watch, folder: Path, files: dict[Path, _Read], ledger: _Ledger, options: dict[str, Any]
) -> Iterator[Report]:
    found = None
    with suppress(UnreadableError):  # each has been named, and is tried again if it changes
        found = locate(watch.model, list(files), clips=watch.clips, **options)
    for path, read in files.items():
        rows = [
            row
            for row in found or ()
            if row.path == str(path) and (row.start + row.end) / 2 > read.last_end_s
        ]
        for row in rows:
            assert found is not None
            clip = found.clips.get(row)
            yield Sighting(*row, *found.times(row), str(folder), str(clip) if clip else None)
        name = os.path.relpath(path, folder)
        ledger.files[name] = read = read._replace(
            last_end_s=max([read.last_end_s, *(row.end for row in rows)])
        )
        yield partial(ledger.keep, name, read)
