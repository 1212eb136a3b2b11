"""Finds when each event occurs in long recordings."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path
from statistics import fmean, median
from typing import Any, NamedTuple, Unpack

import numpy as np

from medsys.contracts.tracks import ScoreTrack, Segment
from medsys.data.focus import ZoneSource, read_focus
from medsys.data.outputs import check_outputs
from medsys.data.results import Rows
from medsys.errors import KeptResultError, UsageError, check_top, counted
from medsys.execution.run import Run, RunOptions
from medsys.extraction.sources import MediaPaths, Source
from medsys.inference import formats
from medsys.inference.activity import PERIODS, Period, activity_plot, period_of, recorded_s
from medsys.inference.clock import Clock, ClockReader
from medsys.inference.cutting import cut_clips
from medsys.inference.formats import Recording
from medsys.inference.joining import in_its_piece, join_pieces, pieces_of
from medsys.inference.rules import Rules, Thresholds
from medsys.inference.scanning import TrackTap, scan
from medsys.inference.tracks import open_recordings, track_outputs, write_track
from medsys.model.files import as_model
from medsys.model.model import Model
from medsys.storage.files import as_path
from medsys.storage.guard import as_output, writing

log = logging.getLogger(__name__)


class Tally(NamedTuple):
    """One event in one recording. Times are seconds, and lengths are None without a segment."""

    path: str
    event: str
    duration: float
    count: int  # type: ignore[assignment]
    total: float
    mean: float | None = None
    median: float | None = None
    shortest: float | None = None
    longest: float | None = None
    period: str = "recording"
    start_time: str = ""


@dataclass(frozen=True, repr=False)
class Tallies(Rows[Tally]):
    """What `Occurrences.summary` returns: a `Tally` for each recording and event.

    Attributes:
        clocked: With a clock, tallies of days and hours follow, and have no path.
    """

    clocked: bool = False

    @property
    def columns(self) -> Sequence[str]:  # type: ignore[override]
        """The names of a row's fields; those of its period only with a clock."""
        return Tally._fields if self.clocked else Tally._fields[:-2]

    def records(self) -> Iterable[Sequence[Any]]:
        return (row[: len(self.columns)] for row in self.rows)

    def plot(self, path: str | Path) -> None:
        """Write each event's counts by day and hour to `path`, as SVG. It needs a clock."""
        if not self.clocked:
            raise UsageError("an activity plot needs times of day, which --clock reads")
        hours = [(row.event, row.start_time, row.count) for row in self if row.period == "hour"]
        with writing(as_output(path)) as draft:
            draft.write_text(activity_plot(hours), encoding="utf-8", errors="replace")


@dataclass(frozen=True, repr=False)
class Occurrences(Rows[Segment]):
    """What `locate` returns: a `Segment` for each occurrence.

    Attributes:
        recordings: Those that were searched, whether or not anything was found.
        events: Those that were looked for.
        clips: Where each occurrence was cut out to, if that was asked for.
        clocks: By path, if times of day were asked for; None for a file that has none.
        event_bands_hz: The frequency bounds that Raven's tables give each event.
    """

    recordings: list[Recording]
    events: list[str]
    clips: dict[Segment, Path]

    clocks: dict[str, Clock | None] = field(default_factory=dict)
    event_bands_hz: dict[str, tuple[float, float]] = field(default_factory=dict)

    @property
    def columns(self) -> Sequence[str]:  # type: ignore[override]
        """The names of a row's fields and, with a clock, of its times of day."""
        return [*Segment._fields, *["start_time", "end_time"] * bool(self.clocks)]

    def records(self) -> Iterable[Sequence[Any]]:
        return ((*row, *self.times(row)) for row in self.rows) if self.clocks else self.rows

    def times(self, row: Segment) -> tuple[str | None, str | None]:
        """Return when a `row` starts and ends, in ISO 8601; None without a clock."""
        clock = self.clocks.get(row.path)
        return (clock.text(row.start), clock.text(row.end)) if clock else (None, None)

    def write(self, path: str | Path | None = None, format: str | None = None) -> None:
        """Write the rows atomically.

        Args:
            path: The file; None is standard output. WebVTT and Audacity labels of several
                recordings go into a folder, one file each.
            format: "csv", "json", "webvtt", "audacity" or "raven". By default, the ending decides.
        """
        if (format := formats.choose_format(format, path)) in ("csv", "json"):
            super().write(path, format)
        else:
            formats.write(format, path, self.rows, self.recordings, self.event_bands_hz)

    def summary(self) -> Tallies:
        """Return each event's count, total time and bout lengths by recording, day and hour."""
        clocks = {path: clock for path, clock in self.clocks.items() if clock}
        places = {
            (path, Period("recording", clocks[path].text(0) if path in clocks else "")): duration_s
            for path, duration_s, _ in self.recordings
        }
        own_place = {place[0]: place for place in places}
        timed = [
            (clocks[one.path], one.duration_s) for one in self.recordings if one.path in clocks
        ]
        places |= {("", period): seconds for period, seconds in recorded_s(timed).items()}
        bouts_s = defaultdict(list)
        for row in self.rows:
            kinds = PERIODS if row.path in clocks else ()
            periods = [("", period_of(clocks[row.path].at(row.start), kind)) for kind in kinds]
            for place in [own_place[row.path], *periods]:
                bouts_s[place, row.event].append(row.end - row.start)
        tallies = []
        for (place, duration_s), event in product(places.items(), self.events):
            lengths_s = bouts_s[place, event]
            statistics = (sum, fmean, median, min, max) if lengths_s else (sum,)
            times_s: list[Any] = [round(float(statistic(lengths_s)), 6) for statistic in statistics]
            tally = Tally(place[0], event, round(float(duration_s), 6), len(lengths_s), *times_s)
            tallies.append(tally._replace(period=place[1].kind, start_time=place[1].start_time))
        return Tallies(tallies, bool(self.clocks))


