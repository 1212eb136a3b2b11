import csv
import math
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from searching.samples import BANDS, PLUGIN, SEEN_AND_HEARD, write_tones

from medsys.errors import MedsysError, UsageError
from medsys.retrieval.indexing import index
from medsys.retrieval.querying import parse_example, search
from medsys.retrieval.store import Store
from medsys.review.marks import Edit, Mark, Marks


def test_the_commands_find_a_stretch_and_name_a_bad_file(tmp_path):
    write_tones(tmp_path / "in/night.wav", 70, [(10, 14, 900), (30, 34, 2500), (58, 63, 900)])
    write_tones(tmp_path / "in/=short.wav", 2, [(0, 2, 2500)])
    (tmp_path / "in/broken.wav").write_bytes(b"RIFF")
    (tmp_path / "c.toml").write_text('[detectors.a]\nfeature="test-bands"\nencoder="test-average"')

    def medsys(*words):
        command = [sys.executable, "-m", "medsys", *words, "--plugin", PLUGIN, "--jobs", "1"]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    made = medsys("index", "in", "-o", "index", "--config", "c.toml")
    assert (made.returncode, "broken.wav" in made.stderr) == (3, True)
    words = ["--like", "in/night.wav@0:10-0:14", "--unlike", "in/=short.wav", "--top", "4"]
    header, *rows = csv.reader(medsys("search", "index", *words).stdout.splitlines())
    assert (header, len(rows)) == (["path", "start", "end", "score"], 4)
    for (path, start, end, _), truth in zip(rows, [(10, 14), (58, 63)], strict=False):
        assert Path(path) == tmp_path / "in/night.wav"
        assert (float(start), float(end)) == pytest.approx(truth, abs=2)


def test_reruns_read_only_what_changed_and_drop_nothing(tmp_path, bands):
    drive, home, output = tmp_path / "drive", tmp_path / "home", tmp_path / "index"
    write_tones(drive / "away.wav", 9, [(0, 9, 500)])
    changing = write_tones(home / "changing.wav", 9, [(0, 9, 1500)])
    write_tones(home / "moving.wav", 2, [(0, 2, 3500)])
    assert index([drive, home], output, config=BANDS, jobs=1).read == 3
    with Store(output) as store:
        for file in store.files():
            Marks(store).apply(Edit(add=[Mark("tone", file.id, 0, 2, "right", file.digest)]))

    shutil.rmtree(drive)
    write_tones(changing, 9, [(0, 9, 2500)])
    (home / "moving.wav").rename(home / "moved.wav")
    again = index(home, output, jobs=1)
    assert (again.read, again.known, again.files) == (1, 1, 3)

    example = write_tones(tmp_path / "example.wav", 3, [(0, 3, 2500)], seed=1)
    names = [Path(hit.path).name for hit in search(output, example, jobs=1)]
    assert names[0] == "changing.wav"
    assert set(names) == {"changing.wav", "moved.wav"}
    with Store(output) as store:
        assert store.count_windows() == 7 + 7 + 1
        marks = {mark.file.path.name: mark.outdated for mark in Marks(store).placed("tone")}
    assert marks == {"away.wav": False, "changing.wav": True, "moved.wav": False}

    with pytest.raises(UsageError, match="made with other features"):
        index(home, output, config=SEEN_AND_HEARD, jobs=1)
    with pytest.raises(UsageError, match="lasts 3 s"):
        search(output, f"{example}@5-6", jobs=1)
    with pytest.raises(MedsysError, match="cannot be used: no such file"):
        search(output, tmp_path / "absent.wav", jobs=1)


def test_examples_are_parsed(tmp_path):
    assert parse_example("a@b.mp4@1:23.5-90") == (Path("a@b.mp4"), (83.5, 90))
    assert parse_example("logo@2x.png") == (Path("logo@2x.png"), (0, math.inf))
    (odd := tmp_path / "take@1-2").touch()
    assert parse_example(odd) == (odd, (0, math.inf))
    for wrong in ("a.mp4@5-2", "a.mp4@1.2.3-9"):
        with pytest.raises(UsageError):
            parse_example(wrong)
