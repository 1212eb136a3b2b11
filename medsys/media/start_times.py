"""When a recording began, by its name or its tags, and the silence that it leaves out."""

import re
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import ExifTags

from medsys.media.container import Container
from medsys.media.expansion import chunk_body
from medsys.media.iff import read_layout
from medsys.media.pictures import open_picture

NAME_TIME = re.compile(
    r"(?<!\d)((?:19|20)\d\d)[-_.]?(\d\d)[-_.]?(\d\d)[-_T .$]?(\d\d)[-_.:h]?(\d\d)[-_.:m]?(\d\d)"
    r"(?!\d)(Z(?![a-z])|\+\d\d:?\d\d(?!\d))?"  # after a minus, four digits are more often a counter
)
_AUDIOMOTH = re.compile(
    r"Recorded at (\S+) (\d\d)/(\d\d)/(\d{4}) \(UTC(?:([-+])(\d+)(?::(\d+))?)?\)"
)
_BWF_TIME = slice(320, 338)  # EBU Tech 3285
_FIRST_YEAR = 1980  # a clock that was never set says 1904 or 1970
_BLOCK_SAMPLES, _COUNT_BITS = 256, 32


class StartTime(NamedTuple):
    time: datetime
    origin: str


def from_name(name: str) -> StartTime | None:
    """Read year, month, day, hour, minute and second, in that order, anywhere in a `name`."""
    for found in NAME_TIME.finditer(name):
        if start := _parsed("{}-{}-{}T{}:{}:{}{}".format(*found.groups("")), "names"):
            return start
    return None


def from_tags(path: Path) -> StartTime | None:
    """Read the first of GUANO, AudioMoth's comment, BWF, EXIF and MP4 that the file has."""
    if picture := open_picture(path):
        with picture:
            exif = picture.getexif().get_ifd(ExifTags.IFD.Exif)
        taken = str(exif.get(ExifTags.Base.DateTimeOriginal, "")).replace(":", "-", 2)
        return _parsed(taken + exif.get(ExifTags.Base.OffsetTimeOriginal, "").strip(" :"), "EXIF")
    with path.open("rb") as file:
        chunks = (
            {chunk.name: chunk for chunk in layout.chunks} if (layout := read_layout(file)) else {}
        )
        guano, bwf = (
            chunk_body(file, chunks.get(name)).decode("latin-1") for name in (b"guan", b"bext")
        )
    with Container(path) as container:
        tags = {key.lower(): value for key, value in container.file.metadata.items()}
    stated = re.search(r"^Timestamp:(.*)", guano, re.MULTILINE)
    moth = _AUDIOMOTH.search(tags.get("comment", ""))
    candidates = {
        "GUANO": stated[1].strip("\0\r ") if stated else "",
        "AudioMoth's comment": _audiomoth_time(moth) if moth else "",
        "BWF": "{}-{}-{}T{}:{}:{}".format(*parts)
        if len(parts := re.findall(r"^\d{4}|\d\d", bwf[_BWF_TIME])) == 6
        else "",
        "QuickTime's tag": tags.get("com.apple.quicktime.creationdate", ""),
        "the container's tag": tags.get("creation_time", ""),
    }
    return next(filter(None, (_parsed(text, origin) for origin, text in candidates.items())), None)


def skipped_silences(path: Path, rate_hz: int) -> np.ndarray:
    """Return rows of a time in an AudioMoth's triggered file, and the seconds left out there.

    The recorder replaces silent blocks of 512 bytes by one, which spells their count in 32
    samples of +1 and -1, the lowest bit first, and is zero after that.
    """
    with path.open("rb") as file:
        layout = read_layout(file)
        file.seek(0)
        if not (layout and rate_hz and (b"AudioMoth" in file.read(512) or path.stem.endswith("T"))):
            return np.empty((0, 2))
    samples = np.memmap(path, "<i2", "r", shape=path.stat().st_size // 2)
    blocks = samples[: len(samples) // _BLOCK_SAMPLES * _BLOCK_SAMPLES].reshape(-1, _BLOCK_SAMPLES)
    rows = np.flatnonzero((np.abs(blocks[:, :_COUNT_BITS]) == 1).all(axis=1))
    rows = rows[~blocks[rows, _COUNT_BITS:].any(axis=1)]
    counts = (blocks[rows, :_COUNT_BITS] == 1) @ 2 ** np.arange(_COUNT_BITS)
    header_samples = len(samples) - layout.sample_bytes // 2
    places = (rows + 1) * _BLOCK_SAMPLES - header_samples
    return np.column_stack([places, (counts - 1) * _BLOCK_SAMPLES])[counts > 0] / rate_hz


def _audiomoth_time(found: re.Match[str]) -> str:
    time, day, month, year, sign, hours, minutes = found.groups("")
    return f"{year}-{month}-{day}T{time}{sign or '+'}{hours:0>2}:{minutes:0>2}"


def _parsed(text: str, origin: str) -> StartTime | None:
    with suppress(ValueError):
        if (time := datetime.fromisoformat(text)).year >= _FIRST_YEAR:
            return StartTime(time, origin)
    return None
