import re
from collections.abc import Iterator
from pathlib import Path

from medsys.contracts.importers import Annotation, Importer
from medsys.errors import MedsysError
from medsys_plugins.importers.sidecars import named_after

# Audacity never groups digits, so a comma is a decimal mark.
_TIME = r"[-+]?(?:\d++(?:[.,]\d*+)?|[.,]\d++)(?:[eE][-+]?\d+)?"
_REGION = re.compile(rf'"?({_TIME})"?\s++"?({_TIME})"?(?:\s++(.*))?')
_AS_EXPORTED = re.compile(r"^\d+[.,]\d{6}\t\d+[.,]\d{6}\t", re.MULTILINE)
_QUOTED = re.compile(r'"((?:[^"]|"")*+)"')  # as a spreadsheet saves a cell


class AudacityImporter(Importer):
    """Label tracks exported from Audacity as text, named after their recording."""

    def recognises(self, head: str) -> bool:
        # Audacity exports an empty track as an empty file.
        first = head.strip().partition("\n")[0].strip()
        return not first or bool(_REGION.fullmatch(first) or _AS_EXPORTED.search(head))

    def read(self, path: Path) -> Iterator[Annotation]:
        recordings = named_after(path)
        with path.open(encoding="utf-8-sig") as file:
            for number, line in enumerate(map(str.strip, file), 1):
                # A backslash starts the frequencies of the label above.
                if not line or line.lstrip('"').startswith("\\"):
                    continue
                if not (region := _REGION.fullmatch(line)):
                    raise MedsysError(
                        f"{path}, line {number}: {line[:60]!r} is not a start and an end in "
                        "seconds and a label, separated by tabs"
                    )
                start, end = (float(time.replace(",", ".")) for time in region.group(1, 2))
                label = region[3] or ""
                if quoted := _QUOTED.fullmatch(label):
                    label = quoted[1].replace('""', '"')
                yield Annotation(f"line {number}", recordings, label, (start, end))
