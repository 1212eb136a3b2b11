"""No writer costs the user a file, or a finished result."""

import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from locating.footage import TINY, write_manifest, write_sound

import medsys
from medsys.cli.app import app
from medsys.data.tables import write_table
from medsys.errors import KeptResultError, MedsysError, UsageError
from medsys.execution.run import Run
from medsys.inference.features import Features
from medsys.inference.tracks import track_outputs

pytestmark = pytest.mark.usefixtures("here")

LABELS = "detect m.medsys rec --segments --format audacity --jobs 1 -o"
NIST = "score found.csv --truth truth.csv --write-nist"
MINE = "1.000000\t2.000000\tlow\n"


@pytest.fixture(autouse=True)
def plain_logging(monkeypatch):
    monkeypatch.setattr("medsys.messages.show", lambda level: None)


def run(command):
    return app(command.split(), standalone_mode=False)


def contents(folder="."):
    return {str(path): path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def refused(command, cause):
    """The command must stop before any long work, and change nothing."""
    before = contents()
    with pytest.MonkeyPatch.context() as patch, pytest.raises(UsageError, match=cause):
        patch.setattr(Run, "map", lambda *_: pytest.fail("the work began"))
        run(command)
    assert contents() == before


@pytest.fixture
def vectors():
    rows = [(f"f{n}", "ab"[n % 2], n % 2 + n % 7 / 9) for n in range(20)]
    write_manifest(Path("vectors.csv"), rows, "path,label,x")
    write_manifest(Path("items.csv"), [row[:2] for row in rows], "path,label")
    Path("v.toml").write_text('[detectors.v.feature]\nname = "precomputed"\nfile = "vectors.csv"')


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("detect m.medsys rec -o a.index", "is an index"),
        ("detect m.medsys rec -o my.toml", "is a config"),
        ("detect m.medsys rec -o f.fusion", "is a fusion"),
        ("detect m.medsys rec -o odd.dat", "another kind"),
        ("detect m.medsys rec --summary day.wav", "is a media file"),
        ("detect m.medsys rec -o x.csv --summary rec/../x.csv", "two outputs"),
        ("detect m.medsys rec -o out --tracks out", "two outputs"),
        ("detect m.medsys rec --clips train.csv/clips", "a folder is needed"),
        ("train train.csv --config my.conf -o my.conf", "is a config"),
        ("train train.csv -o scores.csv", "is a table"),
        ("train train.csv -o f.fusion", "is a fusion"),
        ("features rec --config offline -o m.medsys", "is a model"),
        ("evaluate train.csv --config offline --report a.index", "is an index"),
        ("evaluate train.csv --config offline --scores x --report x", "two outputs"),
        ("fuse train scores.csv -o m.medsys", "is a model"),
        ("fuse apply f.fusion scores.csv -o a.index", "is an index"),
        ("import train.csv --media rec -o m.medsys", "is a model"),
    ],
)
def test_a_command_refuses_before_its_work(command, cause):
    refused(command, cause)


@pytest.mark.parametrize(
    "name", ["day.wav", "odd.dat", "a.index", "my.toml", "my.conf", "m.medsys", "f.fusion", "link"]
)
def test_python_replaces_no_other_kind_of_file(name):
    Path("link").symlink_to("day.wav")
    model = medsys.load("m.medsys")
    located = model.locate("rec/dawn.wav", jobs=1)
    writers = {
        "table": model.detect("rec", jobs=1).write_csv,
        "summary": located.summary().write,
        "raven": lambda path: located.write(path, "raven"),
        "webvtt": lambda path: located.write(path, "webvtt"),
        "features": Features(["a"], {"v": np.ones((1, 1))}, []).write,
        "m.medsys": model.save,
        "f.fusion": medsys.train_fusion("scores.csv", "mean").save,
    }
    before = contents()
    for write in (write for kind, write in writers.items() if kind != name):
        with pytest.raises(UsageError, match="not overwritten"):
            write(name)
    assert contents() == before


