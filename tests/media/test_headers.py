"""Sound files whose header is out of date, was never finished, or hides a time expansion."""

import struct
import wave

import numpy as np
import pytest
from media.making import SOUND, Reading, tone, write

from medsys.contracts.features import SoundNeed
from medsys.media.cutting import cut
from medsys.media.previews import playable_type
from medsys.media.reader import Media

pytestmark = pytest.mark.filterwarnings("error")
RATE_HZ = 16000
SAMPLES = (32767 * tone(np.arange(25 * RATE_HZ) / RATE_HZ)).astype("<i2").tobytes()
FORMATS = {
    "a.wav": ("pcm_s16le", {}),
    "rf64.wav": ("pcm_s16le", {"rf64": "always"}),
    "a.w64": ("pcm_s16le", {}),
    "a.aiff": ("pcm_s16be", {}),
    "a.caf": ("pcm_s16le", {}),
    "a.au": ("pcm_s16be", {}),
}


def chunk(name, body):
    return name + struct.pack("<I", len(body)) + body + bytes(len(body) % 2)


def write_wav(path, samples=SAMPLES, *, stated=None, rate_hz=RATE_HZ, before=b"", after=b""):
    size = len(samples) if stated is None else stated
    form = chunk(b"fmt ", struct.pack("<HHIIHH", 1, 1, rate_hz, 2 * rate_hz, 2, 16)) + before
    whole = min(12 + len(form) + size + len(after), 2**32 - 1)
    header = b"RIFF" + struct.pack("<I", whole) + b"WAVE" + form + b"data" + struct.pack("<I", size)
    path.write_bytes(header + samples + after)
    return path


def recording(folder, name, duration_s):
    """Return the path of a file that FFmpeg wrote, its header and its samples."""
    codec, muxing = FORMATS[name]
    path = write(folder / name, audio=codec, sound_s=[(0, duration_s)], muxing=muxing)
    content, count = path.read_bytes(), 2 * RATE_HZ * duration_s
    return path, content[:-count], content[-count:]


def assert_reads_as(path, twin):
    read, expected = Reading(path), Reading(twin)
    np.testing.assert_array_equal(read.samples, expected.samples)
    assert read.problems == []


@pytest.mark.parametrize("name", FORMATS)
def test_samples_past_a_stale_size_are_read(tmp_path, name):
    _, stale, _ = recording(tmp_path, name, 5)
    whole, _, samples = recording(tmp_path, name, 25)
    (path := tmp_path / f"stale-{name}").write_bytes(stale + samples)
    assert_reads_as(path, whole)


@pytest.mark.parametrize("name", FORMATS)
def test_an_end_that_is_lost_between_packets_is_reported(tmp_path, name):
    path, header, samples = recording(tmp_path, name, 25)
    path.write_bytes(header + samples[: 2**17])
    assert Reading(path).problems == ["the sound ends at 4.1 s; its header says 25.0 s"]


@pytest.mark.parametrize("stated", [0, 1000, 0x7FFFF000, 0x7FFFFFFF, 0x80000000, 0xFFFFFFFF])
@pytest.mark.parametrize("half_a_sample", [b"", b"\1"])
def test_a_size_that_was_never_written_is_no_damage(tmp_path, stated, half_a_sample):
    path = write_wav(tmp_path / "a.wav", SAMPLES + half_a_sample, stated=stated)
    assert_reads_as(path, write_wav(tmp_path / "twin.wav"))
    with Media(path) as media:
        assert media.declared_s == pytest.approx(25, abs=1e-3)


def test_samples_that_look_like_a_chunk_or_silence_are_read(tmp_path):
    for start in (chunk(b"LIST", bytes(100)), bytes(2**16)):
        samples = SAMPLES[:8000] + start + SAMPLES[8000:]
        path = write_wav(tmp_path / "a.wav", samples, stated=8000)
        assert_reads_as(path, write_wav(tmp_path / "twin.wav", samples))


