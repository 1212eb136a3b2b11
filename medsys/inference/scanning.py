"""One pass of a model over whole recordings, which serves every question about them."""

import logging
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import log_expit, logit

from medsys.contracts.tracks import ACTIVITY, Interval, ScoreTrack
from medsys.execution.run import Run
from medsys.extraction.sources import READER_VERSION, Source
from medsys.extraction.steps import Steps
from medsys.inference.segmenting import RollingSegmenter, compete
from medsys.inference.tracking import FileTracks, Tracker
from medsys.model.calibration import LEAST_PROBABILITY
from medsys.model.detectors import Detector
from medsys.model.model import Model, weighted_detectors
from medsys.model.novelty import Novelty, discount, familiarity
from medsys.model.schema import band_state, detector_state, locator_state, novelty_state
from medsys.registry import code_key
from medsys.storage.cache import cache_key
from medsys.storage.state import digest

log = logging.getLogger(__name__)

TrackTap = Callable[[Source, Iterator[ScoreTrack]], None]
"""Takes a file and the blocks of its fused track, as they are made."""


@dataclass(frozen=True)
class Scan:
    """What a model finds in one recording, before any threshold."""

    source: Source
    duration_s: float
    segments: list[np.ndarray]
    """For each event, rows of start, end and log odds."""
    peaks: np.ndarray
    """Each event's highest log odds in any step; NaN if no detector had anything to go on."""
    detector_peaks: np.ndarray
    """(events, detectors): each one's highest score."""
    detector_means: np.ndarray
    """(intervals, events, detectors): each one's mean score in the intervals asked about."""

    def log_odds(self) -> np.ndarray:
        """Return that of each event's best segment. Without one, its peak ranks it below them."""
        best = [np.fmax.reduce(found[:, 2], initial=np.nan) for found in self.segments]
        return np.fmax(best, logit(LEAST_PROBABILITY) + log_expit(self.peaks.astype(float)))

    @classmethod
    def of(cls, source: Source, arrays: Mapping[str, np.ndarray]) -> "Scan":
        """Return the scan that some arrays, as the cache holds them, describe."""
        segments = np.split(arrays["segments"], arrays["counts"].cumsum())[:-1]
        peaks = (arrays[key] for key in ("peaks", "detector_peaks", "detector_means"))
        return cls(source, arrays["duration_s"].item(), segments, *peaks)


def scan(
    run: Run,
    model: Model,
    sources: Sequence[Source],
    *,
    every_detector: bool = False,
    wanted: Mapping[Source, Sequence[Interval]] | None = None,
    averaged: Mapping[Source, Sequence[Interval]] | None = None,
    tap: TrackTap | None = None,
    apart: bool = False,
) -> Iterator[Scan]:
    """Yield the scan of each readable file, in no fixed order. Finished scans are cached.

    Args:
        run: The workers and the cache.
        model: Its locator's detectors are run.
        sources: The recordings.
        every_detector: Also run those that have no weight in the fusion.
        wanted: If given, what lies far from these intervals may be left out.
        averaged: The intervals of `detector_means`.
        tap: Gets each file's track. No scan is then taken from the cache.
        apart: The tracks also have each detector's log odds alone.
    """
    if not sources:
        return
    locator, averaged = model.locator, averaged or {}
    names = locator.detectors if every_detector else weighted_detectors(locator.fusion.fusers)
    detectors = {name: model.detectors[name] for name in names}
    states = [locator_state(locator), *map(detector_state, detectors.values())]
    if model.novelty and locator.windows:
        states.append(novelty_state(model.novelty))
    if model.band:
        states.append(band_state(model.band))
    plugins: list[object] = [
        locator.segmenter,
        *(p for d in detectors.values() for p in getattr(d, "members", ())),
    ]
    code = [view.key for view in model.views(names)], list(map(code_key, map(type, plugins)))
    facts = ("segments", READER_VERSION, run.device, digest(states), code, names)
    keys = {
        source: cache_key(facts, source.key, wanted and wanted[source], averaged.get(source))
        for source in sources
    }
    waiting = []
    for source in sources:
        warn_of_low_rate(model, source)
        if not tap and (stored := run.cache.get(keys[source])):
            yield Scan.of(source, stored)
        else:
            waiting.append(source)
    tracker = tracker_of(model, names)
    for tracks in tracker.track(run, waiting, wanted) if waiting else ():
        source = tracks.source
        arrays = _scan_file(model, names, tracks, averaged.get(source, ()), tap, apart)
        duration_s = max(tracks.duration_s, source.declared_s or 0) if wanted else tracks.duration_s
        arrays["duration_s"] = np.array(duration_s)
        problems = [problem for problem in run.problems if problem.path == source.path]
        if not problems:
            run.cache.put(keys[source], arrays)
        if not any(problem.skipped for problem in problems):
            yield Scan.of(source, arrays)


