"""Features turn decoded media into local descriptors, one chunk of time after another."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, Literal, Self

import numpy as np

CHUNK_S = 10.0
"""Chunks start at multiples of this, so a file can be split without changing a descriptor."""

SLICE_S = 0.5
"""Sliding windows start and end at multiples of this."""


@dataclass(frozen=True)
class FrameNeed:
    """Ask for the first frame of each period of `every_s`; no frame is given twice.

    `fit` says what `size` is: the longer side, the shorter side, both sides (the picture is
    squeezed), or the side of a square of the same area. Small pictures are enlarged to it.
    `context_s` adds frames after the chunk's end.
    """

    every_s: float
    size: int
    fit: Literal["long", "short", "square", "area"] = "area"
    color: Literal["rgb", "gray"] = "rgb"
    context_s: float = 0.0


@dataclass(frozen=True)
class SoundNeed:
    """Ask for mono sound at `rate_hz`, with up to `context_s` more on each side of the chunk."""

    rate_hz: int
    context_s: float = 0.0


@dataclass(frozen=True)
class Frames:
    """One chunk's upright frames, then its context. At least one frame is before `end_s`."""

    pixels: np.ndarray  # uint8, (n, height, width, 3) or, for gray, (n, height, width)
    times_s: np.ndarray  # each frame's own timestamp, from the start of the file
    start_s: float
    end_s: float


@dataclass(frozen=True)
class Sound:
    """One chunk's samples with their context, which is cut short at the ends of the file."""

    samples: np.ndarray  # float32, finite, at least one between start_s and end_s
    rate_hz: int
    first_sample: int  # the index of samples[0], counted from the start of the file
    start_s: float
    end_s: float


@dataclass(frozen=True)
class Descriptors:
    """Local descriptors in order of time. Those outside [start_s, end_s) are discarded."""

    values: np.ndarray  # float32, (n, length)
    times_s: np.ndarray  # (n,), from the start of the file
    positions: np.ndarray | None = None  # (n, 2): x and y as fractions of the picture

    def __len__(self) -> int:
        return len(self.values)

    def between(self, start_s: float, end_s: float) -> "Descriptors":
        """Return a view of the descriptors in the half-open interval."""
        rows = slice(*np.searchsorted(self.times_s, [start_s, end_s]))
        positions = None if self.positions is None else self.positions[rows]
        return Descriptors(self.values[rows], self.times_s[rows], positions)


@dataclass(frozen=True)
class DatasetStatistics:
    """What is known of the training files before they are decoded."""

    sample_rates_hz: tuple[int, ...] = ()  # one per file that has sound
    step_s: float | None = None  # of the score tracks, if the feature serves a frame detector


class Feature[Chunk: (Frames, Sound)](ABC):
    """Describes a chunk from that chunk alone, with no statistic of the whole file."""

    version: ClassVar[int] = 1

    keep: ClassVar[bool] = False
    """Whether descriptors are small and costly enough to be cached whole."""

    @property
    @abstractmethod
    def need(self) -> FrameNeed | SoundNeed:
        """The frames or the sound that `describe` takes."""

    @property
    def period_s(self) -> float:
        """The time between descriptors, if known. A frame detector takes no finer steps."""
        return self.need.every_s if isinstance(self.need, FrameNeed) else 0.0

    @abstractmethod
    def describe(self, chunk: Chunk) -> Descriptors | None:
        """Return the chunk's descriptors, or None if it has none (motion in a photo)."""

    def adapt(self, statistics: DatasetStatistics) -> Self:
        """Return the feature with any parameter that depends on the training files filled in."""
        return self

    def prepare(self) -> None:  # noqa: B027 - most features need nothing
        """Fetch what `describe` will load, such as weights. Called before workers start."""

    def fingerprint(self) -> str:
        """Identify whatever changes the output besides parameters and version, such as weights."""
        return ""


class TextFeature[Chunk: (Frames, Sound)](Feature[Chunk]):
    """A feature whose descriptors have length one, and lie in one space with descriptions."""

    length: ClassVar[int]
    """Of a descriptor."""

    sharpness: ClassVar[float] = 100.0
    """What turns a difference of cosines into log odds."""

    foils: ClassVar[Sequence[str]] = ("something", "nothing")
    """Descriptions of ordinary things. Media match a description only if it beats them all."""

    @abstractmethod
    def embed_texts(self, texts: Sequence[str]) -> np.ndarray:
        """Return a row of length one for each text; refuse one that would have to be cut."""


class Lookup(ABC):
    """A feature computed elsewhere: one ready vector per path. The file is never opened."""

    version: ClassVar[int] = 1

    @abstractmethod
    def vector(self, path: Path) -> np.ndarray | None:
        """Return the vector for an absolute path, or None if the feature is missing."""
