"""Trains a model on labelled data, in the way that its labels allow."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from typing import Unpack

import numpy as np

from medsys.config import Config, ConfigSource, Describe, Settings, load_config
from medsys.data.dataset import load_dataset
from medsys.data.focus import BandSource, ZoneSource, read_focus
from medsys.data.folds import make_folds
from medsys.data.tables import TableSource
from medsys.errors import MedsysError
from medsys.execution.run import Run, RunOptions
from medsys.extraction.views import decodes
from medsys.model.model import Model
from medsys.training.band import choose_focus, measure_band
from medsys.training.clips import ClipSet, FitResult, fit_clips
from medsys.training.corpus import (
    LONG,
    Corpus,
    cut_long_background,
    open_corpus,
    require_examples,
    warn_of_few_groups,
)
from medsys.training.described import model_from_descriptions
from medsys.training.duplicates import join_related, warn_of_near_duplicates
from medsys.training.encoding import encode
from medsys.training.frames import learns_from_tags
from medsys.training.recordings import RecordingsFit, fit_recordings
from medsys.training.savable import check_model_round_trip, check_savable
from medsys.training.tags import find_tags, locate_tags, only_tagged

log = logging.getLogger(__name__)

_MOST_TAGGED_HOURS = 20  # beside a classifier of all the files, so much teaches where events are


def train(
    data: TableSource | None = None,
    config: ConfigSource = "default",
    *,
    describe: Describe | None = None,
    settings: Settings = (),
    group_by: str | None = None,
    complete: bool = False,
    zone: ZoneSource | None = None,
    channel: int | None = None,
    band: BandSource | None = None,
    **options: Unpack[RunOptions],
) -> Model:
    """Learn to detect the events of labelled clips, photos or recordings.

    Args:
        data: A folder with a subfolder per event, or a manifest as a file or a DataFrame. A
            DataFrame may hold `Audio`, `Video` or pictures for paths. A `test` split is left out.
        config: A preset's name, a TOML file, or the table that such a file would hold.
        describe: By event, a description in words, which is one more detector.
            Without `data` it is the only one, and the quality is unmeasured.
        settings: Changes to the config, such as `{"fusion": "mean"}`.
        group_by: A regular expression; files whose paths give the same match stay in one fold.
        complete: Files with intervals show no event outside them.
        zone: Look only in a rectangle (left, top, width, height), or in a mask picture's white.
        channel: Listen only to this one, counted from 1.
        band: Listen only between two frequencies in Hz; by default, within the labels' bounds.
        **options: `jobs`, `seed`, `cache`, `device` and `scheduler`.

    Raises:
        MedsysError: The data cannot be read, has too few examples, or has times or tags from
            which nothing better than a constant can be learned.

    Examples:
        >>> medsys.train("clips", settings={"fusion": "mean"})
        <Model: dog-bark, door-slam>
    """
    chosen = load_config(config, settings, describe)
    if data is None:
        with Run(**options):
            return replace(model_from_descriptions(chosen), focus=read_focus(zone, channel, band))
    check_savable(chosen)
    dataset = load_dataset(data, group_by)
    if (tested := dataset.column("split") == "test").any():
        if tested.all():
            raise MedsysError(
                f"{dataset.origin}: every item is in the test split, so none can be trained on"
            )
        log.info("The %d items of the test split are left out.", tested.sum())
    with Run(**options) as run:
        run.focus = choose_focus(dataset.select(~tested), zone, channel, band)
        held_back = dataset.select(tested).items
        corpus = open_corpus(
            run, dataset.select(~tested), opening=decodes(chosen), held_back=held_back
        )
        corpus = require_examples(prepare(corpus, chosen, complete), 1, "training")
        if classifies_clips(corpus, chosen):
            result = _train_on_clips(run, chosen, corpus)
            model, corpus = _with_tag_locator(run, chosen, result), result.items
        else:
            fit = fit_along_time(run, chosen, corpus, complete)
            if fit.why_useless:
                raise MedsysError(
                    f"{dataset.origin}: no model was made, as it would not beat a constant: "
                    f"{fit.why_useless}. Check that the labels fit these files, or add examples"
                )
            result, model = fit.result, fit.result.model
        model.band = measure_band(run, model, result.items)
    report_unused(chosen, [model])
    warn_of_few_groups(corpus)
    model.problems, model.focus = run.problems, run.focus
    model.event_bands_hz = corpus.dataset.event_bands_hz
    return model


def prepare(corpus: Corpus, config: Config, complete: bool) -> Corpus:
    """Return the items to learn from: without photos among recordings, or else of one length."""
    if not (corpus.has_times and decodes(config)):
        if complete:
            log.warning("--complete changes nothing, as %s has no times", corpus.dataset.origin)
        return cut_long_background(corpus)
    if (photos := np.array([source.declared_s == 0 for source in corpus.sources])).any():
        log.warning("%d photos have no time, and are left out beside intervals", photos.sum())
    return corpus.select(~photos)


def classifies_clips(corpus: Corpus, config: Config) -> bool:
    """Say whether files are scored whole. They are not if their lengths would give them away."""
    if corpus.has_times and decodes(config):
        return False
    lengths_s = corpus.lengths_s
    if not (find_tags(corpus).any() and lengths_s.all() and learns_from_tags(config)):
        return True
    classes = [*(corpus.truth == 1).T, (corpus.truth == 0).all(axis=1)]
    usual_s = [np.median(lengths_s[members]) for members in classes if members.any()]
    return bool(max(usual_s) <= LONG * min(usual_s))


def fit_along_time(run: Run, config: Config, corpus: Corpus, complete: bool) -> RecordingsFit:
    """Fit to whole recordings, having first found the times of the events that have only tags."""
    tags = find_tags(corpus)
    untimed = only_tagged(corpus, tags)
    if not untimed.any() or not (located := locate_tags(run, config, corpus, tags)):
        return fit_recordings(run, config, corpus, tags & ~untimed, complete=complete)
    fit = fit_recordings(
        run, config, located.corpus, located.tags, complete=complete or not corpus.has_times
    )
    if corpus.has_times:
        names = ", ".join(np.array(corpus.dataset.events)[untimed])
        log.info(
            "The times of %s are the model's own guesses, so their measures flatter it.", names
        )
        return fit
    fit.result.model.quality = located.quality  # its segments have no truth to be measured by
    return replace(fit, why_useless=located.why_useless)


def report_unused(config: Config, models: Sequence[Model]) -> None:
    """Name the detectors that these labels call for, and that no model has."""
    if any(model.clip_fuser for model in models):
        expected = list(config.detectors)
    else:
        expected = [
            *config.frame_detectors,
            *(n for n, d in config.detectors.items() if d.intervals),
        ]
    if unused := [name for name in expected if all(name not in m.detectors for m in models)]:
        log.info("Left out, as they fit none of these files: %s", ", ".join(unused))


def _train_on_clips(run: Run, config: Config, corpus: Corpus) -> FitResult:
    encoded = encode(run, corpus, [(config.views, np.arange(len(corpus)))])
    rows = np.flatnonzero(encoded.readable)
    corpus = corpus.select(rows)
    if len(require_examples(corpus, 1, "training")) < len(corpus):
        raise MedsysError(f"{corpus.dataset.origin}: an event has no example that can be read")
    vectors = encoded.vectors.select(rows, encoded.vectors)
    corpus = join_related(corpus, vectors)
    fit = fit_clips(
        run, ClipSet(config, encoded.views[0], corpus, vectors, encoded.durations_s[rows])
    )
    warn_of_near_duplicates(corpus, vectors, fit.folds)
    check_model_round_trip(fit.model, vectors)
    return fit


def _with_tag_locator(run: Run, config: Config, clips: FitResult) -> Model:
    """Give a classifier of long files a locator that knows where in them the events are."""
    model, corpus = clips.model, clips.items
    if not (find_tags(corpus).any() and corpus.lengths_s.all() and learns_from_tags(config)):
        return model
    share = _MOST_TAGGED_HOURS * 3600 / corpus.lengths_s.sum()
    folds = make_folds(corpus.truth, corpus.groups, max(1, round(1 / share)), run.seed)
    if not (corpus.truth[folds == 0] == 1).any(axis=0).all():
        folds[(corpus.truth == 1).any(axis=1)] = 0
    frames_only = replace(config, detectors={})
    log.info("The files are long, so it is learning where in them the events are.")
    fit = fit_along_time(run, frames_only, corpus.select(folds == 0), complete=True)
    if fit.why_useless:
        log.warning("segments will be as long as the training files, as %s", fit.why_useless)
        return model
    located = fit.result.model
    return replace(model, detectors=model.detectors | located.detectors, locator=located.locator)
