"""The network, the segmenters and the calibration, against brute force."""

from itertools import combinations, pairwise

import numpy as np
import pytest
from scipy.special import expit, logsumexp

from medsys.inference.segmenting import compete
from medsys.model.calibration import SegmentCalibration, segment_evidence
from medsys_plugins.frame_detectors import network
from medsys_plugins.segmenters.lattice import Lattice


@pytest.mark.parametrize("seed", range(3))
def test_the_gradient_equals_finite_differences(seed):
    random = np.random.default_rng(seed)
    weights = [w.astype(float) for w in network.initial_weights(4, 5, 3, np.zeros(3), random)]
    inputs = random.normal(size=(2, 20, 4))
    slopes = random.normal(size=(2, 20, 3))

    def loss(weights):
        return np.vdot(network.forward(weights, inputs), slopes)

    network.forward(weights, inputs, trace := [])
    for layer, gradient in enumerate(network.backward(weights, trace, slopes)):
        nudge = 1e-6 * random.normal(size=gradient.shape)
        up, down = (
            loss([w + sign * nudge if at == layer else w for at, w in enumerate(weights)])
            for sign in (1, -1)
        )
        assert (up - down) / 2 == pytest.approx((gradient * nudge).sum(), rel=1e-4)


@pytest.mark.parametrize("seed", range(10))
def test_the_lattice_sums_over_every_choice_of_segments(seed):
    random = np.random.default_rng(seed)
    candidates = np.cumsum([random.integers(0, 30, 9), random.integers(1, 12, 9)], axis=0).T
    scores, inner = random.normal(0, 2, 9), candidates.tolist()
    choices = [
        list(choice)
        for size in range(10)
        for choice in combinations(range(9), size)
        if all(a[1] <= b[0] for a, b in pairwise(sorted(inner[at] for at in choice)))
    ]
    totals = np.array([scores[choice].sum() for choice in choices])
    chances = np.exp(totals - logsumexp(totals))
    probabilities, log_total = Lattice(candidates).marginals(scores)
    assert log_total == pytest.approx(logsumexp(totals))
    assert probabilities == pytest.approx([chances @ [at in c for c in choices] for at in range(9)])


def test_the_weaker_of_two_rivals_yields_the_time_they_share():
    found = [[[0, 4, 5.0], [10, 12, 1]], [[3, 8, 2.0], [9.5, 12, 3]], [[0, 12, 0.0]]]
    exclusive = np.array([[0, 1, 0], [1, 0, 0], [0, 0, 0]], bool)
    left = [one.tolist() for one in compete(list(map(np.array, found)), exclusive)]
    assert left == [[[0, 4, 5]], [[4, 8, 2], [9.5, 12, 3]], [[0, 12, 0]]]


@pytest.mark.parametrize("per_hour", [5, 20, 80])
def test_a_rate_of_false_alarms_holds_on_new_segments(per_hour):
    random = np.random.default_rng(0)
    scores = random.normal(-3, 3, (2, 5000))
    hits = random.random(scores.shape) < expit(0.7 * scores - 1)
    seen, new = (np.c_[np.arange(5000)[:, None] * 50 + [0, 1], one] for one in scores)
    calibration = SegmentCalibration.fit(
        [segment_evidence(seen, 1)], hits[:1], np.ones(1), hits[:1].sum(axis=1), [10]
    )
    assert [calibration.slope, *calibration.intercepts] == pytest.approx([0.7, -1], abs=0.1)
    passed = expit(calibration.log_odds(0, new)) >= calibration.thresholds_for_rate(per_hour)
    assert (passed & ~hits[1]).sum() / 10 == pytest.approx(per_hour, rel=0.3)


def test_a_bout_is_counted_within_its_own_recording():
    random = np.random.default_rng(0)
    middles_s, scores = random.uniform(0, 100, 60), random.normal(0, 2, 60)
    recordings = (middles_s // 30).astype(int)
    near = (abs(middles_s[:, None] - middles_s) < 10.01) & (recordings[:, None] == recordings)
    evidence = segment_evidence(np.c_[middles_s - 1, middles_s + 1, scores], 1, recordings)
    np.testing.assert_allclose(np.expm1(evidence[:, 1]), (near - np.eye(60)) @ expit(scores))


@pytest.mark.parametrize("in_bouts", [True, False])
def test_neighbours_count_only_where_events_come_in_bouts(in_bouts):
    random, starts_s = np.random.default_rng(0), np.arange(3000) * 2.0
    hits = random.random(3000) < (0.6 * (starts_s % 200 < 40) if in_bouts else 0.12)
    found = np.c_[starts_s, starts_s + 1, random.normal(4 * hits - 4, 2)]
    fit = SegmentCalibration.fit([segment_evidence(found, 1)], [hits], [1], [hits.sum()], [1])
    assert fit.bout_weight > 1.5 if in_bouts else fit.bout_weight < 0.4
