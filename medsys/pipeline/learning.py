"""From encoded items to a model: detectors first, then the fusion of their out-of-fold scores."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from medsys.config import Config
from medsys.data.folds import make_folds
from medsys.data.grouping import N_FOLDS
from medsys.errors import MedsysError
from medsys.fusing.fuser import Fuser, assess_fused
from medsys.pipeline.corpus import Corpus
from medsys.pipeline.detectors import Detector, fit_detector
from medsys.pipeline.extraction import Vectors
from medsys.pipeline.model import Model
from medsys.pipeline.views import View
from medsys.running.run import Run
from medsys.scoring.metrics import means_over

log = logging.getLogger(__name__)

# With no held-out score to learn weights from, raw margins are averaged: a detector that sees
# little gives margins that vary little.
RAW_MEAN: dict[str, Any] = {"name": "mean", "normaliser": None}


@dataclass(frozen=True)
class Lesson:
    """What one model learns from."""

    config: Config
    views: Mapping[str, View]
    corpus: Corpus
    vectors: Vectors
    durations_s: np.ndarray


@dataclass(frozen=True)
class Learned:
    model: Model
    scores: np.ndarray
    """What the fusion was fitted on: (items, events, detectors)."""
    folds: np.ndarray


def learn(run: Run, lesson: Lesson) -> Learned:
    corpus = lesson.corpus
    folds = make_folds(corpus.truth, corpus.groups, N_FOLDS, run.seed)
    shared = (lesson.views, lesson.vectors, corpus.truth, folds, corpus.groups, run.seed)
    steps = [partial(fit_detector, one, *shared) for one in lesson.config.detectors.values()]
    results = zip(lesson.config.detectors, run.compute("Fitting detectors", steps), strict=True)
    fitted = {name: result for name, result in results if result}
    if not fitted:
        raise MedsysError(
            f"{corpus.dataset.origin}: no detector of config {lesson.config.name} fits these files"
        )
    detectors = {name: detector for name, (detector, _) in fitted.items()}
    held_out = np.stack([scores for _, scores in fitted.values()], axis=2)
    [learned] = run.compute("Fusing", [partial(_fuse, lesson, detectors, held_out, run.seed)])
    return Learned(*learned, folds)


def _fuse(
    lesson: Lesson, detectors: dict[str, Detector], scores: np.ndarray, seed: int
) -> tuple[Model, np.ndarray]:
    corpus, fusion = lesson.corpus, lesson.config.fusion
    if not (estimable := (~np.isnan(scores[corpus.truth == 1])).any()):
        fusion = RAW_MEAN
        scores = np.stack([one.score(lesson.vectors) for one in detectors.values()], axis=2)
    fuser = Fuser.fit(
        fusion,
        scores,
        corpus.truth,
        events=corpus.dataset.events,
        detectors=list(detectors),
        groups=corpus.groups,
        seed=seed,
    )
    quality = None
    if estimable and fuser.held_out is not None:
        # An event whose only example was held out has no score to judge.
        judged = (~np.isnan(scores).all(axis=2) & (corpus.truth == 1)).any(axis=0)
        quality = assess_fused(fuser, fuser.held_out, corpus.truth)
        for event, own, known in zip(
            quality["events"], quality["events"].values(), judged, strict=True
        ):
            if not known:
                quality["events"][event] = dict.fromkeys(own) | {"positives": own["positives"]}
        quality |= means_over(quality["events"])
    durations_s = np.percentile(lesson.durations_s[(corpus.truth == 1).any(axis=1)], range(101))
    files = sorted({source.digest for source in corpus.sources})
    names = (lesson.config.name, fusion["name"])
    return Model(detectors, fuser, *names, durations_s, files, quality), scores


def report_unused(config: Config, models: Sequence[Model]) -> None:
    if unused := [
        name for name in config.detectors if all(name not in m.detectors for m in models)
    ]:
        log.info("Left out, as they fit none of these files: %s", ", ".join(unused))
