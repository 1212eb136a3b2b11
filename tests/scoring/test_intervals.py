import json
import math
import tracemalloc

import numpy as np
import pytest

from medsys.cli.summaries import print_segments
from medsys.contracts.tracks import Segment
from medsys.errors import UsageError
from medsys.scoring.intervals import OVERLAPS, average_precision, summarise_segments
from medsys.scoring.matching import match

HOUR = {"a": 1800, "b": 1800}
RATES = ("precision", "recall", "f1", "onset_f1", "segment_f1", "count_error", "psds")


def regular(count, event="dog", path="a", length_s=1.0, score=1.0):
    return [
        Segment(path, event, 3 * at * length_s, (3 * at + 1) * length_s, score)
        for at in range(count)
    ]


def tangled(rng, count):
    """Return intervals in whole seconds, which touch, nest, repeat and tie."""
    return [
        Segment(rng.choice(["a", "b"]), "e", start, start + rng.integers(1, 11), rng.integers(8))
        for start in rng.integers(0, 70, count)
    ]


def seconds_of(*segments):
    return {(one.path, second) for one in segments for second in range(one.start, one.end)}


def plain_average_precision(detections, truth, least):
    free, precisions = list(truth), []
    for rank, found in enumerate(sorted(detections, key=lambda found: -found.score), 1):
        overlaps = [
            (found.path == true.path)
            * (min(found.end, true.end) - max(found.start, true.start))
            / (max(found.end, true.end) - min(found.start, true.start))
            for true in free
        ]
        if max(overlaps, default=0) >= least:
            del free[np.argmax(overlaps)]
            precisions.append((len(precisions) + 1) / rank)
    return sum(precisions) / len(truth)


@pytest.mark.parametrize("seed", range(8))
def test_temporal_average_precision_matches_brute_force(seed):
    rng = np.random.default_rng(seed)
    detections, truth = (
        [
            Segment(rng.choice(["a", "b"]), "e", start, start + rng.uniform(2, 9), rng.random())
            for start in rng.uniform(0, 40, count)
        ]
        for count in (40, 15)
    )
    assert summarise_segments(detections, truth, {"a": 50, "b": 50})[
        "temporal_map"
    ] == pytest.approx(
        {str(least): plain_average_precision(detections, truth, least) for least in OVERLAPS}
    )


def test_a_false_alarm_matches_no_occurrence_of_its_event():
    truth = [Segment("a", "dog", 10, 20), Segment("a", "cat", 30, 40)]
    detections = [
        Segment("a", "dog", 10, 15, 0.9),
        Segment("a", "dog", 19, 25, 0.8),
        Segment("a", "dog", 20, 40, 0.7),
        Segment("b", "dog", 10, 20, 0.6),
        Segment("b", "owl", 0, 1, 0.6),
    ]
    summary = summarise_segments(detections, truth, {"a": 900, "b": 900})
    assert summary["false_alarms_per_hour"] == 8
    assert summary["events"]["dog"]["temporal_ap"] == {"0.3": 1, "0.5": 1, "0.7": 0}
    assert summary["events"]["owl"]["temporal_ap"]["0.5"] is None
    assert summary["temporal_map"]["0.5"] == 0.5


def test_a_row_that_covers_a_whole_file_is_a_false_alarm():
    summary = summarise_segments([Segment("a", "dog", 0, 1800)], regular(5), HOUR)
    assert (summary["hits"], summary["false_alarms"], summary["false_alarms_per_hour"]) == (0, 1, 1)
    assert (summary["precision"], summary["f1"], summary["psds"]) == (0, 0, 0)


def test_a_second_detection_of_an_occurrence_is_a_false_alarm():
    summary = summarise_segments(regular(1) * 2, regular(1), HOUR)
    assert (summary["hits"], summary["false_alarms"]) == (1, 1)
    assert (summary["f1"], summary["onset_f1"], summary["segment_f1"]) == (2 / 3, 2 / 3, 1)


def test_overall_rates_pool_the_occurrences():
    truth = regular(70) + regular(6, "owl")
    detections = regular(58) + regular(3, "owl") + regular(4, "cat")
    summary = summarise_segments(detections, truth, HOUR)
    assert (summary["recall"], summary["precision"]) == (61 / 76, 61 / 65)
    assert summary["f1"] == summary["onset_f1"] == 2 * 61 / (76 + 65)
    assert summary["events"]["owl"]["recall"] == 0.5


def test_counts_that_are_too_high_and_too_low_do_not_cancel():
    truth = regular(6) + regular(4, path="b")
    assert summarise_segments(regular(4) + regular(6, path="b"), truth, HOUR)["count_error"] == 0.4
    assert summarise_segments(regular(6, "cat"), regular(6), HOUR)["count_error"] == 2


@pytest.mark.parametrize("seed", range(8))
def test_all_recordings_are_matched_as_each_would_be_alone(seed):
    rng = np.random.default_rng(seed)
    detections, truth = sorted(tangled(rng, 80)), sorted(tangled(rng, 40))

    def rows(segments, path):
        return np.array([(s.start, s.end, s.score) for s in segments if s.path == path], float)

    summary = summarise_segments(detections, truth, HOUR)
    scores = np.concatenate([rows(detections, path)[:, 2] for path in HOUR])
    for least in OVERLAPS:
        hits = np.concatenate([match(rows(detections, p), rows(truth, p), least) for p in HOUR])
        expected = average_precision(scores, hits, len(truth))
        assert summary["temporal_map"][str(least)] == pytest.approx(expected)
    assert summarise_segments(detections[::-1], truth[::-1], HOUR) == summary


