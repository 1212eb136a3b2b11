"""Crops pictures to a zone before they are scaled, and reads a zone from a mask picture."""

from pathlib import Path

import numpy as np
from PIL import Image

from medsys.contracts.features import FrameNeed
from medsys.contracts.focus import MASK_SIDE, Zone
from medsys.errors import MediaError
from medsys.media.geometry import target_size

_MASKED = (128, 128, 128)
_OVERHANG = 1.02  # a zone may reach this far, as one drawn by hand does


class Crop:
    """One zone of upright pictures that are shown `width` by `height`, as a need asks for it."""

    def __init__(self, zone: Zone, need: FrameNeed, width: float, height: float) -> None:
        shares = zone.shares(width, height)
        if shares.max() > _OVERHANG or shares[:2].max() >= 1:
            raise MediaError(f"the zone does not fit in its picture of {width:.0f} x {height:.0f}")
        self._shares, self._gray = shares.clip(max=1), need.color == "gray"
        across, down = (self._shares[2:] - self._shares[:2]) * [width, height]
        self._size = target_size(need, across / down)
        self.scale = min(1.0, max(self._size[0] / across, self._size[1] / down))
        """By how much the whole picture can shrink first, with no loss to the zone."""
        self._outside = None
        if zone.mask:
            self._outside = Image.fromarray(255 * (1 - zone.unpack_mask())).resize(self._size)

    def __call__(self, picture: Image.Image) -> np.ndarray:
        left, top, right, bottom = (self._shares * (picture.size * 2)).round().astype(int).tolist()
        # Cropping first keeps the scaling filter from reaching past the zone's edge.
        part = picture.crop((left, top, max(right, left + 1), max(bottom, top + 1)))
        part = part.resize(self._size, Image.Resampling.BICUBIC, reducing_gap=3.0)
        if self._outside:
            part.paste(_MASKED[0] if part.mode == "L" else _MASKED, mask=self._outside)
        return np.asarray(part.convert("L") if self._gray else part)


def read_mask(path: Path) -> Zone:
    """Return the zone that is white in a picture; black and transparent parts are left out."""
    with Image.open(path) as picture:
        gray, alpha = picture.convert("LA").split()
    inside = Image.fromarray((np.asarray(gray) > 127) & (np.asarray(alpha) > 127))
    if not (box := inside.getbbox()):
        raise MediaError("it has no white, which marks where to look")
    left, top, right, bottom = (np.array(box) / (inside.size * 2)).tolist()
    mask = np.asarray(inside.crop(box).resize((MASK_SIDE, MASK_SIDE)))
    return Zone(left, top, right - left, bottom - top, "" if mask.all() else Zone.pack_mask(mask))
