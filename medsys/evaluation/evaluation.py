"""Measures configurations by cross-validation, or a trained model on new data."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Unpack

import numpy as np

from medsys.config import Config, ConfigSource, load_config
from medsys.contracts.truth import UNKNOWN
from medsys.data.dataset import Dataset, Item, load_dataset
from medsys.data.keys import find_names
from medsys.errors import MedsysError, UsageError
from medsys.evaluation import trials as measure
from medsys.evaluation.protocol import choose_protocol, tested_split, used_items
from medsys.evaluation.segments import measure_segments
from medsys.evaluation.trials import FittedTrial, Trial
from medsys.execution.run import Problem, Run, RunOptions
from medsys.extraction.views import decodes
from medsys.fusing.score_table import write_score_table
from medsys.inference.scanning import judge
from medsys.model.model import Model, load
from medsys.scoring.comparison import add_intervals
from medsys.scoring.metrics import Summary, summarise
from medsys.training.corpus import Corpus, open_corpus, require_examples, warn_of_few_groups
from medsys.training.duplicates import warn_of_near_duplicates
from medsys.training.encoding import encode
from medsys.training.learning import Lesson, report_unused
from medsys.training.mining import choose_background

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Evaluation(Mapping[str, Any]):
    """Reads like the JSON that `medsys evaluate --json` prints."""

    summary: Summary
    trials: list[Trial]
    """The first configuration's model and test scores in each round."""
    problems: list[Problem]
    training: tuple[Corpus, np.ndarray] | None = None
    """With a given split, the training items and their out-of-fold scores."""

    def __getitem__(self, key: str) -> Any:
        return self.summary[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self.summary)

    def __len__(self) -> int:
        return len(self.summary)

    def __repr__(self) -> str:
        return f"Evaluation(mean_auc={self['mean_auc']}, map={self['map']}, ...)"

    def write_scores(self, path: str | Path) -> None:
        """Write each detector's out-of-fold scores as a table for `medsys fuse`."""
        names = measure.detector_names(self.trials)
        parts = [(one.tested, measure.align(one.scores, one.model, names)) for one in self.trials]
        sides = np.repeat(np.arange(1, len(parts) + 1), [len(corpus) for corpus, _ in parts])
        columns: dict[str, Any] = {"folds": sides} if len(parts) > 1 else {}
        if self.training:
            parts.insert(0, self.training)
            columns = {"splits": ["train"] * len(self.training[0]) + ["test"] * len(sides)}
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
            **columns,
        )


def evaluate(
    data: str | Path,
    config: ConfigSource | Sequence[ConfigSource] | None = None,
    *,
    model: Model | str | Path | None = None,
    compare: str | Sequence[str] = (),
    settings: Sequence[str] = (),
    group_by: str | None = None,
    complete: bool = False,
    **options: Unpack[RunOptions],
) -> Evaluation:
    """Measure each event, for the fused result and for each detector alone.

    Several configs are compared on the same folds, under `configs`; the rest describes the first.
    `compare` names more fusions and kernel combiners to try, or is "all".
    Intervals also get `segments`; `complete` says that their files show no other event.
    """
    if model is not None:
        if config or settings or compare:
            raise UsageError(
                "a model is measured as it is: --config, --set and --compare need none"
            )
        model = model if isinstance(model, Model) else load(model)
        dataset = load_dataset(data, group_by)
        with Run(**options) as run:
            return _evaluate_model(run, dataset, model, complete)
    sources = [config] if isinstance(config, str | Path | Mapping) else config or ["default"]
    configs = [load_config(source, settings) for source in sources]
    measure.method_names(compare)
    dataset = load_dataset(data, group_by)
    with Run(**options) as run:
        return _evaluate_configs(run, dataset, configs, compare, complete)