@pytest.mark.parametrize("seed", range(8))
def test_psds_counts_time_once_where_intervals_overlap(seed):
    """psds_eval refuses such intervals, so the definition is followed second by second."""
    rng = np.random.default_rng(seed)
    detections, truth = tangled(rng, 40), tangled(rng, 20)

    def is_covered(segment, others):
        return 10 * len(seconds_of(segment) & seconds_of(*others)) >= 7 * len(seconds_of(segment))

    points = [(0, 0)]
    for threshold in {found.score for found in detections}:
        accepted = [found for found in detections if found.score >= threshold]
        tolerated = [found for found in accepted if is_covered(found, truth)]
        found_share = np.mean([is_covered(true, tolerated) for true in truth])
        points.append((len(accepted) - len(tolerated), found_share))
    # In six minutes, 100 an hour is ten false positives.
    area = np.mean([max(rate for false, rate in points if false <= most) for most in range(10)])
    summary = summarise_segments(detections, truth, {"a": 180, "b": 180})
    assert summary["psds"] == pytest.approx(area)


def test_limits_are_reached_despite_rounding_late_in_a_long_collection():
    durations_s = {f"{number:04}": 3600 for number in range(1000)}
    truth = [Segment(path, "bat", 0.1, 0.102) for path in durations_s]
    half = summarise_segments([true._replace(end=0.101) for true in truth], truth, durations_s)
    most = summarise_segments([true._replace(end=0.1014) for true in truth], truth, durations_s)
    assert (half["recall"], half["psds"], most["psds"]) == (1, 0, 1)


def test_the_collar_and_the_segments_follow_each_events_length():
    def late_and_true(length_s, event):
        truth = regular(9, event, length_s=length_s)
        delays_s = np.resize([0.1, 0.1, 0.3], 9) * length_s
        late = [t._replace(start=t.start + d) for t, d in zip(truth, delays_s, strict=True)]
        return late, truth

    bats, naps = late_and_true(0.002, "bat"), late_and_true(60, "nap")
    both = [bats[0] + naps[0], bats[1] + naps[1], HOUR]
    summary = summarise_segments(*both)
    for event, resolution_s in [("bat", 0.0004), ("nap", 12)]:
        measures = summary["events"][event]
        assert measures["collar_s"] == measures["segment_length_s"] == resolution_s
        assert measures["onset_f1"] == pytest.approx(2 / 3)
        assert 0.9 < measures["segment_f1"] < 1
    assert summary["collar_s"] is summary["segment_length_s"] is None

    fixed = summarise_segments(*both, collar_s=0.2, segment_length_s=60)
    assert (fixed["collar_s"], fixed["segment_length_s"]) == (0.2, 60)
    assert [measures["onset_f1"] for measures in fixed["events"].values()] == [1, 0]
    assert fixed["segment_f1"] == 1


def test_an_event_that_never_occurs_takes_the_scale_of_the_others():
    summary = summarise_segments(regular(1, "owl"), regular(3, length_s=0.05), HOUR)
    assert summary["events"]["owl"]["segment_length_s"] == summary["segment_length_s"] == 0.01


@pytest.mark.parametrize("setting", ["collar_s", "segment_length_s"])
@pytest.mark.parametrize("seconds", [0, -1, math.nan, math.inf])
def test_a_setting_must_be_a_positive_time(setting, seconds):
    with pytest.raises(UsageError, match="seconds or more"):
        summarise_segments([], [], HOUR, **{setting: seconds})


@pytest.mark.parametrize(
    ("detections", "truth", "durations_s", "expected"),
    [
        (regular(2), regular(2), HOUR, [1, 1, 1, 1, 1, 0, 1]),
        (regular(2, score=math.nan), regular(2), HOUR, [1, 1, 1, 1, 1, 0, 1]),
        (regular(2), regular(2), {}, [1, 1, 1, 1, 1, 0, None]),
        ([], regular(2), HOUR, [None, 0, 0, 0, 0, 1, 0]),
        (regular(2), [], HOUR, [0, None, 0, 0, 0, None, None]),
        ([], [], HOUR, [None] * 7),
        (regular(1, length_s=0), regular(1, length_s=0), HOUR, [0, 0, 0, 1, None, 0, 0]),
        (regular(1, length_s=1800), [Segment("a", "dog", 0, math.inf)], HOUR, [1] * 5 + [0, 1]),
    ],
)
def test_extreme_cases_give_figures_or_none(detections, truth, durations_s, expected, capsys):
    summary = summarise_segments(iter(detections), iter(truth), durations_s, ["dog"])
    summary = json.loads(json.dumps(summary, allow_nan=False))
    assert [summary[key] for key in RATES] == expected
    assert [summary["events"]["dog"][key] for key in RATES] == expected
    print_segments(summary)
    assert "dog" in capsys.readouterr().out


def test_memory_follows_the_intervals_and_not_the_hours_or_their_nesting():
    durations_s = {str(number): 3600 for number in range(1000)}
    truth = [Segment(path, "bat", 3000, 3000.002) for path in durations_s]
    nested = [Segment("0", "bat", at / 10, 3600 - at / 10, -at) for at in range(5000)]
    tracemalloc.start()
    summary = summarise_segments(truth + nested, truth, durations_s)
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert (summary["hits"], summary["segment_length_s"]) == (1000, 0.0004)
    assert peak_bytes < 20e6


def test_the_tables_fit_80_columns_and_state_their_settings(capsys):
    truth = regular(1000, "black-capped-vireo", length_s=0.002) + regular(9, "nap", length_s=60)
    print_segments(summarise_segments(truth + regular(20_000, "nap", "b"), truth, HOUR))
    printed = capsys.readouterr().out
    assert max(map(len, printed.splitlines())) <= 80
    assert "Onset collar 0.0004 to 12 s; segments of 0.0004 to 12 s." in printed
