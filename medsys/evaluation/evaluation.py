"""Measures configurations by cross-validation, or a trained model on new data."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Unpack

import numpy as np

from medsys.config import Config, ConfigSource, Describe, Settings, load_config
from medsys.contracts.truth import UNKNOWN
from medsys.data.dataset import Dataset, Item, load_dataset
from medsys.data.focus import BandSource, ZoneSource, read_focus
from medsys.data.folds import Protocol
from medsys.data.keys import find_names
from medsys.data.results import Scorecard
from medsys.data.tables import TableSource
from medsys.errors import MedsysError, Problem, UsageError
from medsys.evaluation import trials as measure
from medsys.evaluation.protocol import (
    has_given_sides,
    protocol_for,
    tested_split,
    used_items,
)
from medsys.evaluation.segments import measure_segments
from medsys.evaluation.trials import FittedTrial, Trial
from medsys.execution.run import Run, RunOptions
from medsys.extraction.views import decodes
from medsys.fusing.score_table import write_score_table
from medsys.inference.features import lookup_files
from medsys.inference.scanning import align
from medsys.model.files import as_model
from medsys.model.model import Model
from medsys.scoring.comparison import add_intervals
from medsys.scoring.measures import Quality
from medsys.scoring.metrics import summarise
from medsys.training.band import choose_focus
from medsys.training.clips import ClipSet, FitResult
from medsys.training.corpus import Corpus, open_corpus, require_examples, warn_of_few_groups
from medsys.training.duplicates import join_related, warn_of_near_duplicates, with_related_joined
from medsys.training.encoding import encode
from medsys.training.tags import find_tags
from medsys.training.training import classifies_clips, fit_along_time, prepare, report_unused

log = logging.getLogger(__name__)


class Evaluation(Scorecard):
    """What `evaluate` returns. It reads like the JSON that `medsys evaluate --json` prints.

    Attributes:
        trials: The first configuration's model and test scores in each round.
        problems: The files that were skipped or only partly read.
    """

    def __init__(
        self,
        summary: Quality,
        trials: list[Trial],
        problems: list[Problem],
        training: FitResult | None = None,
    ) -> None:
        """With a given split, `training` has the training items and their out-of-fold scores."""
        model, origin = trials[0].model, trials[0].tested.dataset.origin
        super().__init__(summary, [origin, *lookup_files(model.views(model.detectors))])
        self.summary, self.trials, self.problems = summary, trials, problems
        self._training = training

    def write_scores(self, path: str | Path) -> None:
        """Write each detector's out-of-fold scores to `path`, as a table for `medsys fuse`."""
        names = measure.detector_names(self.trials)
        parts = [(t.tested, align(t.scores, t.model.fuser.detectors, names)) for t in self.trials]
        sides = np.repeat(np.arange(1, len(parts) + 1), [len(corpus) for corpus, _ in parts])
        columns: dict[str, Any] = {"folds": sides} if len(parts) > 1 else {}
        if training := self._training:
            parts.insert(0, (training.items, training.scores))
            columns = {"splits": ["train"] * len(training.items) + ["test"] * len(sides)}
        items = [item for corpus, _ in parts for item in corpus.dataset.items]
        groups = np.concatenate([corpus.groups for corpus, _ in parts])
        # Copies of a file may lie in different given folds, which a group may not.
        groups = groups * len(parts) + np.repeat(range(len(parts)), [len(c) for c, _ in parts])
        write_score_table(
            path,
            np.concatenate([scores for _, scores in parts]),
            np.concatenate([corpus.truth for corpus, _ in parts]),
            ids=[str(item) for item in items],
            events=self.trials[0].model.events,
            detectors=names,
            groups=groups,
            inputs=self.inputs,
            **columns,
        )


