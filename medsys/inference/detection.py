"""Runs a model on new files."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple, Unpack

import numpy as np

from medsys.data.focus import ZoneSource, read_focus
from medsys.data.results import Rows
from medsys.errors import check_top
from medsys.execution.run import Run, RunOptions
from medsys.extraction.sources import Excerpt, MediaPaths, open_media
from medsys.fusing.thresholds import override_thresholds
from medsys.inference.clock import ClockReader
from medsys.inference.features import lookup_files
from medsys.inference.prediction import predict
from medsys.model.files import as_model
from medsys.model.model import Model, weighted_detectors

log = logging.getLogger(__name__)

_UNFAMILIAR = 0.1


class Detection(NamedTuple):
    """One event in one file. `score` ranks, and `detected` applies the threshold."""

    path: str
    event: str
    score: float
    probability: float
    detected: bool


@dataclass(frozen=True, repr=False)
class Detections(Rows[Detection]):
    """What `detect` returns: a `Detection` for each file and event.

    Attributes:
        times: With a clock, when each path's file starts and ends, in ISO 8601.
    """

    times: dict[str, list[str | None]] = field(default_factory=dict)

    @property
    def columns(self) -> Sequence[str]:  # type: ignore[override]
        """The names of a row's fields and, with a clock, of its file's times of day."""
        return [*Detection._fields, *["start_time", "end_time"] * bool(self.times)]

    def records(self) -> Iterable[Sequence[Any]]:
        return ((*row, *self.times[row.path]) for row in self.rows) if self.times else self.rows


def detect(
    model: Model | str | Path,
    media: MediaPaths,
    *,
    top: int | None = None,
    thresholds: Sequence[str] | Mapping[str, float] | float = (),
    zone: ZoneSource | None = None,
    channel: int | None = None,
    clock: str | None = None,
    time_zone: str | None = None,
    **options: Unpack[RunOptions],
) -> Detections:
    """Return a row per file and event; with `top`, only each event's best files, best first.

    Args:
        model: A model, or its file.
        media: Files, folders to search, `Audio`, `Video`, or pictures as arrays.
        top: How many files to keep for each event.
        thresholds: Replace the model's own: one probability, or some by event.
        zone: In place of the model's: left, top, width and height, a mask picture, or "all".
        channel: In place of the model's, counted from 1; 0 mixes them.
        clock: Add times of day, from each file's "name", its "tags", or a `strptime` format.
        time_zone: That of times which state none, such as "Europe/Oslo" or "UTC".
        **options: Those of any long run, such as `jobs` and `cache`.

    Raises:
        MedsysError: The model cannot be loaded, or none of the media can be read.

    Examples:
        >>> [row.event for row in medsys.detect("events.medsys", "bark.wav") if row.detected]
        ['dog-bark']
    """
    model = as_model(model)
    check_top(top)
    limits, segment_limits = (
        override_thresholds(defaults, model.events, thresholds)
        for defaults in (model.fuser.thresholds, model.locator.calibration.thresholds)
    )
    reader = ClockReader.of(clock, time_zone)
    with Run(**options) as run:
        run.focus = read_focus(zone, channel, otherwise=model.focus)
        opening = any(view.decodes for view in model.views(weighted_detectors([model.fuser])))
        sources = open_media(run, media, opening=opening)
        clocks = reader.read_all(run, sources) if reader else {}
        found = predict(run, model, list(map(Excerpt, sources)))
    for row in np.flatnonzero(found.readable & ~found.heard.any(axis=1)):
        if not model.deaf_spots(source := sources[row], model.fuser.detectors).any():
            log.warning("%s has nothing that this model uses, so it gets the prior", source.path)
    limits = np.where(found.by_segments[:, None], segment_limits, limits)
    detected = found.heard & (found.probabilities >= limits)
    readable = np.flatnonzero(found.readable)
    pairs: Iterable[tuple[int, int]]
    if top is None:
        pairs = product(readable.tolist(), range(len(model.events)))
    else:
        # A score compares an event only with the others, so what is unlike them all comes last.
        novel = np.broadcast_to(found.familiarity < _UNFAMILIAR, found.fused.shape)
        best = readable[np.lexsort((-found.fused[readable], novel[readable]), axis=0)[:top]]
        pairs = ((row, event) for event, rows in enumerate(best.T) for row in rows)
    rows = [
        Detection(
            str(sources[pair[0]].path),
            model.events[pair[1]],
            float(found.fused[pair]),
            float(found.probabilities[pair]),
            bool(detected[pair]),
        )
        for pair in pairs
    ]
    times = {
        str(one.path): [
            clocks[one].text(t) if one in clocks else None for t in (0, one.declared_s or 0)
        ]
        for one in sources
        if reader
    }
    return Detections(
        rows, times, problems=run.problems, inputs=lookup_files(model.views(model.detectors))
    )
