"""From recordings with timed labels to a model: detectors, their fusion, and a segmenter."""

import logging
from dataclasses import dataclass

import numpy as np

from medsys.config import Config
from medsys.contracts.features import SLICE_S
from medsys.contracts.tracks import ACTIVITY, ScoreTrack, runs
from medsys.contracts.truth import UNKNOWN
from medsys.data.folds import N_FOLDS, make_folds
from medsys.errors import MedsysError
from medsys.execution.run import Run
from medsys.extraction.sources import Source
from medsys.extraction.steps import Steps, round_step_s
from medsys.extraction.views import View
from medsys.inference.scanning import IntervalMeans
from medsys.model.detectors import Detector
from medsys.model.locator import EventWindows, Locator, TrackFusion
from medsys.model.model import Model
from medsys.registry import role
from medsys.scoring.metrics import summarise
from medsys.training.clips import (
    FitResult,
    no_detector_fits,
    provenance,
    without_unjudged,
)
from medsys.training.concatenation import Concatenation
from medsys.training.corpus import Corpus
from medsys.training.frames import FrameFeatures, fit_frame_detectors, read_frames
from medsys.training.items import with_background
from medsys.training.quality import segment_quality, why_useless
from medsys.training.segmenters import fit_segmenter
from medsys.training.track_fusion import fit_track_fusion, fuse_tracks
from medsys.training.windows import fit_window_detectors

log = logging.getLogger(__name__)

MAX_LABELS = 10**8
"""Steps times events; each takes about a hundred bytes in training."""

_STEPS_PER_EVENT = 9  # in one of the shorter occurrences of the shortest event
_FINEST_STEP_S = 1e-4
_MOST_DOUBTED = 0.25  # of the unlabelled time
_DRAFT_FOLDS = 3
_MEASURED_STEPS = 200_000


@dataclass(frozen=True)
class RecordingsFit:
    result: FitResult
    why_useless: str
    """Empty if it beats a constant, or if that cannot be told."""


@dataclass(frozen=True)
class _Tracks:
    detectors: dict[str, Detector]
    scores: np.ndarray
    """Out of fold: (steps, events, 3, detectors)."""
    fusion: TrackFusion
    fused: ScoreTrack
    """NaN where the truth is unknown."""


def fit_recordings(
    run: Run, config: Config, corpus: Corpus, tags: np.ndarray, *, complete: bool
) -> RecordingsFit:
    """Fit every stage on the out-of-fold output of the one before.

    Args:
        run: The workers, the cache and the seed.
        config: Its frame detectors are used, and the window detectors that take intervals.
        corpus: Every event has an interval in it.
        tags: (items, events): the labels that give no time, whose files teach nothing of them.
        complete: No event is left unlabelled between the intervals.
    """
    lengths_s = [corpus.lengths_s[rows] for rows in ((corpus.truth == 1) & ~tags).T]
    shortest_s = min(np.percentile(one, 10) for one in lengths_s)
    step_s = round_step_s(max(shortest_s / _STEPS_PER_EVENT, _FINEST_STEP_S))
    features, layout = read_recordings(
        run, config, list(config.frame_detectors), corpus, tags, step_s
    )
    if lost := [
        e for e, o in zip(corpus.dataset.events, layout.occurrences, strict=True) if not len(o)
    ]:
        raise MedsysError(f"{corpus.dataset.origin}: {lost[0]!r} has no example that can be read")
    complete |= bool(corpus.dataset.partly_checked)
    n_folds = _DRAFT_FOLDS if config.draft else N_FOLDS
    item_folds = make_folds(corpus.truth, corpus.groups, n_folds, run.seed)
    judged = np.array([len(set(item_folds[rows])) > 1 for rows in layout.occurrence_rows])
    fusion = config.fusion if judged.any() else role("unweighted fusion")
    windows = EventWindows.like(layout.usual_lengths_s)
    windowed = {
        name: one
        for name, one in config.detectors.items()
        if (one.intervals or not features)
        and all(View.of(view, run.seed).decodes for view in one.views.values())
    }

    def fit_tracks(ignored: np.ndarray) -> _Tracks:
        fitted: dict[str, tuple[Detector, np.ndarray]] = {}
        fitted |= fit_frame_detectors(run, config, features, layout, item_folds, ignored=ignored)
        if windowed:
            fitted |= fit_window_detectors(run, windowed, windows, layout, item_folds, ignored)
        if not fitted:
            raise no_detector_fits(corpus, config)
        events, names = corpus.dataset.events, list(fitted)
        scores, labels = np.stack([s for _, s in fitted.values()], axis=3), layout.labels()
        known = labels[..., ACTIVITY] != UNKNOWN
        labels[ignored] = UNKNOWN
        groups = corpus.groups[layout.owners]
        fuser = fit_track_fusion(run, fusion, scores, labels, groups, events, names)
        track = ScoreTrack.of(fuse_tracks(fuser, scores, names), layout.step_s, events)
        return _Tracks({n: d for n, (d, _) in fitted.items()}, scores, fuser, track.only(known))

    ignored = np.zeros((len(layout), len(judged)), bool)
    tracks = fit_tracks(ignored)
    if not complete and (ignored := _unlabelled_events(tracks.fused, layout)).any():
        tracks = fit_tracks(ignored)
    measured, folds, judged = _where_measurable(layout, item_folds, judged)
    fused = tracks.fused.only(measured.labels()[..., ACTIVITY] != UNKNOWN)
    step_folds = np.r_[folds, -1][measured.owners]
    segments = fit_segmenter(
        run, config.segmenters, fused, measured.occurrences, step_folds, ignored
    )

    quality, cause = None, ""
    if judged.any():
        stride = len(layout) // _MEASURED_STEPS + 1
        truth = np.where(np.isnan(fused.scores), UNKNOWN, measured.labels()[..., ACTIVITY])
        by_step = summarise(fused.scores[::stride], truth[::stride], corpus.dataset.events)
        by_segment = segment_quality(
            measured, segments.held_out, segments.calibration.thresholds, judged
        )
        by_segment["complete"] = complete
        quality = without_unjudged(by_step, judged) | {"segments": by_segment}
        cause = why_useless(fused, measured, by_segment, judged)
    locator = Locator(
        layout.step_s,
        windows if tracks.detectors.keys() & windowed else None,
        tracks.fusion,
        segments.segmenter,
        segments.calibration,
        segments.exclusive,
    )
    model = Model(
        **provenance(config, corpus),
        fusion_name=fusion["name"],
        detectors={name: tracks.detectors[name] for name in locator.detectors},
        clip_fuser=None,
        longest_clip_s=0.0,
        locator=locator,
        usual_duration_s=float(np.median(np.diff(np.vstack(layout.occurrences)))),
        quality=quality,
    )
    columns = [list(tracks.detectors).index(name) for name in locator.detectors]
    items, scores = _item_scores(layout, tracks.scores[:, :, ACTIVITY][..., columns])
    folds = make_folds(items.truth, items.groups, N_FOLDS, run.seed)
    return RecordingsFit(FitResult(model, items, scores, folds), cause)