def evaluate(
    data: TableSource,
    config: ConfigSource | Sequence[ConfigSource] | None = None,
    *,
    model: Model | str | Path | None = None,
    compare: str | Sequence[str] = (),
    describe: Describe | None = None,
    settings: Settings = (),
    group_by: str | None = None,
    complete: bool = False,
    zone: ZoneSource | None = None,
    channel: int | None = None,
    band: BandSource | None = None,
    **options: Unpack[RunOptions],
) -> Evaluation:
    """Measure each event, for the fused result and for each detector alone.

    Args:
        data: A folder with a subfolder per event, or a manifest as a file or a DataFrame.
        config: As for `train`. Several are compared on the same folds, under `configs`, and the
            rest of the result describes the first.
        model: Measure this model, in place of cross-validating a config.
        compare: More fusions and kernel combiners to try, or "all".
        describe: By event, a description in words, which is one more detector.
        settings: Changes to each config.
        group_by: A regular expression; files whose paths give the same match stay in one fold.
        complete: Files with intervals show no event outside them.
        zone: Look only in a rectangle (left, top, width, height), or in a mask picture's white.
        channel: Listen only to this one, counted from 1.
        band: Listen only between two frequencies in Hz; by default, within the labels' bounds.
        **options: Those of any long run, such as `jobs` and `cache`.

    Returns:
        The measures, with `segments` if the labels have times.

    Raises:
        MedsysError: The data cannot be read, or no event has two independent examples.

    Examples:
        >>> medsys.evaluate("clips")["mean_auc"]
        1.0
    """
    if model is not None:
        if config or settings or compare or band or describe:
            raise UsageError("a model is measured as it is: it takes no option of training")
        model = as_model(model)
        dataset = load_dataset(data, group_by)
        with Run(**options) as run:
            run.focus = read_focus(zone, channel, otherwise=model.focus)
            return _evaluate_model(run, dataset, model, complete)
    sources = [config] if isinstance(config, str | Path | Mapping) else config or ["default"]
    configs = [load_config(source, settings, describe) for source in sources]
    measure.method_names(compare)
    dataset = load_dataset(data, group_by)
    with Run(**options) as run:
        run.focus = choose_focus(
            dataset.select(dataset.column("split") != "test"), zone, channel, band
        )
        return _evaluate_configs(run, dataset, configs, compare, complete)


def _evaluate_configs(
    run: Run,
    dataset: Dataset,
    configs: Sequence[Config],
    compare: str | Sequence[str],
    complete: bool,
) -> Evaluation:
    used = used_items(dataset)
    corpus = open_corpus(run, used, opening=decodes(*configs), held_back=_others(dataset, used))
    corpus = require_examples(prepare(corpus, configs[0], complete), 2, "evaluation")
    if not has_given_sides(corpus.dataset) and classifies_clips(corpus, configs[0]):
        corpus = require_examples(with_related_joined(run, corpus, configs[0]), 2, "evaluation")
    warn_of_few_groups(corpus)
    protocol = protocol_for(corpus, run.seed)
    for_clips = [config for config in configs if classifies_clips(corpus, config)]
    clip_trials = _clip_trials(run, corpus, protocol, for_clips, keep_vectors=bool(compare))

    summaries, outcomes, first = {}, {}, None
    for number, config in enumerate(configs, 1):
        fitted = (
            next(clip_trials)
            if config in for_clips
            else list(_recording_trials(run, corpus, protocol, config, complete))
        )
        trials = [one.trial for one in fitted]
        report_unused(config, [one.model for one in trials])
        name = f"{config.name} ({number})" if config.name in summaries else config.name
        outcomes[name] = measure.fused_outcome(trials)
        summaries[name] = _with_segments(outcomes[name].summary, trials, complete)
        summaries[name] |= {
            "detectors": measure.measure_detectors(run, fitted),
            "fusions": measure.compare_methods(run, config, fitted, compare)
            if compare
            else {config.fusion["name"]: outcomes[name].summary},
        }
        first = first or fitted
    assert first is not None

    trials = [one.trial for one in first]
    summary = next(iter(summaries.values())) | {"protocol": protocol.description}
    if len(configs) > 1:
        truths, groups = (
            [getattr(one.tested, key) for one in trials] for key in ("truth", "groups")
        )
        scores = {name: outcome.scores for name, outcome in outcomes.items()}
        # Files scored whole are not the items of files scored along time, so cannot be paired.
        paired = len(for_clips) in (0, len(configs))
        summary["configs"] = (
            add_intervals(summaries, scores, truths, groups, run.seed) if paired else summaries
        )
    training = first[0].fit if len(first) == 1 else None
    return Evaluation(summary, trials, run.problems, training)


def _clip_trials(
    run: Run, corpus: Corpus, protocol: Protocol, configs: Sequence[Config], *, keep_vectors: bool
) -> Iterator[list[FittedTrial]]:
    """Yield each config's trials. The files are read for all configs and rounds at once."""
    encoded = encode(
        run, corpus, [(c.views, train) for c in configs for train, _ in protocol.rounds]
    )
    rounds = [[rows[encoded.readable[rows]] for rows in pair] for pair in protocol.rounds]
    sides = np.full(len(corpus), -1)
    for number, (_, test) in enumerate(rounds):
        sides[test] = number
    keys = [view.key for view in encoded.views[0].values()]
    if has_given_sides(corpus.dataset) or any(corpus.dataset.column("group")):
        warn_of_near_duplicates(corpus, encoded.vectors.select(np.arange(len(corpus)), keys), sides)
    fitted_views = iter(encoded.views)
    for config in configs:
        fitted = []
        for (train, test), views in zip(rounds, fitted_views, strict=False):
            keys = [view.key for view in views.values()]
            vectors, test_vectors = (encoded.vectors.select(rows, keys) for rows in (train, test))
            learned = corpus.select(train)
            if has_given_sides(corpus.dataset):  # the folds within are still ours to make
                learned = join_related(learned, vectors, announce=False)
            clips = ClipSet(config, views, learned, vectors, encoded.durations_s[train])
            fitted.append(measure.run_clip_trial(run, clips, corpus.select(test), test_vectors))
            if not keep_vectors:  # only rival methods need them again
                vectors.clear()
                test_vectors.clear()
        yield fitted


