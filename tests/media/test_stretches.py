"""Cutting a long file into stretches, and skipping frames, change nothing."""

from pathlib import Path

import numpy as np
import pytest
from media.making import EVERY_FRAME, SOUND, X264, Reading, distance, number_of, steady, write

from medsys.contracts.features import CHUNK_S, FrameNeed, SoundNeed
from medsys.execution.run import Run
from medsys.extraction.sources import Source, identify
from medsys.media.reader import Media

pytestmark = pytest.mark.filterwarnings("error")

NEEDS = (
    FrameNeed(0.5, 32, context_s=0.6),
    FrameNeed(3.0, 16, color="gray"),
    SoundNeed(16000),
    SoundNeed(11025, context_s=0.3),
)
CUTS = ((0, 10), (10, 20), (20, np.inf))
OPEN_GOP = {"x264-params": "keyint=19:bframes=3:b-adapt=0:scenecut=0:open-gop=1"}
X265 = "log-level=none:pools=none:keyint=24:b-adapt=0:scenecut=0"
VIDEOS = {
    "open-gop.mp4": {"video": "libx264", "options": OPEN_GOP, "audio": "aac"},
    "hevc.mp4": {"video": "libx265", "options": {"x265-params": X265}},
    "layers.mp4": {
        "video": "libx265",
        "options": {"x265-params": f"{X265}:temporal-layers=3"},
    },
    "fragments.mp4": {
        "video": "libx264",
        "options": X264,
        "muxing": {"movflags": "frag_keyframe+empty_moov"},
    },
    "aac.mkv": {"video": "libx264", "options": OPEN_GOP, "audio": "aac", "rate_hz": 44100},
    "opus.webm": {"video": "libvpx", "options": {"g": "20"}, "audio": "libopus", "rate_hz": 48000},
    "mpeg4.mov": {"video": "mpeg4", "options": {"bf": "2"}, "audio": "pcm_s16le"},
}
FILES = VIDEOS | {
    "open-gop.ts": {"video": "libx264", "options": OPEN_GOP, "audio": "aac", "rate_hz": 48000},
    "hevc.m2ts": {"video": "libx265", "options": {"x265-params": X265}},
    "mpeg2.mpg": {"video": "mpeg2video", "options": {"bf": "2"}, "audio": "mp2", "rate_hz": 48000},
    "mpeg4.avi": {"video": "mpeg4", "options": {"bf": "2"}, "audio": "libmp3lame"},
    "h264.avi": {"video": "libx264", "options": X264, "audio": "pcm_s16le"},
    "a.wmv": {"video": "wmv2", "audio": "wmav2", "rate_hz": 44100},
    "slow.mp4": {"video": "libx264", "fps": 1, "options": {"x264-params": "keyint=5:open-gop=1"}},
    "vorbis.webm": {"audio": "vorbis", "rate_hz": 44100, "layout": "stereo"},
    "a.wav": {"audio": "pcm_s16le", "rate_hz": 44100},
    "a.flac": {"audio": "flac", "rate_hz": 44100},
    "a.mp3": {"audio": "libmp3lame", "rate_hz": 44100},
    "opus.ogg": {"audio": "libopus", "rate_hz": 48000},
    "vorbis.ogg": {"audio": "vorbis", "rate_hz": 44100, "layout": "stereo"},
}


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    folder = tmp_path_factory.mktemp("long")

    def make(name):
        if not (folder / name).exists():
            times_s = steady(24, FILES[name].get("fps", 10))
            write(folder / name, times_s=times_s, sound_s=[(0, 24)], **FILES[name])
        return folder / name

    return make


@pytest.mark.parametrize("name", FILES)
def test_stretches_give_the_chunks_of_the_whole(made, name):
    whole = Reading(made(name), NEEDS)
    with Media(made(name)) as media:
        run_up_s = media.measure_run_up_s(lambda: None)
    parts = [Reading(made(name), NEEDS, *cut, run_up_s) for cut in CUTS]
    assert [one.problems for one in (whole, *parts)] == [[]] * 4
    assert parts[-1].packets < whole.packets * 0.6
    assert parts[-1].duration_s == pytest.approx(whole.duration_s, abs=0.002)
    for need in NEEDS:
        joined = [chunk for part in parts for chunk in part.chunks[need]]
        kind = "video" if isinstance(need, FrameNeed) else "audio"
        assert len(joined) == (3 if kind in FILES[name] else 0)
        for chunk, expected in zip(joined, whole.chunks[need], strict=True):
            if kind == "audio" and name.endswith((".mkv", ".webm", ".wmv")):
                assert_same_within_a_millisecond(chunk, expected)
                continue
            for field, value in vars(expected).items():
                np.testing.assert_allclose(getattr(chunk, field), value, atol=1e-4, err_msg=field)


def assert_same_within_a_millisecond(chunk, expected):
    """Matroska rounds its timestamps, so that is how closely a seek can place sound."""
    reach, count = chunk.rate_hz // 1000 + 1, len(expected.samples) - 100
    assert chunk.first_sample == expected.first_sample
    assert abs(len(chunk.samples) - len(expected.samples)) <= reach
    errors = [
        distance(chunk.samples[reach + lag :][:count], expected.samples[reach:][:count])
        for lag in range(-reach, reach + 1)
    ]
    assert min(errors) < 0.03


