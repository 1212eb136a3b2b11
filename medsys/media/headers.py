"""Shows FFmpeg a sound file with the header that it should have had. The file is not changed."""

import io
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from medsys.media.expansion import undo_expansion
from medsys.media.iff import read_layout


@dataclass(frozen=True)
class Header:
    """How a sound file differs from what its header states. By default, it does not."""

    patches: dict[int, bytes] = field(default_factory=dict)  # the right bytes, by position
    unfinished: bool = False  # the samples' size was never written, or is out of date
    sample_bytes: int = 0
    missing_bytes: int = 0
    has_sequel: bool = False  # another whole file is appended
    time_expansion: int = 1


def check_header(path: Path) -> Header:
    """Compare the header of the file at `path`, of any format, with its content."""
    with path.open("rb") as file:
        if (layout := read_layout(file)) is None:
            return Header()
        factor, rate_patch = undo_expansion(file, layout.chunks)
    return Header(
        patches=layout.size_patch | rate_patch,
        unfinished=bool(layout.size_patch),
        sample_bytes=layout.sample_bytes,
        missing_bytes=layout.missing_bytes,
        has_sequel=any(chunk.name in (b"RIFF", b"FORM") for chunk in layout.chunks),
        time_expansion=factor,
    )


class PatchedFile(io.FileIO):
    """The file at `path`, whose `read` gives `patches` in place of the bytes at their positions."""

    def __init__(self, path: Path, patches: dict[int, bytes]) -> None:
        super().__init__(str(path))
        self._patches = patches

    def read(self, size: Any = -1) -> bytes:
        start = self.tell()
        content = bytearray(super().read(size))
        for position, patch in self._patches.items():
            for index, byte in enumerate(patch, position - start):
                if 0 <= index < len(content):
                    content[index] = byte
        return bytes(content)
