"""Onset F1, segment F1 and PSDS against sed_eval and psds_eval, which uv installs on first use."""

import json
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

from medsys.contracts.tracks import Segment
from medsys.scoring.intervals import summarise_segments

pytestmark = pytest.mark.skipif(not shutil.which("uv"), reason="uv installs the references")

SEEDS = range(9)
LEVELS = 8  # of scores, since psds_eval is slow for each


def ask_references(cases):
    command = ["uv", "run", "--quiet", "--script", Path(__file__).with_name("references.py")]
    return json.loads(subprocess.check_output(command, input=json.dumps(cases), text=True))


def check(summary, expected):
    for key, values in expected.items():
        per_event = {event: measures[key] for event, measures in summary["events"].items()}
        assert {"all": summary[key], **per_event} == pytest.approx(values, abs=1e-9), key


def random_case(seed):
    """Return occurrences that touch or lie apart, and detections that stray, split and join them.

    Times lie on a grid, so that many fall exactly on a collar, a criterion or a segment's edge.
    """
    rng = np.random.default_rng(seed)
    tick_s = [0.0001, 0.05, 3.0][seed % 3]
    found, true = [], []

    def rows(path, event, bounds):
        return [
            (
                path,
                event,
                round(start * tick_s, 4),
                round(end * tick_s, 4),
                int(rng.integers(LEVELS)),
            )
            for start, end in bounds.tolist()
            if end > start
        ]

    for event in ("cat", "dog", "owl"):
        for path in rng.permutation(["a", "b", "c"])[:2].tolist():
            steps = np.c_[rng.choice([0, 2, 30], 12), rng.integers(3, 30, 12)]
            edges = 10 + steps.cumsum()
            true += rows(path, event, edges.reshape(-1, 2))
            moved = edges + rng.integers(-2, 3, len(edges))
            kept = np.delete(moved, 2 * rng.integers(11) + np.array([1, 2]))
            cuts = rng.integers(edges[-1], size=3)
            found += rows(path, event, np.sort(np.r_[kept, cuts, cuts + 1]).reshape(-1, 2))
        found += rows("empty", event, np.sort(rng.choice(700, 4, replace=False)).reshape(-1, 2))
    durations_s = dict.fromkeys(["a", "b", "c", "empty"], 800 * tick_s)
    return {
        "found": found,
        "true": true,
        "durations_s": durations_s | {"silent": float(rng.uniform(100, 900))},
        "collar_s": round(int(rng.choice([1, 2, 12])) * tick_s, 4),
        "segment_length_s": round(int(rng.choice([2, 5, 20])) * tick_s, 4),
    }


@pytest.fixture(scope="module")
def random_answers():
    return ask_references([random_case(seed) for seed in SEEDS])


@pytest.mark.parametrize("seed", SEEDS)
def test_random_cases_agree(seed, random_answers):
    case = random_case(seed)
    detections, truth = ([Segment(*row) for row in case.pop(key)] for key in ("found", "true"))
    summary = summarise_segments(detections, truth, **case)
    check(summary, random_answers[seed])
    assert all(0 < summary[key] < 1 for key in random_answers[seed])
