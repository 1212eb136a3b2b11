"""Each baseline fusion against a library's solution, or its problem written out in full."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, special, stats
from scipy.spatial.distance import cdist
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.metrics import roc_auc_score
from sklearn.svm import SVC
from sklearn.utils.class_weight import compute_sample_weight

from medsys import create
from medsys.errors import UnsupportedInputError
from medsys_plugins.fusion.margin_program import MarginProgram
from medsys_plugins.fusion.rank_consensus import consensus

_generator = np.random.default_rng(0)
Y = (_generator.random(300) < 0.25).astype(int)
X = stats.zscore(_generator.normal(size=(300, 4)) + np.outer(Y, [1.5, 1, 0.3, -0.5]))
WEIGHTS = compute_sample_weight("balanced", Y) / len(Y)


def fit(name, **parameters):
    return create("fusion", name, normaliser=None, **parameters).fit(X, Y)


@pytest.mark.parametrize(
    ("name", "rule"),
    [
        ("mean", np.mean),
        ("sum", np.sum),
        ("product", np.prod),
        ("minimum", np.min),
        ("maximum", np.max),
        ("geometric-mean", stats.gmean),
    ],
)
def test_fixed_rules(name, rule):
    chances = special.expit(X)
    assert_allclose(fit(name).decision_function(chances), rule(chances, axis=1))
    assert_allclose(fit(name).decision_function([[0.3, np.nan, 0.3, np.nan]]), rule([0.3] * 4))


def test_the_mean_is_of_z_scores_by_default():
    raw = X * [1, 10, 100, 1000] + 7
    assert_allclose(create("fusion", "mean").fit(raw, Y).decision_function(raw), X.mean(axis=1))


@pytest.mark.parametrize(
    ("name", "parameters", "reference"),
    [
        ("logistic", {"penalty": 0.01}, LogisticRegression(alpha=0.01, tol=1e-10)),
        ("linear-svm", {"cost": 1.0}, SVC(kernel="linear", C=1, tol=1e-8)),
        ("linear-svm", {"cost": 1000.0}, SVC(kernel="linear", C=1000, tol=1e-8)),
        ("mmse", {"ridge": 0}, LinearRegression(positive=True)),
    ],
)
def test_linear_models(name, parameters, reference):
    reference.fit(X, Y, sample_weight=WEIGHTS)
    expected = np.append(reference.coef_, reference.intercept_)
    assert_allclose(fit(name, **parameters).model_["coefficients"], expected, atol=2e-3)


def test_learned_scores_are_log_odds():
    assert special.expit(fit("mmse").decision_function(X)).mean() == pytest.approx(
        Y.mean(), abs=0.01
    )


def test_rbf_network_is_ridge_regression_on_its_bumps():
    model = fit("rbf-network", radius=1.0, ridge=0.1).model_
    bumps = np.exp(-(cdist(X, model["centres"]) ** 2) / (2 * model["radius"] ** 2))
    variance = np.diag(np.cov(bumps.T, aweights=WEIGHTS, ddof=0)).mean()
    reference = Ridge(alpha=0.1 * variance).fit(bumps, Y, WEIGHTS)
    assert_allclose(model["coefficients"], [*reference.coef_, reference.intercept_], atol=1e-6)


def test_mfom_reaches_a_minimum_of_its_cost():
    def cost(coefficients):
        fused = X @ coefficients[:-1] / np.linalg.norm(coefficients[:-1]) + coefficients[-1]
        misses = special.expit(-1.5 * fused[Y == 1]).mean()
        false_alarms = 12.5 * special.expit(1.5 * fused[Y == 0]).mean()
        return misses + false_alarms + (misses - false_alarms) ** 2

    best = optimize.minimize(cost, [1, 1, 1, 1, -2], method="Powell", tol=1e-8).fun
    assert cost(fit("mfom", sharpness=1.5).model_["coefficients"]) == pytest.approx(best, abs=1e-4)


def test_local_experts_beat_one_expert_where_both_detectors_must_agree():
    generator = np.random.default_rng(0)
    kinds = np.arange(1200) % 3
    scores = generator.normal(size=(1200, 2)) + np.array([[0, 0], [-4, 2], [2, -4]])[kinds]
    y = (kinds == 0).astype(int)
    errors = [
        1
        - roc_auc_score(
            y[600:],
            create("fusion", name).fit(scores[:600], y[:600]).decision_function(scores[600:]),
        )
        for name in ("mmse", "local-expert-forest")
    ]
    assert errors[1] < errors[0] / 2


@pytest.mark.parametrize("shared", [True, False])
@pytest.mark.parametrize("background", [True, False])
def test_the_margin_program_matches_the_primal_with_every_constraint(shared, background):
    n, events, detectors, nu, cap = 60, 5, 3, 0.6, 2 / 3
    labels = np.arange(n) % (events + background)
    truth = (labels[:, None] == np.arange(events)).astype(int)
    scores = np.random.default_rng(1).normal(size=(n, events, detectors)) + truth[..., None] * [
        3,
        2,
        1,
    ]
    sets = 1 if shared else events

    def output(item, event):  # variables: weights, threshold, margin, shortfalls
        row = np.zeros(sets * detectors + 2 + n)
        if event == events:
            row[sets * detectors] = 1
        else:
            row[event % sets * detectors :][:detectors] = scores[item, event]
        return row

    rows = []
    for item, label in enumerate(labels):
        for rival in set(range(events + background)) - {label}:
            rows.append(output(item, rival) - output(item, label))
            rows[-1][[-n - 1, item - n]] = 1, -1
    shares = compute_sample_weight("balanced", labels == events) / n
    expected = optimize.linprog(
        np.r_[np.zeros(sets * detectors + 1), -1, shares / nu],
        A_ub=rows,
        b_ub=np.zeros(len(rows)),
        A_eq=np.pad(np.kron(np.eye(sets), np.ones(detectors)), ((0, 0), (0, n + 2))),
        b_eq=np.ones(sets),
        bounds=[(0, cap)] * (sets * detectors) + [(None, None)] * 2 + [(0, None)] * n,
    ).x[: sets * detectors]
    weights = MarginProgram(scores, truth, shared=shared, cap=cap).solve(nu)
    assert_allclose(weights.ravel(), expected, atol=1e-6)


@pytest.mark.parametrize("smoothing", [0, 0.3])
def test_the_consensus_is_as_good_as_a_long_subgradient_descent(smoothing):
    scores, m = X[:12, :3].round(), 12
    comparisons = np.sign(scores.T[:, :, None] - scores.T[:, None, :])
    chain = np.diff(np.eye(m), axis=0)
    laplacian = smoothing * chain.T @ chain

    def cost(matrix):
        misfit = np.abs(matrix - comparisons).mean(axis=0).sum()
        return (
            m**0.5 / 2 * np.linalg.norm(matrix, "nuc")
            + misfit
            + np.trace(matrix.T @ laplacian @ matrix)
        )

    matrix = comparisons.mean(axis=0)
    for step in range(1, 3000):
        left, _, right = np.linalg.svd(matrix)
        slope = (
            m**0.5 / 2 * left @ right
            + np.sign(matrix - comparisons).mean(axis=0)
            + 2 * laplacian @ matrix
        )
        matrix -= (slope - slope.T) / (step + 10)
    found = consensus(scores, 2.0, laplacian if smoothing else None, tolerance=1e-5)
    assert cost(found) == pytest.approx(cost(matrix), rel=2e-3)


def test_rlf_refuses_a_large_batch_and_grlf_one_without_features():
    with pytest.raises(UnsupportedInputError, match="at most 1,000"):
        fit("rlf", transductive=True).decision_function(np.zeros((100_000, 4)))
    with pytest.raises(UnsupportedInputError, match="features"):
        fit("grlf").decision_function(X)


def test_grlf_gains_from_features_that_cluster_by_class():
    features = np.random.default_rng(1).normal(size=(4, 100, 2)) + 3 * Y[:100, None]
    features[0, :30], features[1] = np.nan, np.nan
    plain = roc_auc_score(Y[:100], fit("rlf").decision_function(X[:100]))
    assert (
        roc_auc_score(Y[:100], fit("grlf").decision_function(X[:100], list(features)))
        > plain + 0.05
    )