def _recording_trials(
    run: Run, corpus: Corpus, protocol: Protocol, config: Config, complete: bool
) -> Iterator[FittedTrial]:
    tags, events = find_tags(corpus), corpus.dataset.events
    for train, test in protocol.rounds:
        if not (shown := (corpus.truth[train] == 1).any(axis=0)).all():
            raise MedsysError(
                f"{corpus.dataset.origin}: every example of {events[shown.argmin()]!r} is in one "
                "fold or split, so it cannot be both learned and tested"
            )
        fit = fit_along_time(run, config, corpus.select(train), complete).result
        tested = corpus.select(test)
        yield FittedTrial(
            measure.run_trial(run, fit.model, tested, tags[test], timed=corpus.has_times), fit
        )


def _with_segments(summary: Quality, trials: Sequence[Trial], complete: bool) -> Quality:
    if not (located := [one.located for one in trials if one.located]):
        return summary.copy()
    return summary | {"segments": measure_segments(located, trials[0].model.events, complete)}


def _evaluate_model(run: Run, dataset: Dataset, model: Model, complete: bool) -> Evaluation:
    unused: list[Item] = []
    if tested := tested_split(dataset):
        unused = dataset.select(dataset.column("split") != tested).items
        dataset = dataset.select(dataset.column("split") == tested)
    decoding = [view.decodes for view in model.views(model.detectors)]
    corpus = open_corpus(run, _with_events(dataset, model), opening=any(decoding), held_back=unused)
    seen = np.isin([source.digest for source in corpus.sources], model.training_files)
    if seen.all():
        raise MedsysError(
            f"{dataset.origin}: the model was trained on all of these files; measure it on others, "
            "or leave out --model to cross-validate"
        )
    if seen.any():
        log.warning("%d items that the model was trained on are left out", seen.sum())
    corpus = corpus.select(~seen)
    timed = corpus.has_times and all(decoding)
    trial = measure.run_trial(run, model, corpus, find_tags(corpus), timed=timed)
    fused = measure.fused_outcome([trial]).summary
    detectors = {
        name: summarise(_at_prior(scores, model), trial.tested.truth, model.events)
        for name, scores in zip(model.fuser.detectors, np.moveaxis(trial.scores, 2, 0), strict=True)
    }
    summary = _with_segments(fused, [trial], complete)
    summary |= {
        "detectors": detectors,
        "fusions": {model.fusion_name: fused},
        "protocol": f"a trained model on {len(corpus)} new items",
    }
    return Evaluation(summary, [trial], run.problems)


def _others(dataset: Dataset, used: Dataset) -> list[Item]:
    taken = set(used.items)
    return [item for item in dataset.items if item not in taken]


def _with_events(dataset: Dataset, model: Model) -> Dataset:
    """Give the truth the model's events. One that the data never names occurs nowhere in it."""
    columns = np.array(find_names(model.events, dataset.events))
    if (columns < 0).all():
        raise MedsysError(
            f"{dataset.origin}: it has none of the model's events ({', '.join(model.events)})"
        )
    if others := [event for at, event in enumerate(dataset.events) if at not in columns]:
        log.warning("the model does not know %s, which count as background", ", ".join(others))
    unnamed = np.where((dataset.truth == UNKNOWN).any(axis=1), UNKNOWN, 0)
    truth = np.column_stack([dataset.truth, unnamed])[:, columns].astype(np.int8)
    return replace(dataset, events=model.events, truth=truth)


def _at_prior(scores: np.ndarray, model: Model) -> np.ndarray:
    """Rank a missing score where the event's share of the other items lies above it."""
    filled = np.nan_to_num(scores)
    priors = model.fuser.calibration.priors
    for column, missing, prior in zip(filled.T, np.isnan(scores).T, priors, strict=True):
        if not missing.all():
            column[missing] = np.quantile(column[~missing], 1 - prior)
    return filled
