"""Every kind of quirk, on files that the tests make."""

from fractions import Fraction

import av
import numpy as np
import pytest
from media.making import (
    EVERY_FRAME,
    SMALL_FILES,
    SOUND,
    X264,
    Reading,
    damaged,
    distance,
    number_of,
    picture,
    small_file,
    steady,
    tone,
    write,
)
from PIL import Image, ImageOps

from medsys.errors import MediaError

pytestmark = pytest.mark.filterwarnings("error")
X265 = {"x265-params": "log-level=none:pools=none", "crf": "10"}
ROUNDS = 20
NEAR = 7  # levels; subsampled colour blurs the edges of so small a picture


def setting(**values):
    def prepare(stream):
        for name, value in values.items():
            setattr(stream.cctx, name, value)

    return prepare


@pytest.mark.parametrize(
    ("name", "codec", "options", "pixel_format"),
    [
        ("take12:30 %d.MP4", "libx264", X264, "yuv420p"),
        ("a.mkv", "libx264", X264, "yuv444p10le"),
        ("a.mov", "prores", {}, "yuv422p10le"),
        ("a.mp4", "libx265", X265, "yuv420p10le"),
        ("a.mkv", "ffv1", {}, "gbrp16le"),
        ("a.webm", "libvpx", {}, "yuv420p"),
        ("a.webm", "libvpx-vp9", {}, "yuv420p"),
        ("a.avi", "mjpeg", {}, "yuvj422p"),
        ("a.avi", "libx264", X264, "yuv420p"),
        ("a.avi", "mpeg4", {"bf": "2"}, "yuv420p"),
        ("a.ts", "libx264", X264, "yuv420p"),
        ("a.mpg", "mpeg2video", {"bf": "2"}, "yuv420p"),
        ("a.flv", "libx264", X264, "yuv420p"),
        ("a.wmv", "wmv2", {}, "yuv420p"),
        ("a.h264", "libx264", X264, "yuv420p"),
        ("a.mjpeg", "mjpeg", {}, "yuvj420p"),
        ("a.y4m", "rawvideo", {}, "yuv420p"),
    ],
)
def test_every_frame_comes_with_its_time(tmp_path, name, codec, options, pixel_format):
    path = write(
        tmp_path / name,
        video=codec,
        times_s=steady(1, 25),
        fps=25,
        options=options,
        prepare=setting(pix_fmt=pixel_format),
    )
    read = Reading(path)
    assert list(map(number_of, read.frames)) == list(range(25))
    assert read.times_s == pytest.approx(steady(1, 25), abs=0.002)
    assert distance(read.frames[0], picture()) < NEAR
    assert (read.problems, read.chunks[SOUND]) == ([], [])


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.avi", "a.ts"])
def test_a_time_lapse_keeps_its_times(tmp_path, name):
    fps = Fraction(1, 2)
    path = write(tmp_path / name, video="libx264", times_s=steady(40, fps), fps=fps, options=X264)
    read = Reading(path)
    assert read.times_s == pytest.approx(steady(40, fps), abs=0.002)
    assert read.problems == []


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv"])
def test_pauses_between_frames_shift_nothing(tmp_path, name):
    times_s = [0, 0.1, 0.2, 7, 7.1, 7.2, 7.3, 25, 25.1, 25.2, 29, 29.1, 29.2, 29.3]
    read = Reading(write(tmp_path / name, video="libx264", times_s=times_s, options=X264))
    assert read.times_s == pytest.approx(times_s)
    assert read.problems == []


def test_joined_recordings_follow_each_other(tmp_path):
    path = write(tmp_path / "a.ts", video="libx264", times_s=steady(3), options=X264)
    path.write_bytes(path.read_bytes() * 2)
    assert Reading(path).times_s == pytest.approx(steady(6), abs=0.002)


