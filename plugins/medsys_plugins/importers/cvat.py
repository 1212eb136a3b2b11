import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from xml.etree.ElementTree import Element

from medsys.contracts.importers import Annotation, Importer, Omission, Recording
from medsys.data.media_names import named_after
from medsys.errors import MedsysError
from medsys_plugins.importers.documents import read_xml

_FRAME = re.compile(r"frame_(\d{6,12})(\.\w+)?")  # what CVAT calls a video's frame
_ONLY_TAGS = "of a video, only the tags in an export as 'CVAT for images' are read"


class CvatImporter(Importer):
    """CVAT's annotations.xml: tags on photos and on a video's frames, and shapes on photos."""

    def recognises(self, head: str) -> bool:
        return head.lstrip().startswith("<") and bool(re.search(r"<annotations[\s>]", head))

    def read(self, path: Path) -> Iterator[Annotation | Omission]:
        root = read_xml(path, "annotations", "CVAT's XML export")
        in_project = root.iterfind("meta/project/tasks/task")
        tasks = {meta.findtext("id"): _Task(path, meta) for meta in in_project}
        only_task = _Task(path, next(root.iterfind("meta"), Element("meta")))
        for element in root:
            if element.tag != "image" and "label" not in element.attrib:
                continue
            place = f"{element.tag} {element.get('id', element.get('frame'))}"
            if not (task := tasks.get(element.get("task_id")) if tasks else only_task):
                raise MedsysError(f"{path}, {place}: it belongs to no task of the project")
            if element.tag == "image":
                yield from task.read_image(element, place)
            else:
                yield Omission(place, _ONLY_TAGS, task.video)
        for task in (only_task, *tasks.values()):
            yield from task.tagged_runs()


class _Task:
    """A set of photos, or a video with the frames that have each tag."""

    def __init__(self, path: Path, meta: Element) -> None:
        source = meta.findtext(".//source", "").strip()
        step = re.search(r"step\s*=\s*([1-9]\d{0,8})", meta.findtext(".//frame_filter", ""))
        self.video = (Recording(source),) if source else named_after(path)
        self._is_video = meta.findtext(".//mode") == "interpolation"
        self._step = int(step[1]) if step else 1
        self._tagged: dict[str, set[int]] = defaultdict(set)

    def read_image(self, image: Element, place: str) -> Iterator[Annotation | Omission]:
        """Yield a photo's labels, or keep a frame's tags for `tagged_runs`."""
        name = image.get("name", "")
        frame = _FRAME.fullmatch(name)
        for mark in image.iterfind("*[@label]"):
            if not frame or (frame[2] and not self._is_video):
                yield Annotation(place, (Recording(name),), mark.attrib["label"])
            elif mark.tag == "tag":
                self._tagged[mark.attrib["label"]].add(int(frame[1]))
            else:
                yield Omission(place, _ONLY_TAGS, self.video)

    def tagged_runs(self) -> Iterator[Annotation]:
        """Yield each unbroken run of frames with one tag."""
        for label, frames in self._tagged.items():
            firsts = sorted(frame for frame in frames if frame - self._step not in frames)
            lasts = sorted(frame for frame in frames if frame + self._step not in frames)
            for first, last in zip(firsts, lasts, strict=True):
                yield Annotation(f"frame {first}", self.video, label, frames=(first, last))
