import json
import wave

import numpy as np
import pytest
import typer
from media.making import write
from typer.testing import CliRunner

from medsys.cli.score import score
from medsys.errors import MedsysError, UsageError
from medsys.media.timing import declared_duration_s
from medsys.scoring.detections import score_detections
from medsys.scoring.nist import score_nist

FILES = ["dog/1.wav", "dog/2.wav", "cat/1.wav", "background/1.wav"]
SCORES = {"dog": [3, 1, 2, 0], "cat": [0, 1, 2, -1]}


@pytest.fixture(autouse=True)
def clips(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("medsys.messages.show", lambda level: None)
    for index, name in enumerate(FILES):
        path = tmp_path / "clips" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        with wave.open(str(path), "wb") as file:
            file.setparams((1, 1, 1000, 0, "NONE", ""))
            file.writeframes(bytes([index]) * 90_000)


@pytest.fixture
def saved(tmp_path):
    def saved(name, *lines):
        (tmp_path / name).write_text("\n".join(lines), encoding="utf-8")
        return tmp_path / name

    return saved


def detections(saved, spell=lambda name: f"clips/{name}", key="path"):
    rows = [
        f"{spell(name)},{event},{value},{int(value > 1.5)}"
        for event, values in SCORES.items()
        for name, value in zip(FILES, values, strict=True)
    ]
    return saved("found.csv", f"{key},event,score,detected", *rows)


def check(summary):
    assert [summary["events"][event]["auc"] for event in SCORES] == [0.75, 1]
    assert summary["events"]["dog"]["ndc"] == pytest.approx(0.5 + 12.4875 / 2)


def run(*arguments):
    app = typer.Typer()
    app.command()(score)
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).stdout


@pytest.mark.parametrize(
    "spell",
    [
        lambda name: f"clips/{name}",
        lambda name: name,
        lambda name: f"/elsewhere/{name}",
        lambda name: "D:\\Clips\\" + name.upper().replace("/", "\\"),
    ],
)
def test_paths_are_matched_to_a_folder_or_a_manifest(saved, spell):
    manifest = saved(
        "clips/truth.csv",
        "path,label",
        *(f"{name},{name[:3]}" for name in FILES[:3]),
        FILES[3] + ",",
    )
    for truth in ("clips", manifest):
        check(json.loads(run(detections(saved, spell), "--truth", truth, "--json")))


def test_a_name_that_fits_two_files_is_refused(saved):
    with pytest.raises(MedsysError, match=r"'1\.wav' could be"):
        score_detections(saved("found.csv", "path,event,score", "1.wav,dog,1"), "clips")


def test_ids_are_matched_to_a_table_and_other_splits_are_left_out(saved):
    rows = [f"{name},{name.split('/')[0]},test" for name in FILES]
    truth = saved("truth.csv", "id,label,split", *rows, "other,dog,train")
    check(score_detections(detections(saved, str, "id"), truth))


def test_an_item_without_a_score_ranks_last(saved, caplog):
    truth = saved("truth.csv", "id,label", "a,1", "b,1", "c,0")
    summary = score_detections(saved("found.csv", "id,score", "a,1", "c,0", "z,9"), truth)
    assert summary["mean_auc"] == 0.5
    assert "no score for 1 pairs" in caplog.text
    assert "not in the truth" in caplog.text


def test_written_nist_files_give_the_same_measures(saved, tmp_path):
    assert "dog" in run(detections(saved), "--truth", "clips", "--write-nist", "med")
    files = {name: tmp_path / f"med/{name}.csv" for name in ("detect", "ref", "index", "thresh")}
    check(score_nist(**files))
    with pytest.raises(UsageError, match="all of --nist-ref"):
        run(files["detect"], "--nist-ref", files["ref"])


def test_segments_are_scored_against_intervals_and_the_files_durations(saved):
    truth = saved(
        "truth.csv",
        "path,label,start,end",
        "clips/dog/1.wav,dog,0:10,0:20",
        "clips/dog/1.wav,dog,1:00,1:10",
        "clips/background/1.wav,,,",
    )
    found = saved(
        "found.csv",
        "path,event,start,end,score",
        "clips/background/1.wav,dog,1,2,3",
        "clips/dog/1.wav,dog,10,16,2",
        "clips/dog/1.wav,dog,60,70,1",
    )
    segments = score_detections(found, truth)["segments"]
    assert segments["temporal_map"] == pytest.approx({"0.3": 7 / 12, "0.5": 7 / 12, "0.7": 1 / 6})
    assert segments["false_alarms_per_hour"] == pytest.approx(20)
    assert "0.583" in run(found, "--truth", truth)
    nothing = saved("found.csv", "path,event,start,end,score")
    assert score_detections(nothing, truth)["segments"]["recall"] == 0
    with pytest.raises(MedsysError, match="line 2, column 'start'"):
        score_detections(
            saved("found.csv", "path,start,end,score,event", "dog/1.wav,,2,3,dog"), truth
        )


