import base64
import logging
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain
from pathlib import Path, PurePosixPath
from typing import Annotated, Any, Self
from urllib.parse import unquote

from pydantic import (
    BaseModel,
    BeforeValidator,
    Field,
    TypeAdapter,
    ValidationError,
    model_validator,
)

from medsys.contracts.importers import Annotation, Importer, Omission, Recording
from medsys.contracts.parameters import Positive
from medsys.data.columns import squeeze
from medsys.errors import MedsysError
from medsys.storage.kinds import MEDIA_SUFFIXES
from medsys_plugins.importers.documents import read_json

_DEFAULT_FRAME_RATE = 24  # that of Label Studio's Video tag, whatever the video's own

log = logging.getLogger(__name__)


class _Frames(BaseModel):
    start: float
    end: float


class _Value(BaseModel):
    start: float | None = None
    end: float | None = None
    ranges: list[_Frames] = []
    labels: list[str] = []
    timelinelabels: list[str] = []
    rectanglelabels: list[str] = []
    polygonlabels: list[str] = []
    ellipselabels: list[str] = []
    keypointlabels: list[str] = []
    brushlabels: list[str] = []
    bitmasklabels: list[str] = []
    vectorlabels: list[str] = []
    choices: list[str] = []
    taxonomy: list[Annotated[list[str], Field(min_length=1)]] = []
    text: Any = None

    @model_validator(mode="after")
    def _has_both_ends(self) -> Self:
        if (self.start is None) != (self.end is None):
            raise ValueError("a region needs both a start and an end")
        return self

    def region_labels(self) -> list[str]:
        return [label for kind in _REGION_KINDS for label in getattr(self, kind)]


_REGION_KINDS = [name for name in _Value.model_fields if name.endswith("labels")]


class _Result(BaseModel):
    type: str
    id: str | int | None = None
    from_name: str = ""
    to_name: str = ""
    value: _Value = _Value()


class _Submission(BaseModel):
    result: list[_Result]
    was_cancelled: bool = False
    ground_truth: bool = False
    updated_at: str | None = None


class _Task(BaseModel):
    id: int | str | None = None
    data: dict[str, Any]
    annotations: list[_Submission] = []


_Export = Annotated[list[_Task], BeforeValidator(lambda t: [t] if isinstance(t, dict) else t)]


@dataclass
class LabelStudioImporter(Importer):
    """Label Studio's JSON export. `control` picks one control tag by its name."""

    control: str | None = None
    frame_rate: Positive | None = None

    def recognises(self, head: str) -> bool:
        keys = r'"(annotations|annotation_id|from_name)"\s*:'
        return head.lstrip().startswith(("[", "{")) and bool(re.search(keys, head))

    def read(self, path: Path) -> Iterator[Annotation | Omission]:
        tasks: list[_Task] = read_json(path, _Export, "Label Studio's JSON (not JSON-MIN) export")
        notices = set()
        for number, task in enumerate(tasks, 1):
            submitted = [entry for entry in task.annotations if not entry.was_cancelled]
            if not submitted:
                continue
            *others, chosen = sorted(submitted, key=lambda s: (s.ground_truth, s.updated_at or ""))
            if others and not chosen.ground_truth:
                notices.add("where a task has several annotations, the latest is used")
            place, rate = f"task {task.id or number}", self.frame_rate
            has_frames = any(result.value.ranges for result in chosen.result)
            if has_frames and not (rate := rate or _stated_frame_rate(path, place, task)):
                notices.add(
                    f"the export has no frame rate, so Label Studio's {_DEFAULT_FRAME_RATE} is "
                    "used; if the Video tag sets frameRate, give it with --set frame_rate=N"
                )
            yield from self._read_results(
                path, place, task, chosen.result, rate or _DEFAULT_FRAME_RATE
            )
        for notice in sorted(notices):
            log.warning("%s: %s", path, notice)

    def _read_results(
        self, path: Path, place: str, task: _Task, results: list[_Result], rate: float
    ) -> Iterator[Annotation | Omission]:
        names = {key: _file_name(url) for key, url in task.data.items() if isinstance(url, str)}
        media = {
            k: n for k, n in names.items() if PurePosixPath(n).suffix.lower() in MEDIA_SUFFIXES
        }
        if not media:
            yield Omission(place, "it names no media file")
            return
        if not results:  # looked at, with nothing to mark
            yield from (Annotation(place, _recordings(name), None) for name in media.values())
        results = [result for result in results if self.control in (None, result.from_name)]
        labelled = {result.id for result in results if result.value.region_labels()} - {None}
        every_file = tuple(chain(*map(_recordings, media.values())))
        for result in results:
            value = result.value
            if result.type == "videorectangle":
                yield Omission(place, "tracked boxes are not read", every_file)
                continue
            if isinstance(value.text, str):  # a span of a transcript, counted in characters
                continue
            labels = value.region_labels()
            if not labels and result.id not in labelled:  # else these only describe a region
                labels = value.choices + [branch[-1] for branch in value.taxonomy]
                labels = labels or ([""] if result.type in _REGION_KINDS else [])
            if labels and result.to_name not in media and len(set(media.values())) > 1:
                raise MedsysError(f"{path}, {place}: its labels could be on {' or '.join(media)}")
            recordings = _recordings(media.get(result.to_name) or next(iter(media.values())))
            # Frames count from 1, and a range includes its last one.
            spans = [((frames.start - 1) / rate, frames.end / rate) for frames in value.ranges]
            if value.start is not None and value.end is not None:
                spans = [(value.start, value.end)]
            for label in labels:
                if not spans:
                    yield Annotation(place, recordings, label)
                yield from (Annotation(place, recordings, label, span) for span in spans)


def _stated_frame_rate(path: Path, place: str, task: _Task) -> float | None:
    """Return the field of a task's data that a Video tag reads with frameRate="$fps"."""
    for key, rate in task.data.items():
        if squeeze(key) in ("fps", "framerate"):
            try:
                return TypeAdapter(Positive).validate_python(rate)
            except ValidationError:
                raise MedsysError(f"{path}, {place}: {key} of {rate!r} is no frame rate") from None
    return None


def _file_name(url: str) -> str:
    """Return the path within a link to an upload, to local storage or to a bucket."""
    if not (link := re.search(r"[?&](d|filepath|fileuri)=([^&]*)", url)) or _is_media(url):
        return unquote(url.partition("?")[0])
    name = unquote(link[2])
    if link[1] == "fileuri":
        with suppress(ValueError):  # it is the bucket's address, usually in base64
            return name if _is_media(name) else base64.urlsafe_b64decode(name + "==").decode()
    return name


def _is_media(url: str) -> bool:
    return PurePosixPath(url.partition("?")[0]).suffix.lower() in MEDIA_SUFFIXES


def _recordings(name: str) -> tuple[Recording, ...]:
    """Return the name, and then the name without the prefix that an upload gains."""
    original = re.sub(r"(^|/)[0-9a-f]{8}-(?=[^/]+$)", r"\1", name) if "upload/" in name else name
    return tuple(map(Recording, dict.fromkeys([name, original])))
