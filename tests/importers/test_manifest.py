import csv

import pytest
import typer
from locating.footage import write_sound
from typer.testing import CliRunner

from medsys.cli.importing import import_
from medsys.data.annotations import import_annotations
from medsys.data.dataset import load_dataset
from medsys.data.media_names import MediaNames
from medsys.errors import MedsysError, UsageError

LABEL = "1\t2\towl\n"


@pytest.mark.parametrize(
    ("files", "name", "expected"),
    [
        (["a/x.wav", "b/x.wav"], r"D:\field\b\x.wav", "b/x.wav"),
        (["x.wav", "x.flac"], "x.wav", "x.wav"),
        (["x.flac"], "/old/X.WAV", "x.flac"),
        (["x.1.wav", "x.wav"], "x.1", "x.1.wav"),
        (["x.wav"], "x.1", None),
        (["x1.wav"], "x(1).wav", None),
        (["my (best).wav"], "my_best.wav", "my (best).wav"),
        (["a b.wav", "a_b.wav"], "a_b.wav", "a_b.wav"),
        (["cafe\u0301.wav"], "caf\u00e9.wav", "cafe\u0301.wav"),
        (["x.wav", "deep/x.wav"], "./x.wav", "x.wav"),
    ],
)
def test_a_recorded_name_finds_its_file(files, name, expected, write, tmp_path):
    for file in files:
        write(file)
    found = MediaNames(tmp_path).find(name, tmp_path / "notes.eaf")
    assert found == (expected and tmp_path / expected)


@pytest.mark.parametrize("twin", ["media/dawn.mp3", "media/more/dawn.wav"])
def test_two_candidates_are_an_error(twin, write, read):
    write(twin)
    with pytest.raises(MedsysError, match="'dawn' could be"):
        read(write("labels/dawn.txt", LABEL))


def test_labels_follow_their_own_folder(write, read):
    write("media/north/x.wav")
    write("media/south/x.wav")
    assert read(write("labels/south/x.txt", LABEL)) == [("south/x.wav", "owl", 1, 2)]


def test_the_manifest_has_relative_paths_and_no_formulas(write, media, tmp_path):
    output = tmp_path / "out" / "clips.csv"
    import_annotations(
        [write("dawn.txt", "1\t2\t=1+1\n"), write("dusk.txt", LABEL * 2)], media, output
    )
    assert list(csv.reader(output.read_text().splitlines())) == [
        ["path", "label", "start", "end"],
        ["../media/dawn.wav", "'=1+1", "1.0", "2.0"],
        ["../media/dusk.wav", "owl", "1.0", "2.0"],
    ]


def test_wrong_usage_is_refused(write, media):
    source = write("dawn.txt", LABEL)
    for options, message in [
        ({"output": source}, "not overwritten"),
        ({"format": "ravn"}, "did you mean raven"),
        ({"settings": {"colum": "a"}}, "did you mean column"),
        ({"point_s": 0}, "above 0"),
    ]:
        with pytest.raises(UsageError, match=message):
            import_annotations(source, media, **options)
    assert source.read_text() == LABEL


def test_an_unknown_or_absent_file_is_refused(write, read, tmp_path):
    with pytest.raises(MedsysError, match="--format"):
        read(write("notes.txt", "Dear diary"))
    with pytest.raises(MedsysError, match="No such file"):
        read(tmp_path / "absent.txt")


def test_the_command_prints_the_manifest_and_signals_what_it_left_out(write, media, monkeypatch):
    monkeypatch.setattr("medsys.cli.importing.start", lambda quiet, plugins: None)
    monkeypatch.chdir(media)
    app = typer.Typer()
    app.command()(import_)
    arguments = [str(write("dawn.txt", LABEL)), "--media", str(media)]
    result = CliRunner().invoke(app, arguments)
    assert (result.exit_code, result.stdout) == (0, "path,label,start,end\ndawn.wav,owl,1.0,2.0\n")
    complete = CliRunner().invoke(app, [*arguments, "--complete"])
    assert "\ndusk.wav,,,\n" in complete.stdout
    assert CliRunner().invoke(app, [str(write("noon.txt", LABEL)), *arguments]).exit_code == 3


