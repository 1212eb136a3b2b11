"""Writes occurrences for spreadsheets, players and annotation tools."""

import html
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from medsys.contracts.tracks import Segment
from medsys.data.cells import protect
from medsys.data.folders import find_media
from medsys.data.outputs import check_outputs, write_each
from medsys.data.paths import below_common_folder
from medsys.errors import UsageError, unknown_name
from medsys.storage.files import as_path
from medsys.storage.guard import Output, as_output, writing
from medsys.storage.kinds import PHOTO_SUFFIXES

Bands = Mapping[str, tuple[float, float]]

ENDINGS = {
    "csv": ".csv",
    "json": ".json",
    "raven": ".selections.txt",
    "audacity": ".txt",
    "webvtt": ".vtt",
}
ONE_RECORDING = ("audacity", "webvtt")
"""These formats cannot name a recording, so each needs a file of its own."""

_RAVEN_COLUMNS = (
    "Selection", "View", "Channel", "Begin Time (s)", "End Time (s)", "Low Freq (Hz)",
    "High Freq (Hz)", "Begin Path", "File Offset (s)", "Annotation", "Score",
)  # fmt: skip


class Recording(NamedTuple):
    """A file that was searched, whether or not anything was found in it."""

    path: str
    duration_s: float
    sample_rate_hz: int


def choose_format(name: str | None, path: str | Path | None) -> str:
    """Return the format that is named, or else the one that the path's ending stands for."""
    if name is None:
        ending = Path(path or "").name.lower()
        return next((known for known in ENDINGS if ending.endswith(ENDINGS[known])), "csv")
    if name not in ENDINGS:
        raise unknown_name("format", name, ENDINGS)
    return name


def planned_outputs(name: str | None, path: Path | None, media: Sequence[Path]) -> list[Output]:
    """Return the files that `write` will make of `media`, which has not been read yet."""
    name = choose_format(name, path)
    listed = find_media(media, quiet=True) if name in ONE_RECORDING else []
    files = [str(file) for file in listed if file.suffix.lower() not in PHOTO_SUFFIXES]
    return list(_targets(name, path, files)) or ([as_output(path)] if path else [])


def _targets(name: str, path: str | Path | None, media: Sequence[str]) -> dict[Output, str]:
    """Return the file for each recording if `path` is to be a folder of them; else nothing."""
    target = as_path(path or "")
    folder = path is not None and (target.is_dir() or not (target.exists() or target.suffix))
    if name not in ONE_RECORDING or not media or (len(media) == 1 and not folder):
        return {}
    if not folder:
        raise UsageError(
            f"a {name} file describes one recording, and there are {len(media)}; "
            f"give --format {name} -o FOLDER for a file each"
        )
    return dict(zip(mirror(target, media, ENDINGS[name]), media, strict=True))


def mirror(folder: str | Path, media: Sequence[str | Path], ending: str) -> list[Output]:
    """Return a file in `folder` for each recording, laid out like them so that none is shared."""
    if not media:
        return []
    names = below_common_folder([Path(os.path.normpath(Path(one).absolute())) for one in media])
    if len({str(one.with_suffix("")).casefold() for one in names}) == len(names):
        names = [one.with_suffix("") for one in names]
    return [
        Output(as_path(folder) / f"{name}{ending}", origin=os.path.realpath(recording))
        for name, recording in zip(names, media, strict=True)
    ]


def write(
    name: str,
    path: str | Path | None,
    rows: Sequence[Segment],
    recordings: Sequence[Recording],
    bands_hz: Bands,
) -> None:
    """Write labels to `path`, or to standard output if it is None."""
    by_path: dict[str, list[Segment]] = {recording.path: [] for recording in recordings}
    for row in sorted(rows, key=lambda row: (row.start, row.end)):
        by_path[row.path].append(row)
    if name == "raven":
        _write_lines(path, _raven(by_path, recordings, bands_hz))
        return
    lines: Callable[[list[Segment]], Iterator[str]] = _webvtt if name == "webvtt" else _audacity
    if files := _targets(name, path, list(by_path)):
        check_outputs(files)
        write_each(partial(_write_lines, file, lines(by_path[one])) for file, one in files.items())
    else:
        _write_lines(path, lines(next(iter(by_path.values()), [])))


def _write_lines(path: str | Path | Output | None, lines: Iterable[str]) -> None:
    text = "".join(f"{line}\n" for line in lines).encode(errors="backslashreplace")
    if path is None:
        sys.stdout.write(text.decode())
        return
    with writing(as_output(path)) as draft:
        draft.write_bytes(text)


def _webvtt(rows: list[Segment]) -> Iterator[str]:
    yield "WEBVTT"
    for row in rows:
        yield f"\n{_clock(row.start)} --> {_clock(row.end)}"
        yield html.escape(_one_line(row.event), quote=False)


def _audacity(rows: list[Segment]) -> Iterator[str]:
    for row in rows:
        yield f"{row.start:.6f}\t{row.end:.6f}\t{_one_line(row.event)}"


def _raven(
    by_path: dict[str, list[Segment]], recordings: Sequence[Recording], bands_hz: Bands
) -> Iterator[str]:
    """Times run on from one recording into the next, as in Raven's file sequences."""
    yield "\t".join(_RAVEN_COLUMNS)
    number, before_s = 0, 0.0
    for recording in recordings:
        whole_hz = 0, max(recording.sample_rate_hz / 2, 1)  # readers want one, even with no sound
        for row in by_path[recording.path]:
            number += 1
            low_hz, high_hz = bands_hz.get(row.event, whole_hz)
            cells = (
                number, "Spectrogram 1", 1, f"{before_s + row.start:.6f}",
                f"{before_s + row.end:.6f}", f"{low_hz:.1f}", f"{high_hz:.1f}",
                _cell(str(Path(row.path).absolute())), f"{row.start:.6f}", _cell(row.event),
                f"{row.probability:.4f}",
            )  # fmt: skip
            yield "\t".join(map(str, cells))
        before_s += recording.duration_s


def _cell(text: str) -> str:
    text = protect(_one_line(text))
    return '"' + text.replace('"', '""') + '"' if text.startswith('"') else text


def _one_line(text: str) -> str:
    return " ".join(text.replace("\t", " ").splitlines())


def _clock(time_s: float) -> str:
    minutes, milliseconds = divmod(round(time_s * 1000), 60_000)
    return f"{minutes // 60:02}:{minutes % 60:02}:{milliseconds / 1000:06.3f}"
