import numpy as np
import pytest
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import roc_auc_score
from sklearn.svm import SVC, LinearSVC
from sklearn.utils.estimator_checks import parametrize_with_checks

from medsys.contracts.truth import UNKNOWN
from medsys.data.folds import make_folds, splits
from medsys.errors import MedsysError
from medsys.registry import create
from medsys.storage import archive
from medsys_plugins.classifiers._problem import Problem
from medsys_plugins.classifiers._ridge import solve_ridge
from medsys_plugins.classifiers._smo import SmoSolver

NAMES = ["svm", "kernel-ridge", "logistic"]
APPROXIMATE = {"exact_items": 1, "landmarks": 10}
every_way = pytest.mark.parametrize(
    "spec",
    [
        {"name": name, "kernel": kernel, **size}
        for name in NAMES
        for kernel in ("linear", "rbf", "chi2")
        for size in ({}, APPROXIMATE)
    ],
    ids=lambda spec: "-".join(map(str, spec.values())),
)


def blobs(items=90, length=12, events=3, gap=2.0, seed=0):
    truth = np.eye(events, dtype=int)[np.arange(items) % events]
    noise = np.random.default_rng(seed).normal(size=(items, length))
    return np.abs(5 + noise + gap * truth @ np.eye(events, length)).astype(np.float32), truth


def unit_gram(vectors):
    gram = create("kernel", "rbf").fit(vectors)(vectors, vectors)
    return gram / (gram.diagonal().mean() - gram.mean())


def test_every_smo_fit_matches_libsvm_from_warm_starts():
    vectors, truth = blobs()
    truth[::7, 1] = UNKNOWN
    gram, problem = unit_gram(vectors), Problem.of(truth, np.arange(90) % 4)
    solve = SmoSolver(gram, problem)
    for cost in (1, 30, 0.3):
        scores = solve(1 / cost).scores
        for fit, event in np.ndindex(5, 3):
            rows = np.flatnonzero(targets := problem.targets[fit, event])
            svc = SVC(C=cost, kernel="precomputed", tol=1e-6).fit(
                gram[rows][:, rows], targets[rows]
            )
            expected = svc.decision_function(gram[:, rows])
            np.testing.assert_allclose(scores[fit, event], expected, atol=0.01)


def test_closed_form_held_out_fits_match_refitting():
    vectors, truth = blobs()
    truth[::7, 1] = UNKNOWN
    problem = Problem.of(truth, np.arange(90) % 4)
    features = vectors.astype(float)
    scores = solve_ridge(features @ features.T, problem, 3.0).scores
    for fit, event in np.ndindex(5, 3):
        rows = np.flatnonzero(targets := problem.targets[fit, event])
        expected = Ridge(alpha=3.0).fit(features[rows], targets[rows]).predict(features)
        np.testing.assert_allclose(scores[fit, event], expected, atol=1e-7)


@pytest.mark.parametrize("size", [{}, APPROXIMATE])
@pytest.mark.parametrize("length", [12, 200])
@pytest.mark.parametrize(
    ("spec", "peer"),
    [
        ({"name": "logistic", "C": 4}, LogisticRegression(alpha=1 / 4, tol=1e-9, max_iter=999)),
        ({"name": "svm", "C": 4}, LinearSVC(C=2, intercept_scaling=300, tol=1e-10, dual=False)),
        ({"name": "kernel-ridge", "penalty": 2}, Ridge(alpha=2)),
    ],
)
def test_linear_models_match_scikit_learn(spec, peer, length, size):
    vectors, truth = blobs(length=length)
    unseen, _ = blobs(length=length, seed=1)
    ours = create("classifier", spec, kernel="linear", **size).fit(vectors, truth[:, 0])
    centre, scale = vectors.mean(axis=0), np.sqrt(vectors.var(axis=0, dtype=float).sum())
    peer = clone(peer).fit((vectors - centre) / scale, 2 * truth[:, 0] - 1)
    expected = getattr(peer, "decision_function", peer.predict)((unseen - centre) / scale)
    np.testing.assert_allclose(ours.decision_function(unseen), expected, atol=0.02)
    assert len(ours.vectors_) == 0


@pytest.mark.parametrize("kernel", ["rbf", "ngd", "chi2"])
@pytest.mark.parametrize("name", NAMES)
def test_the_approximation_stays_near_the_exact_scores(name, kernel):
    (vectors, truth), (unseen, _) = blobs(300, 4), blobs(300, 4, seed=1)
    fixed = {"name": name, "kernel": kernel, "penalty" if name == "kernel-ridge" else "C": 0.5}
    exact, rough = (
        create("classifier", fixed, **size).fit(vectors, truth)
        for size in ({}, {"exact_items": 200, "landmarks": 150})
    )
    assert len(rough.vectors_) <= 150
    scores = exact.decision_function(unseen)
    assert (rough.decision_function(unseen) - scores).std() < 0.12 * scores.std()


