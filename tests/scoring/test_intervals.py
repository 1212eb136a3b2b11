import numpy as np
import pytest

from medsys.scoring.intervals import OVERLAPS, Segment, summarise_segments


def plain_average_precision(detections, truth, least):
    free, precisions = list(truth), []
    for rank, found in enumerate(sorted(detections, key=lambda own: -own.score), 1):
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