INTERVALS = ["clips/dog/1.wav,dog,10,20", "clips/dog/1.wav,dog,60,70", "clips/background/1.wav,,,"]
FOUND = ["clips/background/1.wav,dog,1,2,3", "clips/dog/1.wav,dog,10,16,2"]


@pytest.mark.parametrize(
    "names",
    ["filename,event_label,onset,offset", "File,Label,Start (s),End (s)", "file,class,begin,stop"],
)
def test_truth_and_detections_take_the_usual_spellings(saved, names):
    clean = score_detections(
        saved("found.csv", "path,event,start,end,score", *FOUND),
        saved("truth.csv", "path,label,start,end", *INTERVALS),
    )
    assert clean["segments"]["temporal_map"]["0.5"] == 0.25
    found = saved("found.csv", f"{names},confidence", *FOUND, "clips/dog/2.wav,,,,")
    truth = saved("truth.tsv", *(line.replace(",", "\t") for line in [names, *INTERVALS]))
    assert json.loads(run(found, "--truth", truth, "--json"))["segments"] == clean["segments"]


def test_the_collar_and_the_segment_length_can_be_set(saved):
    found = saved("found.csv", "path,event,start,end,score", "clips/dog/1.wav,dog,11,20,1")
    truth = saved("truth.csv", "path,label,start,end", *INTERVALS)
    keys = ("collar_s", "onset_f1", "segment_length_s", "segment_f1")
    for options, expected in [
        ([], [2, 2 / 3, 2, 10 / 15]),
        (["--collar", 0.2, "--segment-length", 1], [0.2, 0, 1, 18 / 29]),
    ]:
        segments = json.loads(run(found, "--truth", truth, "--json", *options))["segments"]
        assert [segments[key] for key in keys] == expected


def test_a_collar_is_refused_where_there_are_no_times(saved):
    with pytest.raises(UsageError, match=r"needs start and end in .*found\.csv"):
        run(detections(saved), "--truth", "clips", "--collar", 1)
    found = saved("found.csv", "path,event,start,end,score", *FOUND)
    with pytest.raises(UsageError, match="needs start and end in clips"):
        run(found, "--truth", "clips", "--segment-length", 1)
    with pytest.raises(UsageError, match="leave out --collar"):
        run(found, "--nist-ref", "r", "--nist-index", "i", "--nist-thresh", "t", "--collar", 1)


def score_intervals(saved, found, truth, column=""):
    return score_detections(
        saved("found.csv", "path,event,start,end,score", *found),
        saved("clips/truth.csv", f"path,label,start,end{column}", *truth),
    )["segments"]


def test_a_recording_with_no_event_and_no_detection_counts_towards_the_hours(saved, tmp_path):
    write(tmp_path / "clips/raw.h264", video="libx264", times_s=np.arange(250) / 25, fps=25)
    assert declared_duration_s(tmp_path / "clips/raw.h264") is None
    truth = ["dog/1.wav,dog,1,2", "background/1.wav,,,", "raw.h264,,,"]
    segments = score_intervals(saved, ["dog/1.wav,dog,5,6,1"], truth)
    assert segments["hours"] * 3600 == pytest.approx(190)
    assert segments["false_alarms_per_hour"] == pytest.approx(3600 / 190)


@pytest.mark.parametrize(
    ("found", "positives", "seconds"), [(["dog/1.wav,dog,1,2,1"], 1, 180), ([], 2, 90)]
)
def test_only_splits_with_a_detection_count_or_else_the_test(saved, found, positives, seconds):
    truth = [
        "dog/1.wav,dog,1,2,val",
        "background/1.wav,,,,val",
        "dog/2.wav,dog,1,2,test",
        "dog/2.wav,dog,3,4,test",
    ]
    segments = score_intervals(saved, found, truth, ",split")
    assert (segments["positives"], segments["hours"]) == (positives, seconds / 3600)


def test_a_file_counts_only_for_the_events_that_are_known_in_it(saved):
    truth = ["dog/1.wav,dog,1,2,1", "cat/1.wav,cat,1,2,1"]
    found = ["dog/1.wav,dog,1,2,1", "dog/1.wav,dog,5,6,1", "cat/1.wav,dog,1,2,1"]
    segments = score_intervals(saved, found, truth, ",present")
    assert (segments["false_alarms"], segments["hours"]) == (1, 180 / 3600)
    assert segments["false_alarms_per_hour"] == pytest.approx(3600 / 90)


