"""From encoded clips to a model: detectors first, then the fusion of their out-of-fold scores."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from medsys.config import DESCRIPTION, Config
from medsys.data.folds import N_FOLDS, make_folds
from medsys.errors import MedsysError
from medsys.execution.run import Run
from medsys.extraction.vectors import Vectors
from medsys.extraction.views import View
from medsys.fitting.events import TrainingSet
from medsys.fusing.fuser import Fuser, assess_fused
from medsys.model.clip_locator import FOOTAGE_SHARE, ClipStatistics, locator_for_clips
from medsys.model.detectors import WindowDetector, fit_detector
from medsys.model.model import Model, weighted_detectors
from medsys.model.novelty import Novelty, fit_neighbours, has_distances
from medsys.registry import role
from medsys.scoring.measures import Quality
from medsys.scoring.metrics import over_events, unmeasured
from medsys.training.band import usual_rate_hz
from medsys.training.corpus import LONG, Corpus


@dataclass(frozen=True)
class ClipSet:
    """The encoded clips that one model learns from."""

    config: Config
    views: Mapping[str, View]
    corpus: Corpus
    vectors: Vectors
    durations_s: np.ndarray


@dataclass(frozen=True)
class FitResult:
    model: Model
    items: Corpus
    scores: np.ndarray
    """The detectors' out-of-fold scores of those items: (items, events, detectors)."""
    folds: np.ndarray


def fit_clips(run: Run, clips: ClipSet) -> FitResult:
    corpus, config = clips.corpus, clips.config
    folds = make_folds(corpus.truth, corpus.groups, N_FOLDS, run.seed)
    shared = (clips.views, clips.vectors, corpus.truth, folds, corpus.groups, run.seed)
    steps = [
        partial(fit_detector, one, *shared, corpus.dataset.events)
        for one in config.detectors.values()
    ]
    step_bytes = 3 * max((matrix.nbytes for matrix in clips.vectors.values()), default=0)
    results = zip(
        config.detectors, run.compute("Fitting detectors", steps, step_bytes), strict=True
    )
    if not (fitted := {name: result for name, result in results if result}):
        raise no_detector_fits(corpus, config)
    detectors = {name: detector for name, (detector, _) in fitted.items()}
    held_out = np.stack([scores for _, scores in fitted.values()], axis=2)
    [(model, scores)] = run.compute(
        "Fusing", [partial(_fuse, clips, detectors, held_out, run.seed)]
    )
    if not model.fuser.background:
        held_out_fit = FitResult(model, corpus, held_out, folds)
        [model.novelty] = run.compute("Fitting", [partial(_novelty, held_out_fit, clips.vectors)])
    return FitResult(model, corpus, scores, folds)


def no_detector_fits(corpus: Corpus, config: Config) -> MedsysError:
    return MedsysError(
        f"{corpus.dataset.origin}: no detector of config {config.name} fits these files"
    )


def provenance(config: Config, corpus: Corpus) -> dict[str, Any]:
    """Return what a model records of its making. It is passed around, so it holds no path."""
    files = sorted({source.digest for source in corpus.sources})
    return {"config_name": config.name, "training_files": files}


def without_unjudged(quality: Quality, judged: np.ndarray) -> Quality:
    """Blank the measures of the events that had no out-of-fold example."""
    events = {
        event: measures if known else unmeasured(measures["positives"], measures["negatives"])
        for (event, measures), known in zip(quality["events"].items(), judged, strict=True)
    }
    return quality | over_events(events)


def _novelty(fit: FitResult, vectors: Vectors) -> Novelty | None:
    """Learn what is like the examples, by the detectors that the fusion relies on."""
    model, fuser, shown = fit.model, fit.model.fuser, fit.items.truth == 1
    detectors = {
        name: detector
        for name in weighted_detectors([fuser])
        if isinstance(detector := model.detectors[name], WindowDetector) and has_distances(detector)
    }
    if not detectors:
        return None
    blanks, neighbours = (model.usual_duration_s, usual_rate_hz(fit.items)), {}
    distances = np.full((*shown.shape, len(detectors)), np.nan)
    for column, (name, detector) in enumerate(detectors.items()):
        rows, X = detector.inputs(vectors)
        neighbours[name], distances[rows, :, column] = fit_neighbours(
            detector, X, shown[rows], fit.folds[rows], blanks
        )
    columns, importances = list(map(fuser.detectors.index, detectors)), fuser.importances()
    weights = np.ones(len(columns))
    if importances is not None and importances.any():
        weights = np.abs(importances).mean(axis=0)[columns]
    return Novelty.fit(detectors, neighbours, weights, distances, fit.scores[..., columns], shown)


def _fuse(
    clips: ClipSet, detectors: dict[str, WindowDetector], scores: np.ndarray, seed: int
) -> tuple[Model, np.ndarray]:
    corpus, fusion = clips.corpus, clips.config.fusion
    # An event whose only example was held out has no score to judge.
    # A description always has one, which must not push aside the detectors that have none.
    learned = scores[
        ..., [name != DESCRIPTION for name in detectors] if len(detectors) > 1 else [0]
    ]
    judged = (~np.isnan(learned).all(axis=2) & (corpus.truth == 1)).any(axis=0)
    if not judged.any():
        fusion = role("unweighted fusion")
        scores = np.stack([one.score(clips.vectors) for one in detectors.values()], axis=2)
    data = TrainingSet(scores, corpus.truth, corpus.groups)
    fuser = Fuser.fit(fusion, data, corpus.dataset.events, list(detectors), seed)
    quality = None
    if judged.any() and fuser.held_out is not None:
        quality = without_unjudged(assess_fused(fuser, fuser.held_out, corpus.truth), judged)
    fused = fuser.score(scores) if fuser.held_out is None else fuser.held_out
    statistics = ClipStatistics.of(
        fuser.calibration.log_odds(fused), corpus.truth, clips.durations_s
    )
    # Its training score flatters it, and would set the threshold above any new occurrence.
    statistics.thresholds[~judged] = FOOTAGE_SHARE
    usual_s, long_s = np.percentile(clips.durations_s[(corpus.truth == 1).any(axis=1)], [50, 90])
    model = Model(
        **provenance(clips.config, corpus),
        fusion_name=fusion["name"],
        detectors=dict(detectors),
        clip_fuser=fuser,
        longest_clip_s=LONG * max(float(long_s), 1.0),
        locator=locator_for_clips(fuser, statistics, clips.config.segmenters),
        usual_duration_s=float(usual_s),
        quality=quality,
    )
    return model, scores
