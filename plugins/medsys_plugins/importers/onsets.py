import re
from collections.abc import Iterator
from pathlib import Path

from medsys.contracts.importers import Annotation, Importer
from medsys.data.media_names import named_after
from medsys.data.text import read_text
from medsys.errors import MedsysError
from medsys_plugins.importers.lines import NUMBER, numbered_lines, to_float, unquote

_ONSET = re.compile(rf'"?({NUMBER})"?(?:[\s,;]++([^\t]*+))?')
_STARTS_WITH_NUMBER = re.compile(rf'"?{NUMBER}"?(?:[\s,;]|$)')
_HEADER = re.compile(r'"?(onset|time)s?[ _]*(\(?s(ec|econds)?\)?)?"?([\t,;][^\t,;]*)?', re.I)
_LINES_TO_RECOGNISE = 20


class OnsetsImporter(Importer):
    """A time in seconds on each line, and perhaps a label, in a file named after its recording."""

    def recognises(self, head: str) -> bool:
        onsets = [_ONSET.fullmatch(line) for _, line in _onset_lines(head)[:_LINES_TO_RECOGNISE]]
        # A second number is more likely an end than a label.
        return bool(onsets) and all(
            onset and not _STARTS_WITH_NUMBER.match(onset[2] or "") for onset in onsets
        )

    def read(self, path: Path) -> Iterator[Annotation]:
        recordings = named_after(path)
        if not (lines := _onset_lines(read_text(path))):
            yield Annotation("line 1", recordings, None)
        for place, line in lines:
            if not (onset := _ONSET.fullmatch(line)):
                raise MedsysError(
                    f"{path}, {place}: {line[:60]!r} is not a time in seconds and a label"
                )
            time_s, label = to_float(onset[1]), unquote((onset[2] or "").rstrip(",;"))
            yield Annotation(place, recordings, label, (time_s, time_s), is_onset=True)


def _onset_lines(text: str) -> list[tuple[str, str]]:
    lines = numbered_lines(text, comments=("#",))
    return [(place, line) for place, line in lines if not _HEADER.fullmatch(line)]
