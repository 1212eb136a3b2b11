"""Hits are as long as the examples."""

from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
from searching.samples import add_vectors, made_up_store, write_tones

import medsys
from medsys.contracts.tracks import Interval
from medsys.execution.run import Run
from medsys.extraction.sources import Source
from medsys.retrieval import matching
from medsys.retrieval.chunks import read_chunks
from medsys.retrieval.finder import Finder, Moment, Query
from medsys.retrieval.store import Store
from medsys.review.session import ReviewSession

HEARD = {"detectors": {"mfcc": {"feature": "mfcc"}}}
# Three in one window, of which two touch; one across the border of two chunks; one far off.
RISING_S = [3.0, 3.2, 4.1, 19.9, 51.37]
FALLING_S = [8.0, 33.3]


def call(start_s, pitches_hz=(900, 1800), length_s=0.2):
    middle_s = start_s + length_s / 2
    return [(start_s, middle_s, pitches_hz[0]), (middle_s, start_s + length_s, pitches_hz[1])]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("calls")
    tones = [tone for start_s in RISING_S for tone in call(start_s)]
    tones += [tone for start_s in FALLING_S for tone in call(start_s, (1800, 900))]
    write_tones(folder / "in/night.wav", 60, tones)
    write_tones(folder / "in/quiet.wav", 60, seed=1)
    write_tones(folder / "call.wav", 0.2, call(0), seed=2)
    medsys.index(folder / "in", folder / "index", config=HEARD, jobs=1)
    return folder


def starts_s(hits):
    return sorted(hit.start for hit in hits)


@pytest.mark.parametrize("example", ["call.wav", "in/night.wav@4.1-4.3"])
def test_a_brief_example_finds_each_occurrence_and_not_its_reverse(folder, example):
    hits = medsys.search(folder / "index", f"{folder}/{example}", jobs=1).rows
    assert len(hits) == 20
    assert starts_s(hits[:5]) == pytest.approx(RISING_S, abs=0.03)
    assert [hit.end - hit.start for hit in hits[:5]] == pytest.approx([0.2] * 5, abs=0.03)
    assert all(a.end <= b.start for a, b in pairwise(sorted(hits)) if a.path == b.path)


def test_hits_span_the_lengths_of_several_examples(tmp_path):
    calls = {2: 0.3, 6: 0.5, 12: 0.8, 22: 0.3, 26: 0.8}
    tones = [
        tone for start_s, length_s in calls.items() for tone in call(start_s, length_s=length_s)
    ]
    night = write_tones(tmp_path / "night.wav", 30, tones)
    medsys.index(night, tmp_path / "index", config=HEARD, jobs=1)
    like = [f"{night}@{start_s}-{start_s + calls[start_s]}" for start_s in (2, 6, 12)]
    hits = sorted(medsys.search(tmp_path / "index", like, top=5, jobs=1))
    assert [hit.end - hit.start for hit in hits] == pytest.approx(list(calls.values()))
    assert starts_s(hits) == pytest.approx(list(calls), abs=0.06)


def test_a_file_without_seeking_gives_the_same_chunks(folder, tmp_path):
    path = folder / "in/night.wav"
    views = matching.Matcher.of(
        [medsys.create("feature", "mel-frames")], [Source(path, path, "", 60, False, 8000)], [0.2]
    ).views
    read = []
    for digest, run_up_s in (("seeks", 0), ("does not", np.inf), ("does not", np.inf)):
        source = Source(path, path, digest, 60, False, 8000, run_up_s)
        with Run(jobs=1, cache=tmp_path) as run:  # the third reads the cache
            chunks = list(read_chunks(run, views, {source: {5, 1}}))
        assert [steps.first for chunk in chunks for steps in chunk.frames.values()] == [400, 2000]
        read.append([steps.values for chunk in chunks for steps in chunk.frames.values()])
    np.testing.assert_allclose(read[1:], [read[0]] * 2, atol=1e-4)


def test_a_long_example_gives_hits_of_its_length_within_the_files(tmp_path):
    random = np.random.default_rng(0)
    vectors, event = random.normal(size=(300, 2, 32)), 2 * random.normal(size=(1, 2, 32))
    vectors[40:58] += event
    vectors[282:] += event
    vectors[150] += 4 * event[0]  # the best window, but too brief
    with made_up_store(tmp_path / "index") as store:
        add_vectors(store, "long", vectors)
        add_vectors(store, "brief", vectors[:8])
        query = Query(event.astype(np.float32), np.array([True]), length_s=20)
        hits = [moment for moment, _ in Finder(store).rank(query, 99)]
    assert sorted(hit.interval.start_s for hit in hits[:2]) == pytest.approx([40, 282], abs=2)
    assert Moment("brief", Interval(0, 10)) in hits
    assert {hit.interval.end_s - hit.interval.start_s for hit in hits if hit.digest == "long"} == {
        20
    }
    assert max(hit.interval.end_s for hit in hits) == 302


def test_a_clip_with_no_room_for_two_hits_stays_whole_beside_long_files(folder, tmp_path):
    clip = write_tones(tmp_path / "clip.wav", 0.3, call(0.05), seed=3)
    medsys.index([clip, folder / "in/quiet.wav"], tmp_path / "index", config=HEARD, jobs=1)
    best, second = medsys.search(tmp_path / "index", folder / "call.wav", top=2, jobs=1)
    assert (Path(best.path).name, best.start, best.end) == ("clip.wav", 0, 0.3)
    assert Path(second.path).name == "quiet.wav"


def test_the_page_follows_a_brief_example_and_then_its_marks(folder):
    with Store(folder / "index") as store:
        session = ReviewSession(store, jobs=1)
        session.add_example("call", "call.wav", folder / "call.wav")
        first = session.hits("call", 2)["cards"]
        for card in first:
            session.mark("call", card["file"], card["start"], card["end"], "right")
        rest = ReviewSession(store, jobs=1).hits("call", 3)["cards"]  # as after a restart
    assert sorted(card["start"] for card in first + rest) == pytest.approx(RISING_S, abs=0.05)
