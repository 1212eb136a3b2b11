"""A workbook's sheets as tab-separated text, so that every reader of text reads them too."""

import csv
import io
import re
from datetime import datetime, time, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any

from medsys.data.cells import HOURS_OR_MINUTES
from medsys.errors import MedsysError

if TYPE_CHECKING:
    from python_calamine import CalamineSheet

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
MAX_CELLS = 20_000_000

_Range = tuple[tuple[int, int], tuple[int, int]]  # the first and last cell's row and column

_SECOND, _MINUTE = timedelta(seconds=1), timedelta(minutes=1)
_BREAKS = re.compile(r"[\r\n\0]+")


def is_workbook(path: Path) -> bool:
    return path.suffix.lower() in WORKBOOK_SUFFIXES


def read_sheets(path: Path) -> dict[str, str]:
    """Return the text of each visible sheet of `path` that is not empty. Line n is row n."""
    from python_calamine import CalamineError, SheetTypeEnum, SheetVisibleEnum, load_workbook

    has_merges = path.suffix.lower() != ".ods"  # calamine does not read those of ODS
    texts = {}
    try:
        with load_workbook(path) as workbook:
            for tab in workbook.sheets_metadata:
                if tab.typ == SheetTypeEnum.WorkSheet and tab.visible == SheetVisibleEnum.Visible:
                    sheet = workbook.get_sheet_by_name(tab.name, load_merged_cells=has_merges)
                    merges = sheet.merged_cell_ranges if has_merges else []
                    texts[tab.name] = _as_text(_read_rows(sheet, merges, path))
    except (CalamineError, OSError, OverflowError) as error:
        raise MedsysError(f"{path}: cannot be read as a workbook: {error}") from None
    return {name: text for name, text in texts.items() if text}


def _read_rows(sheet: "CalamineSheet", merges: list[_Range], path: Path) -> list[list[Any]]:
    if sheet.start is None or sheet.end is None:
        return []
    if (sheet.end[0] + 1) * (sheet.end[1] + 1) > MAX_CELLS:
        raise MedsysError(f"{path}: sheet {sheet.name!r} is over the limit of {MAX_CELLS:,} cells")
    rows: list[list[Any]] = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    for (top, left), (bottom, _) in merges:
        for row in rows[top + 1 : bottom + 1] if left <= sheet.end[1] else []:
            row[left] = rows[top][left]  # a cell merged downwards speaks for each of its rows
    return [row[sheet.start[1] :] for row in rows]


def _as_text(rows: list[list[Any]]) -> str:
    # A spreadsheet takes a typed 1:25 for hours and minutes, and 1:23.5 for minutes and seconds.
    # Only a time with whole seconds shows that the sheet's times were typed in full.
    clocks = (_since_midnight(c) for row in rows for c in row if isinstance(c, time | timedelta))
    typed_in_full = any(clock % _MINUTE and not clock % _SECOND for clock in clocks)
    text = io.StringIO()
    csv.writer(text, delimiter="\t", lineterminator="\n").writerows(
        [_spell(cell, typed_in_full) for cell in row] for row in rows
    )
    return text.getvalue()


def _spell(cell: Any, typed_in_full: bool) -> str:
    match cell:
        case bool():
            return str(cell).upper()
        case float():
            return repr(cell).removesuffix(".0")  # a label of 7 is stored as 7.0
        case time() | timedelta():
            minutes, rest = divmod(_since_midnight(cell), _MINUTE)
            clock = f"{minutes // 60}:{minutes % 60:02}"
            if minutes and not rest and not typed_in_full:
                return f"{clock} {HOURS_OR_MINUTES}"
            return f"{clock}:{rest.total_seconds():09.6f}".rstrip("0").removesuffix(".")
    return _BREAKS.sub(" ", str(getattr(cell, "value", cell)))  # an error's value is "#N/A"


def _since_midnight(cell: time | timedelta) -> timedelta:
    if isinstance(cell, timedelta):
        return cell
    return datetime.combine(datetime.min, cell) - datetime.min
