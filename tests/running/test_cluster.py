"""`--scheduler`, with real dask processes on loopback."""

import json
import os
import shutil
import socket
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
from locating.footage import TINY, annotated, regular, write_manifest, write_sound
from running.harness import (
    PATIENCE_S,
    alive,
    assert_same_table,
    end,
    family,
    finish,
    start,
    wait_until,
)

import medsys
from medsys.execution.cluster import ClusterWorkers
from medsys.execution.tasks import Job

distributed = pytest.importorskip("distributed")
dask = pytest.importorskip("dask")
pytestmark = pytest.mark.skipif(os.name == "nt", reason="it uses POSIX signals")
FAULTY = ("--plugin", Path(__file__).with_name("faulty.py"))
LOOPBACK = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")
QUIET = {"DASK_LOGGING__DISTRIBUTED": "critical"}  # or their pipes would fill
CONNECT = "distributed.comm.timeouts.connect"
PATIENT = {"DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT": f"{PATIENCE_S}s"}


class Cluster:
    def __init__(self, folder):
        self.folder, self.processes = folder, []

    def start(self):
        file = self.folder / "scheduler.json"
        self.scheduler = self._dask("scheduler", "--port", 0, "--scheduler-file", file)
        wait_until(lambda: file.exists() and file.read_text().endswith("}"))
        self.address = json.loads(file.read_text())["address"]

    def add_worker(self, *options):
        return self._dask("worker", self.address, "--local-directory", self.folder, *options)

    def _dask(self, *arguments):
        self.processes.append(
            start(*arguments, *LOOPBACK, module="dask", environment=QUIET | PATIENT)
        )
        return self.processes[-1]


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    cluster = Cluster(tmp_path_factory.mktemp("dask"))
    try:
        cluster.start()
        cluster.add_worker("--nthreads", 2)
        with dask.config.set({CONNECT: PATIENCE_S}):
            yield cluster
    finally:
        for process in cluster.processes:
            end(process)
            process.communicate()


def test_a_cluster_trains_the_same_model(cluster, trained, tmp_path):
    options = {"scheduler": cluster.address, "cache": tmp_path, "jobs": 1}
    medsys.train(trained / "clips", trained / "config.toml", **options).save(tmp_path / "model")
    assert (tmp_path / "model").read_bytes() == (trained / "model.medsys").read_bytes()


def test_a_cluster_learns_and_finds_the_same_segments(cluster, tmp_path):
    manifest = write_manifest(tmp_path / "day.csv", annotated(tmp_path, "day.wav", regular(8), 100))
    night = write_sound(tmp_path / "night.wav", 150, regular(12), seed=1)
    found = []
    for name, where in {"here": {}, "there": {"scheduler": cluster.address}}.items():
        options = {"cache": tmp_path / name, "jobs": 1, **where}
        found.append(
            medsys.train(manifest, TINY, complete=True, **options).locate(night, **options)
        )
    assert len(found[0]) == 12
    assert found[0].rows == found[1].rows


def test_a_killed_worker_and_a_crashing_decoder_change_no_result(cluster, trained, tmp_path):
    clip = trained / "clips/bounce-beep/0.mp4"
    extra = [shutil.copy(clip, tmp_path / name) for name in ("waits.mp4", "crashes.mp4")]
    cluster.add_worker("--nthreads", 1, "--no-nanny")
    options = ("--scheduler", cluster.address, "--cache", tmp_path / "cache", *FAULTY)
    process = start(
        "detect", trained / "model.medsys", trained / "clips", *extra, *options, environment=PATIENT
    )
    wait_until(lambda: list(tmp_path.glob("*.waiting")))
    decoder = psutil.Process(int(next(tmp_path.glob("*.waiting")).name.split(".")[1]))
    owner = next(one for one in cluster.processes if decoder in family(one))
    above = decoder.parents()
    # Any nanny goes first, or it could start another worker; the worker may then end by itself.
    for member in above[[one.pid for one in above].index(owner.pid) :: -1]:
        with suppress(psutil.NoSuchProcess):
            member.kill()
    wait_until(lambda: not alive([decoder]))
    (tmp_path / "waits.go").touch()

    status, output, messages = finish(process)
    local = (trained / "detections.csv").read_text()
    copied = [line.replace(str(clip), str(extra[0])) for line in local.splitlines(True)[1:3]]
    assert status == 3
    assert_same_table(output, local + "".join(copied))
    assert f"{extra[1]}: skipped: the decoder crashed" in messages


def test_a_closing_client_takes_no_task(cluster, monkeypatch):
    workers = ClusterWorkers(cluster.address)
    with monkeypatch.context() as patch:
        patch.setattr(workers._client, "status", "closing")
        with pytest.raises(medsys.MedsysError, match="was lost"):
            workers.submit(Job.of(max, 1, "cpu"), 2)
    workers.close(abandon=False)


def test_a_lost_scheduler_is_one_line(cluster, trained, tmp_path):
    waits = shutil.copy(trained / "clips/bounce-beep/0.mp4", tmp_path / "waits.mp4")
    options = ("--scheduler", cluster.address, "--cache", tmp_path, *FAULTY)
    process = start("detect", trained / "model.medsys", waits, *options, environment=PATIENT)
    wait_until(lambda: list(tmp_path.glob("*.waiting")))
    cluster.scheduler.kill()
    status, output, messages = finish(process)
    assert (status, output) == (1, "")
    assert "error: the connection to the dask scheduler was lost" in messages


def test_an_address_with_no_scheduler_is_named(trained, tmp_path):
    with socket.socket() as silent, dask.config.set({CONNECT: 1}):
        silent.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{silent.getsockname()[1]}"
        with pytest.raises(medsys.MedsysError, match=f"no dask scheduler answers at {address}"):
            medsys.detect(
                trained / "model.medsys", trained / "clips", scheduler=address, cache=tmp_path
            )
