"""Training and evaluating on recordings with timed labels, or with tags."""

import numpy as np
import pytest
from locating.footage import (
    BOTH,
    TINY,
    WINDOWS,
    annotated,
    overlaps,
    regular,
    write_manifest,
    write_sound,
)

import medsys
from medsys.data.dataset import load_dataset
from medsys.errors import MedsysError
from medsys.execution.run import Run
from medsys.training.corpus import open_corpus


def train(folder, rows, config=TINY, **how):
    return medsys.train(write_manifest(folder / "train.csv", rows), config, jobs=1, **how)


@pytest.mark.parametrize("seed", range(5))
def test_each_moment_of_a_file_is_in_one_fold_with_its_nearest_event(manifest, tmp_path, seed):
    random = np.random.default_rng(seed)
    starts_s = np.sort(random.choice(24, random.integers(3, 12), replace=False)) * 10.0 + 1
    day = manifest.with_name("day.wav")
    rows = [(day, "low", start_s, start_s + random.uniform(0.5, 6)) for start_s in starts_s]
    with Run(jobs=1) as run:
        corpus = open_corpus(run, load_dataset(write_manifest(tmp_path / "own.csv", rows)))
    firsts_s, ends_s = corpus.territories_s.T
    assert (firsts_s[0], ends_s[-1]) == (0, np.inf)
    assert (firsts_s[1:] == ends_s[:-1]).all()
    assert (firsts_s <= starts_s).all()
    assert (ends_s >= [row[3] for row in rows]).all()
    assert (np.diff(corpus.groups) >= 0).all()
    assert len(set(corpus.groups)) >= 3


def test_the_printed_quality_is_that_of_held_out_segments(model):
    segments = model.quality["segments"]
    assert (segments["positives"], segments["false_alarms"]) == (20, 0)
    assert segments["temporal_map"]["0.5"] == 1
    assert segments["hours"] * 3600 == pytest.approx(245, abs=0.5)
    assert segments["map_interval"] == [0, 1]  # one recording says nothing of others


def test_events_that_touch_are_counted_apart(tmp_path):
    def bouts(count):
        return [("low", 3 + 7 * at + n, 4 + 7 * at + n) for at in range(count) for n in range(3)]

    model = train(tmp_path, annotated(tmp_path, "a.wav", bouts(8), 60, decay_s=0.5), complete=True)
    new = write_sound(tmp_path / "new.wav", 17, bouts(2), seed=1, decay_s=0.5)
    assert overlaps(model.locate(new, jobs=1).rows, bouts(2)).min() > 0.7


def test_events_compete_only_if_they_never_overlapped(model, tmp_path):
    assert model.locator.exclusive.tolist() == [[False, True], [True, False]]
    events = [
        *regular(10),
        *(("high", start_s + 1, end_s + 1) for _, start_s, end_s in regular(10)[::2]),
    ]
    model = train(tmp_path, annotated(tmp_path, "a.wav", events, 125), complete=True)
    both = [("low", 5, 7), ("high", 6, 8)]
    rows = model.locate(write_sound(tmp_path / "new.wav", 15, both, seed=1), jobs=1).rows
    assert overlaps(rows, both).min() > 0.7


def test_ultrasonic_calls_of_two_milliseconds_are_found(tmp_path):
    speed = 40  # so the high tone is at 80 kHz
    calls = [("high", 0.3 + 0.7 * at, 0.38 + 0.7 * at) for at in range(20)]
    true = [(label, start_s / speed, end_s / speed) for label, start_s, end_s in calls]
    write_sound(tmp_path / "bats.wav", 14.5, calls, speed=speed)
    model = train(tmp_path, [("bats.wav", *call) for call in true], complete=True)
    new = write_sound(tmp_path / "new.wav", 5, calls[1:6], seed=1, speed=speed)
    assert overlaps(model.locate(new, jobs=1).rows, true[1:6]).min() > 0.6


@pytest.mark.parametrize("config", [WINDOWS, BOTH], ids=["alone", "beside a frame detector"])
def test_window_detectors_learn_from_intervals_too(manifest, tmp_path, config):
    model = medsys.train(manifest, config, complete=True, jobs=1)
    assert model.detectors.keys() == config["detectors"].keys()
    new = write_sound(tmp_path / "new.wav", 50, regular(4), seed=1)
    assert overlaps(model.locate(new, jobs=1).rows, regular(4)).min() > 0.6