@pytest.mark.parametrize("name", VIDEOS)
@pytest.mark.parametrize("every_s", [0.3, 0.5, 0.7, 2.0])
def test_skipping_unused_frames_changes_no_frame(made, name, every_s):
    need = FrameNeed(every_s, 64, "long")
    alone, beside_all = (Reading(made(name), needs) for needs in ([need], [need, EVERY_FRAME]))
    assert (len(beside_all.frames), alone.problems) == (240, [])
    for chunk, expected in zip(alone.chunks[need], beside_all.chunks[need], strict=True):
        np.testing.assert_array_equal(chunk.pixels, expected.pixels)
        np.testing.assert_array_equal(chunk.times_s, expected.times_s)


def shards_of(path):
    with Run(jobs=1) as run:
        source = identify(run, [path])[path]
    return [(*cut, source.run_up_s) for cut in source.shards()]


@pytest.mark.parametrize(
    ("name", "keyframes_every", "muxing", "split"),
    [
        ("a.mp4", 10, {}, True),
        ("a.mp4", 10, {"movflags": "frag_keyframe+empty_moov"}, True),
        ("a.mkv", 10, {}, True),
        ("a.mkv", 10, {"live": "1"}, False),
        ("a.mp4", 1000, {}, False),
        ("a.mkv", 1000, {}, False),
        ("a.mp4", 50, {}, True),
        ("a.ts", 10, {}, True),
        ("a.ts", 1000, {}, False),
        ("a.avi", 10, {}, True),
    ],
)
def test_a_long_file_is_read_about_once(tmp_path, name, keyframes_every, muxing, split):
    options = {"x264-params": f"keyint={keyframes_every}:scenecut=0"}
    times_s = steady(300, 2)
    path = write(
        tmp_path / name, video="libx264", times_s=times_s, fps=2, options=options, muxing=muxing
    )
    parts = [Reading(path, [EVERY_FRAME], *cut) for cut in shards_of(path)]
    assert (len(parts) > 1) == split
    assert [number_of(frame) for part in parts for frame in part.frames] == list(range(600))
    assert sum(part.packets for part in parts) < 1.5 * 600


def test_recordings_that_were_joined_with_their_clocks_are_read_in_one_go(tmp_path):
    path = write(tmp_path / "a.ts", video="libx264", times_s=steady(100, 2), fps=2, options=X264)
    path.write_bytes(path.read_bytes() * 2)
    [cut] = shards_of(path)
    assert len(Reading(path, [EVERY_FRAME], *cut).frames) == 400


@pytest.mark.parametrize("seed", range(20))
def test_stretches_tile_a_file_on_the_grid_and_stay_short(seed):
    duration_s = 10 ** np.random.default_rng(seed).uniform(0, 6)
    starts_s, ends_s = np.transpose(Source(Path(), Path(), "", duration_s, run_up_s=1).shards())
    assert (starts_s[0], ends_s[-1]) == (0, np.inf)
    np.testing.assert_array_equal(starts_s[1:], ends_s[:-1])
    assert not (starts_s % CHUNK_S).any()
    lengths_s = np.diff([*starts_s, duration_s])
    assert lengths_s.min() > 0 and lengths_s.max() < 140


@pytest.mark.parametrize("needs", [[SOUND], [SOUND, EVERY_FRAME]])
def test_sound_that_ends_early_does_not_make_each_stretch_read_to_the_end(tmp_path, needs):
    path = write(
        tmp_path / "a.mkv",
        video="mpeg4",
        times_s=steady(300, 2),
        fps=2,
        audio="flac",
        sound_s=[(0, 1)],
    )
    read = Reading(path, needs, 20, 40)
    assert 40 < read.packets < 200
    assert read.problems == []


def test_the_last_frames_of_a_picture_that_ends_early_are_kept(tmp_path):
    path = write(
        tmp_path / "a.mkv",
        video="libx264",
        times_s=steady(3),
        options=X264,
        audio="pcm_u8",
        sound_s=[(0, 60)],
    )
    read = Reading(path, end_s=10)
    assert (len(read.frames), read.problems) == (30, [])


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.flac", "a.mp3"])
def test_a_long_file_cut_short_is_reported_once(tmp_path, name):
    codec = {"a.flac": "flac", "a.mp3": "libmp3lame"}.get(name)
    content = (
        {"audio": codec, "sound_s": [(0, 100)], "rate_hz": 8000} if codec else {"video": "mpeg4"}
    )
    muxing = {"movflags": "faststart"} if name == "a.mp4" else {}
    path = write(tmp_path / name, times_s=steady(100), muxing=muxing, **content)
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * 0.47)])
    whole = Reading(path)
    parts = [Reading(path, [EVERY_FRAME, SOUND], *cut) for cut in shards_of(path)]
    assert [problem for part in parts for problem in part.problems] == whole.problems != []
    assert max(part.duration_s for part in parts) == pytest.approx(whole.duration_s)
