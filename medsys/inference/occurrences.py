"""Finds when each event occurs in long recordings."""

import logging
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean, median
from typing import NamedTuple, Unpack

import numpy as np

from medsys.contracts.tracks import ScoreTrack, Segment
from medsys.data.outputs import check_outputs
from medsys.data.results import Rows
from medsys.errors import KeptResultError, check_top, counted
from medsys.execution.run import Run, RunOptions
from medsys.extraction.sources import MediaPaths, Source
from medsys.inference import formats
from medsys.inference.cutting import cut_clips
from medsys.inference.formats import Recording
from medsys.inference.rules import Rules, Thresholds
from medsys.inference.scanning import TrackTap, scan
from medsys.inference.tracks import open_recordings, track_outputs, write_track
from medsys.model.files import as_model
from medsys.model.model import Model
from medsys.storage.files import as_path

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


class Tallies(Rows[Tally]):
    """What `Occurrences.summary` returns: a `Tally` for each recording and event."""

    fields = Tally._fields


@dataclass(frozen=True, repr=False)
class Occurrences(Rows[Segment]):
    """What `locate` returns: a `Segment` for each occurrence.

    Attributes:
        recordings: Those that were searched, whether or not anything was found.
        events: Those that were looked for.
        clips: Where each occurrence was cut out to, if that was asked for.
    """

    recordings: list[Recording]
    events: list[str]
    clips: dict[Segment, Path]

    fields = Segment._fields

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
            formats.write(format, path, self.rows, self.recordings)

    def summary(self) -> Tallies:
        """Return the count, total time and bout lengths of every event in every recording."""
        bouts_s = defaultdict(list)
        for row in self.rows:
            bouts_s[row.path, row.event].append(row.end - row.start)
        tallies = []
        for path, duration_s, _ in self.recordings:
            for event in self.events:
                lengths_s = bouts_s[path, event]
                statistics = (sum, fmean, median, min, max) if lengths_s else (sum,)
                times_s = [round(float(statistic(lengths_s)), 6) for statistic in statistics]
                tallies.append(Tally(path, event, round(duration_s, 6), len(lengths_s), *times_s))
        return Tallies(tallies)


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
    with Run(**options) as run:
        sources = open_recordings(run, model, media)
        unplaced: dict[Path, str] = {}
        tap = _track_writer(tracks, sources, model.events, unplaced) if tracks else None
        found, reached_s = {}, {}
        for one in scan(run, model, sources, tap=tap):
            if np.isnan(one.peaks).all():
                log.warning("%s has nothing that this model uses", one.source.path)
            found[one.source], reached_s[one.source] = rules.apply(one), one.duration_s
        for path, cause in unplaced.items():
            run.report(path, cause, skipped=False)
        searched = [source for source in sources if source in found]
        rows = [row for source in searched for row in found[source]]
        rows = rows if top is None else _best(rows, model.events, top)
        cut = {} if clips is None else cut_clips(run, rows, searched, as_path(clips))
    recordings = [Recording(str(s.path), reached_s[s], s.sample_rate_hz) for s in searched]
    log.info("%s in %.1f minutes.", counted(len(rows), "occurrence"), sum(reached_s.values()) / 60)
    return Occurrences(rows, recordings, model.events, cut, problems=run.problems)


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
