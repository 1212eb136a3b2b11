import numpy as np
import pytest

from medsys.scoring.comparison import add_event_intervals, add_intervals
from medsys.scoring.metrics import auc, average, summarise


def intervals(scores, truths, groups=None):
    summaries = {
        name: average([summarise(s, t, ["e"]) for s, t in zip(own, truths, strict=True)])
        for name, own in scores.items()
    }
    return add_intervals(summaries, scores, truths, groups)


def test_intervals_match_a_plain_grouped_bootstrap():
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(120), 4)
    y = (groups < 40).astype(int)[:, None]
    good = 1.2 * y + rng.normal(size=120)[groups, None] + rng.normal(0, 0.3, y.shape)
    worse = good + rng.normal(size=120)[groups, None]
    gaps, plain = [], []
    for _ in range(800):
        rows = (4 * rng.integers(120, size=(120, 1)) + np.arange(4)).ravel()
        plain.append(summarise(good[rows], y[rows], ["e"]))
        gaps.append(auc(worse[rows], y[rows]) - plain[-1]["mean_auc"])

    def close_to(values):
        return pytest.approx(np.quantile(values, [0.025, 0.975]), abs=0.4 * np.std(values))

    result = intervals({"worse": [worse], "good": [good]}, [y], [groups])
    assert result["good"]["gap"]["is_best"]
    assert result["worse"]["gap"]["interval"] == close_to(gaps)
    event = add_event_intervals(result["good"], [good], [y], [groups])["events"]["e"]
    assert event["auc_interval"] == close_to([summary["mean_auc"] for summary in plain])
    assert event["ap_interval"] == close_to([summary["map"] for summary in plain])


def test_equal_methods_are_rarely_told_apart_even_with_few_positives_per_fold():
    rng = np.random.default_rng(1)
    truths = [(np.arange(20) < 3).astype(int)[:, None]] * 5
    told_apart = 0
    for _ in range(60):
        scores = {name: [y + rng.normal(size=y.shape) for y in truths] for name in "ab"}
        told_apart += any(s["gap"]["interval"][1] < 0 for s in intervals(scores, truths).values())
    assert told_apart <= 9


def test_repeating_a_round_does_not_narrow_the_interval():
    rng = np.random.default_rng(2)
    y, groups = rng.integers(2, size=(80, 1)), np.arange(80)
    scores = y + rng.normal(size=y.shape)
    once, thrice = (intervals({"a": [scores] * n}, [y] * n, [groups] * n) for n in (1, 3))
    assert thrice["a"]["mean_auc_interval"] == pytest.approx(once["a"]["mean_auc_interval"])
    assert intervals({"a": [scores]}, [y], [groups % 3])["a"]["mean_auc_interval"] is None
