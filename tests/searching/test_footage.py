"""Footage that is moved, deleted, changed or unplugged after it was indexed."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from searching.samples import BANDS, PLUGIN, write_tones

import medsys
from medsys.errors import UsageError
from medsys.retrieval import footage
from medsys.retrieval.store import Store
from medsys.review.manifests import export_marks
from medsys.review.marks import Marks
from medsys.review.session import ReviewSession

PITCHES_HZ = {"a.wav": [900], "b.wav": [900, 1300], "c.wav": [500], "other.wav": [3000]}


@pytest.fixture(autouse=True)
def indexed(tmp_path, monkeypatch, bands):
    monkeypatch.chdir(tmp_path)
    for name, pitches_hz in PITCHES_HZ.items():
        write_tones(tmp_path / "drive" / name, 2, [(0, 2, hz) for hz in pitches_hz])
    write_tones(tmp_path / "home/own.wav", 2, [(0, 2, 2000)])
    write_tones(tmp_path / "example.wav", 2, [(0, 2, 900)])
    medsys.index(["drive", "home"], "index", config=BANDS, jobs=1)


def search(top=20):
    hits = medsys.search("index", "example.wav", top=top, jobs=1)
    return sorted(Path(hit.path).name for hit in hits), hits.left_out


def mark(*names):
    with Store("index") as store:
        for file in store.files():
            if file.path.name in names:
                ReviewSession(store, jobs=1).mark("tone", file.id, 0, 2, "right")


def exported():
    with Store("index") as store:
        export_marks(store, Marks(store, jobs=1), "marks.csv")
    rows = Path("marks.csv").read_text().splitlines()[1:]
    return [Path(row.split(",")[0]).relative_to(Path.cwd()).as_posix() for row in rows]


def rewrite(path):
    """Give a file other sound, with the same size and time of modification."""
    before = path.stat()
    write_tones(path, 2, [(0, 2, 3500)])
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


@pytest.mark.parametrize(
    "lose", [Path.unlink, rewrite, lambda p: p.rename("elsewhere"), lambda p: p.write_text("text")]
)
def test_a_lost_hit_is_counted_and_the_next_takes_its_place(lose, caplog):
    assert search(top=1) == (["a.wav"], 0)
    lose(Path("drive/a.wav"))
    assert search(top=1) == (["b.wav"], 1)
    assert f"1 hit left out: {Path('drive/a.wav').resolve()} has been" in caplog.text


def test_a_file_is_hashed_only_if_touched_and_is_then_still_a_hit(monkeypatch):
    hashed, identify = [], footage.identify
    monkeypatch.setattr(
        footage, "identify", lambda run, paths: hashed.extend(paths) or identify(run, paths)
    )
    os.utime("drive/a.wav", (0, 0))
    assert search() == (sorted([*PITCHES_HZ, "own.wav"]), 0)
    assert [path.name for path in hashed] == ["a.wav"]


def test_an_index_without_stamps_notices_changes_too():
    with Store("index") as store:
        store.database.rows("DELETE FROM state WHERE name LIKE 'file %' OR name = 'frames'")
    rewrite(Path("drive/b.wav"))
    assert search() == (["a.wav", "c.wav", "other.wav", "own.wav"], 1)


def test_an_unplugged_drive_loses_nothing_even_if_a_copy_is_indexed_meanwhile():
    mark("a.wav")
    shutil.copy("drive/b.wav", "home/copy.wav")
    Path("drive").rename("unplugged")
    done = medsys.index("home", "index", jobs=1)
    assert (done.files, done.missing) == (5, 3)
    assert search() == (["copy.wav", "own.wav"], 3)
    assert exported() == ["drive/a.wav"]
    Path("unplugged").rename("drive")
    Path("home/copy.wav").unlink()
    assert search() == (sorted([*PITCHES_HZ, "own.wav"]), 0)


def test_a_moved_file_is_one_file_and_takes_its_marks_along():
    mark("a.wav")
    Path("drive").rename("moved")
    for prune in (False, True):
        done = medsys.index("moved", "index", prune=prune, jobs=1)
        assert (done.read, done.files, done.missing, done.pruned) == (0, 5, 0, 0)
        assert done.hours == pytest.approx(10 / 3600)
        assert search() == (sorted([*PITCHES_HZ, "own.wav"]), 0)
        assert exported() == ["moved/a.wav"]
        with Store("index") as store:
            session = ReviewSession(store, jobs=1)
            assert session.overview()["files"] == len(session.browse("", 0)["cards"]) == 5


def test_files_that_swap_names_are_not_read_again():
    for old, new in ("at", "ba", "tb"):
        Path(f"drive/{old}.wav").rename(f"drive/{new}.wav")
    assert medsys.index("drive", "index", jobs=1).read == 0
    assert search(top=1) == (["b.wav"], 0)


def test_prune_drops_what_is_gone_and_its_marks_wait_for_it():
    mark("a.wav", "other.wav")
    Path("drive/a.wav").rename("away.wav")
    Path("drive/b.wav").unlink()
    rewrite(Path("drive/c.wav"))
    words = ["index", "home", "-o", "index", "--prune", "--plugin", PLUGIN, "--jobs", "1"]
    said = subprocess.run([sys.executable, "-m", "medsys", *words], capture_output=True, text=True)
    assert (said.returncode, "2 files" in said.stderr) == (0, True)
    assert "dropped: 3" in said.stderr
    assert search() == (["other.wav", "own.wav"], 0)
    assert exported() == ["drive/a.wav", "drive/other.wav"]
    with Store("index") as store:
        assert store.count_windows() == 2
        assert len(ReviewSession(store, jobs=1).hits("tone", 5)["cards"]) == 1

    assert medsys.index("away.wav", "index", jobs=1).read == 1
    assert search(top=1) == (["away.wav"], 0)
    assert exported() == ["away.wav", "drive/other.wav"]


def test_the_page_leaves_lost_files_out_and_exports_no_mark_of_a_changed_one():
    mark("a.wav", "other.wav")
    Path("drive/b.wav").unlink()
    rewrite(Path("drive/other.wav"))
    with Store("index") as store:
        session = ReviewSession(store, jobs=1)
        browsed, hits = session.browse("", 0), session.hits("tone", 9)
        assert {card["name"] for card in browsed["cards"]} == {"a.wav", "c.wav", "own.wav"}
        assert {card["name"] for card in hits["cards"]} == {"c.wav", "own.wav"}
        assert (browsed["note"][:16], hits["note"][:15]) == ("2 files left out", "2 hits left out")
    assert exported() == ["drive/a.wav"]
    with pytest.raises(UsageError, match=r"other\.wav has changed"):
        mark("other.wav")


def test_python_arguments_have_their_obvious_meaning(tmp_path, monkeypatch):
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path / "home"))
    assert medsys.index("~", "~/own.index", config=BANDS, jobs=1).files == 1
    assert len(medsys.search("~/own.index", "~/own.wav@0-2", unlike="example.wav", jobs=1)) == 1
    assert not Path("~").exists()
    for top in (-1, 0, 2.5, None):
        with pytest.raises(UsageError, match="top must be"):
            search(top)
    with pytest.raises(UsageError, match="not int"):
        medsys.search("index", ("example.wav", 1, 2))
    with pytest.raises(UsageError, match="port must be"):
        medsys.serve("index", port=-1)
