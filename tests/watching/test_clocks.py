import csv
import struct
from datetime import datetime
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import ExifTags, Image
from scipy.io import wavfile
from typer.testing import CliRunner

import medsys
from medsys.cli.app import app
from medsys.execution.run import Run
from medsys.extraction.sources import identify
from medsys.inference.clock import ClockReader

MOTH = b"Recorded at 05:00:00 01/05/2024 (UTC-3:30) by AudioMoth 24E1\0\0"


def clock_of(path, how, zone=None):
    with Run(jobs=1) as run:
        return next(
            iter(
                ClockReader.of(how, zone).read_all(run, [*identify(run, [path]).values()]).values()
            ),
            None,
        )


def write_wav(path, samples=None, **chunks):
    samples = np.arange(800) % 50 if samples is None else samples
    parts = {"fmt ": struct.pack("<HHIIHH", 1, 1, 8000, 16000, 2, 16), **chunks}
    parts["data"] = samples.astype("<i2").tobytes()
    body = b"".join(
        name.encode() + struct.pack("<I", len(part)) + part for name, part in parts.items()
    )
    path.write_bytes(b"RIFF" + struct.pack("<I", 4 + len(body)) + b"WAVE" + body)
    return path


@pytest.mark.parametrize(
    ("name", "how", "zone", "expected"),
    [
        ("S4A01234_20240501_050000.wav", "name", None, "2024-05-01T05:01:00.000"),
        ("cam 2024-05-01T05-00-00Z.wav", "name", "Europe/Oslo", "2024-05-01T07:01:00.000+02:00"),
        ("20240501050000-0001.wav", "name", "UTC", "2024-05-01T05:01:00.000+00:00"),
        ("20240331_015930.wav", "name", "Europe/Oslo", "2024-03-31T03:00:30.000+02:00"),
        ("pond7 01.05.24 0500.wav", "%d.%m.%y %H%M", None, "2024-05-01T05:01:00.000"),
        ("20241301_050000.wav", "name", None, None),
        ("0500.wav", "%H%M", None, None),
        ("20240501_050000.wav", "tags", None, None),
    ],
)
def test_a_minute_into_a_named_file(tmp_path, name, how, zone, expected):
    clock = clock_of(write_wav(tmp_path / name), how, zone)
    assert (clock and clock.text(60)) == expected


@pytest.mark.parametrize(
    ("chunks", "zone"),
    [
        ({"guan": b"GUANO|Version:1.0\nTimestamp: 2024-05-01T05:00:00+02:00\n\n"}, "+02:00"),
        ({"bext": (bytes(320) + b"2024:05:0105-00-00").ljust(602, b"\0")}, ""),
        ({"LIST": b"INFOICMT" + struct.pack("<I", len(MOTH)) + MOTH}, "-03:30"),
    ],
)
def test_tags_of_sound(tmp_path, chunks, zone):
    clock = clock_of(write_wav(tmp_path / "a.wav", **chunks), "tags")
    assert clock.text(0) == f"2024-05-01T05:00:00.000{zone}"


def test_a_photos_tag(tmp_path):
    exif = Image.Exif()
    exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal] = "2024:05:01 05:00:00"
    Image.new("RGB", (8, 8)).save(tmp_path / "a.jpg", exif=exif)
    assert clock_of(tmp_path / "a.jpg", "tags").at(0) == datetime(2024, 5, 1, 5)


def test_a_triggered_file_counts_its_skipped_silence(tmp_path):
    marker = np.r_[np.where(1251 >> np.arange(32) & 1, 1, -1), np.zeros(224)]
    samples = np.r_[np.full(256 * 32 - 22, 500), marker, np.full(8000, 500)]
    clock = clock_of(write_wav(tmp_path / "20240501_050000T.WAV", samples), "name")
    assert [clock.text(t)[17:] for t in (1, 2)] == ["01.000", "42.000"]


@pytest.mark.parametrize("name", ["20240501_2359{:02}.wav", "part-{}.wav"])
def test_joined_pieces_give_the_uncut_rows(folder, expected, tmp_path, name):
    rate_hz, samples = wavfile.read(folder / "0.wav")
    starts_s = [0, 10, 23, 30, 50]
    paths = [tmp_path / name.format(t if ":" in name else 8 + n) for n, t in enumerate(starts_s)]
    for path, part in zip(
        paths, np.split(samples, np.multiply(starts_s[1:], rate_hz)), strict=True
    ):
        wavfile.write(path, rate_hz, part)
    assert len(medsys.locate(folder / "model", tmp_path, jobs=1)) > len(expected)
    rows = medsys.locate(folder / "model", tmp_path, join=True, jobs=1)
    offsets_s = dict(zip(map(str, paths), starts_s, strict=True))
    found = sorted((row.start + offsets_s[row.path], row.end + offsets_s[row.path]) for row in rows)
    np.testing.assert_allclose(found, expected, atol=1e-6)
    paths[2].unlink()  # what follows a gap is another recording
    rows = medsys.locate(folder / "model", tmp_path, join=True, jobs=1)
    assert max(row.end for row in rows if row.path == str(paths[1])) <= 13


def test_counts_by_day_and_hour(folder, tmp_path):
    (night := tmp_path / "20240501_235935.wav").write_bytes((folder / "0.wav").read_bytes())
    outputs = [
        "-o",
        tmp_path / "rows.csv",
        "--summary",
        tmp_path / "s.csv",
        "--plot",
        tmp_path / "p.svg",
    ]
    words = ["detect", folder / "model", night, "--clock", "name", "--jobs", 1, *outputs]
    assert CliRunner().invoke(app, list(map(str, words))).exit_code == 0
    rows, tallies = (
        list(csv.DictReader((tmp_path / n).open(encoding="utf-8-sig")))
        for n in ("rows.csv", "s.csv")
    )
    assert rows[-1]["end_time"].startswith("2024-05-02T00:00:31")
    said = [(t["period"], t["start_time"][:13], float(t["duration"]), t["count"]) for t in tallies]
    assert said == [
        ("recording", "2024-05-01T23", 60, "9"),
        ("day", "2024-05-01", 25, "4"),
        ("day", "2024-05-02", 35, "5"),
        ("hour", "2024-05-01T23", 25, "4"), ("hour", "2024-05-02T00", 35, "5"),
    ]  # fmt: skip
    assert len(ElementTree.parse(tmp_path / "p.svg").findall(".//{*}rect")) == 2
