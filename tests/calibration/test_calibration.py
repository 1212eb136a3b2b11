"""The default fusion, against the best possible one."""

import numpy as np
import pytest
from calibration.samples import binary, events, true_log_ratios
from scipy.special import expit, logit, softmax
from scipy.stats import norm
from sklearn.datasets import load_iris
from sklearn.ensemble import StackingClassifier
from sklearn.linear_model import RidgeClassifier
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from medsys.data.folds import make_folds
from medsys_plugins.fusion.calibration import CalibrationFusion


def shortfall(fusion, test, truth, shown=None):
    """Return how far the AUC falls short of the best possible."""
    fused = fusion.decision_function(test if shown is None else shown)
    return roc_auc_score(truth, true_log_ratios(test)) - roc_auc_score(truth, fused)


@parametrize_with_checks([CalibrationFusion()])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("first_row", [0, 50], ids=["three classes", "two classes"])
def test_works_as_the_last_step_of_stacking(first_row):
    X, y = (part[first_row:] for part in load_iris(return_X_y=True))
    bases = [("bayes", GaussianNB()), ("ridge", RidgeClassifier())]
    stack = StackingClassifier(bases, make_pipeline(StandardScaler(), CalibrationFusion()), cv=3)
    assert cross_val_score(stack, X, y, cv=2).mean() > 0.9


def spoil(scores):
    rng = np.random.default_rng(len(scores))
    wild = rng.choice([np.inf, -np.inf, 1e12, -1e12], scores.shape)
    return np.where(rng.random(scores.shape) < 0.003, wild, scores)


FORMS = {
    "probabilities": lambda scores: expit(4 * scores - 6),
    "ranks": norm.cdf,
    "heavy tails": lambda scores: np.exp(3 * scores),
    "outliers and infinities": spoil,
    "lower is likelier": lambda scores: scores * [-1, 1, -1],
    "tiny and huge": lambda scores: scores * [1e-40, 1e40, 1] + [0, 0, 1e6],
    "constant columns": lambda scores: np.pad(scores, [(0, 0), (1, 1)]),
}


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_any_form_of_score_is_fused_nearly_optimally(form):
    (X, y), (test, truth) = binary(0, 1000), binary(1, 5000)
    assert shortfall(CalibrationFusion().fit(form(X), y), test, truth, form(test)) < 0.006


@pytest.mark.parametrize(
    ("items", "positives", "allowed"), [(200, 5, 0.03), (120_000, 100_000, 1e-3)]
)
def test_few_and_many_positives(items, positives, allowed):
    fusion = CalibrationFusion().fit(*binary(0, items, share=positives / items))
    assert shortfall(fusion, *binary(1, 5000)) < allowed


@pytest.mark.parametrize("max_labels", [100_000, 4000], ids=["all rows", "sampled"])
def test_probabilities_are_the_true_ones(max_labels):
    (X, y), (test, _) = binary(0, 20_000, share=0.05), binary(1, 2000)
    stated = CalibrationFusion(max_labels=max_labels).fit(X, y).predict_proba(test)[:, 1]
    assert np.abs(stated - expit(true_log_ratios(test) + logit(0.05))).mean() < 0.012


@pytest.mark.parametrize("background", [False, True])
def test_exclusive_events_compete(background):
    (X, y), (test, _) = events(0, 2000), events(1, 1000)
    kept = 4 - background
    ratios = true_log_ratios(test)
    ratios[:, kept:] = 0
    stated = CalibrationFusion().fit(X[:, :kept], y[:, :kept]).predict_proba(test[:, :kept])
    assert np.abs(stated - softmax(ratios, axis=1)[:, :kept]).mean() < 0.012


def test_events_that_occur_together_do_not_compete():
    X, y = (np.stack(parts, axis=1) for parts in zip(binary(0, 300), binary(1, 300), strict=True))
    assert CalibrationFusion().fit(X, y).predict_proba(np.full((1, 2, 3), 3.0)).min() > 0.9


def test_gaps_that_reveal_the_event_are_not_learned():
    X, y = events(0, 800, strengths=(6, 0.8))
    X[(y[:, 0] == 1) & (np.arange(800) > 100), :, 0] = np.nan
    stated = CalibrationFusion().fit(X, y).predict_proba(np.full((1, 4, 2), np.nan))
    np.testing.assert_allclose(stated, 0.25, atol=0.08)


def test_useless_detectors_are_dropped():
    X, y = events(0, 200, strengths=(2, 0, 1, 0))
    fusion = CalibrationFusion().fit(X, y)
    assert (fusion.importances_ > 0).tolist() == [[True, False, True, False]] * 4
    without = np.where([True, False, True, False], X, np.nan)
    np.testing.assert_array_equal(fusion.decision_function(without), fusion.decision_function(X))


def test_each_event_finds_its_own_detector_scale_and_direction():
    def own(seed):
        X, y = events(seed, 1200, strengths=(0, 0, 0, 0))
        X += 3 * y[..., None] * np.eye(4)
        return X * [[1], [-1], [1000], [1]] + [[0], [0], [0], [500]], y

    fusion = CalibrationFusion().fit(*own(0))
    test, truth = own(1)
    assert fusion.importances_.argmax(axis=1).tolist() == [0, 1, 2, 3]
    assert roc_auc_score(truth, fusion.decision_function(test)) > 0.99


@pytest.mark.parametrize("seed", range(5))
def test_two_examples_are_enough_to_follow_a_perfect_detector(seed):
    (X, y), (test, truth) = (events(seed + n, n, strengths=(8, 1, 0, 0)) for n in (8, 1000))
    fused = CalibrationFusion().fit(X, y).decision_function(test)
    assert (fused.argmax(axis=1) == truth.argmax(axis=1)).mean() > 0.98


def test_a_lone_detector_keeps_its_ranking_beyond_the_training_range():
    fusion = CalibrationFusion().fit(*binary(0, 50, strengths=(2,)))
    assert (np.diff(fusion.decision_function(np.linspace(-50, 50, 500)[:, None])) > 0).all()


def test_beats_the_mean_on_real_action_scores(shared):
    data = np.load(shared / "scores" / "hmdb51.npz")
    X, y = data["scores"], np.eye(51, dtype=int)[data["labels"]]
    train = make_folds(y, data["groups"], n_folds=2) == 0
    fusion = CalibrationFusion().fit(X[train], y[train], data["groups"][train])
    fused = fusion.decision_function(X[~train])
    mean = (X[~train] / X[train].std(axis=0)).mean(axis=2)
    assert 1 - roc_auc_score(y[~train], fused) < 0.7 * (1 - roc_auc_score(y[~train], mean))