def test_a_result_does_not_replace_what_it_was_made_from(vectors):
    Path("rec/dawn.txt").write_text(MINE)
    os.link("scores.csv", "twin.csv")
    evaluation = medsys.evaluate("items.csv", "v.toml", jobs=1)
    medsys.train("items.csv", "v.toml", jobs=1).save("v.medsys")
    before = contents()
    for write, name in [
        (medsys.apply_fusion("f.fusion", "scores.csv").write_csv, "twin.csv"),
        (medsys.import_annotations("rec/dawn.txt", "rec").write_csv, "rec/dawn.txt"),
        (evaluation.write_scores, "items.csv"),
        (evaluation.write_scores, "vectors.csv"),
        (lambda path: medsys.write_report(evaluation, path), "items.csv"),
    ]:
        with pytest.raises(UsageError, match="is an input"):
            write(name)
    assert contents() == before
    refused("detect v.medsys f1 -o vectors.csv", "is an input")
    refused("evaluate items.csv --config v.toml --scores vectors.csv", "is an input")


def test_a_named_file_gives_way_to_its_own_kind():
    model = medsys.load("m.medsys")
    Path("cut.medsys").write_bytes(Path("m.medsys").read_bytes()[:500])
    Path("empty.csv").touch()
    Path("excel.csv").write_text("a,b", encoding="utf-16")
    for name in ("m.medsys", "cut.medsys", "empty.csv", "empty.csv"):
        model.save(name)
        assert medsys.load(name).events == model.events
    for name in ("truth.csv", "excel.csv"):
        write_table(name, ["new"], [])
        assert Path(name).read_text() == "new\n"
    for value in (1, 2):
        Features(["a"], {"v": np.array([[value]])}, []).write("x.features")
    with np.load("x.features") as saved:
        assert saved["v"] == 2


def test_labels_made_by_hand_are_spared():
    Path("rec/dusk.txt").write_text(MINE)
    refused(f"{LABELS} rec", "dusk.txt was made or edited elsewhere")
    with pytest.raises(UsageError, match=r"dusk\.txt"):
        medsys.locate("m.medsys", "rec", jobs=1).write("rec", "audacity")
    assert not Path("rec/dawn.txt").exists()


def test_the_notes_of_a_photo_are_not_in_the_way():
    Path("rec/site.png").write_bytes(b"")
    Path("rec/site.txt").write_text("the view north")
    run(f"{LABELS} rec")
    assert "low" in Path("rec/dawn.txt").read_text()


def test_a_rerun_replaces_its_own_results_until_they_are_edited():
    run(f"{LABELS} out --tracks out")
    first = contents("out")
    assert len(first) == 4 and b"low" in first["out/dawn.txt"]
    run(f"{LABELS} out --tracks out --min-duration 9")
    assert contents("out") == first | {"out/dawn.txt": b""}
    Path("out/dawn.track.csv").write_text("my notes")
    with pytest.raises(UsageError, match=r"dawn\.track\.csv"):
        run(f"{LABELS} out --tracks out")
    with pytest.raises(UsageError, match=r"dawn\.track\.csv"):
        medsys.tracks("m.medsys", "rec", jobs=1).write("out")
    Path("out/dawn.txt").write_text(MINE)
    refused(f"{LABELS} out", "dawn.txt")


def test_another_recording_of_the_same_name_does_not_replace_results():
    run(f"{LABELS} out")
    write_sound(Path("other/dawn.wav"), 5)
    refused(f"{LABELS} out".replace(" rec ", " other "), "from another input")


def test_a_rerun_cuts_no_clip_twice_and_replaces_none():
    (clip,) = medsys.locate("m.medsys", "rec", clips="clips", jobs=1).clips.values()
    assert [*medsys.locate("m.medsys", "rec", clips="clips", jobs=1).clips.values()] == [clip]
    clip.write_bytes(b"trimmed by hand")
    for _ in range(2):
        medsys.locate("m.medsys", "rec", clips="clips", jobs=1)
    assert sorted(clip.parent.iterdir()) == [clip, clip.with_stem(f"{clip.stem}_2")]
    assert clip.read_bytes() == b"trimmed by hand"


def test_nist_files_replace_only_earlier_ones():
    for _ in range(2):
        run(f"{NIST} own")
    Path("theirs").mkdir()
    shutil.copy("found.csv", "theirs/detect.csv")
    refused(f"{NIST} theirs".replace("found.csv", "theirs/detect.csv"), "is an input")
    refused(f"{NIST} theirs", "made or edited elsewhere")


def test_the_demo_spares_a_model_saved_in_its_folder():
    Path("demo").mkdir()
    shutil.copy("m.medsys", "demo/demo.medsys")
    refused("demo -o demo", "demo.medsys was made or edited elsewhere")


