"""Counts occurrences by day and by hour, beside how much of each was recorded."""

import html
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import date, datetime
from typing import NamedTuple

from medsys import messages
from medsys.inference.clock import Clock

PERIODS = ("day", "hour")

_CELL, _LEFT, _TOP = 26, 90, 56


class Period(NamedTuple):
    kind: str
    start_time: str


def period_of(time: datetime, kind: str) -> Period:
    hour = time.replace(minute=0, second=0, microsecond=0)
    return Period(kind, time.date().isoformat() if kind == "day" else hour.isoformat())


def recorded_s(recordings: Iterable[tuple[Clock, float]]) -> dict[Period, float]:
    """Return the seconds that recordings, each a clock and a duration, cover of each period.

    Silence that a recorder skipped was listened to, so it counts.
    """
    seconds: dict[Period, float] = defaultdict(float)
    for clock, duration_s in recordings:
        steady, done_s = Clock(clock.start, clock.silences_s[:0]), 0.0
        while (left_s := duration_s + clock.silences_s[:, 1].sum() - done_s) > 1e-6:
            time = steady.at(done_s)
            part_s = min(left_s, 3600 - 60 * time.minute - time.second - time.microsecond / 1e6)
            for kind in PERIODS:
                seconds[period_of(time, kind)] += part_s
            done_s += part_s
    return dict(sorted(seconds.items()))


def activity_plot(hours: Sequence[tuple[str, str, int]]) -> str:
    """Return SVG with a grid of days by hours for each event, from event, start time and count."""
    counts: dict[str, dict[tuple[date, int], int]] = defaultdict(lambda: defaultdict(int))
    for event, start_time, count in hours:
        time = datetime.fromisoformat(start_time)
        counts[event][time.date(), time.hour] += count
    days = sorted({day for cells in counts.values() for day, _ in cells})
    height = _TOP + _CELL * len(days) + 10
    panels = (
        f'<g transform="translate({_LEFT} {number * height + _TOP})">'
        f"{''.join(_panel(event, cells, days))}</g>"
        for number, (event, cells) in enumerate(counts.items())
    )
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{_LEFT + 24 * _CELL + 16}" '
        f'height="{height * max(len(counts), 1)}" font-family="sans-serif" font-size="11" '
        f'style="background:#fff">{"".join(panels)}</svg>\n'
    )


def _panel(event: str, cells: dict[tuple[date, int], int], days: list[date]) -> Iterator[str]:
    name = html.escape(messages.printable(event))
    yield f'<text y="-30" font-size="14">{name}, by hour. Blank hours were not recorded.</text>'
    yield from (f'<text x="{hour * _CELL}" y="-6">{hour:02}</text>' for hour in range(24))
    rows, most = {day: row for row, day in enumerate(days)}, max(1, *cells.values())
    yield from (f'<text x="-80" y="{row * _CELL + 17}">{day}</text>' for day, row in rows.items())
    for (day, hour), count in cells.items():
        x, y, share = hour * _CELL, rows[day] * _CELL, count / most
        yield (
            f'<rect x="{x}" y="{y}" width="{_CELL - 1}" height="{_CELL - 1}" fill="#1f62b8" '
            f'fill-opacity="{0.1 + 0.9 * share:.2f}"/><text x="{x + _CELL / 2}" y="{y + 17}" '
            f'text-anchor="middle" fill="{"#fff" if share > 0.5 else "#000"}">{count}</text>'
        )
