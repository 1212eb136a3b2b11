"""Every row of awkward/cases.csv, through the command line and through the reader."""

import csv

import numpy as np
import pytest
from media.making import SOUND, Reading, distance
from running.harness import run

from medsys.contracts.features import FrameNeed

pytestmark = pytest.mark.filterwarnings("error")
PICTURE = FrameNeed(0.25, 160, "long")
CONFIG = """
detectors.picture.feature = { name = "hsv", scales = 1 }
detectors.sound.feature = "log-mel"
detectors.motion.feature = "motion"
"""
CAUSES = {
    "empty.mp4": "it is empty",
    "text.mp4": "not a known media format",
    "no-index.mp4": "incomplete MP4: the index (moov) is missing",
    "cut-in-header.mp4": "it ends inside its header",
    "no-samples.wav": "it has a valid header but no samples",
}


@pytest.fixture(scope="module")
def cases(shared):
    with (shared / "awkward/cases.csv").open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


@pytest.fixture(scope="module")
def runs(shared, tmp_path_factory):
    """The status, the messages and the vectors, from a cold cache and then from a warm one."""
    folder = tmp_path_factory.mktemp("awkward")
    (folder / "config.toml").write_text(CONFIG)
    options = ("--config", folder / "config.toml", "--cache", folder, "--jobs", 1, "--quiet")
    found = []
    for name in ("cold.npz", "warm.npz"):
        status, _, messages = run("features", shared / "awkward", "-o", folder / name, *options)
        with np.load(folder / name) as file:
            found.append((status, messages, dict(file)))
    return found


def test_each_file_is_read_or_named_with_its_cause(shared, cases, runs):
    status, messages, views = runs[0]
    assert status == 3
    for case in cases:
        path = str(shared / "awkward" / case["file"])
        lines = [line for line in messages.splitlines() if f"{path}: " in line]
        assert len(lines) == (case["expect"] in ("partial", "refused")), path
        assert (path in views["paths"]) == (case["expect"] != "refused"), path
        if case["expect"] == "refused":
            assert f"skipped: {CAUSES[case['file']]}" in lines[0]
            continue
        assert all("partly read" in line for line in lines)
        row = list(views["paths"]).index(path)
        moves = case["has_video"] == "true" and float(case["duration_s"] or 0) > 0.5
        expected = [case["has_video"] == "true", case["has_audio"] == "true", moves]
        for name, present in zip(("picture", "sound", "motion"), expected, strict=True):
            assert (np.isfinite if present else np.isnan)(views[name][row]).all(), (path, name)


def test_a_warm_cache_reports_the_same_damage(runs):
    np.testing.assert_equal(runs[1], runs[0])


def test_frames_samples_and_durations_are_the_references(shared, cases):
    read = {
        case["file"]: Reading(shared / "awkward" / case["file"], (PICTURE, SOUND))
        for case in cases
        if case["expect"] != "refused"
    }
    for case in (case for case in cases if case["file"] in read):
        own = read[case["file"]]
        assert own.duration_s == pytest.approx(float(case["duration_s"] or 0), abs=0.1), case
        if case["expect"] == "same":
            other = read[case["reference"]]
            for chunk, wanted in zip(own.chunks[PICTURE], other.chunks[PICTURE], strict=True):
                assert distance(chunk.pixels, wanted.pixels) < 3, case
            if case["has_audio"] == "true":
                assert distance(own.samples, other.samples) < 1e-4, case

    changing = read["rate-change.aac"].samples
    for start, pitch_hz in ((4000, 440), (30000, 880)):
        assert np.abs(np.fft.rfft(changing[start:][:16000])).argmax() == pitch_hz
    hdr, usual = (read[name].chunks[PICTURE][0].pixels for name in ("hdr-pq.mp4", "clean.mp4"))
    assert distance(hdr, usual) < 15
