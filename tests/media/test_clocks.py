"""Raw streams that state no frame rate, and tracks that are stamped by different clocks."""

import logging
from fractions import Fraction

import numpy as np
import pytest
from media.making import EVERY_FRAME, SOUND, X264, Reading, distance, number_of, steady, tone, write

from medsys.execution.run import Run
from medsys.extraction.sources import open_media
from medsys.media.cutting import cut
from medsys.media.previews import playable_type
from medsys.media.reader import Media

pytestmark = pytest.mark.filterwarnings("error")
X265 = "log-level=none:pools=none:crf=10"
NO_RATE = {
    "a.265": {"video": "libx265", "options": {"x265-params": f"{X265}:vui-timing-info=0"}},
    "ticks.264": {"video": "libx264", "options": X264, "fps": 90000},
    "a.mjpeg": {"video": "mjpeg", "prepare": lambda s: setattr(s.cctx, "pix_fmt", "yuvj420p")},
}


def raw_stream(folder, name):
    fps = NO_RATE[name].get("fps", 10)
    muxer_ending = name.replace(".26", ".h26")
    path = write(folder / muxer_ending, times_s=np.arange(120) / fps, **NO_RATE[name])
    return path.rename(folder / name)


@pytest.mark.parametrize("name", NO_RATE)
def test_without_a_frame_rate_each_frame_has_its_own_time(tmp_path, name):
    path = raw_stream(tmp_path, name)
    read = Reading(path)
    assert list(map(number_of, read.frames)) == list(range(120))
    assert (read.times_s, read.problems) == (pytest.approx(np.arange(120) / 25), [])
    cut(path, 4.02, 4.5, tmp_path / "clip.mp4", lambda: None)
    assert list(map(number_of, Reading(tmp_path / "clip.mp4").frames)) == list(range(100, 113))


def test_one_line_names_the_assumed_rate_and_no_file_counts_as_damaged(tmp_path, caplog):
    for name in NO_RATE:
        raw_stream(tmp_path, name)
    write(tmp_path / "timed.h264", video="libx264", times_s=steady(1), options=X264)
    with Run(jobs=1) as run, caplog.at_level(logging.WARNING, "medsys"):
        assert len(open_media(run, tmp_path)) == 4
    assert caplog.messages == [
        f"{tmp_path / 'a.265'} and 2 more: no frame rate is stated, so times assume 25 frames a "
        "second"
    ]
    assert run.problems == []


def two_clocks(path, picture_from_s, sound_from_s, audio="pcm_s16le", duration_s=60):
    return write(
        path,
        video="libx264",
        options=X264,
        times_s=steady(duration_s, 2, picture_from_s),
        fps=Fraction(2),
        audio=audio,
        sound_s=[(sound_from_s, sound_from_s + duration_s)],
    )


@pytest.mark.parametrize("name", ["a.mov", "a.mkv"])
@pytest.mark.parametrize(("picture_from_s", "sound_from_s"), [(0, 36000), (36000, 0), (0, 40)])
def test_tracks_on_different_clocks_start_together(tmp_path, name, picture_from_s, sound_from_s):
    path = two_clocks(tmp_path / name, picture_from_s, sound_from_s)
    read = Reading(path)
    assert read.times_s == pytest.approx(steady(60, 2))
    expected = tone(sound_from_s + np.arange(60 * 16000) / 16000)
    np.testing.assert_allclose(read.samples, expected, atol=1e-3)
    assert (read.duration_s, read.problems) == (pytest.approx(60), [])
    with Media(path) as media:
        assert media.declared_s == pytest.approx(60)
        assert "different clocks" in media.note

    part = Reading(path, start_s=10, end_s=20, run_up_s=10)
    np.testing.assert_array_equal(part.chunks[SOUND][0].samples, read.chunks[SOUND][1].samples)
    assert part.times_s == pytest.approx(steady(10, 2, 10))


def interleave(path):
    """Spread each track's packets evenly over a transport stream, as a recorder writes them."""
    packets = np.frombuffer(path.read_bytes(), np.uint8).reshape(-1, 188)
    tracks = packets[:, 1:3] @ [256, 1] & 0x1FFF
    shares = np.zeros(len(packets))
    for track in set(tracks):
        shares[tracks == track] = np.linspace(0, 1, (tracks == track).sum())
    path.write_bytes(packets[np.argsort(shares, kind="stable")].tobytes())
    return path


@pytest.mark.parametrize(("picture_from_s", "sound_from_s"), [(0, 36000), (36000, 0)])
def test_a_recorders_stream_on_two_clocks_starts_together(tmp_path, picture_from_s, sound_from_s):
    read = Reading(interleave(two_clocks(tmp_path / "a.ts", picture_from_s, sound_from_s, "mp2")))
    assert read.times_s == pytest.approx(steady(60, 2), abs=0.002)
    assert len(read.samples) / 16000 == pytest.approx(60, abs=0.1)


def test_clocks_that_are_hours_apart_need_no_stated_end(tmp_path):
    read = Reading(two_clocks(tmp_path / "a.flv", 0, 36000, "aac", duration_s=5))
    assert (len(read.frames), len(read.samples)) == (10, pytest.approx(5 * 16000, abs=2048))


def test_a_clip_of_two_clocks_has_picture_and_sound(tmp_path):
    path = two_clocks(tmp_path / "a.mp4", 0, 36000, "aac")
    cut(path, 2, 4, tmp_path / "clip.mp4", lambda: None)
    clip = Reading(tmp_path / "clip.mp4")
    assert list(map(number_of, clip.frames)) == [4, 5, 6, 7]
    assert len(clip.samples) / 16000 == pytest.approx(2, abs=0.1)
    assert playable_type(path) is None


@pytest.mark.parametrize("name", ["a.mov", "a.mkv"])
@pytest.mark.parametrize("sound_s", [(40, 60), (40, 80), (0, 90)])
def test_sound_that_only_starts_or_ends_late_is_not_moved(tmp_path, name, sound_s):
    path = write(
        tmp_path / name, video="mpeg4", times_s=steady(60), audio="pcm_s16le", sound_s=[sound_s]
    )
    read = Reading(path, [EVERY_FRAME, SOUND])
    times_s = np.arange(sound_s[1] * 16000) / 16000
    assert distance(read.samples, tone(times_s) * (times_s >= sound_s[0])) < 1e-4


@pytest.mark.parametrize("name", ["a.ts", "a.mpg"])
def test_sound_that_starts_after_what_ffmpeg_probes_is_heard(tmp_path, name):
    path = write(
        tmp_path / name, video="libx264", times_s=steady(50), audio="mp2", sound_s=[(30, 50)]
    )
    with Run(jobs=1) as run:
        [source] = open_media(run, path)
    assert source.sample_rate_hz == 16000
    cut(path, 40, 42, tmp_path / "clip.mp4", lambda: None)
    assert len(Reading(tmp_path / "clip.mp4").samples) / 16000 == pytest.approx(2, abs=0.1)
