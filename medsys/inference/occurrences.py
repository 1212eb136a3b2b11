"""Finds when each event occurs in long recordings."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Unpack

from medsys.errors import UsageError
from medsys.execution.run import Problem, Run, RunOptions
from medsys.extraction.sources import MediaPaths, open_media
from medsys.inference import formats
from medsys.inference.clips import check_folder, cut_clips
from medsys.inference.formats import Occurrence, Recording
from medsys.inference.rules import Rules, Thresholds
from medsys.inference.scanning import scan
from medsys.model.model import Model, load

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Occurrences:
    rows: list[Occurrence]
    recordings: list[Recording]
    clips: dict[Occurrence, Path]
    """Where each occurrence was cut out to, if that was asked for."""
    problems: list[Problem]
    """The files that were skipped or partly read."""

    def __iter__(self) -> Iterator[Occurrence]:
        return iter(self.rows)

    def __len__(self) -> int:
        return len(self.rows)

    def write(self, path: str | Path | None = None, format: str | None = None) -> None:
        """Write "csv", "webvtt", "audacity" or "raven"; by default, what the path's ending says.

        WebVTT and Audacity labels of several recordings go into a folder, one file each.
        """
        formats.write(formats.choose_format(format, path), path, self.rows, self.recordings)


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
    **options: Unpack[RunOptions],
) -> Occurrences:
    """Return a row per occurrence, by file and time; with `top`, each event's best, best first.

    `false_alarms_per_hour` sets all thresholds so that about so many are expected in all, and
    `thresholds` then replace some. Occurrences of an event up to `merge_gap_s` apart become one,
    and those shorter than `min_duration_s` are left out. `clips` is a folder to cut them into.
    """
    model = model if isinstance(model, Model) else load(model)
    rules = Rules.of(model, thresholds, false_alarms_per_hour, merge_gap_s, min_duration_s)
    if top is not None and top < 1:
        raise UsageError(f"top must be 1 or more, not {top}")
    if not all(view.decodes for view in model.views(model.needed)):
        raise UsageError("this model looks up one vector per file, so it cannot tell times")
    if clips is not None:
        check_folder(Path(clips))
    if not model.fuser.background:
        log.warning(
            "the model has never seen background, so it may take anything unfamiliar for an "
            "event; train it with some in a folder called background"
        )
    with Run(**options) as run:
        sources = open_media(run, media)
        if photos := [source.path for source in sources if source.declared_s == 0]:
            log.warning("%d photos have no time, and are left out: %s", len(photos), photos[0])
        found, reached_s = {}, {}
        timed = [source for source in sources if source.declared_s != 0]
        for one in scan(run, model, timed, model.needed):
            if not len(one.spans_s):
                log.warning("%s has nothing that this model uses", one.source.path)
            found[one.source], reached_s[one.source] = rules.apply(one), one.duration_s
        searched = [source for source in timed if source in found]
        rows = [row for source in searched for row in found[source]]
        rows = rows if top is None else _best(rows, model.events, top)
        cut = {} if clips is None else cut_clips(run, rows, searched, Path(clips))
    recordings = [Recording(str(s.path), reached_s[s], s.sample_rate_hz) for s in searched]
    log.info("%d occurrences in %.1f minutes.", len(rows), sum(reached_s.values()) / 60)
    return Occurrences(rows, recordings, cut, run.problems)


def _best(rows: Sequence[Occurrence], events: Sequence[str], top: int) -> list[Occurrence]:
    by_event: dict[str, list[Occurrence]] = {event: [] for event in events}
    for row in sorted(rows, key=lambda row: -row.score):
        by_event[row.event].append(row)
    return [row for own in by_event.values() for row in own[:top]]
