"""Turns decoded video frames into upright pixels of the size and colour that a need asks for."""

import math

import av
import numpy as np
from av.video.reformatter import VideoReformatter
from PIL import Image

from medsys.contracts.features import FrameNeed
from medsys.contracts.focus import Zone
from medsys.media.geometry import check_size, target_size
from medsys.media.pictures import BACKDROP
from medsys.media.zones import Crop

_PQ, _HLG = 16, 18  # transfer characteristics in ITU-T H.273
_BT2020_TO_BT709 = np.array(
    [[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]], np.float32
)
_LUMA = np.array([0.299, 0.587, 0.114], np.float32)


class FrameScaler:
    """Gives every frame the size and the orientation that suit the first."""

    def __init__(
        self, need: FrameNeed, first: av.VideoFrame, pixel_aspect: float, zone: Zone | None = None
    ) -> None:
        check_size(first.width, first.height)
        self._need = need
        self._reformatter = VideoReformatter()
        self._mirrored, degrees = _orientation(first)
        self._quarter_turns = round(degrees / 90)
        self._tilt_degrees = degrees - 90 * self._quarter_turns
        aspect = first.width * pixel_aspect / first.height
        sideways = self._quarter_turns % 2
        width, height = target_size(need, 1 / aspect if sideways else aspect)
        self._crop = None
        if zone:
            shown = (first.width * pixel_aspect, first.height)[:: -1 if sideways else 1]
            self._crop = Crop(zone, need, shown[0], shown[1])
            width, height = (math.ceil(side * self._crop.scale) for side in shown)
        self._size = (height, width) if sideways else (width, height)
        self._interpolation = "AREA" if self._size[0] <= first.width else "BICUBIC"
        self._has_alpha = first.format.name == "pal8" or any(
            component.is_alpha for component in first.format.components
        )

    def __call__(self, frame: av.VideoFrame) -> np.ndarray:
        gray = self._need.color == "gray"
        if frame.color_trc in (_PQ, _HLG) or self._has_alpha:
            rgba = self._convert(frame, "rgba64le") / np.float32(65535)
            rgb, alpha = rgba[..., :3], rgba[..., 3:]
            if frame.color_trc in (_PQ, _HLG):
                rgb = _tone_map(rgb, frame.color_trc)
            rgb = 255 * rgb * alpha + BACKDROP * (1 - alpha)
            pixels = np.rint(rgb @ _LUMA if gray else rgb).astype(np.uint8)
        else:
            pixels = self._convert(frame, "gray" if gray else "rgb24")
        pixels = np.rot90(pixels[:, ::-1] if self._mirrored else pixels, self._quarter_turns).copy()
        if abs(self._tilt_degrees) >= 1:
            tilted = Image.fromarray(pixels).rotate(self._tilt_degrees, Image.Resampling.BILINEAR)
            pixels = np.asarray(tilted)
        return self._crop(Image.fromarray(pixels)) if self._crop else pixels

    def _convert(self, frame: av.VideoFrame, pixel_format: str) -> np.ndarray:
        return self._reformatter.reformat(
            frame,
            *self._size,
            pixel_format,
            interpolation=self._interpolation,
            dst_color_range="JPEG",
            threads=1,
        ).to_ndarray()


def _orientation(frame: av.VideoFrame) -> tuple[bool, float]:
    """Return whether to mirror left and right, and then how far to turn anticlockwise."""
    matrix = frame.side_data.get("DISPLAYMATRIX")
    if matrix is None:
        return False, 0.0
    (a, b, _), (c, d, _), _ = np.frombuffer(bytes(matrix), np.int32).reshape(3, 3).tolist()
    # The matrix takes the stored point (x, y) to (ax + cy, bx + dy), with y pointing down.
    return a * d < b * c, math.degrees(math.atan2(c, d))


def _tone_map(signal: np.ndarray, transfer: int) -> np.ndarray:
    """Map HDR to ordinary colours, with the reference white of ITU-R BT.2408 near white."""
    if transfer == _PQ:
        root = signal ** (1 / 78.84375)
        light = (np.maximum(root - 0.8359375, 0) / (18.8515625 - 18.6875 * root)) ** (16384 / 2610)
        light *= 10000 / 203
    else:
        upper = (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12
        light = np.where(signal <= 0.5, signal**2 / 3, upper) / 0.265
    light = np.maximum(light @ _BT2020_TO_BT709.T, 0)
    knee = 0.8  # highlights above it are rolled off instead of clipped
    light = np.minimum(light, knee) + (1 - knee) * np.tanh((light - knee).clip(0) / (1 - knee))
    return light ** (1 / 2.2)
