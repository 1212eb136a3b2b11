"""Reads the time expansion of a bat detector's WAV file, which stores its sound slowed down."""

import re
import struct
from typing import BinaryIO

from medsys.media.iff import Chunk

_FASTEST_RATE_HZ = 1_000_000  # of any detector
_LONGEST_METADATA_BYTES = 2**20
_RATES = struct.Struct("<II")  # samples and bytes a second
_RATES_OFFSET = 4  # in the chunk "fmt "
_WAMD_FIELD = struct.Struct("<HI")  # its number and its size
_WAMD_TIME_EXPANSION = 0x0F


def undo_expansion(file: BinaryIO, chunks: list[Chunk]) -> tuple[int, dict[int, bytes]]:
    """Return the factor, and by position the bytes that give the header the recording's own rate.

    The factor is GUANO's field `TE`, or else that of Wildlife Acoustics' older metadata, WAMD.
    """
    bodies = {chunk.name: chunk for chunk in chunks}
    guano, wamd, form = (chunk_body(file, bodies.get(name)) for name in (b"guan", b"wamd", b"fmt "))
    factor = _guano_factor(guano) or _wamd_factor(wamd)
    if factor < 2 or len(form) < _RATES_OFFSET + _RATES.size:
        return 1, {}
    rate_hz, byte_rate = (factor * rate for rate in _RATES.unpack_from(form, _RATES_OFFSET))
    # An editor that restores the rate may well keep the metadata.
    if rate_hz > _FASTEST_RATE_HZ or byte_rate >= 2**32:
        return 1, {}
    return factor, {bodies[b"fmt "].start + _RATES_OFFSET: _RATES.pack(rate_hz, byte_rate)}


def chunk_body(file: BinaryIO, chunk: Chunk | None) -> bytes:
    if chunk is None:
        return b""
    file.seek(chunk.start)
    return file.read(min(max(chunk.size, 0), _LONGEST_METADATA_BYTES))


def _guano_factor(text: bytes) -> int:
    field = re.search(rb"^[ \t]*TE[ \t]*:[ \t]*(\d{1,4})(\.0*)?[\s\0]*$", text, re.MULTILINE)
    return int(field[1]) if field else 0


def _wamd_factor(fields: bytes) -> int:
    position = 0
    while position + _WAMD_FIELD.size <= len(fields):
        number, size = _WAMD_FIELD.unpack_from(fields, position)
        position += _WAMD_FIELD.size
        if number == _WAMD_TIME_EXPANSION:
            return int.from_bytes(fields[position : position + 2], "little")
        position += size
    return 0
