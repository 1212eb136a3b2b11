"""Score tracks do not depend on how a recording is cut up or shared out."""

import csv

import numpy as np
import pytest
from locating.footage import TINY, WINDOWS, regular, write_sound

import medsys
from medsys.execution.run import Run
from medsys.extraction.sources import Excerpt, open_media
from medsys.extraction.steps import RollingScorer, Steps, resample, score_seam
from medsys.extraction.vectors import extract, shards_of
from medsys.inference import segmenting
from medsys.inference.tracking import Tracker
from medsys.training.frames import read_frames


class MovingSum:
    context_steps = 7

    def score(self, descriptors):
        return np.convolve(descriptors[:, 0], np.arange(15.0), "full")[7:-7, None]


@pytest.mark.parametrize("seed", range(10))
def test_stretches_and_their_seam_score_as_one_run(seed):
    random, scorer = np.random.default_rng(seed), MovingSum()
    values, cut = random.normal(size=(5000, 1)), random.integers(15, 4985)
    stretches = []
    for first, end in ((0, cut), (cut, len(values))):
        rolling, borders = (
            RollingScorer(scorer, 0.01),
            [first, *random.integers(first, end, 4), end],
        )
        for low, high in zip(np.unique(borders), np.unique(borders)[1:], strict=False):
            rolling.add(Steps(low, values[low:high]))
        stretches.append(rolling.finish())
    scores = np.full_like(values, np.nan)
    for part in (*stretches[0].scores, *stretches[1].scores, *score_seam(scorer, 0.01, *stretches)):
        scores[part.first : part.end] = part.values
    np.testing.assert_allclose(scores, scorer.score(values))


def test_resampling_interpolates_between_neighbours_and_not_across_gaps():
    steps, values = np.array([0, 1, 2, 10]), np.array([0.0, 2, 6, 100])
    found = resample(steps, values, np.array([-0.5, 0.5, 1.75, 3, 6, 9]), reach=2)
    np.testing.assert_array_equal(found, [0, 1, 5, 6, np.nan, 100])


def test_a_long_recording_scores_as_if_held_whole(model, tmp_path):
    path = write_sound(tmp_path / "long.wav", 1300, regular(108))
    ensemble, config = model.detectors["frames"], medsys.config.load_config(TINY)
    with Run(jobs=2) as run:
        sources = open_media(run, path)
        assert len(shards_of(sources)) > 1
        tracker = Tracker(model.detectors, 2, ensemble.step_s, None)
        blocks = [block.values for tracks in tracker.track(run, sources) for block in tracks]
        features, _ = read_frames(run, config, ["frames"], sources, ensemble.step_s)
    whole = ensemble.score(features["frames"].values)
    np.testing.assert_allclose(np.concatenate(blocks)[..., 0], whole, atol=1e-3)


def test_rows_are_the_same_for_any_jobs_and_any_parts(model, tmp_path, monkeypatch):
    path = write_sound(tmp_path / "long.wav", 1300, regular(108))
    rows = model.locate(path, jobs=1, cache=tmp_path / "one").rows
    assert len(rows) == 108
    assert model.locate(path, jobs=2, cache=tmp_path / "two").rows == rows
    monkeypatch.setattr(segmenting, "_PART_STEPS", 100)
    in_parts = model.locate(path, jobs=1, cache=tmp_path / "parts")
    assert [row[:4] for row in in_parts] == [row[:4] for row in rows]


def test_a_window_detectors_track_is_its_score_of_each_window(manifest, night):
    model = medsys.train(manifest, WINDOWS, complete=True, jobs=1)
    detector, windows = model.detectors["mel"], model.locator.windows
    assert (windows.step_s, windows.lengths) == (0.5, (4, 4))
    with Run(jobs=1) as run:
        [source] = open_media(run, night[0])
        tracker = Tracker(model.detectors, 2, 1.0, windows)
        [block] = [block for tracks in tracker.track(run, [source]) for block in tracks]
        items = [Excerpt(source, medsys.Interval(at - 0.5, at + 1.5)) for at in range(1, 74)]
        direct = detector.score(extract(run, "", items, detector.views).vectors)
    np.testing.assert_allclose(block.values[1:74, :, 0, 0], direct, atol=1e-2)


def test_tracks_in_memory_and_in_tables_agree_with_the_truth(model, night, tmp_path):
    path, events = night
    track = model.tracks(path, jobs=1)[path]
    assert len(track) * track.step_s == pytest.approx(75)
    for column, event in enumerate(track.events):
        true = [[a <= t < b for t in track.times_s] for label, a, b in events if label == event]
        assert np.mean((track.scores[:, column] > 0) == np.any(true, axis=0)) > 0.98
    model.locate(path, tracks=tmp_path, jobs=1)
    [written] = tmp_path.glob("night*.track.csv")
    header, *rows = csv.reader(written.read_text().splitlines())
    assert header == ["time", *model.events]
    table = np.column_stack([track.times_s, track.probabilities])
    np.testing.assert_allclose(np.array(rows, float), table, atol=1e-5)
