"""The one way from a user's file to its text: any usual encoding, gzip, or a workbook's sheet."""

import gzip
import io
import math
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import TextIO

from medsys.data.workbooks import is_workbook, read_sheets
from medsys.errors import MedsysError

MAX_BYTES = 2 * 10**9

_BLOCK_BYTES = 2**24
# charset-normalizer's names with Python's, in order of preference.
_CODECS = {"utf_8": "utf-8-sig", "utf_16": "utf-16", "cp1252": "cp1252"}


def read_text(path: Path) -> str:
    """Return the text of the file at `path`, with every line ending in a plain newline."""
    with open_text(path) as file:
        return file.read()


def open_text(
    path: Path, *, newline: str | None = None, is_wanted: Callable[[str], bool] = bool
) -> TextIO:
    """Open UTF-8, UTF-16 or Windows-1252 text, or a workbook as tab-separated text.

    Args:
        path: The file. One that ends in `.gz` is unpacked.
        newline: As for `open`.
        is_wanted: Says, of the text of each sheet in a workbook, whether it is the one to read.

    Raises:
        MedsysError: The file cannot be read, is not text, or has several wanted sheets.
    """
    if is_workbook(path):
        return io.StringIO(_choose_sheet(path, is_wanted), newline)
    content = _read_bytes(path)
    return io.TextIOWrapper(io.BytesIO(content), _find_codec(content, path), newline=newline)


def _read_bytes(path: Path) -> bytes:
    too_large = MedsysError(f"{path}: over the limit of {MAX_BYTES / 10**9:g} GB of text")
    content = io.BytesIO()
    try:
        if path.stat().st_size > MAX_BYTES:
            raise too_large
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            while content.write(file.read(_BLOCK_BYTES)):
                if content.tell() > MAX_BYTES:
                    raise too_large
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise MedsysError(f"{path}: not a whole gzip file: {error}") from None
    except OSError as error:
        raise MedsysError(f"{path}: {error.strerror}") from None
    return content.getvalue()


def _find_codec(content: bytes, path: Path) -> str:
    from charset_normalizer import from_bytes

    # Its ranking is made for prose, and takes the UTF-8 of "5 °C" for Windows-1252. So it is asked
    # for every encoding that fits, however odd the text and whatever encoding it speaks of.
    fitting = from_bytes(
        content, cp_isolation=list(_CODECS), threshold=math.inf, preemptive_behaviour=False
    )
    match = min(fitting, key=lambda match: list(_CODECS).index(match.encoding), default=None)
    if match is None or "\0" in str(match):
        cause = "it holds NUL characters" if match else "it is not UTF-8, UTF-16 or Windows-1252"
        raise MedsysError(
            f'{path}: not text, as {cause}; save it as UTF-8 ("CSV UTF-8" in a spreadsheet)'
        )
    return _CODECS[match.encoding]


def _choose_sheet(path: Path, is_wanted: Callable[[str], bool]) -> str:
    sheets = read_sheets(path)
    wanted = {name: text for name, text in sheets.items() if is_wanted(text)} or sheets
    if len(wanted) > 1:
        raise MedsysError(
            f"{path}: the table could be on sheet {' or '.join(map(repr, wanted))}; "
            "hide the others, or save that one alone"
        )
    return next(iter(wanted.values()), "")
