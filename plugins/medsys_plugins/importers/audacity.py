import re
from dataclasses import replace
from pathlib import Path

from medsys.contracts.importers import Annotation, Importer
from medsys.data.media_names import named_after
from medsys.data.text import read_text
from medsys.errors import MedsysError
from medsys_plugins.importers.lines import NUMBER, numbered_lines, to_float, unquote

_PAIR = rf'"?({NUMBER})"?\s++"?({NUMBER})"?'
# The label ends at a tab, after which BirdNET writes its confidence.
_REGION = re.compile(rf"{_PAIR}(?:\s++([^\t]*+).*)?")
_BAND = re.compile(rf'"?\\"?\s++{_PAIR}[\s"]*')
_AS_EXPORTED = re.compile(r"^\d+[.,]\d{6}\t\d+[.,]\d{6}\t", re.MULTILINE)


class AudacityImporter(Importer):
    """Label tracks exported from Audacity as text, named after their recording."""

    def recognises(self, head: str) -> bool:
        _, first = next(numbered_lines(head), ("", ""))
        return bool(_REGION.fullmatch(first) or _AS_EXPORTED.search(head))

    def read(self, path: Path) -> list[Annotation]:
        recordings = named_after(path)
        annotations: list[Annotation] = []
        for place, line in numbered_lines(read_text(path)):
            if region := _REGION.fullmatch(line):
                times_s = to_float(region[1]), to_float(region[2])
                annotations.append(Annotation(place, recordings, unquote(region[3] or ""), times_s))
            elif annotations and (band := _BAND.fullmatch(line)):
                # These are the frequencies of the label above, and -1 is one that was not set.
                low, high = (hz if hz >= 0 else None for hz in map(to_float, band.groups()))
                annotations[-1] = replace(annotations[-1], low_hz=low, high_hz=high)
            else:
                raise MedsysError(
                    f"{path}, {place}: {line[:60]!r} is not a start and an end in "
                    "seconds and a label, separated by tabs"
                )
        return annotations or [Annotation("line 1", recordings, None)]
