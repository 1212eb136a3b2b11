import logging
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from medsys.contracts.importers import Annotation, Importer, Recording
from medsys.data.tables import Table, read_table
from medsys.errors import MedsysError
from medsys_plugins.importers.sidecars import named_after

_BEGIN, _END, _OFFSET = "begin time (s)", "end time (s)", "file offset (s)"
_LABEL_COLUMNS = ("annotation", "label", "species", "common name", "class", "call type")
# Raven's own columns: a measurement names its unit or one of these words.
_RAVENS_OWN = re.compile(
    r"\(.*\)|^(selection|view|channel|score|occupancy|begin .*|end .*|notes?|comments?|)$", re.I
)

log = logging.getLogger(__name__)


@dataclass
class RavenImporter(Importer):
    """Raven selection tables, of one recording or a sequence. `column` holds the labels."""

    column: str | None = None

    def recognises(self, head: str) -> bool:
        return bool(re.search(r"begin[ _]time[ _]\(s\)", head, re.IGNORECASE))

    def read(self, path: Path) -> Iterator[Annotation]:
        table = read_table(path, known=[_BEGIN, _END, "selection", "view", "channel"])
        begins, ends = table.seconds(_BEGIN), table.seconds(_END)
        labels = self._labels(table)
        files = table.optional("begin path", "begin file")
        starts = table.seconds(_OFFSET) if table.has(_OFFSET) else begins
        if len(set(files) - {""}) > 1 and not table.has(_OFFSET):
            raise MedsysError(
                f"{path}: its times run across several files; "
                "add the measurement 'File Offset (s)' in Raven and save it again"
            )
        for begin, end in (("begin file", "end file"), ("begin path", "end path")):
            if table.has(begin) and table.has(end) and table.texts(begin) != table.texts(end):
                log.warning("%s: selections that run into the next file count in their first", path)
                break

        # A selection has a row for each view and channel, not all of which need be filled in.
        fullest: dict[tuple[str, float, float], dict[tuple[str, str], int]] = {}
        for row, key in enumerate(zip(table.optional("selection"), begins, ends, strict=True)):
            fullest.setdefault(key, {}).setdefault((files[row], labels[row]), row)
        sidecar = named_after(path)
        for views in fullest.values():
            filled = max(sum(map(bool, cells)) for cells in views)
            for (file, label), row in views.items():
                if bool(file) + bool(label) < filled:
                    continue
                for column, times in ((_BEGIN, begins), (_END, ends), (_OFFSET, starts)):
                    if not np.isfinite(times[row]):
                        raise table.error(row, column, "the time is missing")
                yield Annotation(
                    f"line {table.lines[row]}",
                    (Recording(file),) if file else sidecar,
                    label,
                    (starts[row], starts[row] + (ends[row] - begins[row])),
                )

    def _labels(self, table: Table) -> list[str]:
        if self.column:
            return table.texts(self.column)
        usual = [name for name in _LABEL_COLUMNS if table.has(name) and any(table.texts(name))]
        added = [c for c in table.columns if not _RAVENS_OWN.search(c) and any(table.texts(c))]
        if len(choices := usual or added) > 1:
            raise MedsysError(
                f"{table.path}: the labels could be in {' or '.join(map(repr, choices))}; "
                "choose with --set column=NAME"
            )
        return table.optional(*choices)
