"""An index that is old, new, damaged, shared, full or cut off in mid-write."""

import shutil
import sqlite3
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from searching.samples import add_vectors, made_up_store, write_tones

from medsys.contracts.tracks import WHOLE
from medsys.errors import MedsysError
from medsys.execution.run import Run
from medsys.retrieval.finder import Finder, Query
from medsys.retrieval.querying import describe
from medsys.retrieval.simhash import refresh
from medsys.retrieval.store import Store
from medsys.review.marks import Edit
from medsys.review.session import ReviewSession

FORMAT_1 = Path(__file__).with_name("format-1.index")
EXPECTED = [
    ("night.wav", 4.0, 9.0, 0.8999),
    ("night.wav", 22.0, 26.0, 0.5549),
    ("short.wav", 0.0, 2.0, 0.5217),
]


@pytest.fixture
def copy(tmp_path):
    return Path(shutil.copy(FORMAT_1, tmp_path / "index"))


def alter(path, script):
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(script)


def use(path):
    with Store(path) as store:
        session = ReviewSession(store)
        session.overview(), session.browse("", 0), session.marked("tone")
        session.hits("tone", 5)  # its files are absent, so all hits are left out
        finder, marks = Finder(store), session.marks.stored("tone")
        vectors = finder.vectors([mark.moment for mark in marks])
        right = np.array([mark.verdict == "right" for mark in marks], bool) & ~np.isnan(
            vectors[:, 0, 0]
        )
        return finder.rank(Query(vectors, right), 5) if right.any() else []


def test_format_1_gives_its_scores_and_marks(copy, tmp_path, bands):
    example = write_tones(tmp_path / "example.wav", 3, [(0, 3, 900)], seed=5)
    with Store(copy) as store, Run(jobs=1) as run:
        [described] = describe(run, store.layout, [(example, WHOLE)])
        hits = Finder(store).rank(Query(described.vector[None], np.array([True])), 3)
        found = [(store.copies(one.digest)[0].path.name, *one.interval) for one, _ in hits]
        assert found == [e[:3] for e in EXPECTED]
        assert [score for _, score in hits] == pytest.approx([e[3] for e in EXPECTED], abs=2e-3)
        assert ReviewSession(store).marks.counts() == {"tone": {"right": 1, "wrong": 1}}
        assert store.database.rows("PRAGMA user_version") == [(1,)]
        marks = ReviewSession(store).marks
        marks.apply(Edit(add=[marks.stored()[0]._replace(verdict="checked", start=0.0)]))
    with Store(copy) as store:
        assert store.database.rows("PRAGMA user_version") == [(2,)]
        assert ReviewSession(store).marks.counts()["tone"].total() == 3


def test_a_missing_plugin_is_named(copy):
    with pytest.raises(MedsysError, match="needs the feature plugin 'test-bands'"):
        Store(copy)


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ("PRAGMA user_version = 3", "newer medsys"),
        ("PRAGMA application_id = 7", "not a medsys index"),
        ("CREATE TRIGGER t AFTER INSERT ON marks BEGIN DELETE FROM files; END", "damaged"),
        ("UPDATE windows SET packed = zeroblob(length(packed))", "checksum"),
        ("UPDATE marks SET end_s = 1e300", "damaged"),
        ("DELETE FROM windows WHERE id = 3", "damaged"),
    ],
)
def test_a_foreign_or_altered_file_is_refused(copy, bands, script, message):
    alter(copy, script)
    with pytest.raises(MedsysError, match=message):
        use(copy)


def test_another_kind_of_file_is_never_overwritten(tmp_path):
    for text in ("x", "notes\n" * 1000):
        (path := tmp_path / "notes.txt").write_text(text)
        with pytest.raises(MedsysError, match="not a medsys index"):
            made_up_store(path)
        assert path.read_text() == text


def test_random_damage_gives_a_clear_error_or_does_not_touch_the_scores(copy, bands):
    whole, random, refused = FORMAT_1.read_bytes(), np.random.default_rng(0), 0
    scores = use(copy)
    changed = 0
    for trial in range(400):
        data = np.frombuffer(whole, np.uint8).copy()
        data[random.integers(len(data), size=1 + trial % 3)] = random.integers(256)
        copy.write_bytes(data[: random.integers(len(data))] if trial % 10 == 0 else data)
        try:
            changed += use(copy) != scores
        except MedsysError as error:
            assert str(copy) in str(error)
            refused += 1
    assert refused > 150
    assert changed < 10  # names, hashes and marks carry no checksum


def test_a_full_disk_is_named_and_loses_nothing(tmp_path):
    with made_up_store(tmp_path / "index") as store:
        add_vectors(store, "first", np.ones((5, 2, 32)))
        store.database.rows("PRAGMA max_page_count = 1")
        with pytest.raises(MedsysError, match="disk is full"):
            add_vectors(store, "second", np.ones((900, 2, 32)))
        assert (len(store.files()), store.count_windows()) == (1, 5)


def fill(path, files=12):
    with made_up_store(path, width=64) as store:
        print(flush=True)
        for number in range(files):
            if not store.files("digest = ?", str(number)):
                vectors = np.random.default_rng(number).random((150, 2, 64))
                add_vectors(store, str(number), vectors)
        refresh(store)


def best(path):
    with Store(path) as store:
        assert store.database.rows("PRAGMA integrity_check") == [("ok",)]
        assert store.count_windows() == 150 * len(store.files())
        return Finder(store).rank(Query(np.ones((1, 2, 64), np.float32), np.array([True])), 5)


def test_a_kill_leaves_whole_files_and_a_rerun_finishes(tmp_path):
    code = "import sys; from searching.test_faults import fill; fill(sys.argv[1])"
    for wait_s in (0.0, 0.03, 0.06):
        command = [sys.executable, "-c", code, tmp_path / "killed"]
        with subprocess.Popen(command, cwd=FORMAT_1.parents[1], stdout=subprocess.PIPE) as child:
            assert child.stdout.readline()
            time.sleep(wait_s)
            child.kill()
        best(tmp_path / "killed")
    fill(tmp_path / "killed")
    fill(tmp_path / "calm")
    assert best(tmp_path / "killed") == best(tmp_path / "calm")


def test_two_runs_at_once_give_one_whole_index(tmp_path):
    with ThreadPoolExecutor() as pool:
        list(pool.map(fill, [tmp_path / "shared"] * 2, [5, 5]))
    fill(tmp_path / "calm", 5)
    assert best(tmp_path / "shared") == best(tmp_path / "calm")
