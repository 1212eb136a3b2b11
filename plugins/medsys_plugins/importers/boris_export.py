"""Reads the tables that BORIS exports: aggregated events and tabular events."""

import logging
import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

import numpy as np

from medsys.contracts.importers import Annotation, Omission
from medsys.data.cells import compose
from medsys.data.tables import Table, read_table
from medsys.data.text import open_text
from medsys.errors import MedsysError
from medsys_plugins.importers.boris_timeline import (
    Clip,
    Keystroke,
    omit,
    pair_up,
    place_on,
    playlist,
)

_OFFSET, _LENGTHS = "time offset (s)", "media duration (s)"
_FILES = ("media file name", "media file path", "media file")
_A_DATE_S = 1e8  # later times are dates, counted from 1970
_STATUSES = ("START", "STOP", "POINT")

log = logging.getLogger(__name__)


def read_export(path: Path) -> Iterator[Annotation | Omission]:
    table = read_table(path, known=["behavior", "subject", "time", "start (s)", "stop (s)"])
    return _read_aggregated(table) if table.has("start (s)") else _read_tabular(table)


def _read_aggregated(table: Table) -> Iterator[Annotation | Omission]:
    behaviours, kinds = table.texts("behavior"), table.optional("behavior type")
    starts, stops = table.seconds("start (s)"), table.seconds("stop (s)")
    for clips, rows in _observations(table, starts):
        for row in rows:
            stop = starts[row] if kinds[row].upper() == "POINT" else stops[row]
            if stop < starts[row]:
                raise table.error(row, "stop (s)", "it is before the start")
            yield from place_on(
                clips, f"line {table.lines[row]}", behaviours[row], starts[row], stop
            )


def _read_tabular(table: Table) -> Iterator[Annotation | Omission]:
    times = table.seconds("time")
    places = [f"line {line}" for line in table.lines]
    statuses = table.parsed(
        "behavior type" if table.has("behavior type") else "status", _status, object
    )
    modifiers = [table.texts(c) for c in table.columns if c.lower().startswith("modifier")]
    actors = zip(table.optional("subject"), *modifiers, strict=True)
    strokes = list(map(Keystroke, times, places, table.texts("behavior"), actors, statuses))
    for clips, rows in _observations(table, times):
        yield from (
            omit(clips, places[row], "it has no time") for row in rows if np.isnan(times[row])
        )
        yield from pair_up((strokes[row] for row in rows if not np.isnan(times[row])), clips)


def _status(text: str) -> str:
    if text.upper() not in _STATUSES:
        raise ValueError("is not START, STOP or POINT")
    return text.upper()


def _observations(table: Table, times: np.ndarray) -> Iterator[tuple[list[Clip], list[int]]]:
    """Yield each observation's media and rows."""
    members = defaultdict(list)
    for row, name in enumerate(table.optional("observation id")):
        members[compose(name)].append(row)
    sources, files = table.optional("source"), table.optional(*_FILES)
    lengths, kinds = table.optional(_LENGTHS), table.optional("observation type")
    offsets = table.seconds(_OFFSET) if table.has(_OFFSET) else _offsets_above(table)
    for rows in members.values():
        first = rows[0]
        if re.search("live|picture|image", kinds[first], re.IGNORECASE):
            yield [], rows
            continue
        offset_s = offsets[first]
        if not np.isfinite(offset_s):
            raise table.error(first, _OFFSET, "the offset is missing")
        if times[first] - offset_s > _A_DATE_S:
            raise _needs_project(table)
        if sources[first]:  # such as "player #1:a.mp4;b.mp4|player #2:c.mp4"
            players = re.split(r"(?:^|[| ])player #\d+: ?|\|", sources[first])
            names, *others = [player.split(";") for player in players if player] or [[""]]
        else:
            names, others = list(dict.fromkeys(files[row] for row in rows)), []
        texts = lengths[first].partition("|")[0].split(";")[: len(names) - 1]
        if len(texts) < len(names) - 1 or not all(re.fullmatch(r"\d+(\.\d*)?", t) for t in texts):
            raise _needs_project(table)
        yield playlist(names, list(map(float, texts)), offset_s, tuple(chain(*others))), rows


def _offsets_above(table: Table) -> np.ndarray:
    """Return the time offset that older versions write above the header, if at all."""
    with open_text(table.path, is_wanted=lambda sheet: "behavior" in sheet.lower()) as file:
        text = file.read()
    if len(re.findall(r"^\W?Player #1\b", text, re.MULTILINE)) > 1:
        raise _needs_project(table)
    stated = re.search(r'^"?Time offset \(s\)"?[,;\t]"?(-?\d+(?:[.,]\d+)?)', text, re.MULTILINE)
    if not stated:
        log.warning(
            "%s: this export records no time offset or list of media, so times are taken as they "
            "stand; if its observations have either, import the project file",
            table.path,
        )
    return np.full(len(table), float(stated[1].replace(",", ".")) if stated else 0.0)


def _needs_project(table: Table) -> MedsysError:
    return MedsysError(
        f"{table.path}: this export does not record when each media file starts; "
        "import the project file"
    )
