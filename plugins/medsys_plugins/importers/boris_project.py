"""Reads a .boris project file."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, Field, FiniteFloat

from medsys.contracts.importers import Annotation, Omission, Recording
from medsys_plugins.importers.boris_timeline import Clip, Keystroke, omit, pair_up, playlist
from medsys_plugins.importers.documents import read_json


def _first_four(event: Any) -> Any:
    return event[:4] if isinstance(event, list) else event


def _only_of_media(observation: Any) -> Any:
    """Live and picture observations have other shapes, and no media to match."""
    has_none = isinstance(observation, dict) and observation.get("type", "MEDIA") != "MEDIA"
    return None if has_none else observation


class _Behaviour(BaseModel):
    code: str
    type: str = Field(pattern="(?i)state|point")


class _MediaInfo(BaseModel):
    length: dict[str, float] = {}
    media_creation_time: dict[str, float] = {}


class _Observation(BaseModel):
    file: dict[str, list[str]]
    # Time, subject, behaviour and modifiers; what follows them depends on the version.
    events: list[Annotated[tuple[FiniteFloat, str, str, str], BeforeValidator(_first_four)]]
    offset_s: FiniteFloat = Field(0, alias="time offset")
    media_info: _MediaInfo = _MediaInfo()
    media_creation_date_as_offset: bool = False

    def clips(self) -> list[Clip]:
        """Lay out the first player's files; raise KeyError with one whose time is unknown."""
        names, lengths = self.file.get("1", []), self.media_info.length
        others = tuple(n for player, files in self.file.items() if player != "1" for n in files)
        if self.media_creation_date_as_offset:
            starts = {n: self.media_info.media_creation_time[n] + self.offset_s for n in names}
            return [Clip(n, starts[n], starts[n] + lengths[n], others) for n in names]
        if not names:
            return []
        return playlist(names, [lengths[n] for n in names[:-1]], self.offset_s, others)


class _Project(BaseModel):
    behaviors_conf: dict[str, _Behaviour]
    observations: dict[str, Annotated[_Observation | None, BeforeValidator(_only_of_media)]]


def read_project(path: Path) -> Iterator[Annotation | Omission]:
    project: _Project = read_json(path, _Project, "a BORIS project")
    statuses = {
        behaviour.code: "TOGGLE" if "state" in behaviour.type.lower() else "POINT"
        for behaviour in project.behaviors_conf.values()
    }
    for name, observation in project.observations.items():
        place = f"observation {name!r}"
        if observation is None:
            yield Omission(place, "it is not an observation of video or sound")
            continue
        try:
            clips = observation.clips()
        except KeyError as file:
            cause = f"the project does not record when {file} starts or ends"
            names = (name for files in observation.file.values() for name in files)
            yield Omission(place, cause, tuple(map(Recording, names)))
            continue
        keystrokes = []
        for time_s, subject, code, modifiers in observation.events:
            at = f"{place} at {time_s} s"
            if code in statuses:
                keystrokes.append(Keystroke(time_s, at, code, (subject, modifiers), statuses[code]))
            else:
                yield omit(clips, at, f"{code!r} is not in the ethogram")
        yield from pair_up(keystrokes, clips)
