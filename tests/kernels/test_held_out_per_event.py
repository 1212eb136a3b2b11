import numpy as np
from numpy.testing import assert_allclose

import medsys
from medsys.contracts.truth import UNKNOWN
from medsys.fitting.events import TrainingSet, fit_held_out, score_events


class Centroid(medsys.Classifier):
    """Knows one event at a time, as the contract allows."""

    def fit(self, X, y):
        self.direction_ = X[y == 1].mean(axis=0) - X[y != 1].mean(axis=0)
        return self

    def decision_function(self, X):
        return X @ self.direction_


class QuickCentroid(Centroid):
    def fit_held_out(self, X, y, folds):
        scores = np.empty(len(y))
        for fold in range(folds.max() + 1):
            held = folds == fold
            scores[held] = self.fit(X[~held], y[~held]).decision_function(X[held])
        self.fit(X, y)
        return scores


def test_a_classifier_of_one_event_holds_out_one_event_at_a_time(known):
    known.add("classifier", "slow", Centroid)
    known.add("classifier", "quick", QuickCentroid)
    generator = np.random.default_rng(0)
    truth = generator.integers(2, size=(60, 3))
    X, folds = generator.normal(truth, 1), np.arange(60) % 4
    truth[::7, 1], truth[:, 2] = UNKNOWN, 0
    slow, expected = fit_held_out("classifier", "slow", TrainingSet(X, truth), folds)
    quick, scores = fit_held_out("classifier", "quick", TrainingSet(X, truth), folds)
    assert_allclose(scores[truth != UNKNOWN], expected[truth != UNKNOWN])
    assert_allclose(score_events(quick, X), score_events(slow, X))
    assert np.isfinite(scores[:, :2]).all() and np.isnan(scores[:, 2]).all()
