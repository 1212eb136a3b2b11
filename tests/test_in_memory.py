"""Arrays, DataFrames and results go wherever files do, and give what the files give."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from scipy.io import wavfile

import medsys
from medsys.contracts.features import FrameNeed, SoundNeed
from medsys.media.reader import Media

RATE_HZ = 8000
MEANS = {"name": "pool", "statistics": ["mean"]}
SOUND = {"detectors": {"mfcc": {"feature": "mfcc", "encoder": MEANS, "classifier": "logistic"}}}
COLOUR = {"detectors": {"hsv": {"feature": "hsv", "encoder": "pool"}}}


def tone(pitch_hz, seed, seconds=1):
    times_s = np.arange(seconds * RATE_HZ) / RATE_HZ
    noise = np.random.default_rng(seed).normal(0, 0.05, len(times_s))
    return (0.3 * np.sin(2 * np.pi * pitch_hz * times_s) + noise).astype(np.float32)


@pytest.fixture(scope="module")
def clips():
    pitches_hz = {"low": 300, "high": 2000, None: 0}
    rows = [
        (medsys.Audio(tone(pitch_hz, pitch_hz + seed), rate_hz=RATE_HZ), label)
        for label, pitch_hz in pitches_hz.items()
        for seed in range(6)
    ]
    return pd.DataFrame(rows, columns=["path", "label"])


@pytest.fixture(scope="module")
def model(clips):
    return medsys.train(clips, SOUND, settings={"fusion": "mean"}, jobs=-1)


@pytest.mark.parametrize(
    "reshape", [lambda s: s, lambda s: np.c_[s, s], lambda s: [s, s]], ids=["mono", "tall", "wide"]
)
def test_samples_score_as_their_file(model, tmp_path, reshape):
    samples = (tone(300, 99) * 32767).astype(np.int16)
    wavfile.write(tmp_path / "a.wav", RATE_HZ, samples)
    from_array = model.detect(medsys.Audio(reshape(samples), rate_hz=RATE_HZ, name="a"))
    assert [row[1:] for row in from_array] == [row[1:] for row in model.detect(tmp_path / "a.wav")]
    assert [(row.path, row.event) for row in from_array if row.detected] == [("a", "low")]


def test_equal_arrays_keep_their_own_rows(model):
    found = model.detect([medsys.Audio(tone(300, 0), RATE_HZ) for _ in range(3)])
    assert found.to_frame().path.nunique() == 3


def test_pictures_as_arrays_equal_their_file(tmp_path):
    pixels = np.random.default_rng(0).integers(256, size=(40, 60, 3), dtype=np.uint8)
    Image.fromarray(pixels).save(tmp_path / "a.png")
    forms = [tmp_path / "a.png", pixels, pixels / 255, Image.fromarray(pixels)]
    vectors = medsys.features(forms, config=COLOUR)["hsv"]
    assert_array_equal(vectors, [vectors[0]] * 4)


@pytest.mark.parametrize("channels", [1, 2])
def test_a_video_keeps_its_pixels_times_and_sound(tmp_path, channels):
    frames = np.random.default_rng(0).integers(256, size=(30, 33, 33, 3), dtype=np.uint8)
    audio = medsys.Audio([tone(300, 0)] * channels, RATE_HZ)
    needs = FrameNeed(0.01, 33, "square"), SoundNeed(RATE_HZ)
    with Media(
        medsys.Video(list(frames), fps=30000 / 1001, audio=audio).write_in(tmp_path)
    ) as media:
        chunks = dict(media.chunks(needs))
    assert_array_equal(chunks[needs[0]].pixels, frames)
    assert_allclose(chunks[needs[0]].times_s, np.arange(30) * 1.001 / 30, atol=1e-3)
    assert_allclose(chunks[needs[1]].samples, tone(300, 0), atol=1e-3)


def test_a_result_is_scored_against_a_frame(model):
    parts = [tone(pitch_hz, 7, 2) for pitch_hz in (0, 0, 300, 0, 0, 2000, 0, 0)]
    night = medsys.Audio(np.concatenate(parts), RATE_HZ, name="night")
    found = model.locate(night)
    for path in (night, "night"):
        truth = pd.DataFrame(
            {"path": path, "label": ["low", "high"], "start": [4, 10], "end": [6, 12]}
        )
        segments = medsys.score_detections(found, truth)["segments"]
        assert (segments["hits"], segments["hours"]) == pytest.approx((2, 16 / 3600))
    assert model.tracks(night).to_frame().loc["night"].idxmax()["high"] == pytest.approx(11, abs=1)


def test_a_frame_of_scores_equals_its_file(tmp_path):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"label": np.arange(60) % 2 == 0, "group": np.arange(60) // 4})
    table[["a", "b"]] = rng.normal(size=(60, 2)) - table[["label"]].to_numpy()
    table.loc[3, "a"] = np.nan
    table.to_csv(tmp_path / "scores.csv", index=False)
    first, second = (
        medsys.apply_fusion(medsys.train_fusion(one), one)
        for one in (table, tmp_path / "scores.csv")
    )
    assert first.rows == second.rows


def test_arrays_are_indexed_and_searched(clips, tmp_path):
    medsys.index(clips.path, tmp_path / "index", config=SOUND)
    [hit] = medsys.search(tmp_path / "index", medsys.Audio(tone(2000, 55), RATE_HZ), top=1)
    assert any(one.name in hit.path for one in clips.path[clips.label == "high"])


def test_results_look_alike(model, clips, tmp_path):
    found = model.detect(clips.path)
    results = [found, model.locate(clips.path), medsys.evaluate(clips, SOUND)]
    results += [results[1].summary(), medsys.score_detections(found, clips)]
    for result in results:
        assert len(repr(result)) < 100
        assert "<table" in result._repr_html_()
        assert hasattr(medsys, type(result).__name__)
        result.write(tmp_path / "result.csv")
        pd.testing.assert_frame_equal(
            pd.read_csv(tmp_path / "result.csv").select_dtypes(float).dropna(axis=1),
            result.to_frame().select_dtypes(float).dropna(axis=1),
        )
        result.write(tmp_path / "result.json")
        assert len(json.loads((tmp_path / "result.json").read_text())) == len(result)
    assert list(found[2:4]) == [found[2], found[3]]
    assert pickle.loads(pickle.dumps(results[-1])) == results[-1]


def test_a_plot_keeps_names_as_text(model):
    tracks = model.tracks(medsys.Audio(tone(300, 0, 3), RATE_HZ, name="<script>"))
    assert tracks._repr_html_().count("<svg") == 2
    assert "<script>" not in tracks._repr_html_()


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: np.zeros(8000), "medsys.Audio"),
        (lambda: np.zeros((8000, 2)), "medsys.Audio"),
        (lambda: np.zeros((5, 20, 20, 3)), "medsys.Video"),
        (lambda: np.full((20, 20), 200.0), "floats from 0 to 1"),
        (lambda: medsys.Audio([1, 2, 3], 8000), "give floats"),
        (lambda: medsys.Audio(np.zeros(9), 0), "rate_hz"),
        (lambda: medsys.Video([np.zeros((9, 9)), np.zeros((9, 10))], 25), "one size"),
        (lambda: 7, "not int"),
    ],
)
def test_wrong_input_is_refused_with_its_cause(model, make, cause):
    with pytest.raises(medsys.UsageError, match=cause):
        model.detect(make())
