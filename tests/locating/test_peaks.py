from itertools import pairwise

import numpy as np
import pytest
from scipy.stats import norm

from medsys.extraction.windows import Windowing
from medsys.inference.edges import framing
from medsys.inference.peaks import find_stretches
from medsys.model.experience import FOOTAGE_SHARE, Experience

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


def changes(duration_s, cuts_s):
    times_s = np.arange(0.5, duration_s, 0.5)
    return np.column_stack([times_s, 1 + 4.0 * np.isin(times_s, cuts_s)])


def stretches(spans_s, log_odds, durations_s, cuts_s=()):
    framed = framing(spans_s, changes(spans_s.max(), cuts_s), 0.5)
    return find_stretches(spans_s, log_odds, 0.5, np.array(durations_s), LEVELS, framed)


def test_only_a_window_with_a_change_at_both_ends_is_framed():
    spans_s = np.array([[10, 12], [10, 14], [12, 15], [10.5, 12.5], [30, 32]])
    seen = changes(40, [10, 12, 14])
    still_and_missing = np.full((len(seen), 2), [0, np.nan])
    assert framing(spans_s, np.hstack([seen, still_and_missing]), 0.5) == pytest.approx(
        [1.5, 0.75, 0, 0, 0]
    )


def test_cuts_part_an_event_from_a_lookalike_beside_it():
    spans_s = windows(40, [2])
    log_odds = covered(spans_s, [(10, 12)]) + 0.75 * (covered(spans_s, [(12, 14)]) + 6)
    assert len(stretches(spans_s, log_odds, [2, 2, 2])) == 1
    assert stretches(spans_s, log_odds, [2, 2, 2], [10, 12, 14]) == [(10, 12, 6), (12, 14, 3)]


@pytest.mark.parametrize(("end_s", "lower"), [(14, 0), (30, 2)])
def test_cuts_do_not_split_a_plain_or_a_long_occurrence(end_s, lower):
    spans_s = windows(40, [2])
    log_odds = covered(spans_s, [(10, end_s)]) - lower
    [found] = stretches(spans_s, log_odds, [2, 2, 2], range(0, 40, 2))
    assert found == pytest.approx((10, end_s, 6 - lower), abs=0.8)


@pytest.mark.parametrize("lengths_s", [[4], [4, 6], [4, 20]])
def test_boundaries_follow_brief_long_and_close_events(lengths_s):
    events = [(0, 30), (50, 54), (70, 74), (78, 82), (100, 160), (185, 200)]
    spans_s = windows(200, lengths_s)
    durations_s = np.array([4, 4, lengths_s[-1]])
    found = stretches(spans_s, covered(spans_s, events), durations_s)
    assert np.array(found)[:, :2] == pytest.approx(np.array(events), abs=1.1)


def test_an_occurrence_does_not_bridge_missing_time():
    spans_s = windows(100, [2])
    spans_s = spans_s[(spans_s[:, 1] <= 30) | (spans_s[:, 0] >= 60)]
    found = stretches(spans_s, np.full(len(spans_s), 5.0), np.full(3, 2))
    assert found == [(0, 30, 5), (60, 100, 5)]


@pytest.mark.parametrize("seed", range(20))
def test_stretches_of_noise_are_ordered_apart_and_inside_the_file(seed):
    random = np.random.default_rng(seed)
    spans_s = windows(60, [3, 5, 12])
    durations_s = np.sort(random.uniform(0.2, 15, 3))
    cuts_s = random.choice(120, 2 * seed) / 2
    found = stretches(spans_s, random.normal(0, 5, len(spans_s)), durations_s, cuts_s)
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


def test_without_background_the_threshold_keeps_four_examples_in_five():
    truth = np.eye(2, dtype=int)[np.arange(4000) % 2]
    log_odds = np.random.default_rng(0).normal(16 * truth - 8, 4)
    experience = Experience.of(log_odds, truth, np.ones(4000))
    lowest = experience.probability(0, norm.ppf(0.2, 8, 4))
    assert experience.thresholds == pytest.approx([lowest] * 2, abs=0.04)


def test_windows_resolve_short_events_among_long_ones():
    windowing = Windowing.like(np.interp(range(101), [10, 50, 90], [1, 20, 30]))
    assert np.multiply(windowing.lengths, windowing.step_s).tolist() == [1, 20, 30]
