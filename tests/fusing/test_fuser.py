import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit, softmax
from sklearn.metrics import f1_score

from medsys import registry
from medsys.errors import UnsupportedInputError, UsageError
from medsys.fitting.events import TrainingSet
from medsys.fusing.comparison import Round, compare_fusions
from medsys.fusing.fuser import Fuser, assess_fused
from medsys.fusing.thresholds import fit_thresholds, override_thresholds


class First:
    def fit(self, X, y):
        return self

    def decision_function(self, X):
        return X[:, 0]


class Memory:
    """Perfect on what it was fitted to, and useless on anything else."""

    def fit(self, X, y):
        self.seen_ = X[y == 1, 0]

    def decision_function(self, X):
        return np.isin(X[:, 0], self.seen_).astype(float)


class Picky(First):
    def fit(self, X, y):
        raise UnsupportedInputError("too many rows")


class Broken(First):
    def decision_function(self, X):
        raise KeyError("oops")


class FromFeatures(First):
    def decision_function(self, X, features):
        return features[0][:, 0]


@pytest.fixture(autouse=True)
def own_fusions(monkeypatch):
    classes = (First, Memory, Picky, Broken, FromFeatures)
    entries = {cls.__name__.lower(): registry.Entry(cls, "tests") for cls in classes}
    monkeypatch.setitem(registry.current().entries, "fusion", entries)


def fit(scores, truth, spec="first", groups=None):
    events = [f"e{event}" for event in range(truth.shape[1])]
    return Fuser.fit(spec, TrainingSet(scores[..., None], truth, groups), events, ["d"])


def exclusive(rng, labels, events, separation=2.0):
    truth = (labels[:, None] == np.arange(events)).astype(int)
    return separation * truth + rng.normal(size=truth.shape), truth


@pytest.mark.parametrize(
    "distort", [lambda s: s, expit, lambda s: np.exp(8 * s), lambda s: 1e9 + s, lambda s: s**3]
)
def test_probabilities_approach_the_true_ones_on_any_scale(distort):
    rng = np.random.default_rng(0)
    truth = (rng.random((4000, 1)) < 0.2).astype(int)
    scores, fresh = 2 * truth + rng.normal(size=(2, *truth.shape))
    fuser = fit(distort(scores), truth)
    true = expit(2 * fresh - 2 + np.log(0.25))
    assert np.abs(fuser.probability(distort(fresh)) - true).mean() < 0.015
    assert (
        np.diff(fuser.calibration.log_odds(distort(np.linspace(-5, 7, 50)[:, None])), axis=0) >= 0
    ).all()


def test_exclusive_events_with_three_examples_each_share_their_strength():
    rng = np.random.default_rng(1)
    fuser = fit(*exclusive(rng, np.arange(90) % 30, 30))
    scores, truth = exclusive(rng, np.arange(3000) % 30, 30)
    probabilities = fuser.probability(scores)
    assert_allclose(probabilities.sum(axis=1), 1)
    assert np.abs(probabilities - softmax(2 * scores, axis=1)).sum(axis=1).mean() / 2 < 0.12
    best_possible = np.mean(scores.argmax(axis=1) == truth.argmax(axis=1))
    assert (
        assess_fused(fuser, fuser.score(scores[..., None]), truth)["accuracy"]
        > best_possible - 0.02
    )


def test_events_on_different_scales_are_calibrated_apart():
    rng = np.random.default_rng(2)
    scale, shift = np.array([1, 1000, 0.001]), np.array([0, -5000, 7])
    scores, truth = exclusive(rng, np.arange(80) % 4, 3)
    fuser = fit(scores * scale + shift, truth)
    scores, truth = exclusive(rng, np.arange(4000) % 4, 3)
    summary = assess_fused(fuser, fuser.score((scores * scale + shift)[..., None]), truth)
    assert summary["ece"] < 0.05
    assert summary["accuracy"] > 0.7
    assert summary["confusion"]["counts"][3][3] > 400


