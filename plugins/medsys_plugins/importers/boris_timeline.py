"""A BORIS observation's clock, which runs on through a list of media files."""

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate
from typing import NamedTuple

from medsys.contracts.importers import Annotation, Omission, Recording
from medsys.data.cells import compose, fold_name


class Clip(NamedTuple):
    name: str
    start_s: float
    end_s: float
    companions: tuple[str, ...] = ()  # the files in the other players


class Keystroke(NamedTuple):
    time_s: float
    place: str
    behaviour: str
    actor: tuple[str, ...]  # the subject and modifiers, which a state's two ends share
    status: str  # START, STOP, POINT, or TOGGLE where the file does not say which end it is


def playlist(
    names: Sequence[str], lengths_s: Sequence[float], offset_s: float, companions: tuple[str, ...]
) -> list[Clip]:
    """Lay files end to end. The last one's length is not needed."""
    starts = list(accumulate(lengths_s[: len(names) - 1], initial=offset_s))
    clips = zip(names, starts, [*starts[1:], math.inf], strict=True)
    return [Clip(*clip, companions) for clip in clips]


def omit(clips: list[Clip], place: str, cause: str) -> Omission:
    """Leave out an event that may be in any of the observation's files."""
    names = (name for clip in clips for name in (clip.name, *clip.companions))
    return Omission(place, cause, tuple(map(Recording, names)))


def place_on(
    clips: list[Clip], place: str, behaviour: str, start_s: float, end_s: float
) -> Iterator[Annotation | Omission]:
    """Yield an event's part in each file."""
    touched = [
        clip
        for clip in clips
        if start_s < clip.end_s and (end_s > clip.start_s or end_s == start_s == clip.start_s)
    ]
    for clip in touched:
        times_s = max(start_s, clip.start_s), min(end_s, clip.end_s)
        recordings = (Recording(clip.name, -clip.start_s),)
        yield Annotation(place, recordings, behaviour, times_s, companions=clip.companions)
    if not touched:
        yield omit(clips, place, "it has no time within the observation's media")


def pair_up(keystrokes: Iterable[Keystroke], clips: list[Clip]) -> Iterator[Annotation | Omission]:
    """Yield one observation's points, and its states from start to stop."""
    running: dict[tuple[str, ...], Keystroke] = {}
    for stroke in sorted(keystrokes, key=lambda stroke: stroke.time_s):
        # A spreadsheet may have changed an export's capitals. A project's are as BORIS wrote them.
        spell = compose if stroke.status == "TOGGLE" else fold_name
        key = tuple(map(spell, (stroke.behaviour, *stroke.actor)))
        if stroke.status == "POINT":
            yield from place_on(clips, stroke.place, stroke.behaviour, stroke.time_s, stroke.time_s)
            continue
        start = running.pop(key, None)
        if start and stroke.status != "START":
            yield from place_on(clips, start.place, start.behaviour, start.time_s, stroke.time_s)
        elif stroke.status == "STOP":
            yield omit(clips, stroke.place, f"the state {stroke.behaviour!r} never starts")
        else:
            running[key] = stroke
            if start:
                yield _never_stops(start, clips)
    yield from (_never_stops(start, clips) for start in running.values())


def _never_stops(start: Keystroke, clips: list[Clip]) -> Omission:
    return omit(clips, start.place, f"the state {start.behaviour!r} never stops")
