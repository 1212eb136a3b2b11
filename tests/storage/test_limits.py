"""Input past a limit is refused within a cap on memory and processor time."""

import io
import struct
import sys
import zipfile
import zlib

import pytest
from media.making import picture
from PIL import Image
from running.harness import CONFIG, run

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="other systems ignore the cap")
CAPS = {"RLIMIT_DATA": 2**30, "RLIMIT_CPU": 30}


def png_that_claims(width, height):
    Image.fromarray(picture()).save(buffer := io.BytesIO(), "PNG")
    data = bytearray(buffer.getvalue())
    data[16:24] = struct.pack(">II", width, height)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    return data


def test_huge_pictures_are_refused_and_the_rest_are_read(tmp_path):
    (tmp_path / "config.toml").write_text(CONFIG)
    (tmp_path / "huge.png").write_bytes(png_that_claims(17_000, 17_000))
    (tmp_path / "vast.png").write_bytes(png_that_claims(10**6, 10**6))
    (tmp_path / "huge.y4m").write_bytes(b"YUV4MPEG2 W16010 H16010 F25:1 C420\nFRAME\n" + bytes(99))
    Image.new("RGB", (8000, 6000), "red").save(tmp_path / "camera.jpg")
    options = ("--config", tmp_path / "config.toml", "-o", tmp_path / "out.npz", "--jobs", 1)
    status, _, messages = run("features", tmp_path, *options, limits=CAPS)
    assert status == 3
    assert messages.count("past the limit of 256 megapixels") == messages.count("skipped") == 3


def test_a_huge_file_given_as_a_config_is_not_read(tmp_path):
    with (tmp_path / "huge.toml").open("wb") as file:
        file.truncate(2**31)
    options = ("--config", tmp_path / "huge.toml", "-o", tmp_path / "model")
    status, _, messages = run("train", tmp_path, *options, limits=CAPS)
    assert status == 1
    assert "at most 1,000,000 characters" in messages


def test_huge_archives_and_tables_are_refused(tmp_path):
    with zipfile.ZipFile(tmp_path / "model", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("medsys.json", bytes(2**20))
    data = bytearray((tmp_path / "model").read_bytes())
    struct.pack_into("<I", data, data.rindex(b"PK\x01\x02") + 24, 2**31)  # the size it claims
    (tmp_path / "model").write_bytes(data)
    status, _, messages = run("inspect", tmp_path / "model", limits=CAPS)
    assert (status, "would expand to 2,048 MB" in messages) == (1, True)

    (tmp_path / "wide.csv").write_text("label" + ",x" * 10**6 + "\n1" + ",0" * 10**6)
    status, _, messages = run("fuse", "compare", tmp_path / "wide.csv", limits=CAPS)
    assert (status, "100,000 columns" in messages) == (1, True), messages
