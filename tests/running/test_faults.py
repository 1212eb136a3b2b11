"""Kills, Ctrl-C, faulty decoders, full disks and shared caches, through the command line."""

import os
import shutil
import signal
from pathlib import Path

import pytest
from running.harness import alive, assert_same_table, family, finish, run, start, wait_until

from medsys.errors import UsageError
from medsys.execution.run import Run
from medsys.storage.cache import Cache

pytestmark = pytest.mark.skipif(os.name == "nt", reason="it uses POSIX signals and limits")
FAULTY = ("--plugin", Path(__file__).with_name("faulty.py"))


@pytest.fixture
def detect(trained, tmp_path):
    return ("detect", trained / "model.medsys", trained / "clips", "--cache", tmp_path / "cache")


def clip_named(name, trained, folder):
    return shutil.copy(trained / "clips/bounce-beep/0.mp4", folder / name)


def test_a_decoder_that_crashes_or_hangs_costs_only_that_file(trained, detect, tmp_path):
    bad = [clip_named(name, trained, tmp_path) for name in ("crashes.mp4", "hangs.mp4")]
    stall = {"MEDSYS_STALL_S": "3"}
    status, output, messages = run(*detect, *bad, *FAULTY, "--jobs", 1, environment=stall)
    assert status == 3
    assert_same_table(output, (trained / "detections.csv").read_text())
    for path in bad:
        assert f"{path}: skipped: the decoder crashed or hung on it" in messages


@pytest.mark.parametrize("stop", ["SIGINT", "SIGKILL"])
def test_a_stopped_run_leaves_no_worker_and_the_older_output(trained, detect, tmp_path, stop):
    """The file that waits never ends, so the run cannot have finished by itself."""
    output = tmp_path / "older.csv"
    output.write_text("older")
    waits = clip_named("waits.mp4", trained, tmp_path)
    process = start(*detect, waits, *FAULTY, "-o", output, "--jobs", 1)
    wait_until(lambda: list(tmp_path.glob("*.waiting")))
    workers = family(process)
    if stop == "SIGINT":
        os.killpg(process.pid, signal.SIGINT)  # as a terminal does
        assert finish(process) == (130, "", "")
    else:
        process.kill()
        finish(process)
    wait_until(lambda: not alive(workers))
    assert workers
    assert output.read_text() == "older"


def test_a_killed_training_resumes_and_gives_the_same_model(trained, tmp_path):
    cache, model = Cache(tmp_path / "cache"), tmp_path / "model.medsys"
    model.write_text("older")
    train = ("train", trained / "clips", "--config", trained / "config.toml", "-o", model)
    process = start(*train, "--cache", cache.folder, "--jobs", 1)
    wait_until(lambda: len(cache.files()) > 14)  # ten headers, and some files' vectors
    process.kill()
    finish(process)
    entries = {path: one.st_ino for path, one in cache.files().items() if path.name[0] != "."}
    assert all(cache.get(path.stem) for path in entries)
    assert model.read_bytes() in (b"older", (trained / "model.medsys").read_bytes())

    assert run(*train, "--cache", cache.folder, "--jobs", 1)[0] == 0
    assert model.read_bytes() == (trained / "model.medsys").read_bytes()
    assert entries == {path: path.stat().st_ino for path in entries}  # none was made again


def test_a_full_disk_costs_the_cache_and_spares_the_older_output(trained, detect, tmp_path):
    full = {"limits": {"RLIMIT_FSIZE": 300}, "environment": {"PYTHONDONTWRITEBYTECODE": "1"}}
    assert run(*detect, "--jobs", 1, **full) == (0, (trained / "detections.csv").read_text(), "")
    assert not Cache(tmp_path / "cache").files()

    output = tmp_path / "older.npz"
    output.write_text("older")
    features = ("features", trained / "clips", "--model", trained / "model.medsys", "-o", output)
    assert run(*features, "--jobs", 1, **full) == (1, "", f"error: {output}: File too large\n")
    assert output.read_text() == "older"
    assert not list(tmp_path.rglob("*.draft*"))


def test_two_runs_share_a_cache_that_keeps_being_emptied(trained, detect, tmp_path):
    both = [start(*detect, "--jobs", jobs) for jobs in (1, 2)]
    cache = Cache(tmp_path / "cache")
    wait_until(lambda: cache.clear() >= 0 and all(one.poll() is not None for one in both))
    expected = (0, (trained / "detections.csv").read_text(), "")
    assert list(map(finish, both)) == [expected, expected]


@pytest.mark.parametrize("name", ["MEDSYS_STALL_S", "MEDSYS_CACHE_GB"])
@pytest.mark.parametrize("value", ["soon", "nan", "-1"])
def test_a_wrong_environment_variable_is_named(monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    with pytest.raises(UsageError, match=name), Run(jobs=1) as work:
        list(work.map("Adding", max, 1, [2]))
