"""Finds the columns that say where in a file a row lies, and reads them as seconds."""

import mimetypes
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from medsys.data.cells import fold_name
from medsys.data.columns import squeeze
from medsys.data.tables import Table
from medsys.errors import MedsysError

_SECONDS_PER_UNIT = {
    **dict.fromkeys(["s", "sec", "secs", "second", "seconds", "mmss", "hmmss", "hhmmss"], 1.0),
    **dict.fromkeys(["ms", "msec", "millis", "millisecond", "milliseconds"], 1e-3),
    **dict.fromkeys(["us", "\u03bcs", "usec", "microseconds"], 1e-6),
    **dict.fromkeys(["min", "mins", "minute", "minutes"], 60.0),
    **dict.fromkeys(["h", "hr", "hours"], 3600.0),
}
_ROLES = {
    "start": "start|begin|beginning|onset|from|tmin|fileoffset",
    "end": "end|stop|finish|to|until|tmax",
    "offset": "offset",  # the end beside an onset, and the start beside a duration
    "duration": "duration|dur|length",
}
_SPELLING = re.compile(
    "(?:event|segment|seg|call|label|selection|annotation)?(?:time|t)??"
    f"(?:{'|'.join(f'(?P<{role}>{words})' for role, words in _ROLES.items())})"
    f"(?:time|timestamp|at)?(?:in)?(?P<unit>{'|'.join(_SECONDS_PER_UNIT)})?"
)
# The words of a name that suggest a time within a file, and those that rule one out.
_TIME_WORD = re.compile(
    r"(start|begin|onset|end|stop|offset)(s|frame|sample|pos|idx|index)?|time(s|stamp|code)?"
    r"|sec|secs|seconds?|ms|frame|anfang|beginn|ende|zeit|d[eé]but|temps|inicio|tiempo"
)
_TIME_NAME = re.compile(r"t[012]?|in|out|position")
_OTHER_WORD = re.compile(
    r"date|day|utc|gmt|local|clock|zone|recorded|created|modified|exposure|processing|inference"
    r"|duration|dur|length|total|count|rate|width|height|size|k?hz|freq|frequency|dc"
)
_DATE = re.compile(r"\d{1,4}([-/.])\d{1,2}\1\d{2,4}(?!\d)|\d{8}[T_ ]\d{4}|1\d{9}(\d{3})?\b")
_CLOCK = re.compile(r"\d+(:\d\d)+([.,]\d+)?\b")
_AGREEMENT_S = 0.001


@dataclass(frozen=True)
class Times:
    """Each row's start and end, NaN where its cell is empty, and the columns that gave them."""

    starts_s: np.ndarray
    ends_s: np.ndarray
    start_column: str
    end_column: str


class _TimeColumn(NamedTuple):
    name: str
    role: str
    unit_s: float | None  # None if the name states no unit

    def read(self, table: Table) -> np.ndarray:
        if self.unit_s in (None, 1):
            return table.seconds(self.name)
        return np.round(table.numbers(self.name) * self.unit_s, 9)


def is_time_column(name: str) -> bool:
    """Say whether `name` is a usual spelling of a start, an end or a duration."""
    return _parse_name(name) is not None


def read_times(table: Table, paths: Sequence[str] = ()) -> Times | None:
    """Return the times of the rows of `table`, or None if each row is about a whole file.

    Args:
        table: Its columns `start` and `end` are used if it has both, and else their usual
            spellings. A duration stands in for an end, and means nothing by itself.
        paths: The files that the rows name. Photos have no time within them to mistake.

    Raises:
        MedsysError: A time has no partner, or a column looks like a time and is not understood.
    """
    if table.has("start") and table.has("end"):
        return Times(table.seconds("start"), table.seconds("end"), "start", "end")
    spelled = list(filter(None, map(_parse_name, table.columns)))
    usable = [c for c in spelled if c.unit_s or not _is_calendar_or_prose(table, c.name)]
    starts, ends, offsets, durations = (
        [column for column in usable if column.role == role] for role in _ROLES
    )
    if starts and (ends or offsets):
        return _read_pair(table, starts, ends or offsets)
    if durations and (starts or (offsets and not ends)):
        return _read_pair(table, starts or offsets, durations)
    if not (paths and all(map(_is_photo, paths))):
        _refuse_lone_times(table, [*starts, *ends, *offsets])
        _refuse_dates(table, spelled)
        _refuse_unknown_times(table)
    return None


