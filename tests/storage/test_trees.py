"""A decision tree that would read out of bounds is refused as its file is loaded."""

import numpy as np
import pytest
from formats.stored import HERE
from sklearn import ensemble
from sklearn.calibration import CalibratedClassifierCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures
from sklearn.tree import DecisionTreeClassifier

from medsys.errors import MedsysError
from medsys.storage import archive

X = np.random.default_rng(0).normal(size=(60, 4))
Y = (X[:, 0] * X[:, 3] > 0).astype(int)
HOLDERS = {
    "tree": (DecisionTreeClassifier, lambda one: one),
    "forest": (lambda: ensemble.RandomForestClassifier(3), lambda one: one.estimators_[-1]),
    "boosting": (
        lambda: ensemble.GradientBoostingClassifier(n_estimators=3),
        lambda one: one.estimators_[-1, 0],
    ),
    "bagging": (
        lambda: ensemble.BaggingClassifier(n_estimators=3, max_features=3),
        lambda one: one.estimators_[-1],
    ),
    "nested": (
        lambda: CalibratedClassifierCV(
            make_pipeline(PolynomialFeatures(), DecisionTreeClassifier(max_leaf_nodes=5)), cv=2
        ),
        lambda one: one.calibrated_classifiers_[-1].estimator[-1],
    ),
}


def reloaded(estimator, tmp_path):
    archive.save(tmp_path / "file", "thing", estimator)
    return archive.load(tmp_path / "file", "thing")


def rebuilt(tree, *, width=None, root=(), **changes):
    cls, (n_features, *outputs, categories), state = tree.__reduce__()
    nodes = state["nodes"].copy()
    for field, value in dict(root).items():
        nodes[field][0] = value
    changed = cls(width or n_features, *outputs, np.resize(categories, width or n_features))
    changed.__setstate__(state | {"nodes": nodes} | changes)
    return changed


@pytest.mark.parametrize("holder", HOLDERS)
def test_sound_trees_load_and_a_wrong_one_is_found_wherever_it_is(tmp_path, holder):
    make, find = HOLDERS[holder]
    estimator = make().fit(X, Y)
    np.testing.assert_allclose(
        reloaded(estimator, tmp_path).predict_proba(X), estimator.predict_proba(X)
    )
    find(estimator).tree_ = rebuilt(find(estimator).tree_, root={"right_child": 10**6})
    with pytest.raises(MedsysError, match=r"file: .*points outside its nodes"):
        reloaded(estimator, tmp_path)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"root": {"left_child": 0}}, "points outside"),
        ({"root": {"right_child": -1}}, "points outside"),
        ({"root": {"right_child": 1}}, "two parents"),
        ({"root": {"feature": 4}}, "feature that it does not have"),
        ({"root": {"feature": -2}}, "feature that it does not have"),
        ({"root": {"feature": 99}, "width": 100}, "more features than"),
        ({"node_count": 0}, "wrong number of nodes"),
        ({"max_depth": 1}, "deeper than it states"),
    ],
)
def test_each_wrong_index_is_named(tmp_path, changes, cause):
    estimator = DecisionTreeClassifier(random_state=0).fit(X, Y)
    estimator.tree_ = rebuilt(estimator.tree_, **changes)
    with pytest.raises(MedsysError, match=cause):
        reloaded(estimator, tmp_path)


@pytest.mark.parametrize("holder", ["forest", "boosting"])
def test_an_ensemble_that_would_pass_narrow_input_to_its_trees_is_refused(tmp_path, holder):
    estimator = HOLDERS[holder][0]().fit(X, Y)
    estimator.n_features_in_ = 2
    with pytest.raises(MedsysError, match="more features than"):
        reloaded(estimator, tmp_path)


def test_trees_stored_under_scikit_learn_1_9_keep_their_scores(tmp_path):
    stored = archive.load(HERE / "format-1.trees", "thing")
    assert set(stored) == set(HOLDERS)
    for estimator, scores in stored.values():
        np.testing.assert_allclose(estimator.predict_proba(X), scores, 1e-5)
        np.testing.assert_allclose(reloaded(estimator, tmp_path).predict_proba(X), scores, 1e-5)
