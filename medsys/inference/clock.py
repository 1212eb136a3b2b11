"""Turns seconds in a file into times of day. Neither a source nor a time zone is guessed."""

import logging
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, tzinfo
from typing import Self
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import numpy as np

from medsys.errors import MediaError, UsageError, counted
from medsys.execution.run import Run
from medsys.extraction.sources import Source

log = logging.getLogger(__name__)

_YEAR_OF_NO_DATE = 1900


@dataclass(frozen=True, eq=False)
class Clock:
    """The times of day of one recording."""

    start: datetime
    silences_s: np.ndarray
    """Rows of a time in the file, and how long the recorder skipped there."""

    def at(self, time_s: float) -> datetime:
        skipped_s = self.silences_s[self.silences_s[:, 0] <= time_s, 1].sum()
        elapsed = timedelta(seconds=float(time_s + skipped_s))
        if self.start.tzinfo is None:
            return self.start + elapsed
        # Local sums would ignore a change to or from summer time.
        return (self.start.astimezone(UTC) + elapsed).astimezone(self.start.tzinfo)

    def text(self, time_s: float) -> str:
        return self.at(time_s).isoformat(timespec="milliseconds")


@dataclass(frozen=True)
class ClockReader:
    source: str
    """"name", "tags", or a format for `strptime`."""
    time_zone: tzinfo | None

    @classmethod
    def of(cls, clock: str | None, time_zone: str | None) -> Self | None:
        if clock is None:
            if time_zone is not None:
                raise UsageError(
                    "a time zone is for the times that --clock reads, so it needs that"
                )
            return None
        if clock not in ("name", "tags") and "%" not in clock:
            raise UsageError(
                f"the clock is name, tags or a format such as %Y%m%d_%H%M%S, not {clock!r}"
            )
        return cls(clock, parse_time_zone(time_zone))

    def read_all(self, run: Run, sources: Sequence[Source]) -> dict[Source, Clock]:
        """Return the clocks of the files that have one, say where from, and report the others."""
        clocks, told = {}, Counter[tuple[str, str]]()
        for source in sources:
            try:
                clocks[source], how = self._read(source)
                told[how] += 1
            except MediaError as error:
                run.report(source.path, f"it has no time of day: {error}", skipped=False)
        for (origin, zone), count in told.items():
            log.info("Times of %s are from %s, %s.", counted(count, "file"), origin, zone)
        return clocks

    def _read(self, source: Source) -> tuple[Clock, tuple[str, str]]:
        from medsys.media import start_times

        if self.source == "tags":
            found, lack = start_times.from_tags(source.location), "no tag states one"
        elif self.source == "name":
            found = start_times.from_name(source.path.name)
            lack = "its name holds none like 20240501_050000; a format reads other patterns"
        else:
            time = next(_by_format(source, self.source), None)
            found = start_times.StartTime(time, "names") if time else None
            lack = f"its name holds no date like {self.source}"
        if not found:
            raise MediaError(lack)
        start, zone = found.time, f"which gives {found.time.tzname()}"
        if start.tzinfo is None:
            start = start.replace(tzinfo=self.time_zone)
            zone = (
                f"in {self.time_zone}" if self.time_zone else "in the recorder's unstated time zone"
            )
        elif self.time_zone:
            start, zone = start.astimezone(self.time_zone), f"{zone}, shown in {self.time_zone}"
        silences_s = start_times.skipped_silences(source.location, source.sample_rate_hz)
        return Clock(start, silences_s), (found.origin, zone)


def parse_time_zone(name: str | None) -> tzinfo | None:
    if name is None:
        return None
    with suppress(ValueError):
        return datetime.strptime(name.upper().removeprefix("UTC") or "Z", "%z").tzinfo
    try:
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise UsageError(f"unknown time zone {name!r}; write Europe/Oslo, UTC or +02:00") from None


def _by_format(source: Source, format: str) -> Iterator[datetime]:
    """Try the longest parts of the name first. Each / in the format takes in a folder."""
    name = "/".join(source.location.parts[-1 - format.count("/") :])
    borders = [
        found.start() for found in re.finditer(r"(?<!\d)|(?!\d)", name)
    ]  # numbers stay whole
    for first, end in sorted(
        ((a, b) for a in borders for b in borders if a < b), key=lambda p: p[0] - p[1]
    ):
        with suppress(ValueError, re.error):
            if (time := datetime.strptime(name[first:end], format)).year != _YEAR_OF_NO_DATE:
                yield time
