"""The one reader and writer of tables: manifests, score tables and detections."""

import csv
import logging
import os
import re
import sys
from array import array
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain, compress, islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, Self, TextIO, TypeGuard

import numpy as np
from numpy.typing import DTypeLike

from medsys.data import cells
from medsys.data.text import open_text
from medsys.errors import MedsysError, UsageError
from medsys.media.memory import InMemory, is_in_memory, name_each
from medsys.storage.files import as_path
from medsys.storage.guard import Inputs, Output, as_output, writing

if TYPE_CHECKING:
    import pandas


class Framed(Protocol):
    def to_frame(self) -> "pandas.DataFrame": ...


type TableSource = "str | Path | pandas.DataFrame | Framed"
"""A table's file, a DataFrame, or a result of medsys."""

MAX_COLUMNS = 100_000
MAX_LINE_LENGTH = 10_000_000
MAX_TITLE_LINES = 50

_DELIMITERS = ",;\t|"
_BLOCK_CELLS = 200_000
_JOINT = "\0"  # never in a table, so a column is kept as one compact string
_TOTALS = ("total", "totals", "grand total")
_END = "\0end"
_NEEDS_QUOTES = re.compile(r'[,;\t|"\r\n]')
# A cell whose mark cannot be a thousands separator.
_PROVES_MARK = {
    mark: re.compile(
        rf"\0 *+[-+\u2212]?+(?![1-9]\d{{0,2}}(?:[{mark}]\d{{3}})++[ %]*\0)"
        rf"[\d{other}:]*+[{mark}]\d++(?:[eE][-+]?\d+)?[ %]*+\0"
    )
    for mark, other in (".,", ",.")
}

log = logging.getLogger(__name__)


@dataclass(eq=False)
class Table:
    """A table's cells. A column is given by its name, in any letter case, or by its position."""

    path: Path
    columns: list[str]
    lines: np.ndarray = field(repr=False)
    _joined: list[str] = field(repr=False)
    _delimiter: str
    in_memory: dict[Path, InMemory] = field(default_factory=dict, repr=False)
    """The media that a DataFrame's cells held, by the names that stand in their place."""

    def __len__(self) -> int:
        return len(self.lines)

    def has(self, name: str) -> bool:
        return cells.fold_name(name) in self._positions

    def position(self, name: str | int) -> int:
        if isinstance(name, int):
            return name
        found = self._positions.get(cells.fold_name(name), [])
        if not found:
            shown = ", ".join(repr(column[:40]) for column in self.columns[:12])
            more = ", ..." if len(self.columns) > 12 else ""
            raise MedsysError(f"{self.path}: no column {name!r}; its columns are {shown}{more}")
        if len(found) > 1:
            raise MedsysError(
                f"{self.path}: columns {found[0] + 1} and {found[1] + 1} are both named {name!r}"
            )
        return found[0]

    def texts(self, name: str | int) -> list[str]:
        joined = self._joined[self.position(name)]
        texts = list(map(str.strip, joined.split(_JOINT)[1:-1]))
        return list(map(cells.unprotect, texts)) if "'" in joined else texts

    def optional(self, *names: str) -> list[str]:
        """Return the texts of the first of these columns that there is, or else empty cells."""
        return next((self.texts(name) for name in names if self.has(name)), [""] * len(self))

    def numbers(self, name: str | int) -> np.ndarray:
        """Return a column as floats, NaN where a cell is empty."""
        return self._floats(self.position(name), cells.parse_number)

    def seconds(self, name: str | int) -> np.ndarray:
        """Return a column of times such as 83.5, 1:23.5 or 0:01:23.5, NaN where empty."""
        return self._floats(self.position(name), cells.parse_seconds)

    def flags(self, name: str | int) -> np.ndarray:
        """Return a column of 1/0, yes/no or TRUE/FALSE as booleans."""
        return self.parsed(name, cells.parse_flag, bool)

    def parsed(self, name: str | int, parse: Callable[[str], Any], dtype: DTypeLike) -> np.ndarray:
        """Parse each distinct text of a column; a ValueError gains its line and column."""
        texts = self.texts(name)
        values = dict.fromkeys(texts)
        for text in values:
            try:
                values[text] = parse(text)
            except ValueError as cause:
                shown = repr(text[:60]) if text else "an empty cell"
                raise self.error(texts.index(text), name, f"{shown} {cause}") from None
        return np.fromiter(map(values.__getitem__, texts), dtype, len(texts))

    def select(self, mask: np.ndarray) -> Self:
        """Keep the rows where `mask` is true."""
        kept = [True, *mask.tolist(), True]  # a column begins and ends with a joint
        joined = [_JOINT.join(compress(column.split(_JOINT), kept)) for column in self._joined]
        return replace(self, lines=self.lines[mask], _joined=joined)

    def error(self, row: int, column: str | int, cause: str) -> MedsysError:
        """Return the error for one cell; `row` counts data rows from 0."""
        if isinstance(column, int) or self.has(column):
            column = self.columns[self.position(column)]
        return MedsysError(f"{self.path}, line {self.lines[row]}, column {column!r}: {cause}")

    @cached_property
    def _positions(self) -> dict[str, list[int]]:
        positions: dict[str, list[int]] = {}
        for position, column in enumerate(self.columns):
            positions.setdefault(cells.fold_name(column), []).append(position)
        return positions

    @cached_property
    def _marks(self) -> set[str]:
        return {mark for joined in self._joined for mark in _proven_marks(joined)}

    def _decimal_mark(self, joined: str) -> str | None:
        if "," not in joined and (self._delimiter == "," or "." not in joined):
            return "."
        usual = "," if self._delimiter == ";" and "," in joined else "."
        marks = _proven_marks(joined) or self._marks or {usual}
        return next(iter(marks)) if len(marks) == 1 else None

    def _floats(self, position: int, parse: Callable[[str, str | None], float]) -> np.ndarray:
        joined = self._joined[position]
        mark = self._decimal_mark(joined)
        if mark and "_" not in joined and (mark == "." or "." not in joined):
            texts = joined.replace(mark, ".").split(_JOINT)[1:-1]
            with suppress(ValueError):  # plain numbers need nothing more
                return np.array([float(text or "nan") for text in texts])
        return self.parsed(position, lambda text: parse(text, mark), float)


