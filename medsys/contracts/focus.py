"""Where to look and listen: a part of the picture, a channel, and a range of frequencies."""

import zlib
from base64 import b64decode, b64encode
from dataclasses import dataclass

import numpy as np

MASK_SIDE = 128


@dataclass(frozen=True)
class Zone:
    """A rectangle of the upright picture, in pixels or, if no value is above 1, in shares."""

    left: float
    top: float
    width: float
    height: float
    mask: str = ""
    """Which parts of the rectangle count, as `pack_mask` gives them; by default, all."""

    def shares(self, width: float, height: float) -> np.ndarray:
        """Return left, top, right and bottom as shares of a picture of `width` by `height`."""
        corners = np.array([self.left, self.top, self.left + self.width, self.top + self.height])
        in_pixels = max(self.left, self.top, self.width, self.height) > 1
        return corners / ([width, height] * 2 if in_pixels else 1)

    @staticmethod
    def pack_mask(inside: np.ndarray) -> str:
        """Return a mask of MASK_SIDE squared as text, which can be compared and stored."""
        return b64encode(zlib.compress(np.packbits(inside).tobytes())).decode()

    def unpack_mask(self) -> np.ndarray:
        packed = zlib.decompressobj().decompress(b64decode(self.mask), MASK_SIDE**2 // 8)
        return np.unpackbits(np.frombuffer(packed, np.uint8)).reshape(MASK_SIDE, MASK_SIDE)


@dataclass(frozen=True)
class Focus:
    """What features get of any media. By default, everything."""

    zone: Zone | None = None
    channel: int | None = None
    """Counted from 1. Without it, the channels are mixed."""
    band_hz: tuple[float, float] | None = None

    def __bool__(self) -> bool:
        return bool(self.zone or self.channel or self.band_hz)


EVERYTHING = Focus()