def test_false_alarms_are_counted_in_files_that_have_no_occurrence(saved):
    segments = score_intervals(saved, ["cat/1.wav,dog,1,2,1"], ["cat/1.wav,dog,,,0"], ",present")
    assert (segments["false_alarms_per_hour"], segments["recall"]) == (40, None)


def test_an_occurrence_after_its_files_end_is_left_out(saved, caplog):
    truth = ["dog/1.wav,dog,80,", "dog/1.wav,dog,100,", "dog/1.wav,dog,95,96"]
    assert score_intervals(saved, ["dog/1.wav,dog,80,90,1"], truth)["recall"] == 1
    assert "2 occurrences start after their file's end" in caplog.text


def test_missing_files_last_until_their_last_interval_with_one_warning(saved, caplog):
    truth = ["gone.wav,dog,1,2", "lost.wav,dog,5,6", "quiet.wav,,,"]
    segments = score_intervals(saved, ["gone.wav,dog,29,30,1"], truth)
    assert (segments["positives"], segments["hours"]) == (2, 36 / 3600)
    [warning] = caplog.messages
    assert "3 files cannot be read" in warning


def test_a_list_of_events_with_no_scores_is_scored_unless_a_column_may_hold_them(saved):
    truth = saved("truth.csv", "path,label,start,end", *INTERVALS)
    found = saved("found.csv", "filename,event_label,onset,offset", INTERVALS[0], FOUND[0][:-2])
    segments = score_detections(found, truth)["segments"]
    assert (segments["recall"], segments["temporal_map"]["0.5"]) == (0.5, 0.25)
    with pytest.raises(MedsysError, match="no column 'score'"):
        score_detections(saved("found.csv", "path,event,start,end,logit", *FOUND), truth)


def test_a_truths_times_count_when_its_columns_are_named_by_options(saved):
    found = saved("found.csv", "take,event,start,end,score", *FOUND)
    truth = saved("truth.csv", "take,call,onset,offset", *INTERVALS)
    assert score_detections(found, truth, label="call", id="take")["segments"]["recall"] == 0.5


def test_a_lone_time_is_refused_in_either_table(saved):
    found = saved("found.csv", "path,event,onset,score", "clips/dog/1.wav,dog,1,1")
    with pytest.raises(MedsysError, match=r"found\.csv: column 'onset' has no partner"):
        score_detections(found, "clips")
    truth = saved("truth.csv", "path,label,onset", "clips/dog/1.wav,1,5")
    with pytest.raises(MedsysError, match=r"truth\.csv: column 'onset' has no partner"):
        score_detections(detections(saved), truth)


def test_empty_times_leave_detections_about_whole_files(saved):
    header, *rows = detections(saved).read_text().split("\n")
    truth = saved("truth.csv", "path,label,start,end", *INTERVALS)
    found = saved("other.csv", f"{header},time,start,end", *(f"{row},7,," for row in rows))
    assert score_detections(found, truth) == score_detections(detections(saved), truth)


def test_a_table_that_is_its_own_truth_has_one_event(saved):
    both = saved("both.csv", "id,label,score,onset", "a,1,2,", "b,0,1,", "c,0,3,")
    assert score_detections(both, both)["events"]["event"]["auc"] == 0.5


def test_a_label_that_may_be_the_truth_is_not_taken_for_the_detected_event(saved):
    rows = ["clips/dog/1.wav,dog", "clips/background/1.wav,background"]
    found = saved("found.csv", "path,label,score", f"{rows[0]},1", f"{rows[1]},2")
    with pytest.raises(MedsysError, match="column 'label' could be the event"):
        score_detections(found, saved("truth.csv", "path,label", *rows))


def test_a_score_table_is_a_truth_whatever_its_detectors_are_called(saved):
    truth = saved("truth.csv", "label,audio,video,onset", "1,5,6,1", "0,7,8,2")
    assert score_detections(saved("found.csv", "id,score", "1,2", "2,1"), truth)["mean_auc"] == 1


def test_a_truth_on_another_drive_than_its_files_is_matched(saved, monkeypatch):
    def across_drives(path, start):
        raise ValueError("path is on mount 'D:', start on mount 'C:'")

    found = detections(saved, lambda name: f"/elsewhere/{name}")
    with monkeypatch.context() as patch:
        patch.setattr("os.path.relpath", across_drives)
        summary = score_detections(found, "clips")
    check(summary)