def test_frequencies_are_written_only_if_a_row_has_them(write, media, tmp_path):
    sources = [write("dawn.txt", LABEL + "\\\t200\t900\n"), write("dusk.txt", LABEL)]
    import_annotations(sources, media, tmp_path / "clips.csv")
    assert (tmp_path / "clips.csv").read_text().splitlines() == [
        "path,label,start,end,low_hz,high_hz",
        "media/dawn.wav,owl,1.0,2.0,200.0,900.0",
        "media/dusk.wav,owl,1.0,2.0,,",
    ]
    assert [item.end_s for item in load_dataset(tmp_path / "clips.csv").items] == [2, 2]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("dusk.txt", ""),
        ("dusk_labels.txt", "\ufeff\r\n"),
        ("dusk.rttm", ""),
        ("dusk.Table.1.selections.txt", "Selection\tBegin Time (s)\tEnd Time (s)\n"),
        ("dusk.tsv", "onset\toffset\tevent_label\n"),
        ("dusk.eaf", '<ANNOTATION_DOCUMENT><TIER TIER_ID="calls"/></ANNOTATION_DOCUMENT>'),
    ],
)
def test_an_empty_annotation_file_is_background(name, text, write, read):
    rows = read([write("dawn.txt", LABEL), write(name, text)])
    assert rows == [("dawn.wav", "owl", 1, 2), ("dusk.wav", "")]


def test_an_empty_project_is_a_failed_save_and_no_background(write, read):
    with pytest.raises(MedsysError, match=r"dusk\.boris: it is empty"):
        read(write("dusk.boris"))


@pytest.mark.parametrize("other", [LABEL, "1\t2\n"])
def test_an_empty_track_is_no_background_where_another_has_marks(other, write, read):
    rows = read([write("dawn.txt", LABEL), write("ann/dusk.txt"), write("bob/dusk.txt", other)])
    assert ("dusk.wav", "") not in rows


def test_recordings_with_no_annotations_are_counted_or_made_background(write, media, read, caplog):
    write("media/dawn.jpg")  # a picture of the recording is no recording
    sources = [write("dawn.wav.txt", LABEL), write("dusk.txt", "1\t2\n")]
    others = ["a.jpg", "b.jpg", "c.jpg", "cam1.mp4", "cam2.mp4", "my talk.wav", "side.mp4"]
    imported = import_annotations(sources, media)
    assert [file.name for file in imported.unannotated] == others
    assert [row.label for row in imported.rows] == ["owl"]
    assert "7 recording(s) have no annotations" in caplog.text
    assert [name for name, label, *_ in read(sources, complete=True) if not label] == others


@pytest.mark.parametrize("name", ["pen.boris", "aggregated.csv", "tabular.csv"])
def test_a_second_camera_on_the_scene_is_never_made_background(name, samples, read):
    background = {row[0] for row in read(samples / name, complete=True) if not row[1]}
    assert "dawn.wav" in background
    assert "side.mp4" not in background


def test_a_file_whose_only_state_never_stops_is_never_made_background(write, read):
    header = "Observation id,Subject,Behavior,Status,Time,Media file name\n"
    sources = [write("dawn.txt", LABEL), write("pen.csv", header + "o,,eat,START,1,cam1.mp4\n")]
    names = [row[0] for row in read(sources, complete=True)]
    assert "cam2.mp4" in names
    assert "cam1.mp4" not in names


def test_an_annotation_past_the_end_of_its_recording_is_named_and_left_out(write, media):
    write_sound(media / "dawn.wav", 10)
    imported = import_annotations(write("dawn.txt", "9\t11\towl\n602\t603\towl\n"), media)
    assert [row.times_s for row in imported.rows] == [(9, 11)]
    [message] = imported.skipped
    assert "line 2: left out: it lies past the end of dawn.wav, at 10 s" in message


def test_a_header_that_states_too_little_loses_no_annotation(write, media, read, monkeypatch):
    write_sound(media / "dawn.wav", 10)
    monkeypatch.setattr("medsys.media.timing.declared_duration_s", lambda path: 5.0)
    assert read(write("dawn.txt", "8\t9\towl\n")) == [("dawn.wav", "owl", 8, 9)]