def test_calibration_never_sees_what_the_fusion_was_fitted_on():
    rng = np.random.default_rng(3)
    groups = np.repeat(np.arange(40), 3)
    scores, truth = rng.random(40)[groups, None], groups[:, None] % 2
    fuser = fit(scores, truth, "memory", groups=groups)
    assert not fuser.held_out.any()
    assert fuser.probability(np.ones((1, 1))) == pytest.approx(0.5, abs=0.01)


def test_one_example_per_event_is_enough():
    fuser = fit(np.eye(3), np.eye(3, dtype=int))
    assert fuser.held_out is None
    probabilities = fuser.probability(np.eye(3))
    assert fuser.choose(probabilities).tolist() == [0, 1, 2]
    assert_array_equal(probabilities >= fuser.thresholds, np.eye(3))


def test_an_item_with_no_score_gets_the_prior():
    rng = np.random.default_rng(4)
    scores, truth = exclusive(rng, np.arange(400) % 4, 2)
    scores[(truth[:, 0] == 1) & (rng.random(400) < 0.3)] = np.nan
    fuser = fit(scores, truth)
    fused = fuser.score(np.full((1, 2, 1), np.nan))
    assert_allclose(fuser.probability(fused), [[0.25, 0.25]])
    assert_allclose(expit(fuser.calibration.log_odds(fused)), [[0.25, 0.25]])


@pytest.mark.parametrize("seed", range(25))
def test_odd_scores_give_probabilities_that_survive_saving(seed, tmp_path):
    rng = np.random.default_rng(seed)
    shape = (rng.integers(2, 40), rng.integers(1, 4))
    odd = rng.choice([np.nan, np.inf, -np.inf, 0, 1, 1e300, 1e-300, -1e-320], 1 + seed % 4)
    scores = np.where(rng.random(shape) < seed % 3 / 2, rng.choice(odd, shape), rng.random(shape))
    truth = rng.choice([-1, 0, 1], shape, p=[0.1, 0.7, 0.2])
    with np.errstate(all="raise", under="ignore"):
        fuser = fit(scores, truth)
        probabilities = fuser.probability(fuser.score(scores[..., None]))
    assert ((probabilities >= 0) & (probabilities <= 1)).all()
    fuser.save(tmp_path / "fusion")
    loaded = Fuser.load(tmp_path / "fusion")
    assert_allclose(loaded.probability(loaded.score(scores[:1, :, None])), probabilities[:1], 1e-9)


def test_thresholds_give_the_best_f1_from_the_middle_of_a_gap():
    rng = np.random.default_rng(5)
    probabilities = rng.random(60)
    y = (rng.random(60) < probabilities**2).astype(int)
    [threshold] = fit_thresholds(probabilities[:, None], y[:, None])
    best = max(f1_score(y, probabilities >= value) for value in probabilities)
    assert f1_score(y, probabilities >= threshold) == pytest.approx(best)
    above = probabilities >= threshold
    assert threshold == (probabilities[above].min() + probabilities[~above].max()) / 2


def test_threshold_options():
    changed = override_thresholds(np.zeros(3), ["a=b", "Dog", "c"], ["a=b=0.1", "dog=1", "0.7"])
    assert changed.tolist() == [0.1, 1, 0.7]
    for setting in ("2", "nan", "dog=", "dgo=0.5"):
        with pytest.raises(UsageError):
            override_thresholds(np.zeros(1), ["dog"], [setting])


def test_a_comparison_passes_features_and_goes_on_past_failures(caplog):
    rng = np.random.default_rng(6)
    truth = np.arange(100)[:, None] % 2
    sides = [
        TrainingSet(
            truth[..., None] + rng.normal(size=(100, 1, 1)),
            truth,
            features=[truth + 0.1 * rng.random((100, 1))],
        )
        for _ in ("train", "test")
    ]
    result = compare_fusions("all", [Round(*sides)], events=["e"], detectors=["d"])
    assert list(result) == ["first", "memory", "fromfeatures"]
    assert (result["fromfeatures"]["mean_auc"], result["memory"]["mean_auc"]) == (1, 0.5)
    assert result["first"]["gap"]["interval"][1] < 0
    assert "picky is left out: too many rows" in caplog.text
    assert "broken failed: KeyError" in caplog.text
