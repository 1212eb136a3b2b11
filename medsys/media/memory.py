"""Media that a program holds as arrays. It is written out losslessly, and read like any file."""

import hashlib
import math
import os
import secrets
from collections.abc import Iterable
from dataclasses import KW_ONLY, dataclass
from fractions import Fraction
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from medsys.errors import UsageError
from medsys.storage.files import as_path

_MOST_CHANNELS = 64
_LEAST_PICTURE_SIDE = 8  # a narrower array is more likely sound


class InMemory:
    """What `Audio`, `Video` and `Picture` share."""

    name: str
    ending: ClassVar[str]

    @property
    def duration_s(self) -> float:
        """How long it lasts."""
        return 0.0

    def write_in(self, folder: Path) -> Path:
        """Write it to a new file of `folder`, and return that file."""
        self._write(path := folder / f"{secrets.token_hex(8)}{self.ending}")
        return path

    def _write(self, path: Path) -> None:
        raise NotImplementedError

    def _name_by_content(self, array: np.ndarray, *facts: object) -> None:
        if not self.name:
            digest = hashlib.sha256(repr((array.shape, facts)).encode())
            digest.update(array.data)
            self.name = f"{type(self).__name__.lower()}-{digest.hexdigest()[:12]}"

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.name!r}, {self.duration_s:g} s)"


@dataclass(eq=False, repr=False)
class Audio(InMemory):
    """Sound, which goes wherever a file's path does.

    Args:
        samples: (samples,), or with channels along the shorter of two axes. Floats lie from -1
            to 1, and integers of 8, 16 or 32 bits fill their type's range.
        rate_hz: Samples a second.
        name: What results call it. By default, a hash of its content.

    Raises:
        UsageError: The array has another shape or type, or the rate is no positive whole number.

    Examples:
        >>> medsys.Audio(np.zeros((2, 24000)), rate_hz=16000, name="hush")
        Audio('hush', 1.5 s)
    """

    samples: np.ndarray
    rate_hz: int
    _: KW_ONLY
    name: str = ""

    ending: ClassVar[str] = ".wav"

    def __post_init__(self) -> None:
        samples = np.asarray(self.samples)
        if samples.ndim not in (1, 2) or not samples.size or _channels(samples) > _MOST_CHANNELS:
            raise UsageError(f"Audio takes (samples,) or (samples, channels), not {samples.shape}")
        if not (_is_positive(self.rate_hz) and self.rate_hz == int(self.rate_hz) < 2**31):
            raise UsageError(f"rate_hz must be a whole number above 0, not {self.rate_hz!r}")
        if samples.dtype.kind in "iu" and samples.itemsize <= 4:
            half = 2.0 ** (8 * samples.itemsize - 1)
            samples = samples.astype(np.float32) / half - (samples.dtype.kind == "u")
        elif samples.dtype.kind != "f":
            raise UsageError(f"samples of {samples.dtype} have no known scale; give floats")
        samples = samples.T if len(samples) < samples.shape[-1] else samples
        self.samples, self.rate_hz = np.ascontiguousarray(samples, np.float32), int(self.rate_hz)
        self._name_by_content(self.samples, self.rate_hz)

    @property
    def duration_s(self) -> float:
        """How long it lasts."""
        return len(self.samples) / self.rate_hz

    def _write(self, path: Path) -> None:
        from scipy.io import wavfile

        wavfile.write(path, self.rate_hz, self.samples)


@dataclass(eq=False, repr=False)
class Video(InMemory):
    """Frames at an even rate, which go wherever a file's path does.

    Args:
        frames: (frames, height, width) in grey, or with a last axis of red, green and blue. They
            are bytes, or floats from 0 to 1. OpenCV's frames need `[..., ::-1]`.
        fps: Frames a second.
        audio: Sound that starts with the first frame.
        name: What results call it. By default, a hash of its content.

    Raises:
        UsageError: The array has another shape or range, or the rate is not above 0.

    Examples:
        >>> medsys.Video(np.zeros((50, 48, 64, 3), np.uint8), fps=25, name="dark")
        Video('dark', 2 s)
    """

    frames: np.ndarray
    fps: float
    _: KW_ONLY
    audio: Audio | None = None
    name: str = ""

    ending: ClassVar[str] = ".mov"

    def __post_init__(self) -> None:
        if not _is_positive(self.fps):
            raise UsageError(f"fps must be above 0, not {self.fps!r}")
        if not isinstance(self.audio, Audio | None):
            raise UsageError("a Video's audio must be a medsys.Audio")
        try:
            frames = np.asarray(self.frames)
        except ValueError:
            raise UsageError("a Video's frames must all have one size") from None
        self.frames = _pixels(frames, "Video takes (frames, height, width, 3)", leading=1)
        self._name_by_content(self.frames, self.fps, self.audio and self.audio.name)

    @property
    def duration_s(self) -> float:
        """How long it lasts."""
        return len(self.frames) / self.fps

    def _write(self, path: Path) -> None:
        import av

        rate = Fraction(float(self.fps)).limit_denominator(1001)
        with av.open(str(path), "w") as file:
            video: Any = file.add_stream("rawvideo", rate=rate)
            video.height, video.width, video.pix_fmt = *self.frames.shape[1:3], "rgb24"
            if self.audio:
                samples = self.audio.samples.reshape(len(self.audio.samples), -1)
                layout, rate_hz = f"{samples.shape[1]}c", self.audio.rate_hz
                track: Any = file.add_stream("pcm_f32le", rate=rate_hz, layout=layout)
                sound = av.AudioFrame.from_ndarray(samples.reshape(1, -1), "flt", layout)
                sound.sample_rate, sound.pts = rate_hz, 0
                file.mux(track.encode(sound))
            for pixels in self.frames:
                colours = {(): "gray", (3,): "rgb24", (4,): "rgba"}[pixels.shape[2:]]
                file.mux(video.encode(av.VideoFrame.from_ndarray(pixels, colours)))