def test_an_edit_list_hides_what_was_trimmed(tmp_path):
    times_s = steady(3, start_s=-0.7)
    read = Reading(write(tmp_path / "a.mp4", video="libx264", times_s=times_s, options=X264))
    assert list(map(number_of, read.frames)) == list(range(7, 30))
    assert (read.times_s, read.problems) == (pytest.approx(steady(2.3)), [])


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv"])
@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("turns", range(4))
def test_angles_and_mirrorings_are_undone(tmp_path, name, mirrored, turns):
    """PyAV's matrix means: turn anticlockwise, then mirror."""
    stored = np.rot90(picture()[:, ::-1] if mirrored else picture(), -turns).copy()

    def prepare(stream):
        stream.cctx.height, stream.cctx.width = stored.shape[:2]
        stream.set_display_rotation(90 * turns, hflip=mirrored)

    path = write(
        tmp_path / name,
        video="libx264",
        times_s=[0, 0.1],
        options=X264,
        prepare=prepare,
        draw=lambda _: stored,
    )
    assert distance(Reading(path).frames, [picture()] * 2) < NEAR


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("degrees", [10, 45, 60, 135, 200, -30])
def test_an_oblique_angle_is_undone(tmp_path, degrees, mirrored):
    """The corners are lost in turning, so only the middle is compared."""
    upright = Image.fromarray(picture()).resize((64, 64))
    shown = ImageOps.mirror(upright) if mirrored else upright
    stored = np.asarray(shown.rotate(-degrees, Image.Resampling.BICUBIC))

    def prepare(stream):
        stream.cctx.height = 64
        stream.set_display_rotation(degrees, hflip=mirrored)

    path = write(
        tmp_path / "a.mp4",
        video="libx264",
        times_s=[0],
        options=X264,
        prepare=prepare,
        draw=lambda _: stored,
    )
    middle = np.s_[12:52, 12:52]
    assert distance(Reading(path).frames[0][middle], np.asarray(upright)[middle]) < 8


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.ts"])
def test_pixels_that_are_not_square_are_stretched(tmp_path, name):
    prepare = setting(width=32, sample_aspect_ratio=Fraction(2))
    path = write(tmp_path / name, video="libx264", times_s=steady(1), options=X264, prepare=prepare)
    assert distance(Reading(path).frames[0], picture()) < NEAR


@pytest.mark.parametrize(("matrix", "tag"), [("ITU601", 6), ("ITU709", 1)])
@pytest.mark.parametrize("levels", [1, 2])
def test_the_colour_matrix_and_range_are_followed(tmp_path, matrix, tag, levels):
    with av.open(tmp_path / "a.mkv", "w") as file:
        stream = file.add_stream("ffv1", rate=10)
        setting(width=64, height=48, pix_fmt="yuv444p", colorspace=tag, color_range=levels)(stream)
        frame = av.VideoFrame.from_ndarray(picture()).reformat(
            format="yuv444p", dst_colorspace=matrix, dst_color_range=levels
        )
        file.mux([*stream.encode(frame), *stream.encode()])
    assert distance(Reading(tmp_path / "a.mkv").frames[0], picture()) < 1


def test_transparent_video_shows_the_backdrop(tmp_path):
    hidden = np.dstack([picture(), np.zeros((48, 64), np.uint8)])
    prepare = setting(pix_fmt="rgba")
    path = write(
        tmp_path / "a.mov", video="png", times_s=[0], prepare=prepare, draw=lambda _: hidden
    )
    assert (Reading(path).frames[0] == 128).all()


@pytest.mark.parametrize(
    ("name", "codec", "rate_hz", "layout"),
    [
        ("a.wav", "pcm_u8", 8000, "mono"),
        ("a.wav", "pcm_s24le", 96000, "5.1"),
        ("a.wav", "pcm_s32le", 44100, "7.1"),
        ("a.wav", "pcm_f64le", 16000, "hexadecagonal"),
        ("a.wav", "pcm_mulaw", 8000, "stereo"),
        ("a.aiff", "pcm_s16be", 48000, "stereo"),
        ("a.flac", "flac", 48000, "7.1"),
        ("a.m4a", "alac", 44100, "stereo"),
        ("a.m4a", "aac", 44100, "stereo"),
        ("a.mp3", "libmp3lame", 44100, "stereo"),
        ("a.opus", "libopus", 48000, "mono"),
        ("a.ogg", "vorbis", 44100, "stereo"),
    ],
)
def test_sound_keeps_its_pitch_level_and_time(tmp_path, name, codec, rate_hz, layout):
    read = Reading(
        write(tmp_path / name, audio=codec, sound_s=[(0, 1)], rate_hz=rate_hz, layout=layout)
    )
    assert distance(read.samples[:16000], tone(np.arange(16000) / 16000)) < 0.02
    assert (read.duration_s, read.problems) == (pytest.approx(1, abs=0.05), [])


