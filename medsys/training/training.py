"""Trains a model on labelled data."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Unpack

import numpy as np

from medsys.config import ConfigSource, load_config
from medsys.data.dataset import load_dataset
from medsys.errors import MedsysError
from medsys.execution.run import Run, RunOptions
from medsys.extraction.vectors import Vectors
from medsys.extraction.views import decodes
from medsys.model.model import Model
from medsys.training.corpus import open_corpus, require_examples, warn_of_few_groups
from medsys.training.duplicates import warn_of_near_duplicates
from medsys.training.encoding import encode
from medsys.training.learning import Lesson, learn, report_unused
from medsys.training.mining import choose_background, report_doubts
from medsys.training.savable import check_round_trip, check_savable

log = logging.getLogger(__name__)

_CHECKED_ITEMS = 8


def train(
    data: str | Path,
    config: ConfigSource = "default",
    *,
    settings: Sequence[str] = (),
    group_by: str | None = None,
    complete: bool = False,
    **options: Unpack[RunOptions],
) -> Model:
    """Learn to detect the events of a folder or a manifest, leaving out its `test` split.

    `complete` says that files with intervals show no event outside them.
    """
    chosen = load_config(config, settings)
    check_savable(chosen)
    dataset = load_dataset(data, group_by)
    if (tested := dataset.column("split") == "test").any():
        if tested.all():
            raise MedsysError(f"{data}: every item is in the test split, so none can be trained on")
        log.info("The %d items of the test split are left out.", tested.sum())
    with Run(**options) as run:
        corpus = open_corpus(
            run,
            dataset.select(~tested),
            opening=decodes(chosen),
            complete=complete,
            held_back=dataset.select(tested).items,
        )
        corpus = require_examples(corpus, 1, "training")
        encoded = encode(run, corpus, [(chosen.views, np.arange(len(corpus)))])
        rows = np.flatnonzero(encoded.readable)
        corpus = corpus.select(rows)
        if len(require_examples(corpus, 1, "training")) < len(corpus):
            raise MedsysError(f"{data}: an event has no example that can be read")
        vectors = encoded.vectors.select(rows, encoded.vectors)
        lesson = Lesson(chosen, encoded.views[0], corpus, vectors, encoded.durations_s[rows])
        lesson = choose_background(run, lesson)
        learned = learn(run, lesson)
    report_doubts(corpus, lesson.corpus)
    report_unused(chosen, [learned.model])
    warn_of_few_groups(corpus)
    given = lesson.select(~lesson.corpus.drawn)
    warn_of_near_duplicates(given.corpus, given.vectors, learned.folds[~lesson.corpus.drawn])
    _check_round_trip(learned.model, vectors)
    learned.model.problems = run.problems
    return learned.model


def _check_round_trip(model: Model, vectors: Vectors) -> None:
    sample = vectors.select(np.arange(min(vectors.rows, _CHECKED_ITEMS)), vectors)

    def score(state: dict) -> np.ndarray:
        restored = Model.from_state(state)
        return restored.fuser.score(restored.detector_scores(sample))

    try:
        check_round_trip(model.to_state(), score, score(model.to_state()))
    except MedsysError as error:
        raise MedsysError(f"the model: {error}") from None