def read_table(source: TableSource, *, known: Collection[str] | Callable[[str], bool]) -> Table:
    """Read delimited text or a workbook, as a spreadsheet saves it.

    Args:
        source: The file. A DataFrame or a result is taken as it is.
        known: The expected columns' names in lower case, or a test for one. The row with most of
            them is the header, and a workbook's sheet with any of them is the table.

    Raises:
        MedsysError: The file cannot be read, or its rows do not fit its header.
    """
    if not is_path(source):
        return _from_memory(source)
    path = as_path(source)
    is_known = known if callable(known) else frozenset(known).__contains__

    def has_header(sheet: str) -> bool:
        head = sheet.split("\n", MAX_TITLE_LINES)[:MAX_TITLE_LINES]
        return any(header.known for header in _possible_headers(head, is_known, path))

    with open_text(path, newline="", is_wanted=has_header) as file:
        lines = _text_lines(file, path)
        head = list(islice(lines, MAX_TITLE_LINES))
        header = max(_possible_headers(head, is_known, path), key=_Header.rank, default=None)
        if header is None:
            raise MedsysError(f"{path}: no header row in the first {MAX_TITLE_LINES} lines")
        return _read_rows(chain(head[header.above :], lines), header.delimiter, header.above, path)


def is_path(source: object) -> TypeGuard[str | Path]:
    return isinstance(source, str | os.PathLike)


def name_of_table(source: TableSource) -> Path:
    """Return what messages call a table."""
    return as_path(source) if is_path(source) else Path(f"<{type(source).__name__}>")


def _from_memory(source: Any) -> Table:
    """Spell each cell as a file would, so that one set of rules reads both."""
    import pandas

    frame = source.to_frame() if hasattr(source, "records") else source
    if not (isinstance(frame, Mapping | pandas.DataFrame) or hasattr(frame, "to_pandas")):
        raise UsageError(f"a table is a file or a DataFrame, not {type(source).__name__}")
    frame = frame.to_pandas() if hasattr(frame, "to_pandas") else pandas.DataFrame(frame)
    if any(frame.index.names) and frame.columns.intersection(frame.index.names).empty:
        frame = frame.reset_index()
    joined, in_memory = [], dict[Path, InMemory]()
    for _, column in frame.items():
        values = column.dt.total_seconds() if column.dtype.kind == "m" else column
        texts = values.to_numpy(object, na_value=None).tolist()
        if column.dtype == object and (held := [one for one in texts if is_in_memory(one)]):
            names, media = name_each(held)
            named, in_memory = iter(names), in_memory | media
            texts = [next(named) if is_in_memory(one) else one for one in texts]
        joined.append(_JOINT.join(["", *map(_spell, texts), ""]))
    columns = [str(name).strip() for name in frame.columns] or [""]
    lines = np.arange(len(frame)) + 2  # as in the file that it would make
    return Table(name_of_table(source), columns, lines, joined or [_JOINT], ",", in_memory)


def _spell(value: Any) -> str:
    if isinstance(value, list | tuple | set | np.ndarray):
        return ";".join(map(_spell, value))
    if isinstance(value, float) and value.is_integer():  # a gap turns whole numbers into floats
        value = int(value)
    return "" if value is None else cells.protect(str(value)).replace(_JOINT, " ")