def _parse_name(name: str) -> _TimeColumn | None:
    if not (match := _SPELLING.fullmatch(squeeze(name))):
        return None
    role = next(role for role in _ROLES if match[role])
    return _TimeColumn(name, role, _SECONDS_PER_UNIT.get(match["unit"]))


def _read_pair(table: Table, starts: list[_TimeColumn], ends: list[_TimeColumn]) -> Times:
    start, end = _choose(table, starts), _choose(table, ends)
    for stated, unstated in ((start, end), (end, start)):
        if stated.unit_s not in (None, 1) and unstated.unit_s is None:
            raise MedsysError(
                f"{table.path}: column {unstated.name!r} could be in seconds or in the unit of "
                f"{stated.name!r}; put its unit in its name"
            )
    starts_s, ends_s = start.read(table), end.read(table)
    if end.role == "duration":
        ends_s = np.round(starts_s + ends_s, 9)  # with no start, it is the whole file's length
    return Times(starts_s, ends_s, start.name, end.name)


def _choose(table: Table, columns: list[_TimeColumn]) -> _TimeColumn:
    """Return the column with the manual's name, or else any if they all agree."""
    columns = [column for column in columns if any(table.texts(column.name))] or columns
    for column in columns:
        if fold_name(column.name) in ("start", "end", "duration"):
            return column
    first, *others = columns
    for other in others:
        if not np.allclose(first.read(table), other.read(table), 0, _AGREEMENT_S, equal_nan=True):
            raise MedsysError(
                f"{table.path}: the {first.role} could be in column {first.name!r} or "
                f"{other.name!r}; keep one of them"
            )
    return first


def _refuse_lone_times(table: Table, columns: list[_TimeColumn]) -> None:
    for column in columns:
        if any(table.texts(column.name)):
            partner = "an end or a duration" if column.role == "start" else "a start"
            raise MedsysError(
                f"{table.path}: column {column.name!r} has no partner; add {partner}, "
                "or rename it if it is no time within the file"
            )


def _refuse_dates(table: Table, columns: list[_TimeColumn]) -> None:
    """One date says when a file was made, but a pair of them may be an event's."""
    dated = {c.role: c.name for c in columns if any(map(_DATE.match, table.texts(c.name)))}
    if "start" in dated and (end := dated.get("end") or dated.get("offset")):
        raise MedsysError(
            f"{table.path}: columns {dated['start']!r} and {end!r} hold dates; give seconds from "
            "the file's start, or add empty columns 'start' and 'end' if each row is a whole file"
        )


def _refuse_unknown_times(table: Table) -> None:
    has_date = table.has("date")
    for position, name in enumerate(table.columns):
        words = fold_name(re.sub(r"(?<=[a-z])(?=[A-Z])|[\W\d_]+", " ", name)).split()
        if is_time_column(name) or any(map(_OTHER_WORD.fullmatch, words)):
            continue
        if fold_name(name) in ("path", "id", "label", "event", "group", "fold"):
            continue
        filled = list(filter(None, table.texts(position)))
        is_clock = bool(filled) and all(map(_CLOCK.match, filled))
        if is_clock and has_date and words in (["time"], ["hour"]):  # the time of day
            continue
        is_named = any(map(_TIME_WORD.fullmatch, words)) or _TIME_NAME.fullmatch(squeeze(name))
        if is_clock or (is_named and any(c[0].isdigit() and not _DATE.match(c) for c in filled)):
            raise MedsysError(
                f"{table.path}: column {name!r} looks like a time, but is not understood; give "
                "'start' and 'end' in seconds, or rename it if it is no time within the file"
                + (" (to 'clock', say)" if is_clock else "")
            )


def _is_calendar_or_prose(table: Table, name: str) -> bool:
    filled = list(filter(None, table.texts(name)))
    return bool(filled) and not any(re.search(r"\d", c) and not _DATE.match(c) for c in filled)


def _is_photo(path: str) -> bool:
    return (mimetypes.guess_type(path)[0] or "").startswith("image/")