def tracker_of(model: Model, names: Sequence[str]) -> Tracker:
    """Return the tracker of a model's named detectors."""
    locator, scorers = model.locator, dict[str, Detector | Novelty]()
    scorers |= {name: model.detectors[name] for name in names}
    if model.novelty and locator.windows:
        scorers[""] = model.novelty  # last, under a name that no detector has
    return Tracker(scorers, len(model.events), locator.step_s, locator.windows, model.rate_hz)


def fuse(
    model: Model, names: list[str], source: Source, values: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the named detectors' scores and the fused log odds, from their tracker's `values`."""
    scores, novelty = np.split(values, [len(names)], axis=3)
    np.copyto(scores, np.nan, where=model.deaf_spots(source, names)[:, None])
    log_odds = model.locator.fusion.log_odds(scores, names)
    if novelty.size:
        factors = familiarity(novelty[:, :, ACTIVITY], model.widens(source))
        log_odds = discount(log_odds, factors).astype(np.float32)
    return scores, log_odds


def warn_of_low_rate(model: Model, source: Source) -> None:
    """Name a file whose sample rate cannot hold the sound of some event."""
    if model.band and (lost := model.band.out_of_reach(source)).any():
        log.warning(
            "%s: its sample rate of %d Hz is too low to hear %s: it holds nothing above %d Hz, "
            "and the model listens from about %d Hz",
            source.path,
            source.sample_rate_hz,
            ", ".join(np.array(model.events)[lost]),
            source.sample_rate_hz // 2,
            round(model.band.lowest_hz[lost].min()),
        )


def _scan_file(
    model: Model,
    names: list[str],
    tracks: FileTracks,
    intervals: Sequence[Interval],
    tap: TrackTap | None,
    apart: bool,
) -> dict[str, np.ndarray]:
    locator, events = model.locator, model.events
    segmenter = RollingSegmenter(locator.segmenter, locator.step_s, events)
    means = IntervalMeans(intervals, locator.step_s, (len(events), len(names)))
    peaks, detector_peaks = np.full(len(events), np.nan), np.full(means.shape, np.nan)

    def fused_blocks() -> Iterator[ScoreTrack]:
        for first, values in tracks:
            scores, log_odds = fuse(model, names, tracks.source, values)
            segmenter.add(Steps(first, log_odds))
            means.add(Steps(first, scores[:, :, ACTIVITY]))
            np.fmax(peaks, np.fmax.reduce(log_odds[..., ACTIVITY]), out=peaks)
            np.fmax(detector_peaks, np.fmax.reduce(scores[:, :, ACTIVITY]), out=detector_peaks)
            track = ScoreTrack.of(log_odds, locator.step_s, events, first)
            for column, name in enumerate(names if apart else ()):
                alone = locator.fusion.log_odds(scores[..., [column]], [name])
                track.detectors[name] = alone[..., ACTIVITY]
            yield track

    blocks = fused_blocks()
    if tap:
        tap(tracks.source, blocks)
    for _ in blocks:
        pass
    rows = []
    for event, found in enumerate(compete(segmenter.finish(), locator.exclusive)):
        found[:, :2] = found[:, :2].clip(0, tracks.duration_s)
        found[:, 2] = locator.calibration.log_odds(event, found)
        kept = found[(found[:, 2] >= logit(LEAST_PROBABILITY)) & (found[:, 0] < found[:, 1])]
        rows.append(kept)
    return {
        "segments": np.vstack(rows),
        "counts": np.array(list(map(len, rows))),
        "peaks": peaks,
        "detector_peaks": align(detector_peaks, names, locator.detectors),
        "detector_means": align(means.result(), names, locator.detectors),
    }


def align(scores: np.ndarray, names: Sequence[str], wanted: Iterable[str]) -> np.ndarray:
    """Reorder the last axis, which has the named detectors; NaN for one that is not there."""
    columns = dict(zip(names, np.moveaxis(scores, -1, 0), strict=True))
    absent = np.full(scores.shape[:-1], np.nan)
    return np.stack([columns.get(name, absent) for name in wanted], axis=-1)


class IntervalMeans:
    """The mean of a track in each of some intervals, of which none is too short to have a step."""

    def __init__(
        self, intervals: Sequence[Interval], step_s: float, shape: tuple[int, ...]
    ) -> None:
        self.shape = shape
        self._steps = np.rint(np.reshape(intervals, (-1, 2)) / step_s)
        self._steps[:, 1] = np.maximum(self._steps[:, 1], self._steps[:, 0] + 1)
        self._sums, self._counts = np.zeros((2, len(intervals), *shape))

    def add(self, block: Steps) -> None:
        rows = (self._steps - block.first).clip(0, len(block.values)).astype(int)
        for row in np.flatnonzero(rows[:, 0] < rows[:, 1]):
            values = block.values[slice(*rows[row])]
            self._sums[row] += np.nansum(values, axis=0)
            self._counts[row] += (~np.isnan(values)).sum(axis=0)

    def result(self) -> np.ndarray:
        return self._sums / np.where(self._counts, self._counts, np.nan)
