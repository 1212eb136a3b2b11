"""A trial is one model on one set of test items; this module runs and measures them."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from medsys import registry
from medsys.config import Config, DetectorConfig
from medsys.errors import unknown_name
from medsys.evaluation.segments import Located, locate_tested
from medsys.execution.run import Run
from medsys.extraction.vectors import Vectors
from medsys.fitting.events import TrainingSet
from medsys.fusing.comparison import Outcome, Round, compare_fusions, run_fusion
from medsys.fusing.fuser import assess_fused
from medsys.inference.prediction import predict
from medsys.inference.scanning import align
from medsys.model.detectors import fit_detector
from medsys.model.model import Model
from medsys.scoring.measures import Quality
from medsys.scoring.metrics import average, calibration_error
from medsys.training.clips import ClipSet, FitResult, fit_clips
from medsys.training.corpus import Corpus
from medsys.training.items import bundles_of_equal_length, with_background

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Trial:
    model: Model
    tested: Corpus
    scores: np.ndarray  # (items, events, detectors)
    fused: np.ndarray
    probabilities: np.ndarray
    thresholds: np.ndarray
    located: Located | None = None
    """Given if the truth has times."""


@dataclass(frozen=True)
class FittedTrial:
    """A trial with what its model learned from, which rival methods learn from too."""

    trial: Trial
    fit: FitResult
    clips: ClipSet | None = None
    test_vectors: Vectors | None = None

    def round(self, names: Sequence[str], *, features: bool = False) -> Round:
        """Return the named detectors' scores; NaN for one that this model lacks."""
        model, trained_on = self.trial.model, self.fit.items
        keys = dict.fromkeys(view.key for view in model.views(model.detectors))

        def side(items: Corpus, scores: np.ndarray, vectors: Vectors | None) -> TrainingSet:
            matrices = [vectors[key] for key in keys] if features and vectors else None
            aligned = align(scores, model.fuser.detectors, names)
            return TrainingSet(aligned, items.truth, items.groups, matrices)

        return Round(
            side(trained_on, self.fit.scores, self.clips.vectors if self.clips else None),
            side(self.trial.tested, self.trial.scores, self.test_vectors),
        )


def run_clip_trial(run: Run, clips: ClipSet, tested: Corpus, vectors: Vectors) -> FittedTrial:
    fit = fit_clips(run, clips)
    model, fuser = fit.model, fit.model.fuser
    [scores] = run.compute("Testing", [partial(model.clip_scores, vectors)])
    fused = fuser.score(scores)
    thresholds = np.broadcast_to(fuser.thresholds, fused.shape)
    probabilities = fuser.probability(fused) * model.clip_familiarity(vectors)
    trial = Trial(model, tested, scores, fused, probabilities, thresholds)
    return FittedTrial(trial, fit, clips, vectors)


def run_trial(run: Run, model: Model, corpus: Corpus, tags: np.ndarray, *, timed: bool) -> Trial:
    """Run a model on the files of a corpus as `detect` would; with `--segments` if `timed`."""
    items, wanted = (with_background(corpus), corpus.territories) if timed else (corpus, None)
    found = predict(run, model, items.excerpts, every_detector=True, wanted=wanted)
    rows = np.flatnonzero(found.readable)
    arrays = [found.scores[rows], found.fused[rows], found.probabilities[rows]]
    if not timed and tags.any() and found.by_segments[rows].all():
        bundles = bundles_of_equal_length(items.truth[rows], items.lengths_s[rows])
        arrays = [np.array([np.fmax.reduce(one[bundle]) for bundle in bundles]) for one in arrays]
        rows = rows[
            [bundle[found.probabilities[rows[bundle]].max(axis=1).argmax()] for bundle in bundles]
        ]
    scores, fused, probabilities = arrays
    thresholds = np.where(
        found.by_segments[rows, None], model.locator.calibration.thresholds, model.fuser.thresholds
    )
    located = locate_tested(model, corpus, tags, found.scans) if timed else None
    return Trial(model, items.select(rows), scores, fused, probabilities, thresholds, located)


def detector_names(trials: Sequence[Trial]) -> list[str]:
    return list(dict.fromkeys(name for trial in trials for name in trial.model.fuser.detectors))


def fused_outcome(trials: Sequence[Trial]) -> Outcome:
    summaries = [
        assess_fused(
            one.model.fuser, one.fused, one.tested.truth, one.probabilities, one.thresholds
        )
        for one in trials
    ]
    # Within one small fold, chance alone fills the bins unevenly; so folds are pooled for this.
    pooled = calibration_error(
        np.concatenate([one.probabilities for one in trials]),
        np.concatenate([one.tested.truth for one in trials]),
    )
    return Outcome(average(summaries) | {"ece": pooled}, [one.fused for one in trials])


def measure_detectors(run: Run, fitted: Sequence[FittedTrial]) -> dict[str, Quality]:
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
    listed = compare if isinstance(compare, str) else ",".join(compare)
    names = [name.strip() for name in listed.split(",") if name.strip()]
    for name in names:
        if name not in ("all", *fusions, *combiners):
            raise unknown_name("fusion or combiner", name, ("all", *fusions, *combiners))
    return (
        [name for name in fusions if {name, "all"} & set(names)],
        [name for name in combiners if {name, "all"} & set(names)],
    )


def compare_methods(
    run: Run, config: Config, fitted: Sequence[FittedTrial], compare: str | Sequence[str]
) -> dict[str, Quality]:
    """Rank the config's own fusion among other fusions and kernel combiners, on the same folds."""
    fusions, combiners = method_names(compare)
    trials = [one.trial for one in fitted]
    others = {config.fusion["name"]: fused_outcome(trials)}
    if combiners and not all(one.clips for one in fitted):
        log.warning("kernel combiners take clips, so they are left out: %s", ", ".join(combiners))
        combiners = []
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
    return run_fusion(
        registry.role("unweighted fusion"), rounds, fitted[0].trial.model.events, ["alone"], seed
    )


def _combined_round(fitted: FittedTrial, combiner: str, seed: int) -> Round:
    """Fit one classifier on the combined kernel of all of the config's views."""
    clips, folds = fitted.clips, fitted.fit.folds
    assert clips is not None and fitted.test_vectors is not None
    config = DetectorConfig(
        clips.config.views, registry.role("combined classifier"), combiner, combines=True
    )
    truth, groups = clips.corpus.truth, clips.corpus.groups
    result = fit_detector(config, clips.views, clips.vectors, truth, folds, groups, seed)
    assert result is not None  # some view fitted, or there would be no trial
    detector, held_out = result
    train, test = fitted.round([""])
    tested = detector.score(fitted.test_vectors)
    return Round(replace(train, X=held_out[..., None]), replace(test, X=tested[..., None]))
