import json
import wave
from dataclasses import replace

import numpy as np
import pytest
from locating.footage import WINDOWS, overlaps, write_manifest, write_sound
from typer.testing import CliRunner

import medsys
from medsys.cli.app import app
from medsys.errors import UsageError


def test_each_occurrence_is_one_row_with_its_own_boundaries(model, night):
    path, events = night
    assert overlaps(model.locate(path, jobs=1).rows, events).min() > 0.7


def test_rules_change_the_rows_without_retraining(model, night):
    path, _ = night
    rows = model.locate(path, jobs=1).rows
    merged = model.locate(path, merge_gap_s=4, jobs=1).rows
    assert merged == [
        *rows[:2],
        max(rows[2:4], key=lambda row: row.score)._replace(start=rows[2].start, end=rows[3].end),
        *rows[4:],
    ]
    assert model.locate(path, min_duration_s=10, jobs=1).rows == [rows[1]]
    assert {row.event for row in model.locate(path, thresholds={"low": 1}, jobs=1)} == {"high"}
    best = [max((r for r in rows if r.event == e), key=lambda r: r.score) for e in model.events]
    assert model.locate(path, top=1, jobs=1).rows == best
    assert model.locate(path, false_alarms_per_hour=1e-9, jobs=1).rows == []
    assert set(model.locate(path, false_alarms_per_hour=100, jobs=1)) >= set(rows)


def test_a_rate_never_lowers_the_thresholds_of_a_model_without_background(model, night):
    calibration = replace(model.locator.calibration, thresholds=np.ones(2))
    strict = replace(model, locator=replace(model.locator, calibration=calibration))
    naive = replace(strict, clip_fuser=replace(model.fuser, background=False))
    assert strict.locate(night[0], false_alarms_per_hour=100, jobs=1).rows
    assert not naive.locate(night[0], false_alarms_per_hour=100, jobs=1).rows


def test_a_file_is_detected_when_it_has_a_segment(model, tmp_path):
    write_sound(tmp_path / "long.wav", 600, [("high", 412, 414)], seed=2)
    write_sound(tmp_path / "quiet.wav", 30)
    [segment] = model.locate(tmp_path, jobs=1)
    [detection] = [row for row in model.detect(tmp_path, jobs=1) if row.detected]
    assert detection[:2] == segment[:2] == (str(tmp_path / "long.wav"), "high")
    assert detection.probability == pytest.approx(segment.probability)


def test_the_summary_counts_what_the_rows_hold(model, night, tmp_path):
    found = model.locate([night[0], write_sound(tmp_path / "quiet.wav", 10)], jobs=1)
    tallies = {(tally.path, tally.event): tally[2:9] for tally in found.summary()}
    assert tallies[str(night[0]), "high"] == pytest.approx((75, 2, 22, 11, 11, 2, 20), abs=0.7)
    assert tallies[str(tmp_path / "quiet.wav"), "low"] == (10, 0, 0, None, None, None, None)
    assert len(tallies) == 4


@pytest.mark.parametrize(
    "wrong",
    [{"merge_gap_s": -1}, {"min_duration_s": np.nan}, {"false_alarms_per_hour": 0}, {"top": 0}],
)
def test_senseless_rules_are_refused(model, night, wrong):
    with pytest.raises(UsageError):
        model.locate(night[0], **wrong)


def test_files_that_are_brief_empty_or_all_event(model, tmp_path):
    write_sound(tmp_path / "all.wav", 12, [("low", 0, 12)])
    write_sound(tmp_path / "brief.wav", 0.8, [("high", 0, 1)])
    write_sound(tmp_path / "quiet.wav", 30)
    (tmp_path / "broken.wav").write_bytes(b"not a sound")
    found = model.locate(tmp_path, jobs=1)
    assert overlaps(found.rows, [("low", 0, 12), ("high", 0, 0.8)]).min() > 0.95
    assert len(found.recordings) == 3
    assert [problem.path.name for problem in found.problems] == ["broken.wav"]


def test_exclusive_events_need_not_fill_a_long_file(tmp_path):
    for seed in range(12):
        label = ("low", "high")[seed % 2]
        write_sound(tmp_path / "clips" / label / f"{seed}.wav", 2, [(label, 0.5, 1.5)], seed)
    model = medsys.train(tmp_path / "clips", WINDOWS, jobs=1)
    both = write_sound(tmp_path / "both.wav", 20, [("low", 2.5, 3.5), ("high", 12.5, 13.5)])
    quiet = write_sound(tmp_path / "quiet.wav", 20)
    chances = np.reshape([row.probability for row in model.detect([both, quiet], jobs=1)], (2, 2))
    assert (chances[0] > chances[1]).all()
    assert [row.event for row in model.locate(both, jobs=1)] == ["low", "high"]


def test_clips_hold_the_very_samples(model, night, tmp_path):
    first = model.locate(night[0], clips=tmp_path, jobs=1)
    with wave.open(str(night[0])) as file:
        whole = np.frombuffer(file.readframes(10**9), "<i2")
    assert list(first.clips) == first.rows
    for row, path in first.clips.items():
        with wave.open(str(path)) as file:
            cut = np.frombuffer(file.readframes(10**9), "<i2")
        assert path.parent == tmp_path / row.event
        assert np.array_equal(cut, whole[round(row.start * 8000) : round(row.end * 8000)])
    assert model.locate(night[0], clips=tmp_path, jobs=1).clips == first.clips


def test_the_commands_agree_with_each_other(model, night, tmp_path):
    def run(*arguments):
        result = CliRunner().invoke(app, [*map(str, arguments)], catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result.stdout

    path, events = night
    model.save(saved := tmp_path / "model.medsys")
    truth = write_manifest(tmp_path / "truth.csv", [(path, *event) for event in events])
    run("detect", saved, path, "--segments", "-o", found := tmp_path / "found.csv", "--jobs", 1)
    assert found.read_text().startswith("path,event,start,end,score,probability\n")
    scored = json.loads(run("score", found, "--truth", truth, "--json"))["segments"]
    evaluated = json.loads(run("evaluate", truth, "--model", saved, "--json", "--jobs", 1))
    assert evaluated["segments"] == scored | {"complete": False}
    assert (scored["temporal_map"]["0.5"], scored["false_alarms"]) == (1, 0)
    with pytest.raises(UsageError, match="--segments"):
        run("detect", saved, path, "--merge-gap", 1)
