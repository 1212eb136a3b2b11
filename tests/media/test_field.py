"""The recorders' and cameras' files of field/cases.csv, beside their clean twins."""

import numpy as np
import pytest
from media.making import SOUND, Reading

from medsys.data.folders import find_media
from medsys.errors import MediaError

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture
def field(shared):
    return shared / "field"


@pytest.mark.parametrize(
    ("name", "twin", "tolerance"),
    [
        ("stale-size.wav", "clean.wav", 0),
        ("unfinished.wav", "clean.wav", 0),
        ("inverted.flac", "in-phase.flac", 0),
        ("no-bat-te10.wav", "no-bat-250k.wav", 0),
        ("dc-offset.wav", "no-offset.wav", 2e-4),  # each was rounded to 16 bits by itself
    ],
)
def test_the_samples_are_the_twins(field, name, twin, tolerance):
    read = Reading(field / name)
    np.testing.assert_allclose(read.samples, Reading(field / twin).samples, 0, tolerance)
    assert read.problems == []


def test_a_lost_end_is_reported(field):
    problems = Reading(field / "lost-end.wav").problems
    assert problems == ["the sound ends at 14.3 s; its header says 60.0 s"]


def test_raw_streams_give_every_frame(field):
    *_, raw = find_media([field / "cctv"])
    assert Reading(raw).times_s == Reading(field / "cctv-twin/ch2.h264").times_s
    untimed = Reading(field / "no-rate.h265")
    np.testing.assert_array_equal(untimed.frames, Reading(field / "with-rate.h265").frames)


def test_a_recorders_own_codec_is_found_and_refused(field):
    *_, compressed = find_media([field / "meter"])
    with pytest.raises(MediaError, match="codec is unknown"):
        Reading(compressed)


def test_clocks_that_are_apart_start_together(field):
    read, twin = Reading(field / "clocks-apart.mp4"), Reading(field / "with-sound.mp4")
    assert (read.times_s, read.problems) == (twin.times_s, [])
    assert read.chunks[SOUND][0].first_sample == 0
    assert read.duration_s == pytest.approx(twin.duration_s, abs=0.2)  # AAC's priming is kept