def write_table(
    path: str | Path | Output | None,
    header: Sequence[str],
    rows: Iterable[Iterable[Any]],
    inputs: Inputs = (),
) -> None:
    """Write a CSV file, or standard output if `path` is None. None and NaN become empty cells.

    It replaces none of the `inputs`, and no file of another kind.
    """
    lines = (",".join(map(_format, row)) + "\n" for row in chain([header], rows))
    if path is None:
        sys.stdout.writelines(lines)
        sys.stdout.flush()
        return
    with (
        writing(as_output(path), inputs) as draft,
        draft.open("w", encoding="utf-8", newline="") as file,
    ):
        file.writelines(lines)


def _format(value: Any) -> str:
    if isinstance(value, float | np.floating):
        return repr(float(value)) if value == value else ""
    if isinstance(value, int | np.integer | np.bool_):
        return str(int(value))
    text = "" if value is None else cells.protect(str(value))
    if not text.isascii():  # a file name need not be valid Unicode
        text = text.encode(errors="backslashreplace").decode()
    # Unlike csv.writer, this quotes every delimiter at which a spreadsheet might split the text.
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text


def _proven_marks(joined: str) -> set[str]:
    return {mark for mark, proof in _PROVES_MARK.items() if mark in joined and proof.search(joined)}


def _text_lines(file: TextIO, path: Path) -> Iterator[str]:
    while line := file.readline(MAX_LINE_LENGTH):
        if len(line) == MAX_LINE_LENGTH:
            raise MedsysError(f"{path}: a line is over the limit of {MAX_LINE_LENGTH:,} characters")
        yield line


class _Header(NamedTuple):
    delimiter: str
    above: int  # lines
    names: int
    known: int

    def rank(self) -> tuple[int, ...]:
        return self.known, self.names > 1, -self.above, self.names


def _possible_headers(
    head: list[str], is_known: Callable[[str], bool], path: Path
) -> Iterator[_Header]:
    for delimiter in _DELIMITERS:
        reader = csv.reader(head, delimiter=delimiter, skipinitialspace=True)
        above = 0
        with suppress(csv.Error):  # with the wrong delimiter, a wide row is one oversized cell
            for row in reader:
                if len(row) > MAX_COLUMNS:
                    raise MedsysError(f"{path}: over the limit of {MAX_COLUMNS:,} columns")
                if names := {cells.fold_name(name) for name in _names(row)} - {""}:
                    yield _Header(delimiter, above, len(names), sum(map(is_known, names)))
                above = reader.line_num


def _names(row: list[str]) -> list[str]:
    return [cells.unprotect(cell.removeprefix("\ufeff").strip()) for cell in row]


def _read_rows(lines: Iterable[str], delimiter: str, skipped: int, path: Path) -> Table:
    # An open quote swallows the closing line, which is how it is noticed.
    reader = csv.reader(chain(lines, [_END]), delimiter=delimiter, skipinitialspace=True)
    numbers, short_lines = array("q"), array("q")
    block: list[str] = []
    line = skipped + 1
    try:
        header = next(reader)
        columns = _names(header)
        while not columns[-1]:
            columns.pop()
        width, padding = len(columns), 0
        pieces: list[list[str]] = [[""] for _ in columns]

        def store_block() -> None:
            for position, piece in enumerate(pieces if block else []):
                piece.append(_JOINT.join(block[position::width]))
            block.clear()

        row, read = header, reader.line_num
        for row in reader:
            line, read = skipped + read + 1, reader.line_num
            if "".join(row).strip() in ("", "```") or row[-1].endswith(_END):
                continue
            if row[-1] == header[-1] and _names(row[:width]) == columns:
                continue  # files joined end to end repeat their header
            if len(row) > width:
                if "".join(row[len(header) :]).strip():
                    raise MedsysError(
                        f"{path}, line {line}: {len(row)} cells under a header of {len(header)}; "
                        f"a cell that holds {delimiter!r} needs double quotes around it"
                    )
                del row[width:]
            elif len(row) < width:
                short_lines.append(line)
                padding += width - len(row)
                if padding > 100 * (len(numbers) + MAX_COLUMNS):
                    raise MedsysError(f"{path}, line {line}: rows are far shorter than the header")
                row += [""] * (width - len(row))
            if len(block) >= _BLOCK_CELLS:
                store_block()
            block += row
            numbers.append(line)
    except csv.Error as error:
        raise MedsysError(
            f"{path}, line {skipped + reader.line_num}: {error}; is a double quote left open?"
        ) from None
    if row != [_END]:
        raise MedsysError(f"{path}, line {line}: a double quote is never closed")
    if block and block[-width].strip(" :").lower() in _TOTALS and "" in block[-width:]:
        log.warning("%s, line %d: leaving out a row of totals", path, numbers.pop())
        del block[-width:]
    if short_lines:
        log.warning(
            "%s, line %d: fewer cells than the header (%d such rows); the last ones count as empty",
            path, short_lines[0], len(short_lines),
        )  # fmt: skip
    store_block()
    joined = [_JOINT.join([*pieces.pop(), ""]) for _ in columns][::-1]
    return Table(path, columns, np.asarray(numbers), joined, delimiter)
