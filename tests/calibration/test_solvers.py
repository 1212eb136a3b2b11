"""The solvers, held to their objectives written out in full under general optimisers."""

import numpy as np
import pytest
from scipy.optimize import minimize, nnls
from scipy.special import logsumexp

from medsys.fitting import quadratic
from medsys.fitting.newton import fit_logistic
from medsys_plugins.fusion.curves import pairwise
from medsys_plugins.fusion.curves.checks import CheckedLikelihood
from medsys_plugins.fusion.curves.likelihood import Likelihood, log_odds

BINS = 7


def pair_problem(seed, n_positives, n_negatives):
    rng = np.random.default_rng(seed)
    # Rounding makes ties, and clipping puts items on both end nodes.
    positives = rng.normal([4.5, 4, 3.3], 2, (n_positives, 3)).round(1).clip(0, BINS)
    negatives = rng.normal(3, 2, (n_negatives, 3)).round(1).clip(0, BINS)
    first, second = (
        np.clip(side[..., None] - np.arange(BINS), 0, 1).reshape(len(side), -1)
        for side in (positives, negatives)
    )
    differences = (first[:, None] - second).reshape(-1, 3 * BINS)
    return pairwise.PairwiseHinge(positives, negatives, BINS), differences


def optimum(objective, size, bounded):
    bounds = [(0, None)] * bounded + [(None, None)] * (size - bounded)
    options = {"ftol": 1e-15, "gtol": 1e-10, "maxiter": 5000, "maxfun": 10**6}
    return minimize(objective, np.zeros(size), bounds=bounds, method="L-BFGS-B", options=options)


@pytest.mark.parametrize("c", [1.0, 300.0])
@pytest.mark.parametrize("sizes", [(12, 40), (40, 12), (1, 25)])
def test_newton_reaches_the_all_pairs_optimum(sizes, c, monkeypatch):
    monkeypatch.setattr(pairwise, "_BLOCK_ROWS", 5)
    problem, differences = pair_problem(0, *sizes)

    def objective(w):
        return w @ w / 2 + c * np.mean(np.maximum(0, 1 - differences @ w) ** 2)

    *_, rises = problem.newton(c)
    reference = optimum(objective, 3 * BINS, 3 * BINS)
    assert objective(rises.ravel()) <= reference.fun + 1e-9
    np.testing.assert_allclose(rises.ravel(), reference.x, atol=1e-4)


@pytest.mark.parametrize("sizes", [(12, 30), (30, 12)])
def test_pegasos_nears_the_all_pairs_optimum(sizes):
    problem, differences = pair_problem(1, *sizes)
    c = 10.0

    def smoothed(w):  # within c / 1400 of the hinge
        return w @ w / 2 + c * np.mean(np.logaddexp(0, 1000 * (1 - differences @ w))) / 1000

    *_, rises = problem.pegasos(c, np.random.default_rng(0))
    assert rises.min() >= 0
    assert smoothed(rises.ravel()) < 1.01 * optimum(smoothed, 3 * BINS, 3 * BINS).fun


@pytest.mark.parametrize("exchanges", [0, 25])
def test_quadratic_programme_matches_nnls(exchanges, monkeypatch):
    monkeypatch.setattr(quadratic, "_MOST_EXCHANGES", exchanges)
    rng = np.random.default_rng(0)
    for _ in range(20):
        design, target = rng.normal(size=(30, 12)).cumsum(axis=1), rng.normal(size=30)
        found = quadratic.solve_non_negative(
            design.T @ design, design.T @ target, rng.random(12) < 0.5
        )
        np.testing.assert_allclose(found, nnls(design, target)[0], atol=1e-9)


