"""Places annotations in their media, as the rows of a manifest."""

import logging
import math
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

from medsys.contracts.importers import Annotation, Omission, Recording
from medsys.data.cells import compose
from medsys.data.media_names import MediaNames
from medsys.errors import MediaError, MedsysError
from medsys.media import timing

_DECIMALS = 6

log = logging.getLogger(__name__)


class Row(NamedTuple):
    """A row of a manifest."""

    path: Path
    label: str  # empty for background
    times_s: tuple[float, ...] = ()  # start and end, or empty for the whole file
    low_hz: float | None = None
    high_hz: float | None = None


class _UnusableError(Exception):
    """An annotation is left out; the message is the cause."""


class Placer:
    """Gathers the rows of annotation files, and what is known of the media that have none.

    Args:
        media: The files that the annotations may be about.
        label: The event of annotations that have no name.
        point_s: How long a point becomes.
    """

    def __init__(self, media: MediaNames, label: str, point_s: float) -> None:
        self._media, self._label, self._point_s = media, label, point_s
        self._rows: set[Row] = set()
        self._with_events: set[Path] = set()  # whether or not their annotations could be used
        self._named: set[Path] = set()
        self._find, self._closest = cache(media.find), cache(media.closest)
        self._declared_s = cache(timing.declared_duration_s)
        self._decoded_s = cache(timing.decoded_duration_s)
        self._frame_bounds_s = cache(timing.frame_bounds_s)

    def add(self, source: Path, entries: Iterable[Annotation | Omission]) -> list[str]:
        """Place the `entries` of the file `source`; return a message per cause of leaving out."""
        left_out: dict[str, list[str]] = defaultdict(list)
        names: dict[Path, dict[str, None]] = defaultdict(dict)
        for entry in entries:
            self._note_recordings(source, entry)
            if isinstance(entry, Omission):
                left_out[entry.cause].append(entry.place)
                continue
            try:
                file, recording = self._locate(source, entry)
                names[file][recording.name] = None
                self._rows.add(self._place(source, entry, file, recording.shift_s))
            except _UnusableError as cause:
                left_out[str(cause)].append(entry.place)
        for file, (first, *others) in names.items():
            for other in others:
                log.warning("%s: both %r and %r are taken as %s", source, first, other, file)
        return [
            f"{source}, {first}{f' and {len(more)} more' if more else ''}: left out: {cause}"
            for cause, (first, *more) in left_out.items()
        ]

    def rows(self) -> set[Row]:
        """Return the rows. An empty track makes no background of a file that another labels."""
        return self._rows - {Row(file, "") for file in self._with_events}

    def unannotated(self) -> list[Path]:
        """Return the media that no annotation names, and that are no converted copy of one."""
        stems = {file.with_suffix("") for file in self._named}
        return [file for file in self._media.files if file.with_suffix("") not in stems]

    def _note_recordings(self, source: Path, entry: Annotation | Omission) -> None:
        names = [recording.name for recording in entry.recordings]
        is_background = False
        if isinstance(entry, Annotation):
            names += entry.companions
            is_background = entry.label is None
        files = {file for name in names for file in self._closest(name, source)}
        self._named |= files
        if not is_background:
            self._with_events |= files

    def _locate(self, source: Path, annotation: Annotation) -> tuple[Path, Recording]:
        for recording in annotation.recordings:
            if file := self._find(recording.name, source):
                return file, recording
        raise _UnusableError(f"no media file matches {annotation.recordings[0].name!r}")

    def _place(self, source: Path, annotation: Annotation, file: Path, shift_s: float) -> Row:
        event = "" if annotation.label is None else compose(annotation.label.strip() or self._label)
        if not event and annotation.label is not None:  # an empty label would mean background
            raise _UnusableError("it has no label, which --label can give")
        low_hz, high_hz = annotation.low_hz, annotation.high_hz
        if not 0 <= (low_hz or 0) <= (high_hz or low_hz or 0) < math.inf:
            cause = f"a band cannot run from {low_hz} to {high_hz} Hz"
            raise MedsysError(f"{source}, {annotation.place}: {cause}")
        times_s = (
            self._time_frames(file, *annotation.frames) if annotation.frames else annotation.times_s
        )
        if times_s is None:
            return Row(file, event, (), low_hz, high_hz)
        start_s, end_s = (float(time_s + shift_s) for time_s in times_s)
        if not -math.inf < start_s <= end_s < math.inf:
            cause = f"an interval cannot run from {start_s} to {end_s} s"
            raise MedsysError(f"{source}, {annotation.place}: {cause}")
        if end_s < 0 or start_s < end_s == 0:
            raise _UnusableError("it ends before its recording starts")
        self._check_within(file, start_s)
        if end_s - start_s < 10**-_DECIMALS:
            start_s -= 0 if annotation.is_onset else self._point_s / 2
            end_s = start_s + self._point_s
        times_s = round(max(0.0, start_s), _DECIMALS), round(end_s, _DECIMALS)
        return Row(file, event, times_s, low_hz, high_hz)

    def _check_within(self, file: Path, start_s: float) -> None:
        with suppress(MediaError):  # the command that decodes the file names it, with the cause
            declared_s = self._declared_s(file)
            # A header may state too little, so only decoding can condemn an annotation.
            if declared_s is not None and start_s > declared_s:
                length_s = max(declared_s, self._decoded_s(file))
                if start_s > length_s:
                    raise _UnusableError(f"it lies past the end of {file.name}, at {length_s:g} s")

    def _time_frames(self, file: Path, first: int, last: int) -> tuple[float, float]:
        try:
            bounds_s = self._frame_bounds_s(file)
        except MediaError as error:
            raise _UnusableError(f"the frames of {file.name} cannot be timed: {error}") from None
        if last + 1 >= len(bounds_s):
            raise _UnusableError(f"it lies past the {len(bounds_s) - 1} frames of {file.name}")
        return bounds_s[first], bounds_s[last + 1 if last > first else first]
