"""A trial is one model on one set of test items; this module runs and measures them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from medsys import registry
from medsys.config import Config, DetectorConfig
from medsys.errors import unknown_name
from medsys.execution.run import Run
from medsys.extraction.vectors import Vectors
from medsys.fusing.comparison import Outcome, Round, compare_fusions, run_fusion
from medsys.fusing.fuser import assess_fused
from medsys.model.detectors import fit_detector
from medsys.model.model import Model
from medsys.scoring.metrics import Summary, average, calibration_error
from medsys.training.corpus import Corpus
from medsys.training.learning import RAW_MEAN, Learned, Lesson, learn


@dataclass(frozen=True)
class Trial:
    model: Model
    tested: Corpus
    scores: np.ndarray  # (items, events, detectors)
    fused: np.ndarray
    probabilities: np.ndarray


@dataclass(frozen=True)
class FittedTrial:
    """A trial with what its model learned from, which rival methods learn from too."""

    trial: Trial
    lesson: Lesson
    learned: Learned
    test_vectors: Vectors

    def round(self, names: Sequence[str], *, features: bool = False) -> Round:
        """Return the named detectors' scores; NaN for one that this model lacks."""
        model, trained_on = self.trial.model, self.lesson.corpus
        views = [view.key for view in model.views(model.detectors)]
        return Round(
            train_scores=align(self.learned.scores, model, names),
            train_truth=trained_on.truth,
            train_groups=trained_on.groups,
            train_features=_matrices(self.lesson.vectors, views) if features else None,
            test_scores=align(self.trial.scores, model, names),
            test_truth=self.trial.tested.truth,
            test_groups=self.trial.tested.groups,
            test_features=_matrices(self.test_vectors, views) if features else None,
        )


def run_trial(run: Run, lesson: Lesson, tested: Corpus, vectors: Vectors) -> FittedTrial:
    learned = learn(run, lesson)
    model = learned.model
    [scores] = run.compute("Testing", [partial(model.detector_scores, vectors)])
    fused = model.fuser.score(scores)
    trial = Trial(model, tested, scores, fused, model.fuser.probability(fused))
    return FittedTrial(trial, lesson, learned, vectors)


def detector_names(trials: Sequence[Trial]) -> list[str]:
    return list(dict.fromkeys(name for trial in trials for name in trial.model.detectors))


def align(scores: np.ndarray, model: Model, names: Sequence[str]) -> np.ndarray:
    columns = dict(zip(model.detectors, np.moveaxis(scores, 2, 0), strict=True))
    absent = np.full(scores.shape[:2], np.nan)
    return np.stack([columns.get(name, absent) for name in names], axis=2)


def fused_outcome(trials: Sequence[Trial]) -> Outcome:
    summaries = [
        assess_fused(one.model.fuser, one.fused, one.tested.truth, one.probabilities)
        for one in trials
    ]
    # Within one small fold, chance alone fills the bins unevenly; so folds are pooled for this.
    pooled = calibration_error(
        np.concatenate([one.probabilities for one in trials]),
        np.concatenate([one.tested.truth for one in trials]),
    )
    return Outcome(average(summaries) | {"ece": pooled}, [one.fused for one in trials])


def measure_detectors(run: Run, fitted: Sequence[FittedTrial]) -> dict[str, Summary]:
    """Measure each detector alone, with probabilities and thresholds of its own."""
    names = detector_names([one.trial for one in fitted])
    steps = [
        partial(_alone, [one.round([name]) for one in fitted], fitted, run.seed) for name in names
    ]
    outcomes = run.compute("Measuring detectors", steps)
    return {name: outcome.summary for name, outcome in zip(names, outcomes, strict=True)}


def method_names(compare: str | Sequence[str]) -> tuple[list[str], list[str]]:
    """Return the fusions and the kernel combiners that `compare` names."""
    fusions, combiners = (registry.current().names(kind) for kind in ("fusion", "combiner"))
    names = [name.strip() for name in (compare.split(",") if isinstance(compare, str) else compare)]
    for name in names:
        if name not in ("all", *fusions, *combiners):
            raise unknown_name("fusion or combiner", name, ("all", *fusions, *combiners))
    return (
        [name for name in fusions if {name, "all"} & set(names)],
        [name for name in combiners if {name, "all"} & set(names)],
    )


def compare_methods(
    run: Run, config: Config, fitted: Sequence[FittedTrial], compare: str | Sequence[str]
) -> dict[str, Summary]:
    """Rank the config's own fusion among other fusions and kernel combiners, on the same folds."""
    fusions, combiners = method_names(compare)
    trials = [one.trial for one in fitted]
    others = {config.fusion["name"]: fused_outcome(trials)}
    for combiner in combiners:
        steps = [partial(_combined_round, one, combiner, run.seed) for one in fitted]
        others[combiner] = _alone(run.compute(f"Combining by {combiner}", steps), fitted, run.seed)
    names = detector_names(trials)
    return compare_fusions(
        [name for name in fusions if name not in others],
        [one.round(names, features=True) for one in fitted],
        events=trials[0].model.events,
        detectors=names,
        seed=run.seed,
        others=others,
        run=run,
    )


def _alone(rounds: Sequence[Round], fitted: Sequence[FittedTrial], seed: int) -> Outcome:
    return run_fusion(RAW_MEAN, rounds, fitted[0].trial.model.events, ["alone"], seed)


def _combined_round(fitted: FittedTrial, combiner: str, seed: int) -> Round:
    """Fit one classifier on the combined kernel of all of the config's views."""
    lesson, corpus = fitted.lesson, fitted.lesson.corpus
    config = DetectorConfig(lesson.config.views, {"name": "svm"}, combiner, combines=True)
    result = fit_detector(
        config,
        lesson.views,
        lesson.vectors,
        corpus.truth,
        fitted.learned.folds,
        corpus.groups,
        seed,
    )
    assert result is not None  # some view fitted, or there would be no trial
    detector, held_out = result
    return replace(
        fitted.round([""]),
        train_scores=held_out[..., None],
        test_scores=detector.score(fitted.test_vectors)[..., None],
    )


def _matrices(vectors: Vectors, keys: Sequence[str]) -> list[np.ndarray]:
    return [vectors[key] for key in dict.fromkeys(keys)]
