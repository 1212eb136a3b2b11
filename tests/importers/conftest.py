from pathlib import Path

import pytest

from medsys.data.annotations import import_annotations


@pytest.fixture
def samples():
    return Path(__file__).parent / "samples"


@pytest.fixture
def media(tmp_path):
    folder = tmp_path / "media"
    folder.mkdir()
    for name in ("dawn.wav", "dusk.wav", "my talk.wav", "cam1.mp4", "cam2.mp4", "side.mp4"):
        (folder / name).touch()
    for name in ("a.jpg", "b.jpg", "c.jpg"):
        (folder / name).touch()
    return folder


@pytest.fixture
def write(tmp_path):
    def write(name, text=""):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
        return path

    return write


@pytest.fixture
def read(media):
    """Import a file, and give its rows as (path under the media folder, label, *times)."""

    def read(source, **options):
        rows = import_annotations(source, media, **options).rows
        return [(row.path.relative_to(media).as_posix(), row.label, *row.times_s) for row in rows]

    return read
