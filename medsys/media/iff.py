"""Finds the samples in the IFF family of sound files (WAV, RF64, Wave64, AIFF) and in CAF.

Such a file is a row of chunks, each a name, a size and a body. A recorder writes the size of the
samples' chunk last, so after a flat battery it is zero, a placeholder or out of date.
"""

import os
import struct
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import BinaryIO

_MOST_CHUNKS = 1000
_TAGS = (b"ID3", b"TAG", b"APETAGEX")  # taggers append these, though they are no chunks
_SLACK_BYTES = 4096  # writers leave this much after the last chunk, to fill a sector
_PROBES = 64
_DS64_DATA_SIZE = 28  # where RF64 keeps the size that 32 bits cannot hold (EBU Tech 3306)


@dataclass(frozen=True)
class _Dialect:
    first_chunk: int
    samples_name: bytes
    size: struct.Struct
    name_bytes: int = 4
    alignment: int = 2
    counted_header_bytes: int = 0


_WAV = _Dialect(12, b"data", struct.Struct("<I"))
_DIALECTS = {
    b"RIFF": _WAV,
    b"RF64": _WAV,
    b"BW64": _WAV,
    b"RIFX": _Dialect(12, b"data", struct.Struct(">I")),
    b"FORM": _Dialect(12, b"SSND", struct.Struct(">I")),
    b"caff": _Dialect(8, b"data", struct.Struct(">Q"), alignment=1),
    b"riff": _Dialect(
        40, b"data", struct.Struct("<Q"), name_bytes=16, alignment=8, counted_header_bytes=24
    ),
}


@dataclass(frozen=True)
class Chunk:
    """A chunk's name, and the place and stated size of its body, in bytes."""

    name: bytes
    start: int
    size: int

    @property
    def end(self) -> int:
        return self.start + self.size


@dataclass(frozen=True)
class Layout:
    """What a file holds, beside what its header states."""

    chunks: list[Chunk]  # all but that of the samples
    sample_bytes: int  # as many as the file holds
    missing_bytes: int  # stated, but past the end of the file
    size_patch: dict[int, bytes]  # by position: the size as a recorder would have finished it


def read_layout(file: BinaryIO) -> Layout | None:
    """Return the layout of an open file, or None if it is of another kind or has no samples."""
    file.seek(0)
    start = file.read(_DS64_DATA_SIZE + 8)
    if (dialect := _DIALECTS.get(start[:4])) is None:
        return None
    before = []
    for samples in _chunks(file, dialect, dialect.first_chunk):
        if samples.name == dialect.samples_name:
            break
        before.append(samples)
    else:
        return None
    field, position = dialect.size, samples.start - dialect.size.size
    if before and before[0].name == b"ds64" and before[0].size >= 16:
        field, position = struct.Struct("<Q"), _DS64_DATA_SIZE
        samples = replace(samples, size=field.unpack_from(start, position)[0])

    stated, room = samples.size, file.seek(0, os.SEEK_END) - samples.start
    if stated > room and not _is_placeholder(stated):
        return Layout(before, room, stated - room, {})
    after = None
    if 0 <= stated <= room:
        # A size of 32 bits starts again from zero every 4 GiB.
        samples = replace(samples, size=room - (room - stated) % 2**32)
        [form_size] = dialect.size.unpack_from(start, 4)
        after = _trailer(file, dialect, samples, stated_end=8 + form_size)
    size = room if after is None else samples.size
    written = min(size + dialect.counted_header_bytes, 256**field.size - 1)
    patch = {position: field.pack(written)} if size != stated else {}
    return Layout(before + (after or []), size, 0, patch)


def _chunks(file: BinaryIO, dialect: _Dialect, position: int) -> Iterator[Chunk]:
    """Yield the chunks from a position on, until what follows has no name."""
    header_bytes, file_bytes = dialect.name_bytes + dialect.size.size, file.seek(0, os.SEEK_END)
    for _ in range(_MOST_CHUNKS):
        file.seek(min(position, file_bytes))
        padding = file.read(-position % dialect.alignment)
        if not any(padding):  # some writers leave it out
            position += len(padding)
        file.seek(min(position, file_bytes))
        header = file.read(header_bytes)
        if len(header) < header_bytes or not all(32 <= byte < 127 for byte in header[:4]):
            return
        [size] = dialect.size.unpack_from(header, dialect.name_bytes)
        chunk = Chunk(header[:4], position + header_bytes, size - dialect.counted_header_bytes)
        yield chunk
        position = chunk.end


def _is_placeholder(size: int) -> bool:
    """Programs that write to a pipe state the most that 31, 32, 63 or 64 bits hold, or nearly."""
    return -size % 2**31 <= 2 * _SLACK_BYTES


def _trailer(
    file: BinaryIO, dialect: _Dialect, samples: Chunk, stated_end: int
) -> list[Chunk] | None:
    """Return the chunks after the stated samples, or None if more samples follow instead."""
    chunks = list(_chunks(file, dialect, samples.end))
    # Samples can look like a chunk by chance, but not like one that ends where the file does.
    if any(0 <= stated_end - chunk.end <= 1 for chunk in chunks):
        return chunks
    file_bytes = file.seek(0, os.SEEK_END)
    chunks = [chunk for chunk in chunks if chunk.end <= file_bytes]
    if not (chunks or samples.size):
        return None
    return chunks if _is_filler(file, [samples, *chunks][-1].end, file_bytes) else None


def _is_filler(file: BinaryIO, start: int, end: int) -> bool:
    """Say whether these bytes are few, a tag, or the zeros of space that was reserved."""
    file.seek(start)
    if end - start <= _SLACK_BYTES or file.read(16).lstrip(b"\0").startswith(_TAGS):
        return True
    for position in range(start, end, max(_SLACK_BYTES, (end - start) // _PROBES)):
        file.seek(position)
        if any(file.read(_SLACK_BYTES)):
            return False
    return True