def _evaluate_configs(
    run: Run,
    dataset: Dataset,
    configs: Sequence[Config],
    compare: str | Sequence[str],
    complete: bool,
) -> Evaluation:
    used = used_items(dataset)
    unused = _others(dataset, used)
    corpus = open_corpus(run, used, opening=decodes(*configs), complete=complete, held_back=unused)
    corpus = require_examples(corpus, 2, "evaluation")
    warn_of_few_groups(corpus)
    protocol = choose_protocol(corpus, run.seed)
    requests = [(config.views, train) for config in configs for train, _ in protocol.rounds]
    encoded = encode(run, corpus, requests)
    rounds = [[rows[encoded.readable[rows]] for rows in pair] for pair in protocol.rounds]
    fitted_views = iter(encoded.views)

    summaries, outcomes, first = {}, {}, None
    for number, config in enumerate(configs, 1):
        fitted: list[FittedTrial] = []
        for train, test in rounds:
            views = next(fitted_views)
            keys = [view.key for view in views.values()]
            vectors = encoded.vectors.select(train, keys)
            lesson = Lesson(
                config, views, corpus.select(train), vectors, encoded.durations_s[train]
            )
            lesson = choose_background(run, lesson)
            test_vectors = encoded.vectors.select(test, keys)
            fitted.append(measure.run_trial(run, lesson, corpus.select(test), test_vectors))
            if not compare:  # only rival methods need the vectors again
                vectors.clear()
                lesson.vectors.clear()
                test_vectors.clear()
        report_unused(config, [one.trial.model for one in fitted])
        name = f"{config.name} ({number})" if config.name in summaries else config.name
        outcomes[name] = measure.fused_outcome([one.trial for one in fitted])
        summaries[name] = outcomes[name].summary | {
            "detectors": measure.measure_detectors(run, fitted),
            "fusions": measure.compare_methods(run, config, fitted, compare)
            if compare
            else {config.fusion["name"]: outcomes[name].summary},
        }
        summaries[name] |= measure_segments(
            run, corpus, unused, [one.trial for one in fitted], complete
        )
        first = first or fitted
    assert first is not None

    trials = [one.trial for one in first]
    summary = next(iter(summaries.values())) | {"protocol": protocol.description}
    if len(configs) > 1:
        summary["configs"] = add_intervals(
            summaries,
            {name: outcome.scores for name, outcome in outcomes.items()},
            [one.tested.truth for one in trials],
            [one.tested.groups for one in trials],
            run.seed,
        )
    sides = np.full(len(corpus), -1)
    for number, (_, test) in enumerate(rounds):
        sides[test] = number
    keys = [view.key for view in encoded.views[0].values()]
    given = np.flatnonzero(~corpus.drawn)
    warn_of_near_duplicates(corpus.select(given), encoded.vectors.select(given, keys), sides[given])
    training = (first[0].lesson.corpus, first[0].learned.scores) if len(first) == 1 else None
    return Evaluation(summary, trials, run.problems, training)


def _evaluate_model(run: Run, dataset: Dataset, model: Model, complete: bool) -> Evaluation:
    unused: list[Item] = []
    if tested := tested_split(dataset):
        unused = dataset.select(dataset.column("split") != tested).items
        dataset = dataset.select(dataset.column("split") == tested)
    opening = any(view.decodes for view in model.views(model.detectors))
    dataset = _with_events(dataset, model)
    corpus = open_corpus(run, dataset, opening=opening, complete=complete, held_back=unused)
    seen = np.isin([source.digest for source in corpus.sources], model.training_files)
    if seen.all():
        raise MedsysError(
            f"{dataset.origin}: the model was trained on all of these files; measure it on others, "
            "or leave out --model to cross-validate"
        )
    if seen.any():
        log.warning(
            "%d items that the model was trained on are left out", (seen & ~corpus.drawn).sum()
        )
    corpus = corpus.select(~seen & corpus.testable)
    verdicts = judge(run, model, corpus.spans, list(model.detectors))
    rows = verdicts.readable
    corpus, scores = corpus.select(rows), verdicts.scores[rows]
    trial = Trial(model, corpus, scores, verdicts.fused[rows], verdicts.probabilities[rows])
    fused = measure.fused_outcome([trial]).summary
    detectors = {
        name: summarise(_at_prior(own, model), corpus.truth, model.events)
        for name, own in zip(model.detectors, np.moveaxis(scores, 2, 0), strict=True)
    }
    summary = fused | {
        "detectors": detectors,
        "fusions": {model.fusion_name: fused},
        "protocol": f"a trained model on {len(corpus)} new items",
    }
    summary |= measure_segments(run, corpus, unused, [trial], complete)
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
    for own, missing, prior in zip(filled.T, np.isnan(scores).T, model.fuser.priors, strict=True):
        if not missing.all():
            own[missing] = np.quantile(own[~missing], 1 - prior)
    return filled
