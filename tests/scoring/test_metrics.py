import json

import numpy as np
import pytest
from scipy.optimize import brentq
from sklearn import metrics as reference

from medsys.scoring.metrics import auc, average, calibration_error, summarise


@pytest.mark.parametrize("seed", range(12))
def test_measures_match_scikit_learn(seed):
    rng = np.random.default_rng(seed)
    truth = np.r_[1, 0, rng.integers(-1, 2, 80)]
    raw = (rng.normal(size=len(truth)) + truth).round(seed % 3)  # with many ties, or few
    got = summarise(raw[:, None], truth[:, None], ["e"], detected=raw[:, None] > 0.5)["events"]["e"]
    y, scores = truth[truth >= 0], raw[truth >= 0]
    false_alarms, recall, _ = reference.roc_curve(y, scores, drop_intermediate=False)
    steps = np.arange(len(recall))
    crossing = brentq(lambda at: np.interp(at, steps, false_alarms + recall) - 1, 0, steps[-1])
    assert got == pytest.approx(
        {
            "auc": reference.roc_auc_score(y, scores),
            "ap": reference.average_precision_score(y, scores),
            "eer": np.interp(crossing, steps, false_alarms),
            "ndc": np.mean(scores[y == 1] <= 0.5) + 12.4875 * np.mean(scores[y == 0] > 0.5),
            "min_ndc": np.min(1 - recall[1:] + 12.4875 * false_alarms[1:]),
            "positives": y.sum(),
            "negatives": len(y) - y.sum(),
        }
    )


def test_missing_scores_rank_last_and_infinities_in_place():
    assert auc(np.array([np.inf, np.nan, 0, np.nan]), np.array([1, 1, 0, 0])) == 2.5 / 4


def test_an_undefined_measure_is_none_and_stays_out_of_means():
    truth = np.array([[1, 0], [0, 0], [0, -1]])
    summary = summarise(np.array([[3.0, 1], [2, 1], [1, 1]]), truth, ["a", "b"])
    assert summary["events"]["b"]["auc"] is None
    assert (summary["mean_auc"], summary["mean_ndc"]) == (1, None)
    json.dumps(summary, allow_nan=False)


def test_confusion_matches_scikit_learn():
    rng = np.random.default_rng(0)
    actual, choice = rng.integers(-1, 3, (2, 60))
    truth = (actual[:, None] == np.arange(3)).astype(int)
    summary = summarise(rng.random((60, 3)), truth, "abc", choice=choice)
    counts = reference.confusion_matrix(actual, choice, labels=[0, 1, 2, -1]).tolist()
    assert summary["confusion"] == {"labels": [*"abc", "background"], "counts": counts}
    assert summary["accuracy"] == reference.accuracy_score(actual, choice)
    truth[0] = 1
    assert "accuracy" not in summarise(rng.random((60, 3)), truth, "abc", choice=choice)


def test_average_takes_means_of_rates_and_sums_of_counts():
    scores = np.array([[1.0, 0], [0, 1]])
    first = summarise(scores, np.eye(2), "ab", choice=np.array([0, 1]))
    second = summarise(scores, np.array([[0, 0], [1, 0]]), "ab", choice=np.array([0, 0]))
    both = average([first, second])
    assert [both["events"][event]["auc"] for event in "ab"] == [0.5, 1]
    assert (both["mean_auc"], both["accuracy"], both["events"]["a"]["positives"]) == (0.75, 0.75, 2)
    assert both["confusion"]["counts"] == [[2, 0, 0], [0, 1, 0], [1, 0, 0]]


def test_calibration_error_by_hand():
    error = calibration_error(np.array([0.1, 0.1, 1.0, 0.9, 0.5]), np.array([0, 0, 1, 0, -1]))
    assert error == pytest.approx((2 * 0.1 + 2 * 0.45) / 4)
