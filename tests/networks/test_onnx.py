import librosa
import numpy as np
import pytest
from sound.chunks import describe_in_chunks, noise

import medsys
from medsys.contracts.features import DatasetStatistics, Frames
from medsys.errors import MedsysError
from medsys_plugins.networks.graph import Graph

PIXELS = np.random.default_rng(0).integers(256, size=(2, 4, 8, 3), dtype=np.uint8)


@pytest.fixture
def model(tmp_path):
    """Write a model that applies one operator to its input."""

    def write(shape, operator="Identity", dtype=np.float32):
        graph = Graph({}.__getitem__, int8=False)
        graph.output(graph.op("Cast", graph.op(operator, graph.input("x", dtype, shape)), to=1))
        graph.save(tmp_path / "model.onnx")
        return str(tmp_path / "model.onnx")

    return write


def describe(pixels=PIXELS, **settings):
    feature = medsys.create("feature", "onnx", size=4, **settings)
    feature.prepare()
    return feature.describe(Frames(pixels, np.arange(2.0), 0, 10)).values


def test_pictures_are_cropped_reordered_and_standardised(model):
    mean, std = [0.1, 0.2, 0.3], [1, 2, 4]
    found = describe(file=model([1, 3, 4, 4]), fit="crop", color="bgr", mean=mean, std=std)
    expected = (PIXELS[:, :, 2:6, ::-1].mean(axis=(1, 2)) / 255 - mean) / std
    np.testing.assert_allclose(found, expected, atol=1e-6)


@pytest.mark.parametrize(
    ("pool", "expected"),
    [
        ("max", PIXELS.max(axis=(1, 2))),
        ("first", PIXELS[:, 0, 0]),
        ("flatten", PIXELS.reshape(2, -1)),
    ],
)
def test_a_model_of_bytes_gets_the_pixels_as_they_are(model, pool, expected):
    file = model(["n", "h", "w", 3], dtype=np.uint8)
    np.testing.assert_array_equal(describe(file=file, channels_last=True, pool=pool), expected)


def test_gray_pictures_have_one_channel(model):
    found = describe(PIXELS[..., 0], file=model([1, 1, "h", "w"]), color="gray")
    np.testing.assert_allclose(found[:, 0], PIXELS[..., 0].mean(axis=(1, 2)) / 255, atol=1e-6)


@pytest.mark.parametrize("shape", [[2000], [1, 2000], [1, 1, 2000]])
def test_windows_are_centred_kept_inside_the_sound_and_padded(model, shape):
    feature = medsys.create(
        "feature", "onnx", file=model(shape), input="waveform", rate_hz=1000, window_s=2
    )
    feature.prepare()
    windows = describe_in_chunks(feature, np.arange(12000)).values
    np.testing.assert_array_equal(windows[:, 0], [0, *range(500, 10000, 1000), 10000])
    short = describe_in_chunks(feature, np.ones(10)).values
    np.testing.assert_array_equal(short, [[1] * 10 + [0] * 1990])


def test_a_period_that_floats_cannot_hold_gives_no_extra_windows(model):
    feature = medsys.create(
        "feature", "onnx", file=model([1000]), input="waveform", rate_hz=1000, every_s=0.1
    )
    times_s = describe_in_chunks(feature, np.zeros(70_000)).times_s
    np.testing.assert_allclose(times_s, np.arange(700) / 10 + 0.05)


def test_log_mel_input_equals_librosas(model):
    file = model([1, 1, 64, "frames"])
    feature = medsys.create("feature", "onnx", file=file, input="log-mel", feature_axis=2, std=2)
    samples = noise(1, 16000)
    mel = librosa.feature.melspectrogram(y=samples, sr=16000, n_fft=400, hop_length=160, n_mels=64)
    expected = librosa.power_to_db(mel[:, :100], top_db=None).mean(axis=1) / 2
    np.testing.assert_allclose(describe_in_chunks(feature, samples).values[0], expected, atol=1e-3)


def test_a_hub_model_is_fetched_once(model, monkeypatch, empty_weights):
    file, asked = model([1, 3, "h", "w"]), []

    def fetch(repo, filename, revision):
        asked.append((repo, filename, revision))
        return file

    monkeypatch.setattr("huggingface_hub.hf_hub_download", fetch)
    for _ in range(2):
        np.testing.assert_array_equal(describe(hub="a/b", revision="v1"), describe(file=file))
    assert asked == [("a/b", "onnx/model.onnx", "v1")]


def test_the_fingerprint_follows_the_file_and_its_external_weights(model, tmp_path):
    feature = medsys.create("feature", "onnx", file=model([1]))
    seen = {feature.fingerprint()}
    model([1], "Neg")
    seen.add(feature.fingerprint())
    (tmp_path / "model.onnx_data").write_bytes(b"weights")
    seen.add(feature.fingerprint())
    assert len(seen) == 3


def test_training_makes_the_path_absolute(model, tmp_path, monkeypatch):
    file = model([1])
    monkeypatch.chdir(tmp_path)
    assert (
        medsys.create("feature", "onnx", file="model.onnx").adapt(DatasetStatistics()).file == file
    )


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"file": None}, "either file or hub"),
        ({"hub": "a/b"}, "not both"),
        ({"file": "absent.onnx"}, "no file"),
        ({"file": __file__}, "cannot load"),
        ({"channels_last": True}, r"takes \[1, 3, 'h', 'w'\] and failed on \[1, 4, 4, 3\]"),
        ({"mean": [0, 1]}, "one per channel"),
        ({"output": "logits"}, "unknown output"),
        ({"feature_axis": 4}, "no feature_axis"),
        ({"mean": 1.0}, "not finite"),
    ],
)
def test_wrong_settings_are_explained(model, settings, message):
    with pytest.raises(MedsysError, match=message):
        describe(**{"file": model([1, 3, "h", "w"], "Sqrt"), **settings})
