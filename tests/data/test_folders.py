"""No file in a folder is passed over in silence."""

import logging

import pytest

from medsys.data.dataset import load_dataset
from medsys.data.folders import find_media


@pytest.fixture
def fill(tmp_path, caplog):
    caplog.set_level(logging.WARNING, "medsys")

    def fill(*names):
        for name in names:
            (tmp_path / name).parent.mkdir(exist_ok=True)
            (tmp_path / name).touch()

    return fill


def test_unknown_files_are_counted_by_ending_in_one_line(tmp_path, fill, caplog):
    fill("owl/a.wav", "owl/b.zc", "owl/c.ZC", "dog/d.zc", "dog/e.cr2", "dog/F00001", "dog/g.wav")
    assert len(find_media([tmp_path, tmp_path / "owl"])) == 2
    assert len(load_dataset(tmp_path).items) == 2
    line = "passed over, as not known to be media: 3 .zc, 1 .cr2, 1 with no ending"
    assert caplog.messages == [line, line]


def test_sidecars_hidden_files_and_named_files_are_not_counted(tmp_path, fill, caplog):
    fill("a.wav", "a.Table.1.selections.txt", "CONFIG.TXT", "a.xmp", "Thumbs.db", "LICENSE")
    fill(".DS_Store", "__MACOSX/a.bin", "events.medsys", "named.bin")
    found = find_media([tmp_path, tmp_path / "named.bin"])
    assert ([path.name for path in found], caplog.messages) == (["a.wav", "named.bin"], [])


def test_a_look_ahead_says_nothing(tmp_path, fill, caplog):
    fill("a.zc")
    assert (find_media([tmp_path], quiet=True), caplog.messages) == ([], [])


def test_many_endings_still_make_a_short_line(tmp_path, fill, caplog):
    fill(*(f"part.{number:03}" for number in range(100)))
    find_media([tmp_path])
    assert caplog.messages[0].endswith("1 .009, 90 with other endings")


def test_raw_streams_and_recorders_own_formats_are_media(tmp_path, fill):
    fill("a.264", "b.265", "c.W4V", "d.wac")
    assert len(find_media([tmp_path])) == 4
