from itertools import pairwise

import numpy as np
import pytest
from scipy.stats import norm

from medsys.locating.peaks import find_stretches
from medsys.pipeline.experience import FOOTAGE_SHARE, Experience
from medsys.pipeline.windows import Windowing

LEVELS = np.array([-6.0, 6.0])


def windows(duration_s, lengths_s):
    starts_s = np.arange(0, duration_s, 0.5)
    spans_s = np.vstack([np.column_stack([starts_s, starts_s + one]) for one in lengths_s])
    spans_s = spans_s[spans_s[:, 1] <= duration_s]
    return spans_s[np.lexsort(spans_s.T)]


def covered(spans_s, events):
    """Log odds that rise with the share of each window that shows the event."""
    shared_s = sum(np.diff(np.clip(spans_s, *event))[:, 0] for event in events)
    return -6 + 12 * shared_s / np.diff(spans_s)[:, 0]


@pytest.mark.parametrize("lengths_s", [[4], [4, 6], [4, 20]])
def test_boundaries_follow_brief_long_and_close_events(lengths_s):
    events = [(0, 30), (50, 54), (70, 74), (78, 82), (100, 160), (185, 200)]
    spans_s = windows(200, lengths_s)
    durations_s = np.array([4, 4, lengths_s[-1]])
    found = find_stretches(spans_s, covered(spans_s, events), 0.5, durations_s, LEVELS)
    assert np.array(found)[:, :2] == pytest.approx(np.array(events), abs=1.1)


def test_an_occurrence_does_not_bridge_missing_time():
    spans_s = windows(100, [2])
    spans_s = spans_s[(spans_s[:, 1] <= 30) | (spans_s[:, 0] >= 60)]
    found = find_stretches(spans_s, np.full(len(spans_s), 5.0), 0.5, np.full(3, 2), LEVELS)
    assert found == [(0, 30, 5), (60, 100, 5)]


@pytest.mark.parametrize("seed", range(20))
def test_stretches_of_noise_are_ordered_apart_and_inside_the_file(seed):
    random = np.random.default_rng(seed)
    spans_s = windows(60, [3, 5, 12])
    durations_s = np.sort(random.uniform(0.2, 15, 3))
    found = find_stretches(spans_s, random.normal(0, 5, len(spans_s)), 0.5, durations_s, LEVELS)
    assert found
    assert all(0 <= one.start_s < one.end_s <= 60 for one in found)
    assert all(first.end_s <= second.start_s for first, second in pairwise(found))


def test_rates_and_probabilities_match_two_known_gaussians():
    random = np.random.default_rng(0)
    truth = (np.arange(6000) < 2000).astype(int)
    scores = random.normal(3 * truth)
    log_odds = 3 * scores - 4.5 + np.log(1 / 2)
    experience = Experience.of(log_odds[:, None], truth[:, None], np.ones(6000))
    for share in (1e-2, 1e-4, 1e-6):  # the last two lie past every counter-example
        odds = np.exp(3 * norm.isf(share) - 4.5) * FOOTAGE_SHARE / (1 - FOOTAGE_SHARE)
        threshold = experience.threshold_passed_by(0, share)
        assert threshold / (1 - threshold) == pytest.approx(odds, rel=0.3)


def test_windows_resolve_short_events_among_long_ones():
    windowing = Windowing.like(np.interp(range(101), [10, 50, 90], [1, 20, 30]))
    assert np.multiply(windowing.lengths, windowing.step_s).tolist() == [1, 20, 30]