def test_a_result_that_cannot_take_its_place_is_kept_and_named(hold):
    hold("truth.csv", "m.medsys")
    Path("truth.new.csv").write_text("mine")
    before = contents()
    with pytest.raises(KeptResultError, match=r"result is in .*truth\.new2\.csv"):
        run("detect m.medsys rec --jobs 1 -o truth.csv --summary sum.csv")
    with pytest.raises(OSError, match=r"m\.new\.medsys"):
        medsys.load("m.medsys").save("m.medsys")
    after = contents()
    assert after.keys() - before.keys() == {"truth.new2.csv", "sum.csv", "m.new.medsys"}
    assert before.items() <= after.items() and b"dawn.wav,low" in after["truth.new2.csv"]
    assert medsys.load("m.new.medsys").events == ["high", "low"]


def test_a_held_file_costs_none_of_the_others(hold):
    hold("dawn.track.csv", "dawn.txt")
    found = medsys.locate("m.medsys", "rec", tracks="out", jobs=1)
    assert "dawn.track.new.csv" in found.problems[0].cause and len(found) == 1
    with pytest.raises(KeptResultError):
        found.write("out", "audacity")
    names = {"dawn.track.new.csv", "dusk.track.csv", "dawn.new.txt", "dusk.txt"}
    assert {path.name for path in Path("out").iterdir()} == names


def test_a_draft_that_cannot_be_renamed_at_all_is_kept(hold, monkeypatch):
    hold("x.csv")
    monkeypatch.setattr(os, "rename", lambda source, _: Path(source).replace("x.csv"))
    with pytest.raises(KeptResultError) as raised:
        write_table("x.csv", ["kept"], [])
    assert Path(str(raised.value).rpartition(" is in ")[2]).read_text() == "kept\n"


def test_a_file_that_appears_during_the_work_is_spared():
    (output,) = track_outputs("rec", ["rec/dawn.wav"])
    with pytest.raises(KeptResultError, match="other work"):
        write_table(output, ["time"], ([output.path.write_text("mine")] for _ in range(1)))
    assert output.path.read_text() == "mine"


def test_a_read_only_file_is_spared(monkeypatch):
    # Root may write anything, so the system's answer is stood in for.
    monkeypatch.setattr(os, "access", lambda path, mode: Path(path).name != "truth.csv")
    with pytest.raises(MedsysError, match="read-only"):
        write_table("truth.csv", ["new"], [])


def test_without_a_ledger_results_are_written_but_not_replaced(monkeypatch, caplog):
    monkeypatch.setenv("MEDSYS_STATE", "train.csv/state")
    run(f"{NIST} out")
    assert len(contents("out")) == 4 and caplog.text.count("MEDSYS_STATE") == 1
    refused(f"{NIST} out", "not overwritten")


def test_a_tilde_is_the_home_folder(here, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(here))
    monkeypatch.setenv("USERPROFILE", str(here))
    (elsewhere := tmp_path / "elsewhere").mkdir()
    monkeypatch.chdir(elsewhere)
    before = set(here.iterdir())
    medsys.train("~/train.csv", TINY, complete=True, jobs=1).save("~/x")
    model = medsys.load(Path("~/x"))
    model.detect("~/rec", jobs=1, cache="~/cache").write_csv("~/x.csv")
    model.locate(["~/rec"], jobs=1, clips="~/clips", tracks="~/tracks").write("~/out", "audacity")
    assert model.tracks("~/rec", jobs=1)["~/rec/dusk.wav"].events == model.events
    medsys.features("~/rec/dawn.wav", config="~/my.toml", jobs=1).write("~/x.npz")
    imported = medsys.import_annotations("~/out/dawn.txt", "~/rec", "~/again.csv")
    assert "\nrec/dawn.wav,low" in (here / "again.csv").read_text() and len(imported.rows) == 1
    medsys.score_detections("~/found.csv", "~/truth.csv", write_nist_to="~/nist")
    medsys.train_fusion("~/scores.csv", "mean").save("~/x.fusion")
    medsys.apply_fusion("~/x.fusion", "~/scores.csv").write_csv("~/fused.csv")
    assert len(set(here.iterdir()) - before) == 11 and not any(elsewhere.iterdir())
    write_table("~x.csv", ["a"], [])
    assert (elsewhere / "~x.csv").exists()
