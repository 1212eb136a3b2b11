"""For formats with a line per annotation and no header."""

import re
from collections.abc import Iterator

# No tool groups the digits of a time, so a comma is a decimal mark.
NUMBER = r"[-+]?(?:\d++(?:[.,]\d*+)?|[.,]\d++)(?:[eE][-+]?\d+)?"

_QUOTED = re.compile(r'"((?:[^"]|"")*+)"')


def to_float(number: str) -> float:
    """Return the value of a text that matches NUMBER."""
    return float(number.replace(",", "."))


def unquote(cell: str) -> str:
    """Return `cell` without the spaces and the quotes that a spreadsheet puts around it."""
    quoted = _QUOTED.fullmatch(cell.strip())
    return quoted[1].replace('""', '"') if quoted else cell.strip()


def numbered_lines(text: str, comments: tuple[str, ...] = ()) -> Iterator[tuple[str, str]]:
    """Yield the place and the text of each line that is not empty or a comment."""
    for number, line in enumerate(map(str.strip, text.split("\n")), 1):
        if line.strip('",;\t') and not line.startswith(comments):
            yield f"line {number}", line
