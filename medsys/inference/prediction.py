"""Scores items: a short file as a whole, a long one by its best segment."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import expit
from threadpoolctl import threadpool_limits

from medsys.contracts.tracks import WHOLE, Interval
from medsys.execution.run import Run
from medsys.extraction.sources import Excerpt, Source
from medsys.extraction.vectors import extract
from medsys.inference.scanning import Scan, align, scan, warn_of_low_rate
from medsys.model.model import Model, weighted_detectors

_ITEMS_AT_ONCE = 2000


@dataclass(frozen=True)
class Predictions:
    """Arrays have a row per item; those that are not `readable` mean nothing."""

    readable: np.ndarray
    scores: np.ndarray
    """(items, events, detectors): what the model's `fuser` takes."""
    fused: np.ndarray
    probabilities: np.ndarray
    familiarity: np.ndarray
    """(items, 1): what has multiplied the probabilities of a clip unlike the examples."""
    heard: np.ndarray
    """(items, events): whether any detector had something to go on."""
    by_segments: np.ndarray
    """Which items scored as their best segments, and so take the thresholds of segments."""
    scans: dict[Source, Scan]


def predict(
    run: Run,
    model: Model,
    items: Sequence[Excerpt],
    *,
    every_detector: bool = False,
    wanted: Mapping[Source, Sequence[Interval]] | None = None,
) -> Predictions:
    """Score each item, decoding a file once for each way in which it is scored.

    `every_detector` and `wanted` are as for `scan`; the files in `wanted` are scanned in any case.
    """
    fuser, locator = model.fuser, model.locator
    names = fuser.detectors if every_detector else weighted_detectors([fuser])
    decodes = all(view.decodes for view in model.views(names))
    by_segments = np.array([decodes and _is_recording(model, *item) for item in items], bool)
    tracked = by_segments | (model.clip_fuser is None)
    readable = np.zeros(len(items), bool)
    scores = np.full((len(items), len(model.events), len(fuser.detectors)), np.nan)
    familiarity = np.ones((len(items), 1))

    clips = np.flatnonzero(~tracked)
    views = model.views(names) + (model.novelty.views if model.novelty else [])
    at_once = _ITEMS_AT_ONCE if decodes else len(items) + 1  # each pass loads a lookup's file
    for first in range(0, len(clips), at_once):
        rows = clips[first : first + at_once].tolist()
        found = extract(
            run, "Detecting", [items[row] for row in rows], views, rate_hz=model.rate_hz
        )
        readable[rows] = found.readable
        with threadpool_limits(1):
            scores[rows] = model.clip_scores(found.vectors, names)
            widened = [model.widens(items[row].source) for row in rows]
            familiarity[rows] = model.clip_familiarity(found.vectors, widened)
    for row in clips.tolist():
        scores[row, model.deaf_spots(items[row].source, fuser.detectors)] = np.nan
    for source in dict.fromkeys(items[row].source for row in clips.tolist()):
        warn_of_low_rate(model, source)

    rows_of: dict[Source, list[int]] = defaultdict(list)
    for row in np.flatnonzero(tracked).tolist():
        rows_of[items[row].source].append(row)
    parts = {source: [r for r in rows if not by_segments[r]] for source, rows in rows_of.items()}
    averaged = {
        source: [items[row].interval for row in rows] for source, rows in parts.items() if rows
    }
    wanted = wanted and dict.fromkeys(rows_of, (WHOLE,)) | dict(wanted)
    sources = list(wanted or rows_of)
    scans = scan(
        run, model, sources, every_detector=every_detector, wanted=wanted, averaged=averaged
    )
    scanned = {one.source: one for one in scans}
    log_odds = np.full(scores.shape[:2], np.nan)
    for source in rows_of.keys() & scanned.keys():
        one, rows = scanned[source], rows_of[source]
        readable[rows], log_odds[rows] = True, one.log_odds()
        scores[rows] = align(one.detector_peaks, locator.detectors, fuser.detectors)
        scores[parts[source]] = align(one.detector_means, locator.detectors, fuser.detectors)

    fused = fuser.score(scores)
    probabilities = fuser.probability(fused) * familiarity
    located = by_segments[:, None] & ~np.isnan(log_odds)
    if located.any():
        probabilities[located] = expit(log_odds[located])
        fused[located] = _on_clip_scale(model, log_odds)[located]
    heard = located | ~np.isnan(scores).all(axis=2)
    return Predictions(
        readable, scores, fused, probabilities, familiarity, heard, by_segments, scanned
    )


def _is_recording(model: Model, source: Source, interval: Interval) -> bool:
    if interval != WHOLE:
        return False
    duration_s = source.declared_s
    return model.clip_fuser is None or duration_s is None or duration_s > model.longest_clip_s


def _on_clip_scale(model: Model, log_odds: np.ndarray) -> np.ndarray:
    """Return the fused scores of equally likely clips, so that short and long files rank as one."""
    return model.clip_fuser.calibration.scores_for(log_odds) if model.clip_fuser else log_odds