@dataclass(eq=False, repr=False)
class Picture(InMemory):
    """A photo with a name. A bare array or a Pillow image serves too.

    Args:
        pixels: (height, width) in grey, or with a last axis of red, green, blue and perhaps
            opacity. They are bytes, or floats from 0 to 1.
        name: What results call it. By default, a hash of its content.

    Raises:
        UsageError: The array has another shape or range.

    Examples:
        >>> medsys.Picture(np.ones((48, 64, 3)), name="white").pixels.max()
        np.uint8(255)
    """

    pixels: np.ndarray
    _: KW_ONLY
    name: str = ""

    ending: ClassVar[str] = ".png"

    def __post_init__(self) -> None:
        pixels: Any = self.pixels
        expected = (
            "a picture is (height, width, 3), sound needs medsys.Audio(samples, rate_hz=...), and "
            "video medsys.Video(frames, fps=...)"
        )
        array = np.asarray(pixels.convert("RGBA") if _is_image(pixels) else pixels)
        self.pixels = _pixels(array, expected, leading=0)
        self._name_by_content(self.pixels)

    def _write(self, path: Path) -> None:
        from PIL import Image

        Image.fromarray(self.pixels).save(path, compress_level=0)


def is_in_memory(media: object) -> bool:
    """Say whether it is media itself, and neither a path nor an array of several."""
    is_array = isinstance(media, np.ndarray) and media.dtype.kind in "biuf"
    return is_array or isinstance(media, InMemory) or _is_image(media)


def name_each(named: Iterable[Any]) -> tuple[list[Path], dict[Path, InMemory]]:
    """Return a path for each path or piece of media, and the media that some of them stand for.

    Pieces that would share a name gain a number, so that each keeps its own rows.
    """
    paths, in_memory, given, counts = [], {}, dict[int, Path](), dict[Path, int]()
    for one in list(named):  # the list keeps each object, and so its id, alive
        if isinstance(one, str | os.PathLike):
            paths.append(as_path(one))
            continue
        if not is_in_memory(one):
            kind = type(one).__name__
            raise UsageError(f"media is a path, an Audio, a Video or a picture's array, not {kind}")
        if id(one) not in given:
            media = one if isinstance(one, InMemory) else Picture(one)
            name = Path(media.name)
            counts[name] = counts.get(name, 0) + 1
            given[id(one)] = Path(f"{name} ({counts[name]})") if counts[name] > 1 else name
            in_memory[given[id(one)]] = media
        paths.append(given[id(one)])
    return paths, in_memory


def _is_image(media: object) -> bool:
    return type(media).__module__.startswith("PIL.")


def _is_positive(value: Any) -> bool:
    return isinstance(value, int | float | Fraction | np.number) and bool(0 < value < math.inf)


def _channels(samples: np.ndarray) -> int:
    return samples.size // max(samples.shape)


def _pixels(array: np.ndarray, expected: str, leading: int) -> np.ndarray:
    """Return bytes, from an array with so many `leading` axes before those of a picture."""
    sides, colours = array.shape[leading : leading + 2], array.shape[leading + 2 :]
    if len(sides) < 2 or min(sides) < _LEAST_PICTURE_SIDE or colours not in [(), (1,), (3,), (4,)]:
        raise UsageError(f"{expected}; this array is {array.shape}")
    highest = 1 if array.dtype.kind in "fb" else 255
    if not (
        array.size and array.dtype.kind in "biuf" and 0 <= array.min() <= array.max() <= highest
    ):
        raise UsageError("pixels are integers from 0 to 255, or floats from 0 to 1")
    array = array[..., 0] if colours == (1,) else array
    return np.ascontiguousarray(array if highest == 255 else np.rint(array * 255.0), np.uint8)
