"""A file's length is no evidence, in training or in detection."""

import numpy as np
import pytest
from clips.sounds import LOG_MEL, RATE_HZ, detected, hiss, sound, write, write_examples

import medsys


def background(seed):
    kind = ["rattle", "siren", "buzz", None][seed % 4]
    return sound(kind, seed) if kind else hiss(seed)


def train(folder, recordings):
    """Train on beeps, and on the same 40 s of background in so many files."""
    samples = np.concatenate([background(seed) for seed in range(500, 540)])
    for number, part in enumerate(np.split(samples, recordings)):
        write(folder / "background" / f"{number}.wav", part)
    return medsys.train(write_examples(folder, ["beep"]), LOG_MEL)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return train(tmp_path_factory.mktemp("cut"), 40)


@pytest.mark.parametrize("recordings", [1, 5])
def test_background_teaches_the_same_cut_or_not(model, recordings, tmp_path):
    new = write_examples(tmp_path / "new", ["beep"], 5, first_seed=1000)
    beeps = {(str(path), "beep") for path in new.glob("*/*")}
    for seed in range(2000, 2012):
        write(new / f"{seed}.wav", background(seed))
    uncut = train(tmp_path / "train", recordings)
    assert detected(uncut.detect(new)) == detected(model.detect(new)) == beeps
    assert len(uncut.detectors["log-mel"].fitted.vectors_) == 12 + 40


def test_a_brief_piece_is_heard_as_if_it_had_been_cut_out(tmp_path):
    samples = np.concatenate([background(seed) for seed in range(500, 503)])
    write(tmp_path / "train" / "background" / "long.wav", samples)
    for seed in range(6):
        write(tmp_path / "train" / "beep" / f"{seed}.wav", sound("beep", seed)[: RATE_HZ * 3 // 10])
    paths = [write(tmp_path / f"{n}.wav", part) for n, part in enumerate(np.split(samples, 10))]
    model = medsys.train(tmp_path / "train", LOG_MEL)
    cut = medsys.features(paths, model=model).views["log-mel"]
    learned = model.detectors["log-mel"].fitted.vectors_[-10:]
    np.testing.assert_allclose(learned, cut, atol=0.01 * np.abs(cut).max())


def test_a_long_file_is_detected_when_it_has_a_detected_segment(model, tmp_path):
    samples = hiss(0, 120)
    write(tmp_path / "quiet.wav", samples)
    samples[round(70.2 * RATE_HZ) :][: 2 * RATE_HZ] = sound("beep", 1000, 2)
    path = write(tmp_path / "beep.wav", samples)
    [segment] = model.locate(tmp_path)
    assert segment.path == str(path) and segment.start < 70.7 < segment.end
    [row] = model.detect(path)
    assert row.probability == pytest.approx(segment.probability)
    assert detected(model.detect(tmp_path)) == {(str(path), "beep")}
    for threshold in (0.002, row.probability - 1e-6, row.probability + 1e-6):
        located = {(one.path, one.event) for one in model.locate(tmp_path, thresholds=threshold)}
        assert detected(model.detect(tmp_path, thresholds=threshold)) == located
