import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import onnxruntime
import pytest

import medsys
from medsys import runtime
from medsys.errors import MedsysError
from medsys_plugins.networks.sessions import open_session
from medsys_plugins.networks.store import stored

pytestmark = pytest.mark.usefixtures("empty_weights")


@pytest.mark.parametrize("name", ["dinov2", "whisper", "object-bank"])
def test_a_failed_download_names_the_offline_preset(name, monkeypatch, empty_weights):
    def fail(*_, **__):
        raise ConnectionError("no route")

    monkeypatch.setattr("huggingface_hub.hf_hub_download", fail)
    feature = medsys.create("feature", name)
    assert feature.network.weights.revision in feature.fingerprint()
    with pytest.raises(MedsysError, match=r"(?s)no route.*offline"):
        feature.prepare()
    assert not list(empty_weights.glob("*.onnx"))


def test_damaged_weights_are_named(tmp_path, monkeypatch):
    damaged = tmp_path / "model.safetensors"
    damaged.write_bytes(b"nonsense")
    monkeypatch.setattr("huggingface_hub.hf_hub_download", lambda *_, **__: damaged)
    with pytest.raises(MedsysError, match=r"model\.safetensors is damaged"):
        medsys.create("feature", "dinov2").prepare()


def test_a_file_that_many_want_is_made_once_and_never_seen_half_made():
    drafts = []

    def write(path):
        drafts.append(path)
        path.write_text("half")
        time.sleep(0.1)
        path.write_text("whole")

    with ThreadPoolExecutor(4) as pool:
        texts = list(pool.map(lambda _: stored("graph", write).read_text(), range(4)))
    assert texts == ["whole"] * 4
    assert len(drafts) == 1


def test_a_folder_that_cannot_be_made_is_named(empty_weights):
    empty_weights.touch()
    with pytest.raises(MedsysError, match="MEDSYS_WEIGHTS"):
        stored("graph", lambda path: path.touch())


def test_cuda_is_refused_before_any_download_where_there_is_none(monkeypatch, empty_weights):
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: ["CPUExecutionProvider"])
    monkeypatch.setattr(runtime.settings, "device", "cuda")
    with pytest.raises(MedsysError, match="onnxruntime-gpu"):
        medsys.create("feature", "dinov2").prepare()
    assert not empty_weights.exists()


def test_cuda_that_falls_back_to_the_cpu_is_refused(monkeypatch, tmp_path, capsys):
    on_cpu = SimpleNamespace(get_providers=lambda: ["CPUExecutionProvider"])
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: ["CUDAExecutionProvider"])
    monkeypatch.setattr(onnxruntime, "preload_dlls", lambda: print("no cuBLAS"))
    monkeypatch.setattr(onnxruntime, "InferenceSession", lambda *_, **__: on_cpu)
    monkeypatch.setattr(runtime.settings, "device", "cuda")
    (tmp_path / "graph.onnx").touch()
    with pytest.raises(MedsysError, match="CUDA did not start"):
        open_session(tmp_path / "graph.onnx")
    assert tuple(capsys.readouterr()) == ("", "no cuBLAS\n")


def test_telemetry_is_off_before_onnxruntime_starts():
    code = (
        "import os, sys, medsys_plugins.networks.sessions; "
        "print(os.environ['ORT_DISABLE_TELEMETRY'], 'onnxruntime' in sys.modules)"
    )
    bare = {key: value for key, value in os.environ.items() if key != "ORT_DISABLE_TELEMETRY"}
    assert subprocess.check_output([sys.executable, "-c", code], env=bare, text=True) == "1 False\n"
