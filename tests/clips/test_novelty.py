"""A model that learned no background does not detect what is unlike all its examples."""

import csv
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from clips.sounds import LOG_MEL, detected, hiss, sound, write, write_examples
from formats.stored import HERE
from PIL import Image
from scipy.special import expit

import medsys
from medsys.model.novelty import discount

KNOWN = ["beep", "rattle"]


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("novelty")
    medsys.train(write_examples(folder / "train", KNOWN, 20), LOG_MEL).save(folder / "m.medsys")
    return medsys.load(folder / "m.medsys")


def write_blanks(folder, length_s=1.0):
    write(folder / "silence.wav", hiss(0, length_s, level=0))
    for level in (0.0003, 0.2):
        write(folder / f"hiss-{level}.wav", hiss(1, length_s, level=level))
    write(folder / "narrow.wav", hiss(2, length_s, 8000), 8000)
    return folder


def test_true_clips_are_kept_and_others_are_not(model, tmp_path):
    true = write_examples(tmp_path / "true", KNOWN, 10, first_seed=1000)
    others = write_blanks(write_examples(tmp_path / "others", ["siren", "buzz"], 4))
    assert (
        sum(Path(path).parent.name == event for path, event in detected(model.detect(true))) >= 16
    )
    assert detected(model.detect(others)) == set()
    assert len(detected(replace(model, novelty=None).detect(others))) >= 8


def test_scores_and_the_order_of_events_stay_as_they_were(model, tmp_path):
    media = write_blanks(write_examples(tmp_path, ["beep", "siren"], 3, first_seed=1000))
    new, old = (
        np.reshape([(row.score, row.probability) for row in one.detect(media)], (-1, 2, 2))
        for one in (model, replace(model, novelty=None))
    )
    np.testing.assert_array_equal(new[..., 0], old[..., 0])
    factors = new[..., 1] / old[..., 1]
    np.testing.assert_allclose(factors[:, 0], factors[:, 1])
    assert factors.max() == 1 and 0 < factors.min() < 1e-3


def test_top_puts_what_is_novel_last(model, tmp_path):
    write_blanks(write_examples(tmp_path, ["beep"], 3, first_seed=1000))
    assert all("beep_" in row.path for row in model.detect(tmp_path, top=1))


def test_segments_tracks_and_long_files_leave_out_what_is_novel(model, tmp_path):
    parts = [hiss(0, 3), sound("beep", 1000, 2), hiss(1, 3), sound("siren", 1, 3), hiss(2, 3) * 0]
    path = write(tmp_path / "night.wav", np.concatenate(parts))
    [segment] = model.locate(path)
    assert segment.event == "beep" and 2 < segment.start < 4 < segment.end < 6
    assert detected(model.detect(path)) == {(str(path), "beep")}
    [track] = model.tracks(path)
    assert track.probabilities[track.times_s > 6].max() < 0.01
    [unguarded] = replace(model, novelty=None).tracks(path)
    assert unguarded.probabilities[track.times_s > 6].max() > 0.1


def test_one_example_of_each_event_still_keeps_out_blanks(tmp_path):
    model = medsys.train(write_examples(tmp_path / "train", KNOWN, 1), LOG_MEL)
    assert detected(model.detect(write_blanks(tmp_path / "blanks"))) == set()
    assert len(detected(model.detect(tmp_path / "train"))) == 2


def test_an_event_that_is_a_hiss_is_detected(tmp_path):
    for seed in range(20):
        write(tmp_path / ("train/leak" if seed < 12 else "new") / f"{seed}.wav", hiss(seed))
    model = medsys.train(write_examples(tmp_path / "train", ["beep"]), LOG_MEL)
    assert [event for _, event in detected(model.detect(tmp_path / "new"))].count("leak") >= 6


def test_a_model_of_format_1_no_longer_detects_blanks(tmp_path):
    model = medsys.load(HERE / "format-1.medsys")
    Image.new("RGB", (64, 64)).save(write_blanks(tmp_path) / "black.png")
    assert detected(model.detect(tmp_path)) == set()
    assert len(detected(replace(model, novelty=None).detect(tmp_path))) >= 3


def test_discounted_odds_are_those_of_the_product():
    log_odds, factors = np.array([-40, -1, 3, 60, 60, np.nan]), np.array([1, 0.5, 0.1, 1, 0.5, 1])
    found = discount(log_odds, factors)
    np.testing.assert_allclose(expit(found), expit(log_odds) * factors)
    assert found[3] == 60


def test_real_sounds(shared, tmp_path):
    known = ["dog-bark", "rooster", "sea-waves"]
    with (shared / "esc10/clips.csv").open() as file:
        rows = [row | {"path": str(shared / "esc10" / row["path"])} for row in csv.DictReader(file)]
    lines = [
        f"{row['path']},{row['label']},{row['group']}"
        for row in rows
        if row["label"] in known and row["fold"] != "1"
    ]
    (tmp_path / "train.csv").write_text("\n".join(["path,label,group", *lines]))
    model = medsys.train(tmp_path / "train.csv", LOG_MEL)
    labels = {row["path"]: row["label"] for row in rows if row["fold"] == "1"}
    found = detected(model.detect(list(labels)))
    assert sum(labels[path] == event for path, event in found) >= 0.8 * 24
    assert len({path for path, _ in found if labels[path] not in known}) <= 0.25 * 56
