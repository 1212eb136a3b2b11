"""Runs a model on new files."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from itertools import product
from pathlib import Path
from typing import NamedTuple, Unpack

import numpy as np

from medsys.data.results import Rows
from medsys.errors import check_top
from medsys.execution.run import Run, RunOptions
from medsys.extraction.sources import Excerpt, MediaPaths, open_media
from medsys.fusing.thresholds import override_thresholds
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


class Detections(Rows[Detection]):
    """What `detect` returns: a `Detection` for each file and event."""

    fields = Detection._fields


def detect(
    model: Model | str | Path,
    media: MediaPaths,
    *,
    top: int | None = None,
    thresholds: Sequence[str] | Mapping[str, float] | float = (),
    **options: Unpack[RunOptions],
) -> Detections:
    """Return a row per file and event; with `top`, only each event's best files, best first.

    Args:
        model: A model, or its file.
        media: Files, folders to search, `Audio`, `Video`, or pictures as arrays.
        top: How many files to keep for each event.
        thresholds: Replace the model's own: one probability, or some by event.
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
    with Run(**options) as run:
        opening = any(view.decodes for view in model.views(weighted_detectors([model.fuser])))
        sources = open_media(run, media, opening=opening)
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
    return Detections(
        rows, problems=run.problems, inputs=lookup_files(model.views(model.detectors))
    )