def test_unlabelled_events_are_not_taught_as_background(tmp_path):
    rows = annotated(tmp_path, "day.wav", regular(20, ["low"]), 245)[::2]
    new = write_sound(tmp_path / "new.wav", 20, [("low", 5, 7)], seed=1)
    [unsure], [sure] = (
        train(tmp_path, rows, complete=complete).tracks(new, jobs=1) for complete in (True, False)
    )
    middle = round(6 / sure.step_s)
    assert unsure.probabilities[middle, 0] < 0.75 < 0.9 < sure.probabilities[middle, 0]


def test_labels_that_fit_nothing_are_refused(tmp_path):
    write_sound(tmp_path / "day.wav", 245)
    with pytest.raises(MedsysError, match=r"would not beat a constant.*AUC"):
        train(tmp_path, [("day.wav", *event) for event in regular(20)], complete=True)


def test_the_test_split_of_a_file_is_not_learned_from(manifest, tmp_path):
    day = manifest.with_name("day.wav")
    rows = [(day, *event, "train" if event[1] < 120 else "test") for event in regular(20)]
    split = write_manifest(tmp_path / "split.csv", rows, "path,label,start,end,split")
    result = medsys.evaluate(split, TINY, complete=True, jobs=1)
    learned, tested = result.trials[0].model.quality["segments"], result["segments"]
    assert (learned["positives"], tested["positives"], tested["hits"]) == (10, 10, 10)
    assert [3600 * one["hours"] for one in (learned, tested)] == pytest.approx([120, 125], abs=1)


def test_one_occurrence_in_one_file_is_enough_to_train(tmp_path):
    model = train(tmp_path, annotated(tmp_path, "day.wav", [("low", 30, 32)], 60))
    assert model.quality is None
    event = ("low", 11, 13)
    rows = model.locate(write_sound(tmp_path / "new.wav", 40, [event], 1), jobs=1).rows
    assert overlaps(rows, [event]) > 0.7


def test_cross_validation_covers_a_single_file_once(manifest):
    segments = medsys.evaluate(manifest, WINDOWS, complete=True, jobs=1)["segments"]
    assert segments["hours"] * 3600 == pytest.approx(245)
    assert (segments["positives"], segments["false_alarms"]) == (20, 0)


def test_whole_files_mix_with_intervals(tmp_path):
    rows = annotated(tmp_path, "day.wav", regular(6, ["low"]), 67)  # the last runs past the end
    write_sound(tmp_path / "empty.wav", 40, seed=1)
    write_sound(tmp_path / "somewhere.wav", 40, [("low", 5, 30)], seed=2)
    rows += [("empty.wav", "", "", ""), ("somewhere.wav", "low", "", "")]
    rows += [("day.wav", "low", 70, 72)]
    model = train(tmp_path, rows)
    segments = model.quality["segments"]
    assert (segments["positives"], segments["false_alarms"]) == (6, 0)
    assert model.usual_duration_s == pytest.approx(2)
    [problem] = model.problems
    assert "day.wav@70-72: skipped: the interval starts after the file's end" in str(problem)
    with pytest.raises(MedsysError, match="in seconds"):
        train(tmp_path, rows[-1:])


@pytest.mark.parametrize("background_s", [4, 12], ids=["short background", "equal lengths"])
def test_long_files_with_a_tag_teach_where_the_event_is(tmp_path, background_s):
    for seed in range(8):
        event = ("low", 1 + seed, 3 + seed)
        write_sound(tmp_path / "data" / "low" / f"{seed}.wav", 12, [event], seed)
        write_sound(tmp_path / "data" / "background" / f"{seed}.wav", background_s, seed=10 + seed)
    model = medsys.train(tmp_path / "data", BOTH if background_s == 12 else TINY, jobs=1)
    assert "segments" not in model.quality  # no truth has times
    events = [("low", 10, 12), ("low", 40, 42)]
    new = write_sound(tmp_path / "new.wav", 60, events, seed=20)
    assert overlaps(model.locate(new, jobs=1).rows, events).min() > 0.5


def test_a_files_length_is_no_evidence(tmp_path):
    for seed in range(8):
        write_sound(tmp_path / "low" / f"{seed}.wav", 9, seed=seed)
        write_sound(tmp_path / "background" / f"{seed}.wav", 3, seed=10 + seed)
    with pytest.raises(MedsysError, match="would not beat a constant"):
        medsys.train(tmp_path, TINY, jobs=1)
