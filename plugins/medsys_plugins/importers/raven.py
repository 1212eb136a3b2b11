import logging
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from unicodedata import normalize

import numpy as np

from medsys.contracts.importers import Annotation, Importer, Recording
from medsys.data.columns import Column, find_column, require_column, squeeze
from medsys.data.media_names import named_after
from medsys.data.tables import Table, read_table
from medsys.errors import MedsysError

# Scripts write these tables too, often without the units, and R turns brackets into dots.
_BEGIN = Column("begin time (s)", ("begintimes?",))
_END = Column("end time (s)", ("endtimes?",))
_OFFSET = Column("file offset (s)", ("fileoffsets?",))
_LOW = Column("low freq (hz)", ("lowfreq(uency)?(hz)?",))
_HIGH = Column("high freq (hz)", ("highfreq(uency)?(hz)?",))
_FILE = Column("begin path", ("beginpath", "beginfile"))

_LABEL_COLUMNS = ("annotation", "label", "species", "commonname", "class", "calltype")
# Raven's own columns: a measurement names its unit, or what it measures.
_RAVENS_OWN = re.compile(
    r"\(.*\)|^(selection|view|channel|score|confidence|occupancy|notes?|comments?|)$"
    r"|^(begin|end)[\W_]|(\b|_)(time|offset|freq|frequency|power|energy|entropy|amp|dur|bw)(\b|_)",
    re.IGNORECASE,
)

log = logging.getLogger(__name__)


@dataclass
class RavenImporter(Importer):
    """Raven selection tables, of one recording or a sequence. `column` holds the labels."""

    column: str | None = None

    def recognises(self, head: str) -> bool:
        pattern = r'(^|[\t,;|])[ "]*begin[ _.]?time([ _.]*\(?s[.)]?)?[ "]*([\t,;|]|$)'
        return bool(re.search(pattern, normalize("NFKC", head), re.IGNORECASE | re.MULTILINE))

    def read(self, path: Path) -> Iterator[Annotation]:
        table = read_table(path, known=_is_known)
        begin, end = require_column(table, _BEGIN), require_column(table, _END)
        offset = find_column(table, _OFFSET) or begin
        begins, ends, starts = map(table.seconds, (begin, end, offset))
        lows, highs = (_read_frequencies(table, column) for column in (_LOW, _HIGH))
        labels, files = self._read_labels(table), _read_files(table)
        if len(set(files) - {""}) > 1 and offset == begin:
            raise MedsysError(
                f"{path}: its times run across several files; "
                "add the measurement 'File Offset (s)' in Raven and save it again"
            )
        sidecar = named_after(path)
        if not len(table):
            yield Annotation("line 1", sidecar, None)
        codes = table.optional("species code")
        for row in _fullest_rows(table, begins, ends, files, labels):
            place = f"line {table.lines[row]}"
            recordings = (Recording(files[row]),) if files[row] else sidecar
            if labels[row] == codes[row] == "nocall":  # BirdNET's row for a file with no detection
                yield Annotation(place, recordings, None)
                continue
            for column, times in ((begin, begins), (end, ends), (offset, starts)):
                if not np.isfinite(times[row]):
                    raise table.error(row, column, "the time is missing")
            yield Annotation(
                place,
                recordings,
                labels[row],
                (starts[row], starts[row] + (ends[row] - begins[row])),
                low_hz=lows[row],
                high_hz=highs[row],
            )

    def _read_labels(self, table: Table) -> list[str]:
        if self.column:
            return table.texts(self.column)
        filled = [name for at, name in enumerate(table.columns) if any(table.texts(at))]
        usual = [name for name in filled if squeeze(name) in _LABEL_COLUMNS]
        added = [name for name in filled if not (_RAVENS_OWN.search(name) or _is_known(name))]
        if len(choices := usual or added) > 1:
            raise MedsysError(
                f"{table.path}: the labels could be in {' or '.join(map(repr, choices))}; "
                "choose with --set column=NAME"
            )
        return table.optional(*choices)


def _is_known(name: str) -> bool:
    columns = (_BEGIN, _END, _OFFSET, _LOW, _HIGH, _FILE)
    return name in ("selection", "view", "channel") or any(c.matches(name) for c in columns)


def _read_frequencies(table: Table, column: Column) -> list[float | None]:
    if not (name := find_column(table, column)):
        return [None] * len(table)
    return [None if np.isnan(hz) else hz for hz in table.numbers(name).tolist()]


def _read_files(table: Table) -> list[str]:
    for begin, end in (("begin file", "end file"), ("begin path", "end path")):
        if table.has(begin) and table.has(end) and table.texts(begin) != table.texts(end):
            log.warning(
                "%s: selections that run into the next file count in their first", table.path
            )
            break
    return table.optional(find_column(table, _FILE) or _FILE.name)


def _fullest_rows(
    table: Table, begins: np.ndarray, ends: np.ndarray, files: list[str], labels: list[str]
) -> Iterator[int]:
    """A selection has a row for each view and channel, not all of which need be filled in."""
    selections: dict[tuple[str, float, float], dict[tuple[str, str], int]] = {}
    for row, key in enumerate(zip(table.optional("selection"), begins, ends, strict=True)):
        selections.setdefault(key, {}).setdefault((files[row], labels[row]), row)
    for views in selections.values():
        filled = max(sum(map(bool, cells)) for cells in views)
        yield from (row for cells, row in views.items() if sum(map(bool, cells)) == filled)
