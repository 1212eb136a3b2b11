import csv
import math
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from medsys.contracts.importers import Annotation, Importer, Recording
from medsys.data.columns import LABEL, PATH, find_column, squeeze
from medsys.data.folders import is_media
from medsys.data.labels import find_label_column, read_labels
from medsys.data.manifests import is_manifest_column
from medsys.data.media_names import named_after
from medsys.data.tables import MAX_TITLE_LINES, read_table
from medsys.data.text import open_text
from medsys.data.times import read_times
from medsys.errors import MedsysError
from medsys_plugins.importers.lines import NUMBER, numbered_lines, to_float


class DcaseImporter(Importer):
    """DCASE's event lists: file, onset, offset and event label, with a header or without."""

    def recognises(self, head: str) -> bool:
        if head.lstrip().startswith(("{", "[", "<")):
            return False
        lines = [line for _, line in islice(numbered_lines(head), MAX_TITLE_LINES)]
        if any(map(_is_header, lines)):
            return True
        # Times and a label with tabs between them, and no file, are Audacity's labels.
        first = next((line for line in lines if not _names_file_alone(line)), "")
        return bool(_parse(first)) and ("\t" not in first or is_media(Path(_split(first)[0])))

    def read(self, path: Path) -> Iterator[Annotation]:
        with open_text(path, is_wanted=self.recognises) as file:
            lines = list(numbered_lines(file.read()))
        if lines and (_parse(lines[0][1]) or _names_file_alone(lines[0][1])):
            return _read_bare(path, lines)
        return _read_headed(path)


def _read_headed(path: Path) -> Iterator[Annotation]:
    table = read_table(path, known=is_manifest_column)
    file_column, times = find_column(table, PATH), read_times(table)
    has_labels = times is None or find_column(table, LABEL)  # with neither, it is no list
    labels = read_labels(table, find_label_column(table)) if has_labels else [("",)] * len(table)
    files = table.texts(file_column) if file_column else [""] * len(table)
    if not len(table):
        yield Annotation("line 1", named_after(path), None)
    for row, (file, label) in enumerate(zip(files, labels, strict=True)):
        if file_column and not file:
            raise table.error(row, file_column, "it is empty")
        times_s = None
        if times and not (math.isnan(times.starts_s[row]) and math.isnan(times.ends_s[row])):
            times_s = times.starts_s[row], times.ends_s[row]
            if math.isnan(sum(times_s)):
                column = times.start_column if math.isnan(times_s[0]) else times.end_column
                raise table.error(row, column, "the time is missing")
        place = f"line {table.lines[row]}"
        recordings = (Recording(file),) if file else named_after(path)
        if not (times_s or any(label)):
            yield Annotation(place, recordings, None)
        else:
            yield from (Annotation(place, recordings, event, times_s) for event in label or [""])


def _read_bare(path: Path, lines: list[tuple[str, str]]) -> Iterator[Annotation]:
    sidecar = named_after(path)
    for place, line in lines:
        if event := _parse(line):
            file, times_s, label = event
            yield Annotation(place, (Recording(file),) if file else sidecar, label, times_s)
        elif _names_file_alone(line):
            yield Annotation(place, (Recording(_split(line)[0]),), None)
        else:
            raise MedsysError(
                f"{path}, {place}: {line[:60]!r} is not a file, an onset, an offset and a label"
            )


def _parse(line: str) -> tuple[str, tuple[float, float], str] | None:
    """Return the file, times and label of `[file, [scene,]] onset, offset, label, ...`."""
    cells = _split(line)
    for at in range(min(3, len(cells) - 2)):
        onset, offset, label = cells[at : at + 3]
        if re.fullmatch(NUMBER, onset) and re.fullmatch(NUMBER, offset):
            return cells[0] if at else "", (to_float(onset), to_float(offset)), label
    return None


def _names_file_alone(line: str) -> bool:
    file, *others = _split(line)
    return is_media(Path(file)) and not any(others)


def _is_header(line: str) -> bool:
    names = set(map(squeeze, _split(line)))
    return {"onset", "offset"} <= names or {"filename", "eventlabels"} <= names


def _split(line: str) -> list[str]:
    delimiter = next((mark for mark in "\t;" if mark in line), ",")
    line = line[: csv.field_size_limit()]
    cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
    return [cell.strip() for cell in cells] or [""]
