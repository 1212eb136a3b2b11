import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import MinMaxScaler

from medsys import create

NAMES = ["platt", "z-score", "sigmoid", "min-max", "rank", "weibull"]
_generator = np.random.default_rng(0)
Y = (_generator.random(400) < 0.2).astype(int)
X = (_generator.normal(size=(400, 2)) + Y[:, None]) * [1, 1e6] + [0, 1e8]


def normalise(name, train=X, test=X):
    return create("normaliser", name).fit(train, Y).transform(test)


def test_the_simple_ones_match_their_references():
    assert_allclose(normalise("z-score"), stats.zscore(X), atol=1e-9)
    assert_allclose(normalise("sigmoid"), special.expit(stats.zscore(X)))
    wider = X + (X - X.mean(axis=0))
    assert_allclose(
        normalise("min-max", X, wider), MinMaxScaler(clip=True).fit(X).transform(wider), atol=1e-9
    )
    tied = X.round()
    assert_allclose(normalise("rank", tied, tied), stats.rankdata(tied, axis=0) / len(X))


def test_platt_is_logistic_regression_on_softened_labels():
    targets = np.where(Y, (Y.sum() + 1) / (Y.sum() + 2), 1 / (len(Y) - Y.sum() + 2))
    column = stats.zscore(X[:, 1:])
    reference = LogisticRegression(alpha=1e-12, tol=1e-10).fit(
        np.vstack([column, column]), np.repeat([1, 0], len(Y)), np.append(targets, 1 - targets)
    )
    assert_allclose(normalise("platt")[:, 1], reference.predict_proba(column)[:, 1], atol=1e-6)


def test_weibull_matches_scipy_on_the_highest_negatives():
    negatives = np.sort(X[Y == 0, 0])
    threshold, *tail = negatives[-(len(negatives) // 10) - 1 :]
    law = stats.weibull_min.fit(tail, floc=threshold)
    assert_allclose(normalise("weibull")[:, 0], stats.weibull_min.cdf(X[:, 0], *law), atol=1e-3)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("extreme", [3.0, np.inf, 1e308])
def test_order_is_kept_and_only_missing_scores_are_missing(name, extreme):
    train = np.column_stack([X[:, 0], np.full(400, 0.1), np.full(400, np.nan)])
    train[np.argmax(Y), 0], train[np.argmin(Y), 0], train[-1, 0] = extreme, -extreme, np.nan
    test = np.tile([[-np.inf], [-1e9], [0], [2], [1e9], [np.inf], [np.nan]], 3)
    result = normalise(name, train, test)
    assert np.isnan(result[-1]).all() and np.isnan(result[:, 2]).all()
    assert np.isfinite(result[:-1, :2]).all()
    assert (np.diff(result[:-1, 0]) >= 0).all() and result[2, 0] < result[3, 0]
    assert np.ptp(result[:-1, 1]) == 0
