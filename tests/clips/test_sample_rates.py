"""A file with too low a sample rate is named, and one that is only narrow still works."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from clips.sounds import LOG_MEL, detected, hiss, sound, write, write_examples

import medsys
from medsys.contracts.features import Sound
from medsys.extraction.widening import widen

RATE_HZ = 48000


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("rates")
    for seed in range(12):
        for event, pitch_hz in (("low", 900), ("high", 15000)):
            samples = sound("beep", seed + pitch_hz, rate_hz=RATE_HZ, pitch_hz=pitch_hz)
            write(folder / event / f"{seed}.wav", samples, RATE_HZ)
        write(folder / "background" / f"{seed}.wav", hiss(seed, rate_hz=RATE_HZ), RATE_HZ)
    medsys.train(folder, LOG_MEL).save(folder / "m.medsys")
    return medsys.load(folder / "m.medsys")


@pytest.mark.parametrize("rate_hz", [8000, 16000])
def test_only_the_event_above_a_files_band_is_lost(model, rate_hz, tmp_path, caplog):
    noise = write(tmp_path / "noise.wav", hiss(99, rate_hz=rate_hz), rate_hz)
    beep = write(tmp_path / "beep.wav", sound("beep", 99, rate_hz=rate_hz), rate_hz)
    assert detected(model.detect([noise, beep])) == {(str(beep), "low")}
    assert f"beep.wav: its sample rate of {rate_hz} Hz is too low to hear high:" in caplog.text
    assert {row.event for row in model.locate([noise, beep], thresholds=0)} == {"low"}
    [track] = model.tracks(beep)
    assert np.isnan(track.scores).all(axis=0).tolist() == [e == "high" for e in track.events]


def test_a_file_that_holds_the_band_is_scored_as_it_is(model, tmp_path, caplog):
    path = write(tmp_path / "a.wav", sound("beep", 99, rate_hz=44100, pitch_hz=15000), 44100)
    assert model.detect(path).rows == replace(model, band=None).detect(path).rows
    assert caplog.text == ""


def test_widened_vectors_are_cached_apart(model, tmp_path):
    folder = write_examples(tmp_path, ["beep"], 1, rate_hz=32000)
    assert model.detect(folder).rows != replace(model, band=None).detect(folder).rows


def test_a_frame_model_knows_its_band(tmp_path, caplog):
    rows = ["path,label,start,end"]
    for seed in range(4):
        samples = hiss(seed, 6, RATE_HZ)
        for start_s in (1, 2.5, 4):
            call = np.sin(2 * np.pi * (14000 + 200 * seed) * np.arange(RATE_HZ // 4) / RATE_HZ)
            samples[round(start_s * RATE_HZ) :][: len(call)] += 0.2 * call * np.hanning(len(call))
            rows.append(f"{seed}.wav,call,{start_s},{start_s + 0.25}")
        write(tmp_path / f"{seed}.wav", samples, RATE_HZ)
    (tmp_path / "calls.csv").write_text("\n".join(rows))
    frames = {"detectors": {"mel": {"feature": "mel-frames", "frame-detector": "tcn"}}}
    model = medsys.train(tmp_path / "calls.csv", frames, complete=True)
    path = write(tmp_path / "narrow.wav", sound("rattle", 0, 6, 16000), 16000)
    assert not model.locate(path, thresholds=0).rows and not detected(
        model.detect(path, thresholds=0)
    )
    assert "narrow.wav: its sample rate of 16000 Hz is too low to hear call" in caplog.text


def test_the_field_case_and_a_rate_that_holds_the_calls(shared, tmp_path, caplog):
    noise = write(tmp_path / "noise.wav", hiss(0, 0.5, 192_000), 192_000)
    rows = medsys.detect(
        shared / "field/models/bat.medsys", [shared / "field/no-bat-48k.wav", noise]
    )
    assert detected(rows) == set()
    [warning] = caplog.messages
    assert Path(warning.partition(": its sample rate of 48000 Hz")[0]).name == "no-bat-48k.wav"


@pytest.mark.parametrize("count", [1, 50, RATE_HZ])
def test_widening_leaves_silence_silent(count):
    widened = widen(Sound(np.zeros(count, np.float32), RATE_HZ, 0, 0, 1), 8000, RATE_HZ)
    assert widened.samples.dtype == np.float32 and widened.samples.tolist() == [0] * count
