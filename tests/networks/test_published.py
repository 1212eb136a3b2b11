"""The built-in networks with their real weights, which are downloaded on the first run."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from networks import synthetic
from sound.chunks import describe_in_chunks, noise

import medsys
from medsys.contracts.features import Frames
from medsys_plugins.networks.store import DownloadError, Network

PUBLISHED = json.loads(Path(__file__).with_name("published.json").read_text())


def prepared(name, **settings):
    feature = medsys.create("feature", name, **settings)
    try:
        feature.prepare()
    except DownloadError as error:
        pytest.skip(str(error))
    return feature


def describe(feature, pixels):
    return feature.describe(Frames(pixels, np.arange(len(pixels), dtype=float), 0, 10)).values


@pytest.mark.parametrize(
    ("key", "name", "settings", "tolerance"),
    [
        ("dinov2", "dinov2", {"int8": False}, 1e-3),
        ("dinov2", "dinov2", {}, 0.15),
        ("siglip", "siglip", {}, 0.2),
        ("object-bank", "object-bank", {"int8": False}, 1e-3),
        ("object-bank", "object-bank", {}, 0.15),
        ("whisper-tiny", "whisper", {"model": "tiny", "int8": False}, 1e-3),
        ("whisper-tiny", "whisper", {"model": "tiny"}, 0.15),
        ("whisper-base", "whisper", {"model": "base"}, 0.15),
    ],
)
def test_values_equal_the_publishers(key, name, settings, tolerance):
    feature = prepared(name, **settings)
    if name == "whisper":
        values = describe_in_chunks(feature, synthetic.sound()[0]).values
    else:
        values = describe(feature, synthetic.picture(feature.need.size))
    assert values.dtype == np.float32
    error = np.linalg.norm(synthetic.kept(values) - PUBLISHED[key])
    assert error < tolerance * np.linalg.norm(PUBLISHED[key])


@pytest.mark.parametrize("name", ["dinov2", "object-bank"])
def test_a_frame_does_not_depend_on_its_neighbours(name):
    feature = prepared(name)
    picture = synthetic.picture(feature.need.size)
    together = describe(feature, np.vstack([255 - picture, picture]))
    np.testing.assert_array_equal(together[1:], describe(feature, picture))


def test_still_frames_are_run_once_but_a_small_intruder_or_a_slow_drift_is_seen(monkeypatch):
    feature = medsys.create("feature", "dinov2")
    runs = iter(range(100))
    monkeypatch.setattr(Network, "run", lambda self, pixels: np.full((1, 257, 384), next(runs)))
    scene = synthetic.picture(224)
    intruder = scene + 4
    intruder[0, 100:106, 100:106] = 255
    frames = np.vstack([scene, scene + 2, scene + 4, intruder, intruder])
    assert describe(feature, frames)[:, 0].tolist() == [0, 0, 1, 2, 2]


def test_changing_tokens_are_those_that_move_and_share_the_run_of_the_network(monkeypatch):
    runs = []

    def run(self, pixels):
        runs.append(np.ones((1, 257, 384), np.float32))
        runs[-1][0, 7] = pixels.max()
        return runs[-1]

    monkeypatch.setattr(Network, "run", run)
    whole, changing = (medsys.create("feature", "dinov2", tokens=t) for t in ("whole", "changing"))
    pixels = np.ones((3, 224, 224, 3), np.uint8) * np.uint8([50, 100, 150])[:, None, None, None]
    chunk = Frames(pixels, np.arange(3.0), 0, 10)
    np.testing.assert_allclose(changing.describe(chunk).values[:, 0], [50, 100, 150], rtol=1e-3)
    np.testing.assert_allclose(whole.describe(chunk).values[0, [0, 384]], [1, (255 + 50) / 256])
    assert len(runs) == 3
    np.testing.assert_allclose(describe(changing, pixels[[0, 0]]), (255 + 50) / 256, rtol=1e-5)
    assert changing.describe(Frames(pixels[:1], np.zeros(1), 0, 10)) is None
    cut = pixels[[0, 0, 2, 2]]
    cut[:2, :100], cut[2:, :, :100] = 0, 0
    still = (255 + np.array([50, 50, 150, 150])) / 256
    np.testing.assert_allclose(describe(changing, cut)[:, 0], still, rtol=1e-5)


@pytest.mark.parametrize("shape", [(1, 1), (2, 700), (90, 33)])
def test_the_object_bank_takes_any_shape(shape):
    values = describe(prepared("object-bank"), np.zeros((1, *shape, 3), np.uint8))
    assert values.shape == (1, 21000)
    assert np.isfinite(values).all()


@pytest.mark.parametrize("length_s", [0, 0.01, 0.7, 5.01, 10.001, 17.2])
def test_whisper_describes_each_half_second(length_s):
    found = describe_in_chunks(prepared("whisper"), noise(length_s, 16000))
    np.testing.assert_array_equal(found.times_s // 0.5, np.arange(length_s // 0.5 + 1))
    assert np.isfinite(found.values).all()


def test_whisper_hears_a_window_alike_wherever_it_lies_in_a_file():
    feature, samples = prepared("whisper"), synthetic.sound()[0]
    alone = describe_in_chunks(feature, samples).values
    late = describe_in_chunks(feature, np.concatenate([np.zeros(15 * 16000), samples])).values
    assert np.isfinite(late).all()
    np.testing.assert_allclose(late[30:], alone, atol=1e-5)


def test_a_copied_graph_runs_without_the_hub_or_the_builders(tmp_path):
    graph = prepared("object-bank").network.path()
    (tmp_path / graph.name).write_bytes(graph.read_bytes())
    program = """
import sys
sys.modules.update(huggingface_hub=None, onnx=None, safetensors=None)
import medsys, numpy as np
feature = medsys.create("feature", "object-bank")
feature.prepare()
print(len(feature.describe(medsys.Frames(np.zeros((1, 64, 64, 3), "u1"), np.zeros(1), 0, 10))))
"""
    environment = {**os.environ, "MEDSYS_WEIGHTS": str(tmp_path)}
    assert subprocess.check_output([sys.executable, "-c", program], env=environment).strip() == b"1"


def test_moving_tokens_leave_out_the_still_scene():
    feature, frames = (
        prepared("dinov2", tokens="moving", patches=4),
        synthetic.picture(224).repeat(4, 0),
    )
    frames[3, 28:56, 28:56] = 255
    elsewhere = frames.copy()
    elsewhere[:, 140:, 140:] //= 2
    values = describe(feature, frames)
    assert not values[:2].any() and values[2:].any(axis=1).all()
    np.testing.assert_array_equal(describe(feature, elsewhere), values)
