"""Cuts occurrences out into files of their own."""

import os
import re
from collections.abc import Sequence
from itertools import count
from pathlib import Path

from medsys.contracts.tracks import Segment
from medsys.errors import MediaError, MedsysError, UsageError
from medsys.execution.run import Run
from medsys.execution.watchdog import watchdog
from medsys.extraction.sources import Source
from medsys.storage.files import replacing

_LONGEST_PART_BYTES = 80
_RESERVED = re.compile(r"con|prn|aux|nul|(com|lpt)\d", re.IGNORECASE)  # devices on Windows


def check_folder(folder: Path) -> None:
    existing = next(one for one in (folder.absolute(), *folder.absolute().parents) if one.exists())
    if not existing.is_dir():
        raise UsageError(f"{existing} is a file, where a folder is needed")
    if not os.access(existing, os.W_OK):
        raise MedsysError(f"{folder}: cannot write in {existing}")


def cut_clips(
    run: Run, rows: Sequence[Segment], sources: Sequence[Source], folder: Path
) -> dict[Segment, Path]:
    """Write EVENT/RECORDING_START-END.mp4 or .wav. A name that is taken gains a number."""
    source_of = {str(source.path): source for source in sources}
    events = _distinct(sorted({row.event for row in rows}))
    taken: set[str] = set()
    tasks = []
    for row in rows:
        source = source_of[row.path]
        stem = f"{_safe(source.path.stem)}_{row.start:09.2f}-{row.end:09.2f}"
        ending = ".mp4" if source.has_picture else ".wav"
        for number in count(1):
            path = folder.absolute() / events[row.event] / f"{_numbered(stem, number)}{ending}"
            if str(path).casefold() not in taken and not os.path.lexists(path):
                break
        taken.add(str(path).casefold())
        tasks.append((source.location, row.start, row.end, path))
    folder.mkdir(parents=True, exist_ok=True)
    written = {}
    for result, row in zip(run.map("Cutting", _cut, None, tasks), rows, strict=True):
        if isinstance(result, MediaError):
            run.report(Path(row.path), f"no clip from {row.start:g} s: {result}", skipped=False)
        else:
            written[row] = result
    return written


def _cut(_: None, task: tuple[Path, float, float, Path]) -> Path:
    from medsys.media.cutting import cut

    location, start_s, end_s, path = task
    with watchdog.watching(), replacing(path, durable=False) as draft:
        cut(location, start_s, end_s, draft, watchdog.feed)
    return path


def _distinct(events: Sequence[str]) -> dict[str, str]:
    """Give each event a folder name of its own, even where letter case does not count."""
    names: dict[str, str] = {}
    for event in events:
        used = {name.casefold() for name in names.values()}
        choices = (_numbered(_safe(event), number) for number in count(1))
        names[event] = next(name for name in choices if name.casefold() not in used)
    return names


def _numbered(name: str, number: int) -> str:
    return name if number == 1 else f"{name}_{number}"


def _safe(text: str) -> str:
    name = re.sub(r"[^\w-]+", "_", text).encode()[:_LONGEST_PART_BYTES].decode(errors="ignore")
    name = name.strip("_-") or "unnamed"
    return f"{name}_" if _RESERVED.fullmatch(name) else name
