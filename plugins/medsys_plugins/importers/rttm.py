import re
from collections.abc import Iterator
from pathlib import Path

from medsys.contracts.importers import Annotation, Importer, Recording
from medsys.data.text import read_text
from medsys.errors import MedsysError
from medsys_plugins.importers.lines import NUMBER, numbered_lines, to_float

# The fields are: type, file, channel, onset, duration, orthography, subtype, name, and scores.
_RECORD = re.compile(
    rf"(?P<type>\S+)\s+(?P<file>.+?)\s+\S+\s+(?P<onset>{NUMBER})\s+(?P<duration>{NUMBER})"
    rf"\s+\S+\s+(?P<subtype>\S+)\s+(?P<name>.+?)(?:\s+(?:<NA>|{NUMBER})){{0,2}}"
)
_LABEL_FIELDS = {"SPEAKER": "name", "NON-SPEECH": "subtype", "NON-LEX": "subtype"}
_TRANSCRIPT_TYPES = (
    "SPKR-INFO", "SEGMENT", "NOSCORE", "NO_RT_METADATA", "LEXEME", "FILLER", "EDIT", "IP", "SU",
    "CB", "A/P",
)  # fmt: skip
_COMMENTS = (";;", "#")


class RttmImporter(Importer):
    """NIST's Rich Transcription Time Marked files: speakers' turns, and sounds besides speech."""

    def recognises(self, head: str) -> bool:
        _, first = next(numbered_lines(head, _COMMENTS), ("", ""))
        fields = first.split()
        return len(fields) >= 8 and fields[0] in (*_LABEL_FIELDS, *_TRANSCRIPT_TYPES)

    def read(self, path: Path) -> Iterator[Annotation]:
        for place, line in numbered_lines(read_text(path), _COMMENTS):
            if line.split()[0] in _TRANSCRIPT_TYPES:
                continue
            record = _RECORD.fullmatch(line)
            if not record or record["type"] not in _LABEL_FIELDS:
                raise MedsysError(
                    f"{path}, {place}: {line[:60]!r} is not an RTTM record, "
                    "such as 'SPEAKER talk 1 1.5 2.0 <NA> <NA> ann <NA> <NA>'"
                )
            label = record[_LABEL_FIELDS[record["type"]]]
            onset_s = to_float(record["onset"])
            yield Annotation(
                place,
                (Recording(record["file"]),),
                "" if label == "<NA>" else label,
                (onset_s, onset_s + to_float(record["duration"])),
            )