@pytest.mark.parametrize(
    "trailer",
    [
        chunk(b"LIST", b"INFO" + b"x" * 9001) + chunk(b"iXML", b"y" * 9000),
        b"ID3\3\0\0" + b"x" * 9000,
        b"APETAGEX" + b"x" * 9000,
        b"\xff" * 500,
        bytes(10**6),
        chunk(b"iXML", b"y" * 9000) + bytes(10**6),
    ],
    ids=["chunks", "id3", "ape", "sector", "reserved", "chunk and reserved"],
)
def test_what_follows_the_samples_of_a_finished_file_is_no_sound(tmp_path, trailer):
    path = write_wav(tmp_path / "a.wav")
    path.write_bytes(path.read_bytes() + trailer)
    assert_reads_as(path, write_wav(tmp_path / "twin.wav"))


def test_a_last_chunk_that_is_cut_short_is_no_sound(tmp_path):
    path = write_wav(tmp_path / "a.wav", after=chunk(b"id3 ", b"x" * 90000))
    path.write_bytes(path.read_bytes()[:-1000])
    assert_reads_as(path, write_wav(tmp_path / "twin.wav"))


def test_a_file_that_is_appended_is_reported(tmp_path):
    path = write_wav(tmp_path / "a.wav")
    path.write_bytes(path.read_bytes() * 2)
    assert Reading(path).problems == ["another file is appended to it, and was not read"]


def test_a_size_that_wrapped_at_four_gibibytes_is_read_to_the_end(tmp_path):
    skipped_s = 134_220  # just over 4 GiB, left as a hole in the file
    path = write_wav(tmp_path / "a.wav", b"", stated=(skipped_s + 25) * 2 * RATE_HZ % 2**32)
    with path.open("r+b") as file:
        file.seek(44 + skipped_s * 2 * RATE_HZ)
        file.write(SAMPLES)
    read = Reading(path, [SOUND], skipped_s)
    path.unlink()
    heard = np.concatenate([one.samples for one in read.chunks[SOUND]])
    np.testing.assert_array_equal(32768 * heard, np.frombuffer(SAMPLES, "<i2"))
    assert read.problems == []


def test_an_unfinished_file_is_cut_and_played_past_its_stated_end(tmp_path):
    path = write_wav(tmp_path / "a.wav", stated=8000)
    cut(path, 20, 21, tmp_path / "clip.wav", lambda: None)
    with wave.open(str(tmp_path / "clip.wav")) as clip:
        assert clip.readframes(10**6) == SAMPLES[40 * RATE_HZ : 42 * RATE_HZ]
    assert playable_type(path) is None
    assert playable_type(write_wav(tmp_path / "twin.wav")) == "audio/wav"


def guano(*lines):
    return chunk(b"guan", "\n".join(["GUANO|Version: 1.0", *lines]).encode())


@pytest.mark.parametrize(
    ("header_hz", "place", "metadata"),
    [
        (25000, "after", guano("TE: 10", "Samplerate: 250000")),
        (12500, "before", guano("Note: TE: 5", " TE:  20 \r")),
        (25000, "after", chunk(b"wamd", struct.pack("<HIHHIH", 0, 2, 1, 0x0F, 2, 10))),
        (250000, "after", guano("TE: 10", "Samplerate: 250000")),
        (250000, "after", guano("TE: 1")),
        (250000, "after", guano("TE: many", "WA|TE: 2")),
    ],
    ids=["guano", "guano first", "wamd", "restored", "direct", "no factor"],
)
def test_time_expansion_is_undone(tmp_path, header_hz, place, metadata):
    path = write_wav(tmp_path / "a.wav", rate_hz=header_hz, **{place: metadata})
    need = SoundNeed(250000)
    [heard] = Reading(path, [need]).chunks[need]
    np.testing.assert_array_equal(32768 * heard.samples, np.frombuffer(SAMPLES, "<i2"))
    with Media(path) as media:
        assert (media.sample_rate_hz, media.declared_s) == (250000, pytest.approx(1.6))
        assert ("time-expanded" in media.note) == (header_hz != 250000)
