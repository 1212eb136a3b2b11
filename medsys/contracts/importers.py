"""Importers: readers of other tools' annotation files."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from typing import ClassVar, NamedTuple


class Recording(NamedTuple):
    """A media file as the annotations name it: a path from any machine, a name or a stem."""

    name: str
    shift_s: float = 0.0  # added to an annotation's times to give times in this file


@dataclass(frozen=True)
class Annotation:
    """One label on an interval, on a point (equal times) or on a whole file (no times)."""

    place: str
    """Where to look in the annotation file, such as "line 3"."""
    recordings: tuple[Recording, ...]
    """Alternatives, of which the first that is found is used."""
    label: str | None
    """Empty if it was left unnamed; None says that no event is there."""
    times_s: tuple[float, float] | None = None
    _: KW_ONLY
    frames: tuple[int, int] | None = None
    """In place of times: the video's first and last frame, counted from 0. One frame is a point."""
    is_onset: bool = False
    """The point is where the event starts, and not its middle."""
    low_hz: float | None = None
    high_hz: float | None = None
    companions: tuple[str, ...] = ()
    """Other recordings of the scene. They get no label, and are never taken for background."""


@dataclass(frozen=True)
class Omission:
    """A part of the file that cannot be imported, and why. The rest goes on."""

    place: str
    cause: str
    recordings: tuple[Recording, ...] = ()
    """Those that it may be about, which are then never taken for background."""


class Importer(ABC):
    """Reads one tool's files. `medsys import --set` gives its parameters, as text."""

    version: ClassVar[int] = 1

    @abstractmethod
    def recognises(self, head: str) -> bool:
        """Say whether a file that begins with this text is in the format."""

    @abstractmethod
    def read(self, path: Path) -> Iterable[Annotation | Omission]:
        """Give the file's annotations, or raise MedsysError naming the file and the cause."""
