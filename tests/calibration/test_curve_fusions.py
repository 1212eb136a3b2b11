"""What `calibration` and `calibration-paper` both promise."""

from functools import partial

import numpy as np
import pytest
from calibration.samples import binary, events
from sklearn.metrics import roc_auc_score

import medsys
from medsys.contracts.truth import UNKNOWN
from medsys.errors import MedsysError
from medsys.storage import archive

SPECS = {
    "calibration": {"name": "calibration"},
    "paper": {"name": "calibration-paper", "bins": 10, "c": 10.0},
}


@pytest.fixture(params=SPECS.values(), ids=SPECS)
def new(request):
    return partial(medsys.create, "fusion", request.param)


def test_fusion_beats_each_detector(new):
    (X, y), (test, truth) = events(0, 120), events(1, 2000)
    fused = new().fit(X, y).decision_function(test)
    for alone in test.transpose(2, 0, 1):
        assert roc_auc_score(truth, fused) > roc_auc_score(truth, alone)
        assert (
            truth[range(2000), fused.argmax(1)].mean() > truth[range(2000), alone.argmax(1)].mean()
        )


def test_saved_fusion_scores_alike_in_any_batch(new, tmp_path):
    X, y = events(0, 60)
    X[::3, :, 1] = np.nan
    archive.save(tmp_path / "fusion", "fusion", new().fit(X, y))
    loaded = archive.load(tmp_path / "fusion", "fusion")
    singly = np.vstack([loaded.decision_function(row[None]) for row in X])
    np.testing.assert_allclose(singly, new().fit(X, y).decision_function(X), atol=1e-9)
    assert loaded.decision_function(X[:0]).shape == (0, 4)


