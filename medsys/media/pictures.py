"""Reads photos and animated pictures with Pillow."""

import struct
import warnings
from collections.abc import Iterator
from contextlib import suppress
from itertools import count
from pathlib import Path

import numpy as np
import pillow_heif
from PIL import ExifTags, Image, ImageFile, ImageOps, UnidentifiedImageError

from medsys.contracts.features import FrameNeed
from medsys.contracts.focus import Zone
from medsys.errors import MediaError
from medsys.media.geometry import MAX_PIXELS, check_size, target_size
from medsys.media.zones import Crop

pillow_heif.register_heif_opener()
Image.MAX_IMAGE_PIXELS = MAX_PIXELS

BACKDROP = 128  # the gray that shows through transparent pixels
_FORMATS = ("JPEG", "PNG", "WEBP", "GIF", "BMP", "TIFF", "HEIF", "PPM", "JPEG2000", "AVIF")
_ANIMATED_FORMATS = ("GIF", "PNG", "WEBP", "AVIF")  # other formats' further frames are pages
_JPEG_STREAMS = (".mjpeg", ".mjpg")  # they begin as a photo does, and are videos
_SMALLEST_DRAFT = (640, 640)
_DEFAULT_FRAME_MS = 100  # what browsers use when a frame has no duration


def open_picture(path: Path) -> Image.Image | None:
    """Read the header; None if the file is in no picture format."""
    if path.suffix.lower() in _JPEG_STREAMS:
        return None
    try:
        with warnings.catch_warnings(action="ignore"):
            image = Image.open(path, formats=_FORMATS)
    except UnidentifiedImageError:
        return None
    except Image.DecompressionBombError:
        raise MediaError(f"it is past the limit of {MAX_PIXELS // 10**6} megapixels") from None
    except (OSError, ValueError, EOFError) as error:
        raise MediaError(f"the picture's header is damaged ({error})") from error
    check_size(*image.size)
    return image


def is_animated(image: Image.Image) -> bool:
    return image.format in _ANIMATED_FORMATS and getattr(image, "is_animated", False)


def read_pictures(
    image: Image.Image, path: Path, problems: list[str], *, full_size: bool = False
) -> Iterator[tuple[float, float, Image.Image]]:
    """Yield the start, the end and the upright RGB picture of each frame."""
    if not is_animated(image):
        with warnings.catch_warnings(action="ignore"):
            picture = _upright_rgb(_load_still(image, path, problems, full_size))
        yield 0.0, 0.0, picture
        return
    time_ms = 0
    for index in count():
        try:
            with warnings.catch_warnings(action="ignore"):
                image.seek(index)
                picture = _upright_rgb(image)
        except Exception as error:
            if not index:
                raise
            if isinstance(error, EOFError) and index == getattr(image, "n_frames", index):
                return
            problems.append(f"the animation is damaged after {time_ms / 1000:.1f} s")
            return
        start_ms, time_ms = time_ms, time_ms + (image.info.get("duration") or _DEFAULT_FRAME_MS)
        yield start_ms / 1000, time_ms / 1000, picture


def scale_picture(picture: Image.Image, need: FrameNeed, zone: Zone | None = None) -> np.ndarray:
    if zone:
        return Crop(zone, need, *picture.size)(picture)
    size = target_size(need, picture.width / picture.height)
    scaled = picture.resize(size, Image.Resampling.BICUBIC, reducing_gap=3.0)
    return np.asarray(scaled.convert("L") if need.color == "gray" else scaled)


def _load_still(
    image: Image.Image, path: Path, problems: list[str], full_size: bool
) -> Image.Image:
    try:
        if not full_size:
            image.draft(None, _SMALLEST_DRAFT)  # a large JPEG decodes at a fraction of its size
        image.load()
        return image
    except (OSError, ValueError, EOFError, SyntaxError):
        problems.append("the picture is cut short or damaged; what could be read was used")
    before, ImageFile.LOAD_TRUNCATED_IMAGES = ImageFile.LOAD_TRUNCATED_IMAGES, True
    try:
        with Image.open(path, formats=_FORMATS) as again:
            return again.copy()
    except (OSError, ValueError, EOFError, SyntaxError) as error:
        raise MediaError(f"the picture is damaged ({error})") from error
    finally:
        ImageFile.LOAD_TRUNCATED_IMAGES = before


def _upright_rgb(image: Image.Image) -> Image.Image:
    """A picture that needs no change is not copied, since it may be very large."""
    image.load()
    with suppress(SyntaxError, ValueError, TypeError, struct.error):  # damaged metadata
        if image.getexif().get(ExifTags.Base.Orientation, 1) != 1:
            image = ImageOps.exif_transpose(image)
    if image.mode.startswith(("I", "F")):
        values = np.nan_to_num(np.asarray(image))
        # Floats carry no range of their own: 0 to 1 and 0 to 255 are both in use.
        usual = (1, 255, 65535) if image.mode == "F" else (65535,)
        white = next((top for top in usual if values.max() < 2 * top), 0) or values.max()
        image = Image.fromarray(np.rint((values * (255 / white)).clip(0, 255)).astype(np.uint8))
    if image.has_transparency_data:
        backdrop = Image.new("RGBA", image.size, (BACKDROP, BACKDROP, BACKDROP, 255))
        image = Image.alpha_composite(backdrop, image.convert("RGBA"))
    return image if image.mode == "RGB" else image.convert("RGB")