@pytest.mark.parametrize("relation", ["independent", "at-most-one", "exactly-one"])
def test_likelihood_solver_matches_a_general_optimiser(relation):
    rng = np.random.default_rng(0)
    positive = rng.integers(3 + (relation != "exactly-one"), size=(50, 1)) == np.arange(3)
    design = rng.normal(size=(50, 3, 4)) + positive[..., None] * [2, 1, -1, 0]
    offsets, mean, precision = rng.normal(size=(50, 3)), rng.random(7), np.diag(1 + rng.random(7))

    def objective(v):
        logits = design @ v[:4] + v[4:] + offsets
        totals = {
            "independent": np.logaddexp(0, logits),
            "at-most-one": np.logaddexp(0, logsumexp(logits, axis=1)),
            "exactly-one": logsumexp(logits, axis=1),
        }[relation]
        return totals.sum() - logits[positive].sum() + (v - mean) @ precision @ (v - mean) / 2

    found = Likelihood(design, positive, offsets, relation).maximise(mean, precision, mean, 1e-12)
    np.testing.assert_allclose(found, optimum(objective, 7, 4).x, atol=1e-4)
    assert found[2] == 0


def test_solver_of_checks_matches_a_general_optimiser(monkeypatch):
    monkeypatch.setattr(CheckedLikelihood, "most_steps", 500)
    rng = np.random.default_rng(0)
    positive = rng.integers(3, size=(80, 1)) == np.arange(2)
    design = rng.normal(size=(80, 2, 3)) + positive[..., None]
    mean, precision = np.r_[1, 1, 1, 1, 0, 1, 0, 1, 1, 0, 0.0], 5 * np.eye(11)

    def objective(v):
        first, second = design[..., :2] @ v[:2], design[..., 2] * v[2]
        against = sum(np.exp(-a * first - b * second - c) for a, b, c in (v[3:6], v[6:9]))
        logits = v[9:] - np.log(against)
        totals = np.log1p(np.exp(logits).sum(axis=1))
        return totals.sum() - logits[positive].sum() + (v - mean) @ precision @ (v - mean) / 2

    owners = np.array([[1, 1, 0], [0, 0, 1]])
    likelihood = CheckedLikelihood(design, positive, np.zeros(2), "at-most-one", owners)
    found = likelihood.maximise(mean, precision, mean, 1e-14)
    np.testing.assert_allclose(found, optimum(objective, 11, 9).x, atol=1e-4)


@pytest.mark.parametrize("start", np.linspace(-7, -3, 9))
def test_likelihood_solver_does_not_stop_on_an_overshoot(start):
    positive = np.r_[np.arange(4000) % 19, [19] * 40][:, None] == np.arange(20)
    likelihood = Likelihood(np.empty((4040, 20, 0)), positive, np.zeros(20), "exactly-one")
    found = likelihood.maximise(np.zeros(20), 0.01 * np.eye(20), np.r_[np.zeros(19), start])
    assert found[19] - found[0] == pytest.approx(np.log(40 / 211), abs=0.5)


def test_log_odds_stay_exact_where_probabilities_round_to_one():
    logits = np.array([[800.0, 2.0, -900.0]])
    np.testing.assert_allclose(log_odds(logits, "exactly-one"), [[798, -798, -1700]])
    assert log_odds(logits, "at-most-one")[0, 0] == pytest.approx(800 - np.logaddexp(0, 2))


def test_logistic_regression_matches_a_general_optimiser():
    rng = np.random.default_rng(0)
    design, offsets = rng.normal(size=(60, 4)), rng.normal(size=60)
    positives, negatives = rng.random((2, 60)) * [[1], [2]] + np.maximum(-design[:, 0], 0) * [
        [1],
        [0],
    ]
    precisions, mean = np.array([0.1, 1, 2, 0.01]), np.array([1.0, 0, 0, 0])

    def objective(w):
        logits = design @ w + offsets
        fit = positives @ np.logaddexp(0, -logits) + negatives @ np.logaddexp(0, logits)
        return fit + precisions @ (w - mean) ** 2 / 2

    lowest = np.array([0, 0, -np.inf, -np.inf])
    found = fit_logistic(
        design, positives, negatives, precisions, mean=mean, lowest=lowest, offsets=offsets
    )
    np.testing.assert_allclose(found, optimum(objective, 4, 2).x, atol=1e-4)
    assert found[0] == 0