def test_curves_rise_and_add_up_to_the_fused_score(new):
    X, y = binary(0, 300)
    fusion = new().fit(X, y)
    curves = [fusion.curve(detector) for detector in range(3)]
    assert all((np.diff(raw) > 0).all() and (np.diff(up) >= 0).all() for raw, up in curves)
    raw, heights = np.array([[part[len(part) // 3] for part in curve] for curve in curves]).T
    fused, nothing = fusion.decision_function([raw, [np.nan] * 3])
    assert fused - nothing == pytest.approx(heights.sum())


def test_held_out_scores_have_the_scale_of_new_scores(new):
    (X, y), (test, truth) = events(0, 400), events(1, 2000)
    fusion = new().fit(X, y)
    fused = fusion.decision_function(test)
    for label in (0, 1):
        gap = fusion.held_out_scores_[y == label].mean() - fused[truth == label].mean()
        assert abs(gap) < 0.15 * fused.std()


def test_held_out_scores_keep_groups_apart(new):
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(25), 8)
    X, y = rng.normal(size=(40, 25))[groups], groups % 2
    assert roc_auc_score(y, new().fit(X, y).held_out_scores_) > 0.8
    assert roc_auc_score(y, new().fit(X, y, groups).held_out_scores_) < 0.65


@pytest.mark.parametrize("label", [0, 1])
def test_being_missing_is_not_evidence(new, label):
    X, y = binary(0, 4000, strengths=(1.5, 1.5), share=0.5)
    gappy = X.copy()
    gappy[(y == label) & (np.arange(4000) % 4 > 0), 1] = np.nan
    fusion = new().fit(gappy, y)
    # With equal variances, a score half way between the class means says nothing.
    missing, low, high = fusion.decision_function([[0.75, np.nan], [0.75, 0.45], [0.75, 1.05]])
    assert low < missing < high
    assert abs(missing) < (high - low)


def test_missing_in_use_only_leaves_the_other_detectors_at_work(new):
    (X, y), (test, truth) = binary(0, 500), binary(1, 2000)
    test[::2, 0] = np.nan
    fused = new().fit(X, y).decision_function(test)
    assert roc_auc_score(truth[::2], fused[::2]) > roc_auc_score(truth[::2], test[::2, 1]) - 0.01


def test_unknown_labels_are_not_negatives(new):
    (X, y), (test, truth) = binary(0, 600), binary(1, 2000)
    X[:300] = np.random.default_rng(0).normal(3, 1, (300, 3))
    y[:300] = UNKNOWN
    fusion = new().fit(X, y)
    assert fusion.classes_.tolist() == [0, 1]
    assert roc_auc_score(truth, fusion.decision_function(test)) > 0.92


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(25))
def test_awkward_tables_give_finite_scores(new, seed):
    rng = np.random.default_rng(seed)
    items, n_events = rng.choice([2, 3, 7, 30]), rng.choice([1, 2, 4])
    y = rng.choice([1, 0, UNKNOWN], (items, n_events), p=[0.25, 0.75 - seed % 2 / 4, seed % 2 / 4])
    y[:2, 0] = 0, 1
    values = [np.nan, np.inf, -np.inf, 0, 1, 1e308, -1e308, 5e-324, 0.5]
    X = rng.normal(size=(items, n_events, 5)) + 2 * y[..., None]
    X[..., 0] = rng.choice(values)
    X[..., 1] = np.where(y == 1, *rng.choice(values, 2))
    X[..., 2] = np.where(rng.random(y.shape) < 0.5, rng.choice(values, y.shape), X[..., 2])
    X[..., 3] *= 10.0 ** rng.integers(-300, 300, n_events)
    fusion = new().fit(X, y, groups=rng.integers(1 + seed % 5, size=items))
    fused = fusion.decision_function(np.concatenate([X, rng.choice(values, X.shape)]))
    for result in (fused, fusion.importances_, fusion.curve(1, 0)):
        assert np.isfinite(result).all()
    assert not fusion.importances_[:, 0].any()


def test_one_group_has_no_held_out_scores(new):
    X, y = events(0, 40)
    fusion = new().fit(X, y, groups=np.zeros(40))
    assert np.isnan(fusion.held_out_scores_).all()
    assert roc_auc_score(y, fusion.decision_function(X)) > 0.9


def test_bad_input_is_refused_with_its_cause(new):
    X, y = events(0, 20)
    with pytest.raises(MedsysError, match="one class"):
        new().fit(X, 0 * y)
    with pytest.raises(MedsysError, match="labels"):
        new().fit(X, y.argmax(axis=1))
    with pytest.raises(MedsysError, match="groups"):
        new().fit(X, y, groups=[1, 2])
    with pytest.raises(MedsysError, match="detectors"):
        new().fit(np.tile(X, 200), y)
    with pytest.raises(MedsysError, match="trained on"):
        new().fit(X, y).decision_function(X[..., :2])


@pytest.mark.parametrize("loss", ["l2", "l1"])
def test_paper_tunes_its_cost_and_spans_one_unit(loss):
    (X, y), (test, truth) = binary(0, 400), binary(1, 2000)
    fusion = medsys.create("fusion", "calibration-paper", loss=loss).fit(X, y)
    fused = fusion.decision_function(X)
    assert (fused.min(), fused.max()) == pytest.approx((-0.5, 0.5))
    assert roc_auc_score(truth, fusion.decision_function(test)) > 0.93
    assert fusion.importances_.argmax() == 0


@pytest.mark.parametrize("grouped", [False, True])
def test_the_order_of_rows_and_of_events_changes_nothing(new, grouped):
    (X, y), (test, _) = events(0, 120), events(1, 50)
    rng = np.random.default_rng(0)
    rows, order, names = rng.permutation(120), [2, 0, 3, 1], rng.permutation(40)
    groups = np.arange(120) // 3
    first = new().fit(X, y, groups if grouped else None)
    second = new().fit(
        X[rows][:, order], y[rows][:, order], names[groups][rows] if grouped else None
    )
    expected = first.decision_function(test)[:, order]
    np.testing.assert_allclose(second.decision_function(test[:, order]), expected, atol=1e-6)
    expected = first.held_out_scores_[rows][:, order]
    np.testing.assert_allclose(second.held_out_scores_, expected, atol=1e-6)
