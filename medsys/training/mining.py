"""Chooses which of the drawn background to train on, by a first fit of the detectors."""

import logging
from dataclasses import replace

import numpy as np

from medsys.execution.run import Run
from medsys.training.background import Background
from medsys.training.corpus import Corpus
from medsys.training.learning import Lesson, fit_detectors

log = logging.getLogger(__name__)

_MOST_DOUBTED = 0.25
_HARD_SHARE = 0.2


def choose_background(run: Run, lesson: Lesson) -> Lesson:
    """Leave out the unlabelled stretches that look like events, and all but the hardest spares."""
    doubtful, spare = _doubtful(lesson.corpus), lesson.corpus.spare
    if not (doubtful.any() or spare.any()):
        return lesson
    detectors, held_out, _ = fit_detectors(run, lesson.select(~spare))
    raw = np.stack([one.score(lesson.vectors) for one in detectors.values()], axis=2)
    # The only example of an event has no held-out score, and keeps its training score.
    raw[~spare] = np.where(np.isnan(held_out), raw[~spare], held_out)
    likeness = _likeness(np.ma.masked_invalid(raw).mean(axis=2), lesson.corpus.truth)

    hits = _highest(likeness, doubtful, _MOST_DOUBTED) & (likeness > 0.5)
    hard = _highest(likeness, spare, _HARD_SHARE)
    return replace(lesson.select(~hits & (~spare | hard)), omitted=int((spare & ~hard).sum()))


def report_doubts(offered: Corpus, chosen: Corpus) -> None:
    before, after = _doubtful(offered).sum(), _doubtful(chosen).sum()
    if after < before:
        log.info(
            "%d of %d unlabelled stretches look like events, and are not used as background; "
            "if every event is labelled, give --complete.",
            before - after,
            before,
        )


def _doubtful(corpus: Corpus) -> np.ndarray:
    items = corpus.dataset.items
    return np.array([isinstance(item, Background) and not item.certain for item in items], bool)


def _likeness(scores: np.ma.MaskedArray, truth: np.ndarray) -> np.ndarray:
    """Place each item between the usual counter-example (0) and example (1) of its best event."""
    low, high = (np.ma.median(np.ma.masked_where(truth != y, scores), axis=0) for y in (0, 1))
    return ((scores - low) / np.ma.masked_less_equal(high - low, 0)).max(axis=1).filled(0)


def _highest(values: np.ndarray, among: np.ndarray, share: float) -> np.ndarray:
    rows = np.flatnonzero(among)
    chosen = np.zeros(len(values), bool)
    chosen[rows[np.argsort(-values[rows], kind="stable")[: int(share * len(rows))]]] = True
    return chosen
