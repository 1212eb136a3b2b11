import csv

import pytest
import typer
from typer.testing import CliRunner

from medsys.cli.importing import import_
from medsys.data.annotations import import_annotations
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
    assert CliRunner().invoke(app, [str(write("noon.txt", LABEL)), *arguments]).exit_code == 3