@every_way
def test_a_classifier_learns_saves_and_scores_items_alone(spec, tmp_path):
    (vectors, truth), (unseen, _) = blobs(gap=4), blobs(gap=4, seed=1)
    classifier = create("classifier", spec)
    held_out = classifier.fit_held_out(vectors, truth, make_folds(truth))
    scores = classifier.decision_function(unseen)
    assert min(roc_auc_score(truth, held_out), roc_auc_score(truth, scores)) > 0.9
    assert held_out.std() == pytest.approx(scores.std(), rel=0.2)
    archive.save(tmp_path / "saved", "test", classifier)
    loaded = archive.load(tmp_path / "saved", "test")
    np.testing.assert_allclose(loaded.decision_function(unseen[7:8]), scores[7:8], atol=1e-9)
    assert loaded.vectors_.dtype == np.float32


@every_way
def test_scarce_and_one_sided_events_get_finite_scores(spec):
    vectors, truth = blobs(20, events=6)
    truth[:, :4] = [0, 1, UNKNOWN, 0]
    truth[0, 3] = 1
    classifier = create("classifier", spec)
    held_out = classifier.fit_held_out(vectors, truth, np.arange(20) % 4)
    assert np.isfinite(held_out).all()
    for scores in (held_out, classifier.decision_function(vectors)):
        np.testing.assert_allclose(scores[:, :3], [[-1, 1, 0]] * 20)
    for same in (np.ones_like(vectors), np.zeros_like(vectors)):
        assert np.ptp(classifier.fit(same, truth).decision_function(vectors), axis=0).max() < 1e-2
    assert np.isfinite(classifier.fit(vectors[:1], truth[:1]).decision_function(vectors)).all()


@every_way
def test_one_example_per_event_trains_without_held_out_scores(spec):
    vectors, truth = blobs(length=3, gap=8)
    classifier = create("classifier", spec)
    assert np.isnan(classifier.fit_held_out(vectors[:3], truth[:3], np.zeros(3, int))).all()
    scores = classifier.fit(vectors[:3], truth[:3]).decision_function(vectors)
    assert (scores.argmax(axis=1) == truth.argmax(axis=1)).all()


@pytest.mark.parametrize("kernel", ["rbf", "chi2"])
def test_landmarks_chosen_by_label_do_not_flatter_held_out_scores(kernel):
    vectors, _ = blobs(600, 400, gap=0)
    truth = (np.random.default_rng(1).random((600, 2)) < 0.1).astype(int)
    folds = make_folds(truth)
    settings = {"kernel": kernel, "penalty": 0.01, "exact_items": 1, "landmarks": 150}
    held_out = create("classifier", "kernel-ridge", **settings).fit_held_out(vectors, truth, folds)
    assert roc_auc_score(truth, held_out) == pytest.approx(0.5, abs=0.08)
    # Landmarks that took part would get scores of another spread than the other items.
    chosen = truth.any(axis=1)
    assert held_out[chosen].std() == pytest.approx(held_out[~chosen].std(), rel=0.15)


@pytest.mark.parametrize(
    ("name", "strong"), [("svm", {"C": 1e-3}), ("kernel-ridge", {"penalty": 1e3})]
)
def test_uneven_folds_do_not_shift_held_out_scores(name, strong):
    vectors, truth = blobs(200, events=2)
    y = truth[:, 0]
    folds = np.random.default_rng(0).integers(0, 3, 200) + y
    folds[:8] = [0, 0, 3, 3, 0, 0, 3, 3]
    held_out = create("classifier", name, **strong).fit_held_out(vectors, y, folds)
    plain = np.zeros(200)
    for train, test in splits(folds):
        fitted = create("classifier", name, **strong).fit(vectors[train], y[train])
        plain[test] = fitted.decision_function(vectors[test])
    assert roc_auc_score(y, plain) < 0.6
    assert roc_auc_score(y, held_out) > 0.93


@pytest.mark.parametrize("name", NAMES)
def test_the_penalty_follows_the_data(name):
    random = np.random.default_rng(0)
    plane = random.uniform(-1, 1, (300, 2))
    intricate = create("classifier", name, kernel="rbf").fit(plane, np.sin(7 * plane[:, 0]) > 0)
    noisy = create("classifier", name, kernel="rbf").fit(*blobs(300, 4, gap=1))
    assert intricate.penalty_ < 0.05 < 0.5 < noisy.penalty_


def test_bad_input_is_explained():
    vectors, truth = blobs()
    classifier = create("classifier", "svm").fit(vectors, truth)
    with pytest.raises(ValueError, match="expecting 12 features"):
        classifier.decision_function(vectors[:, :5])
    with pytest.raises(ValueError, match="1d array"):
        classifier.fit(vectors, 2 * truth)
    with pytest.raises(ValueError, match="inconsistent numbers"):
        classifier.fit(vectors, truth[:5])
    vectors[0, 0] = np.nan
    with pytest.raises(MedsysError, match="NaN"):
        classifier.fit(vectors, truth)


@parametrize_with_checks([create("classifier", name) for name in NAMES])
def test_scikit_learn_checks(estimator, check):
    check(estimator)