@pytest.mark.parametrize("sound_s", [[(2, 25)], [(0, 3)], [(0, 2), (4, 6), (22, 25)]])
def test_sound_that_starts_late_ends_early_or_has_gaps_stays_in_place(tmp_path, sound_s):
    path = write(
        tmp_path / "a.mkv", video="mpeg4", times_s=steady(25), audio="pcm_s16le", sound_s=sound_s
    )
    read = Reading(path)
    times_s = np.arange(sound_s[-1][1] * 16000) / 16000
    heard = sum((start_s <= times_s) & (times_s < end_s) for start_s, end_s in sound_s)
    np.testing.assert_allclose(read.samples, tone(times_s) * heard, atol=1e-4)
    assert (len(read.frames), read.problems) == (250, [])


@pytest.mark.parametrize("name", ["a.jpg", "a.png", "a.tiff", "a.webp"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_photos_are_turned_upright(tmp_path, name, orientation):
    upright = picture()
    across = upright.transpose(1, 0, 2)
    stored = [
        upright, upright[:, ::-1], upright[::-1, ::-1], upright[::-1],
        across, across[::-1], across[::-1, ::-1], across[:, ::-1],
    ][orientation - 1]  # fmt: skip
    exif = Image.Exif()
    exif[0x0112] = orientation
    Image.fromarray(stored).save(tmp_path / name, exif=exif)
    assert distance(Reading(tmp_path / name).frames, [upright]) < NEAR


@pytest.mark.parametrize(
    ("name", "dtype", "white"),
    [
        ("a.png", "u2", 65535),
        ("a.tiff", ">u2", 65535),
        ("a.pgm", "u2", 65535),
        ("a.tiff", "f4", 1),
        ("a.tiff", "f4", 255),
    ],
)
def test_deep_photos_are_scaled(tmp_path, name, dtype, white):
    gray = picture()[..., 1]
    Image.fromarray((gray / 255 * white).astype(dtype)).save(tmp_path / name)
    assert distance(Reading(tmp_path / name).frames[0][..., 0], gray) < 1


@pytest.mark.parametrize("name", ["a.gif", "a.png", "a.webp"])
def test_an_animation_is_a_video(tmp_path, name):
    first, *rest = (Image.fromarray(picture(number)) for number in range(3))
    first.save(tmp_path / name, save_all=True, append_images=rest, duration=[100, 300, 200])
    read = Reading(tmp_path / name)
    assert list(map(number_of, read.frames)) == [0, 1, 2]
    assert (read.times_s, read.duration_s) == ([0, 0.1, 0.4], 0.6)


def test_content_counts_and_not_the_ending(tmp_path):
    Image.fromarray(picture()).save(tmp_path / "a.mp4", "PNG")
    write(tmp_path / "b.mp4", video="mpeg4", times_s=steady(1)).rename(tmp_path / "b.jpg")
    assert [len(Reading(tmp_path / name).frames) for name in ("a.mp4", "b.jpg")] == [1, 10]


def test_a_playlist_is_not_followed(tmp_path):
    write(tmp_path / "a.ts", video="mpeg4", times_s=steady(1))
    (tmp_path / "list.mp4").write_text("ffconcat version 1.0\nfile a.ts\n")
    with pytest.raises(MediaError, match="not a known media format"):
        Reading(tmp_path / "list.mp4")


def test_a_track_of_an_unknown_codec_is_reported(tmp_path):
    path = write(
        tmp_path / "a.mkv", video="libvpx", times_s=steady(1), audio="flac", sound_s=[(0, 1)]
    )
    path.write_bytes(path.read_bytes().replace(b"V_VP8", b"V_XYZ"))
    read = Reading(path)
    assert (len(read.samples), read.problems) == (16000, ["the picture's codec is unknown"])


@pytest.mark.parametrize(
    "name", ["a.mp4", "a.mkv", "a.avi", "a.flac", "a.wav", "a.aiff", "a.mp3", "a.gif", "a.png"]
)
def test_a_file_cut_short_is_used_and_reported(tmp_path, name):
    path = small_file(tmp_path / name)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    read = Reading(path)
    assert read.problems
    assert read.chunks[EVERY_FRAME] or read.chunks[SOUND]


@pytest.mark.parametrize("name", SMALL_FILES)
def test_any_damage_gives_chunks_or_a_cause(tmp_path, name):
    path, random, refused = small_file(tmp_path / name), np.random.default_rng(0), 0
    whole = path.read_bytes()
    for _ in range(ROUNDS):
        path.write_bytes(damaged(whole, random))
        try:
            read = Reading(path)
        except MediaError:
            refused += 1
        else:
            assert read.problems or any(read.chunks.values())
            assert all(np.isfinite(chunk.samples).all() for chunk in read.chunks[SOUND])
    assert refused < ROUNDS
