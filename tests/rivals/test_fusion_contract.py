"""What every baseline fusion promises."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import roc_auc_score

from medsys import create
from medsys.contracts.truth import UNKNOWN
from medsys.errors import UnsupportedInputError
from medsys.storage import archive
from medsys_plugins.fusion.tuning import best_setting

FIXED = ["mean", "sum", "product", "minimum", "maximum", "geometric-mean"]
MULTI_EVENT = ["lcdm", "lp-beta"]
LEARNED = [
    "logistic",
    "linear-svm",
    "mmse",
    "mfom",
    "rbf-network",
    "local-expert-forest",
    *MULTI_EVENT,
]
ALL = [*FIXED, *LEARNED, "rlf"]

pytestmark = pytest.mark.filterwarnings("error")


def draw(n, seed, shifts=(1.5, 1.5, 1.5)):
    generator = np.random.default_rng(seed)
    y = (np.arange(n) % 4 == 0).astype(int)
    scores = generator.normal(size=(n, len(shifts))) + np.outer(y, shifts)
    return scores * 10.0 ** np.arange(len(shifts)) + 5, y


@pytest.mark.parametrize("name", ALL)
def test_it_beats_each_detector_and_survives_saving(name, tmp_path):
    X, y = draw(300, 1)
    fusion = create("fusion", name).fit(*draw(200, 0))
    fused = fusion.decision_function(X)
    assert roc_auc_score(y, fused) > max(roc_auc_score(y, column) for column in X.T)
    archive.save(tmp_path / "f", "fusion", fusion)
    assert_array_equal(archive.load(tmp_path / "f", "fusion").decision_function(X), fused)
    assert_array_equal(create("fusion", name).fit(*draw(200, 0)).decision_function(X), fused)
    assert fusion.decision_function(X[:0]).shape == (0,)
    assert_allclose(fusion.decision_function(X[7:8]), fused[7:8], atol=1e-9)


@pytest.mark.parametrize("name", ALL)
@pytest.mark.parametrize("normaliser", [{}, {"normaliser": None}, {"normaliser": "weibull"}])
def test_awkward_scores_give_finite_ones(name, normaliser):
    X, y = draw(40, 0)
    X = np.column_stack([X, np.full(40, 0.1), np.full(40, np.nan), X[:, 0]])
    X[1], X[2, :2], X[4, 0], X[5:20, 2] = np.nan, (np.inf, -np.inf), 1e308, np.nan
    one_positive = (np.arange(40) == 0).astype(int)
    cases = [(X, y), (X, one_positive), (X[:, :1], y), (X[:, 3:5], y), (X[:2], y[:2])]
    for scores, labels in cases:
        fusion = create("fusion", name, **normaliser).fit(scores, labels)
        test = np.vstack([scores, np.full((3, scores.shape[1]), [[np.inf], [-np.inf], [np.nan]])])
        assert np.isfinite(fusion.decision_function(test)).all()


@pytest.mark.parametrize("name", LEARNED)
def test_being_missing_is_not_learned_as_evidence(name):
    X, y = draw(600, 0, shifts=(2, 0))
    X[(y == 1) & (np.arange(600) > 200), 1] = np.nan
    fusion = create("fusion", name).fit(X, y)
    test, _ = draw(400, 1, shifts=(2, 0))
    gapped = test.copy()
    gapped[:, 1] = np.nan
    fused = np.append(fusion.decision_function(test), fusion.decision_function(gapped))
    assert roc_auc_score(np.repeat([0, 1], 400), fused) == pytest.approx(0.5, abs=0.06)


@pytest.mark.parametrize("name", ALL)
def test_an_item_with_no_scores_ranks_between_the_classes(name):
    X, y = draw(120, 0)
    fusion = create("fusion", name).fit(X, y)
    *fused, empty = fusion.decision_function(np.vstack([X, np.full(3, np.nan)]))
    assert np.median(np.compress(y == 0, fused)) < empty < np.median(np.compress(y, fused))


@pytest.mark.parametrize("name", LEARNED)
def test_one_class_is_refused_and_one_group_is_not(name):
    X, y = draw(40, 0)
    with pytest.raises(UnsupportedInputError, match="both positive and negative"):
        create("fusion", name).fit(X, 0 * y)
    assert (
        roc_auc_score(y, create("fusion", name).fit(X, y, groups=0 * y).decision_function(X)) > 0.9
    )


@pytest.mark.parametrize("name", MULTI_EVENT)
def test_several_labels_no_label_and_unknown_labels(name):
    generator = np.random.default_rng(0)
    truth = (generator.random((200, 4)) < 0.3).astype(int)
    X = generator.normal(size=(200, 4, 3)) + truth[:, :, None] * [2, 2, 0]
    partial = np.where(generator.random(truth.shape) < 0.3, UNKNOWN, truth)
    partial[:, 3] = UNKNOWN
    fusion = create("fusion", name).fit(X, partial)
    assert roc_auc_score(truth[:, :3], fusion.decision_function(X)[:, :3]) > 0.95
    assert_allclose(fusion.weights_.sum(axis=1), 1)


def test_tuning_keeps_groups_whole_and_finds_the_better_setting():
    X, y = draw(200, 0, shifts=(0, 2, 1))
    groups = np.arange(200) // 10

    def held_out_scores(train, test):
        assert not set(groups[train]) & set(groups[test])
        return X[test].T[:, :, None]

    assert best_setting(held_out_scores, y[:, None], groups, seed=0) == 1
