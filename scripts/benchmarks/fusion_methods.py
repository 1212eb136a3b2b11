"""The methods of the fusion comparison. Each maps training data and test scores to fused scores."""

from collections.abc import Callable
from functools import partial

import lightgbm
import numpy as np

from medsys import registry
from medsys.data.folds import make_folds, splits
from medsys.fitting.events import TrainingSet, fit_events, score_events
from medsys.registry import Spec
from medsys_plugins.fusion.curves.likelihood import log_odds

Scorer = Callable[[np.ndarray], np.ndarray]
Method = Callable[[np.ndarray, np.ndarray, np.ndarray | None], Scorer]
"""Takes scores (items, events, detectors), truth and groups."""

OURS = "calibration"
ABLATION = "calibration, exclusive=false"
RLF_MOST_ITEMS = 250  # it takes an SVD of an items x items matrix at every step

_TREE_SETTINGS = (
    {"num_leaves": 4, "min_data_in_leaf": 5, "lambda_l2": 1.0},
    {"num_leaves": 16, "min_data_in_leaf": 20, "lambda_l2": 10.0},
)


def all_methods() -> dict[str, Method]:
    specs: dict[str, Spec] = {name: name for name in registry.current().names("fusion")}
    del specs["grlf"]  # it needs features, which the score sets lack
    specs["rlf"] = {"name": "rlf", "transductive": True, "max_items": RLF_MOST_ITEMS}
    specs["calibration-paper, loss=l1"] = {"name": "calibration-paper", "loss": "l1"}
    specs[ABLATION] = {"name": OURS, "exclusive": False}
    return {name: partial(_plugin, spec) for name, spec in specs.items()} | {
        "logistic, then softmax": _logistic_softmax,
        "lightgbm": partial(_boosted, False),
        "lightgbm additive": partial(_boosted, True),
    }


def _plugin(spec: Spec, scores: np.ndarray, truth: np.ndarray, groups: np.ndarray | None) -> Scorer:
    return partial(score_events, fit_events("fusion", spec, TrainingSet(scores, truth, groups)))


def _logistic_softmax(scores: np.ndarray, truth: np.ndarray, groups: np.ndarray | None) -> Scorer:
    """A rival that, like `calibration`, lets events compete for an item."""
    scorer = _plugin("logistic", scores, truth, groups)
    relation = "exactly-one" if truth.any(axis=1).all() else "at-most-one"
    return lambda test: log_odds(scorer(test), relation)


def _boosted(
    additive: bool, scores: np.ndarray, truth: np.ndarray, groups: np.ndarray | None
) -> Scorer:
    boosters = [_tune_trees(additive, scores[:, e], y, groups) for e, y in enumerate(truth.T)]
    return lambda test: np.column_stack(
        [
            booster.predict(test[:, event], raw_score=True, num_threads=1)
            for event, booster in enumerate(boosters)
        ]
    )


def _tune_trees(
    additive: bool, scores: np.ndarray, y: np.ndarray, groups: np.ndarray | None
) -> lightgbm.Booster:
    """Choose the size and the number of trees by three grouped folds."""
    common = {
        "objective": "binary",
        "learning_rate": 0.1,
        "max_delta_step": 5.0,  # without it, the first trees overshoot on rare events
        "feature_fraction": 0.5,
        "feature_pre_filter": False,
        "num_threads": 1,
        "force_col_wise": True,
        "verbosity": -1,
    }
    if additive:
        detectors = range(scores.shape[1])
        common["monotone_constraints"] = [1 for _ in detectors]
        common["interaction_constraints"] = [[detector] for detector in detectors]
    folds = list(splits(make_folds(y, groups, n_folds=3)))
    data = lightgbm.Dataset(scores, y, params=common)
    trials = []
    for setting in _TREE_SETTINGS:
        stop = lightgbm.early_stopping(20, verbose=False)
        [losses, _] = lightgbm.cv(common | setting, data, 300, folds, callbacks=[stop]).values()
        trials.append((losses[-1], len(losses), setting))
    _, rounds, setting = min(trials, key=lambda trial: trial[0])
    return lightgbm.train(common | setting, data, rounds)
