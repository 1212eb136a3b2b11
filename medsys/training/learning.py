"""From encoded items to a model: detectors first, then the fusion of their out-of-fold scores."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from medsys.config import Config
from medsys.data.folds import make_folds
from medsys.data.grouping import N_FOLDS
from medsys.errors import MedsysError
from medsys.execution.run import Run
from medsys.extraction.vectors import Vectors
from medsys.extraction.views import View
from medsys.fusing.fuser import Fuser, assess_fused
from medsys.model.detectors import Detector, fit_detector
from medsys.model.experience import FOOTAGE_SHARE, Experience
from medsys.model.model import Model
from medsys.scoring.metrics import means_over
from medsys.training.corpus import Corpus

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
    omitted: int = 0
    """How many stretches of background were left out as too easy."""

    def select(self, rows: np.ndarray) -> "Lesson":
        rows = np.arange(len(self.corpus))[rows]
        vectors, durations_s = self.vectors.select(rows, self.vectors), self.durations_s[rows]
        return replace(
            self, corpus=self.corpus.select(rows), vectors=vectors, durations_s=durations_s
        )


@dataclass(frozen=True)
class Learned:
    model: Model
    scores: np.ndarray
    """What the fusion was fitted on: (items, events, detectors)."""
    folds: np.ndarray


def learn(run: Run, lesson: Lesson) -> Learned:
    detectors, held_out, folds = fit_detectors(run, lesson)
    [learned] = run.compute("Fusing", [partial(_fuse, lesson, detectors, held_out, run.seed)])
    return Learned(*learned, folds)


def fit_detectors(run: Run, lesson: Lesson) -> tuple[dict[str, Detector], np.ndarray, np.ndarray]:
    """Return the detectors that fit the items, their out-of-fold scores, and the folds."""
    corpus = lesson.corpus
    folds = make_folds(corpus.truth, corpus.groups, N_FOLDS, run.seed)
    shared = (lesson.views, lesson.vectors, corpus.truth, folds, corpus.groups, run.seed)
    steps = [partial(fit_detector, one, *shared) for one in lesson.config.detectors.values()]
    step_bytes = 3 * max((matrix.nbytes for matrix in lesson.vectors.values()), default=0)
    done = run.compute("Fitting detectors", steps, step_bytes)
    results = zip(lesson.config.detectors, done, strict=True)
    fitted = {name: result for name, result in results if result}
    if not fitted:
        raise MedsysError(
            f"{corpus.dataset.origin}: no detector of config {lesson.config.name} fits these files"
        )
    detectors = {name: detector for name, (detector, _) in fitted.items()}
    return detectors, np.stack([scores for _, scores in fitted.values()], axis=2), folds


def _fuse(
    lesson: Lesson, detectors: dict[str, Detector], scores: np.ndarray, seed: int
) -> tuple[Model, np.ndarray]:
    corpus, fusion = lesson.corpus, lesson.config.fusion
    # An event whose only example was held out has no score to judge.
    judged = (~np.isnan(scores).all(axis=2) & (corpus.truth == 1)).any(axis=0)
    if not (estimable := judged.any()):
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
        fair = corpus.testable
        quality = assess_fused(fuser, fuser.held_out[fair], corpus.truth[fair])
        for event, own, known in zip(
            quality["events"], quality["events"].values(), judged, strict=True
        ):
            if not known:
                quality["events"][event] = dict.fromkeys(own) | {"positives": own["positives"]}
        quality |= means_over(quality["events"])
    lengths_s = _event_lengths_s(lesson)
    fused = fuser.score(scores) if fuser.held_out is None else fuser.held_out
    experience = Experience.of(fuser.log_odds(fused), corpus.truth, lengths_s, lesson.omitted)
    # Its training score flatters it, and would set the threshold above any new occurrence.
    experience.thresholds[~judged] = FOOTAGE_SHARE
    durations_s = np.nanpercentile(lengths_s, range(101))
    files = sorted({source.digest for source in corpus.sources})
    names = (lesson.config.name, fusion["name"])
    return Model(detectors, fuser, *names, durations_s, files, quality, experience), scores


def _event_lengths_s(lesson: Lesson) -> np.ndarray:
    """Return NaN for an item that does not tell how long its event lasts."""
    given = (lesson.corpus.truth == 1).any(axis=1) & ~lesson.corpus.drawn
    lengths_s = np.where(given, lesson.durations_s, np.nan)
    whole = lesson.corpus.dataset.column("is_whole")
    # Beside intervals, the label of a far longer file says only that the event is somewhere in it.
    if (longest_s := np.nan_to_num(lengths_s[~whole]).max(initial=0)) > 0:
        lengths_s[whole & (lengths_s > 2 * longest_s)] = np.nan
    return lengths_s


def report_unused(config: Config, models: Sequence[Model]) -> None:
    if unused := [
        name for name in config.detectors if all(name not in m.detectors for m in models)
    ]:
        log.info("Left out, as they fit none of these files: %s", ", ".join(unused))