def _where_measurable(
    layout: Concatenation, item_folds: np.ndarray, judged: np.ndarray
) -> tuple[Concatenation, np.ndarray, np.ndarray]:
    """Return the labels that segments are fitted to, their folds, and the events they can judge.

    An event that occurs in no checked stretch makes do with all of its labels, and is not judged.
    """
    measurable = layout.corpus.dataset.measurable
    has_examples = (measurable & (layout.corpus.truth == 1) & ~layout.tags).any(axis=0)
    measured, rows = layout.only(measurable | ~has_examples)
    return measured, item_folds[rows], judged & has_examples


def read_recordings(
    run: Run, config: Config, names: list[str], corpus: Corpus, tags: np.ndarray, step_s: float
) -> tuple[dict[str, FrameFeatures], Concatenation]:
    """Return the named frame detectors' descriptors, and the labels on their finest grid."""
    sources = list({source.digest: source for source in corpus.sources}.values())
    hours = sum(source.declared_s or 0 for source in sources) / 3600
    if hours * 3600 / (step_s if names else max(step_s, SLICE_S / 2)) * tags.shape[1] > MAX_LABELS:
        raise MedsysError(
            f"{corpus.dataset.origin}: {hours:,.1f} hours in steps of {step_s:g} s, for "
            f"{tags.shape[1]} events, are past the limit of {MAX_LABELS:,} labels; leave out some "
            "recordings without events"
        )
    wanted = corpus.territories if corpus.dataset.partly_checked else None
    features, durations_s = read_frames(run, config, names, sources, step_s, wanted)
    if not features:
        durations_s = {source: _stated_duration_s(corpus, source) for source in sources}
    steps_s = [one.step_s for one in features.values()] or [max(step_s, SLICE_S / 2)]
    return features, Concatenation(corpus, tags, durations_s, min(steps_s))


def _stated_duration_s(corpus: Corpus, source: Source) -> float:
    if source.declared_s is not None:
        return source.declared_s
    times_s = [t for other, interval in corpus.excerpts if other == source for t in interval]
    return max(time_s for time_s in times_s if np.isfinite(time_s))


def _unlabelled_events(track: ScoreTrack, layout: Concatenation) -> np.ndarray:
    """Mark the unlabelled steps that score more like an event than the rest, with their flanks."""
    suspect, suspects = np.zeros(track.scores.shape, bool), 0
    shown = layout.labels()[..., ACTIVITY] == 1
    for event, scores in enumerate(track.scores.T):
        known = ~np.isnan(scores)
        unlabelled, examples = scores[known & ~layout.labelled], scores[known & shown[:, event]]
        if not (len(unlabelled) and len(examples)):
            continue
        midway = (np.median(unlabelled) + np.median(examples)) / 2
        level = max(midway, np.quantile(unlabelled, 1 - _MOST_DOUBTED))
        flank = round(layout.usual_lengths_s[event] / track.step_s / 4)
        for first, end in runs((scores > level) & ~layout.labelled):
            if scores[first:end].max() >= np.quantile(examples, _MOST_DOUBTED):
                suspect[max(first - flank, 0) : end + flank, event] = True
                suspects += 1
    if suspects:
        log.info(
            "%d unlabelled stretches look like events, and are not used as background; "
            "if every event is labelled, give --complete.",
            suspects,
        )
    return suspect & ~layout.labelled[:, None]


def _item_scores(layout: Concatenation, scores: np.ndarray) -> tuple[Corpus, np.ndarray]:
    items = with_background(layout.corpus)
    durations_s = dict(zip(layout.sources, layout.durations_s, strict=True))
    placed = Concatenation(items, np.zeros(items.truth.shape, bool), durations_s, layout.step_s)
    means = IntervalMeans(placed.intervals_s.tolist(), layout.step_s, scores.shape[1:])
    means.add(Steps(0, scores))
    return items, means.result()
