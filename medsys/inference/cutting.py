"""Cuts occurrences out into files of their own."""

import os
import re
from collections.abc import Sequence
from itertools import count
from pathlib import Path

from medsys.contracts.tracks import Segment
from medsys.errors import KeptResultError
from medsys.execution.run import Run
from medsys.execution.watchdog import watchdog
from medsys.extraction.sources import Source
from medsys.storage import ledger
from medsys.storage.guard import Output, writing

_LONGEST_PART_BYTES = 80
_RESERVED = re.compile(r"con|prn|aux|nul|(com|lpt)\d", re.IGNORECASE)  # devices on Windows


def cut_clips(
    run: Run, rows: Sequence[Segment], sources: Sequence[Source], folder: Path
) -> dict[Segment, Path]:
    """Write EVENT/RECORDING_START-END.mp4 or .wav, and replace nothing.

    A clip that an earlier run cut is used again. A name that another file has gains a number.
    """
    source_of = {str(source.path): source for source in sources}
    events = _distinct(sorted({row.event for row in rows}))
    taken: set[str] = set()
    clips, waiting = {}, []
    for row in rows:
        source = source_of[row.path]
        stem = f"{_safe(source.path.stem)}_{row.start:09.2f}-{row.end:09.2f}"
        ending = ".mp4" if source.has_picture else ".wav"
        origin = f"{source.digest} {row.start} {row.end}"
        for number in count(1):
            path = folder.absolute() / events[row.event] / f"{_numbered(stem, number)}{ending}"
            is_free = not os.path.lexists(path)
            if str(path).casefold() not in taken and (is_free or ledger.is_recorded(path, origin)):
                break
        taken.add(str(path).casefold())
        clips[row] = path
        if is_free:
            waiting.append((row, Output(path, "media", origin)))
    folder.mkdir(parents=True, exist_ok=True)
    tasks = [(source_of[row.path].location, row.start, row.end, clip) for row, clip in waiting]
    for failure, (row, _) in zip(run.map("Cutting", _cut, None, tasks), waiting, strict=True):
        if failure:
            run.report(Path(row.path), f"no clip from {row.start:g} s: {failure}", skipped=False)
            clips.pop(row, None)
    return clips


def free_clip_path(folder: Path, event: str, name: str, ending: str) -> Path:
    """Return EVENT/NAME in a `folder`, with a number if that name is taken."""
    (folder := folder / _safe(event)).mkdir(parents=True, exist_ok=True)
    paths = (folder / f"{_numbered(_safe(name), number)}{ending}" for number in count(1))
    return next(path for path in paths if not os.path.lexists(path))


def _cut(_: None, task: tuple[Path, float, float, Output]) -> str | None:
    """Return why the clip is not in its place, if it is not."""
    from medsys.media.cutting import cut

    location, start_s, end_s, output = task
    try:
        with writing(output) as draft, watchdog.watching():
            cut(location, start_s, end_s, draft, watchdog.feed)
    except KeptResultError as error:
        return str(error)
    return None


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