def locate(
    model: Model | str | Path,
    media: MediaPaths,
    *,
    top: int | None = None,
    thresholds: Thresholds = (),
    false_alarms_per_hour: float | None = None,
    merge_gap_s: float = 0.0,
    min_duration_s: float = 0.0,
    clips: str | Path | None = None,
    tracks: str | Path | None = None,
    zone: ZoneSource | None = None,
    channel: int | None = None,
    join: bool = False,
    clock: str | None = None,
    time_zone: str | None = None,
    **options: Unpack[RunOptions],
) -> Occurrences:
    """Find when each event occurs.

    Args:
        model: A model, or its file.
        media: Files, folders to search, `Audio` or `Video`. Photos have no time, and are left out.
        top: Keep only so many of each event's best segments, best first.
        thresholds: Probabilities in place of the model's: one for all events, or some by name.
        false_alarms_per_hour: Set the other thresholds so that about so many are expected in all.
        merge_gap_s: Join an event's segments that lie up to so far apart.
        min_duration_s: Leave out the segments that are then shorter.
        clips: A folder to cut the segments into.
        tracks: A folder in which to write each recording's score track.
        zone: In place of the model's: left, top, width and height, a mask picture, or "all".
        channel: In place of the model's, counted from 1; 0 mixes them.
        join: Read files that follow each other without a gap as one recording.
        clock: Add times of day, from each file's "name", its "tags", or a `strptime` format.
        time_zone: That of times which state none, such as "Europe/Oslo" or "UTC".
        **options: `jobs`, `cache`, `device` and `scheduler`.

    Returns:
        A `Segment` per occurrence, by file and time.

    Raises:
        MedsysError: The model cannot be loaded, or none of the media can be read.

    Examples:
        >>> found = medsys.locate("events.medsys", "night.wav", merge_gap_s=0.5)
        >>> found[0].event, round(found[0].start), round(found[0].end)
        ('dog-bark', 1, 2)
    """
    model = as_model(model)
    rules = Rules.of(model, thresholds, false_alarms_per_hour, merge_gap_s, min_duration_s)
    check_top(top)
    check_outputs([], folders=[clips, tracks])
    reader = ClockReader.of(clock, time_zone)
    with Run(**options) as run:
        run.focus = read_focus(zone, channel, otherwise=model.focus)
        files = open_recordings(run, model, media)
        clocks = reader.read_all(run, files) if reader else {}
        sources = join_pieces(files, clocks) if join else files
        unplaced: dict[Path, str] = {}
        tap = _track_writer(tracks, sources, model.events, unplaced) if tracks else None
        found, reached_s = defaultdict(list), dict[Source, float]()
        for one in scan(run, model, sources, tap=tap):
            if np.isnan(one.peaks).all():
                log.warning("%s has nothing that this model uses", one.source.path)
            reached_s |= pieces_of(one.source, one.duration_s)
            for row in rules.apply(one):
                row = in_its_piece(one.source, row)
                found[row.path].append(row)
        for path, cause in unplaced.items():
            run.report(path, cause, skipped=False)
        searched = [source for source in files if source in reached_s]
        rows = [row for source in searched for row in found[str(source.path)]]
        rows = rows if top is None else _best(rows, model.events, top)
        cut = {} if clips is None else cut_clips(run, rows, searched, as_path(clips))
    recordings = [Recording(str(s.path), reached_s[s], s.sample_rate_hz) for s in searched]
    log.info("%s in %.1f minutes.", counted(len(rows), "occurrence"), sum(reached_s.values()) / 60)
    by_path = {str(source.path): clocks.get(source) for source in files if reader}
    bands_hz = dict.fromkeys(model.events, run.focus.band_hz) if run.focus.band_hz else {}
    bands_hz |= model.event_bands_hz
    return Occurrences(
        rows, recordings, model.events, cut, by_path, bands_hz, problems=run.problems
    )


def _track_writer(
    folder: str | Path, sources: Sequence[Source], events: list[str], unplaced: dict[Path, str]
) -> TrackTap:
    """A track that cannot take its place is noted in `unplaced`, and the scan goes on."""
    outputs = track_outputs(folder, [source.path for source in sources])
    check_outputs(outputs)
    output_of = dict(zip(sources, outputs, strict=True))

    def write(source: Source, blocks: Iterator[ScoreTrack]) -> None:
        try:
            write_track(output_of[source], events, blocks)
        except KeptResultError as error:
            unplaced[source.path] = str(error)

    return write


def _best(rows: Sequence[Segment], events: Sequence[str], top: int) -> list[Segment]:
    by_event: dict[str, list[Segment]] = {event: [] for event in events}
    for row in sorted(rows, key=lambda row: -row.score):
        by_event[row.event].append(row)
    return [row for ranked in by_event.values() for row in ranked[:top]]
