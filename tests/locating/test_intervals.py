"""Training and evaluating on intervals of long files."""

from itertools import pairwise

import numpy as np
import pytest
from locating.footage import TINY, annotated, regular, write_manifest, write_sound
from medsys.training.background import Background

import medsys
from medsys.data.dataset import load_dataset
from medsys.errors import MedsysError
from medsys.execution.run import Run
from medsys.training import background, training
from medsys.training.corpus import open_corpus


def corpus_of(manifest, **how):
    with Run(jobs=1) as run:
        return open_corpus(run, load_dataset(manifest), **how)


def taught(monkeypatch, manifest, **how):
    """Return the background that the final model learns from."""
    lessons, learn = [], training.learn
    monkeypatch.setattr(
        training, "learn", lambda run, lesson: lessons.append(lesson) or learn(run, lesson)
    )
    medsys.train(manifest, TINY, jobs=1, **how)
    return [item for item in lessons[0].corpus.dataset.items if isinstance(item, Background)]


def within(items, start_s, end_s):
    return [item for item in items if start_s <= item.start_s and item.end_s <= end_s]


@pytest.mark.parametrize("seed", range(5))
def test_background_overlaps_nothing_and_blocks_lie_apart(manifest, tmp_path, seed):
    random = np.random.default_rng(seed)
    starts_s = np.sort(random.choice(24, random.integers(1, 12), replace=False)) * 10.0 + 1
    day = manifest.with_name("day.wav")
    rows = [(day, "low", start_s, start_s + random.uniform(0.5, 6)) for start_s in starts_s]
    corpus = corpus_of(write_manifest(tmp_path / "own.csv", rows))
    corpus = corpus.select(corpus.testable)
    assert corpus.drawn.sum() > 10
    assert len(np.unique(corpus.groups)) >= 3
    ordered = sorted(zip(corpus.dataset.items, corpus.groups), key=lambda own: own[0].start_s)  # noqa: B905
    for (first, first_block), (second, second_block) in pairwise(ordered):
        assert second.start_s - first.end_s > (-0.002 if first_block == second_block else 0.2)
        assert first_block <= second_block
    assert ordered[-1][0].end_s <= 245


def test_unlabelled_events_are_not_taught_as_background(monkeypatch, tmp_path):
    rows = annotated(tmp_path, "day.wav", [*regular(10, ["low"]), ("low", 125, 135)], 150)
    partial = write_manifest(tmp_path / "partial.csv", rows[:-1])
    assert within(taught(monkeypatch, partial), 125, 135) == []
    assert len(within(taught(monkeypatch, partial, complete=True), 125, 135)) >= 3


def test_complete_files_are_mined_for_what_resembles_the_event(monkeypatch, tmp_path):
    monkeypatch.setattr(background, "_FEWEST", 10)
    monkeypatch.setattr(background, "_PER_EXAMPLE", 1)
    rows = annotated(tmp_path, "day.wav", [*regular(10, ["low"]), ("low", 125, 135)], 200)
    manifest = write_manifest(tmp_path / "day.csv", rows[:-1])
    offered = corpus_of(manifest, complete=True).dataset.items
    mined = taught(monkeypatch, manifest, complete=True)
    assert within(mined, 125, 135) == within(offered, 125, 135) != []
    assert len(mined) < len(offered) / 2


def test_the_test_split_of_a_file_gives_no_background(monkeypatch, manifest, tmp_path):
    day = manifest.with_name("day.wav")
    rows = [(day, *event, "train" if event[1] < 120 else "test") for event in regular(20)]
    split = write_manifest(tmp_path / "split.csv", rows, "path,label,start,end,split")
    assert 100 < max(item.end_s for item in taught(monkeypatch, split)) < 122
    segments = medsys.evaluate(split, TINY, jobs=1)["segments"]
    assert segments["positives"] == 10
    assert segments["hours"] * 3600 == pytest.approx(125, abs=3)


def test_one_occurrence_in_one_file_is_enough_to_train(tmp_path):
    rows = annotated(tmp_path, "day.wav", [("low", 30, 32)], 60)
    model = medsys.train(write_manifest(tmp_path / "one.csv", rows), TINY, jobs=1)
    [row] = model.locate(write_sound(tmp_path / "new.wav", 40, [("low", 11, 13)], 1), jobs=1)
    assert (row.start + row.end) / 2 == pytest.approx(12, abs=0.5)


def test_cross_validation_covers_a_single_file_once(manifest):
    segments = medsys.evaluate(manifest, TINY, complete=True, jobs=1)["segments"]
    assert segments["hours"] * 3600 == pytest.approx(245)
    assert (segments["positives"], segments["false_alarms"]) == (20, 0)
    assert segments["temporal_map"]["0.5"] == 1


def test_whole_files_mix_with_intervals(tmp_path):
    rows = annotated(tmp_path, "day.wav", regular(6, ["low"]), 67)  # the last runs past the end
    write_sound(tmp_path / "empty.wav", 40, seed=1)
    write_sound(tmp_path / "somewhere.wav", 40, [("low", 5, 30)], seed=2)
    rows += [
        ("empty.wav", "", "", ""),
        ("somewhere.wav", "low", "", ""),
        ("day.wav", "low", 70, 72),
    ]
    manifest = write_manifest(tmp_path / "mixed.csv", rows)
    drawn = [item for item in corpus_of(manifest).dataset.items if isinstance(item, Background)]
    certain = {(item.path.name, item.certain) for item in drawn}
    assert certain == {("day.wav", False), ("empty.wav", True)}
    model = medsys.train(manifest, TINY, jobs=1)
    assert model.durations_s[[0, 100]] == pytest.approx([1.7, 2])
    [problem] = model.problems
    assert "day.wav@70-72: skipped: the interval starts after the file's end" in str(problem)
    with pytest.raises(MedsysError, match="in seconds"):
        medsys.train(write_manifest(tmp_path / "late.csv", rows[-1:]), TINY, jobs=1)
