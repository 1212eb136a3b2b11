"""The contract of importers."""

import math
from pathlib import Path
from tempfile import TemporaryDirectory

from medsys.contracts.importers import Annotation, Omission
from medsys.errors import MedsysError, UsageError
from medsys.testing.subject import Subject, require

_PROSE = "Dear reader,\nthis is a letter, and no tool wrote it.\n"


def recognises_its_format_alone(subject: Subject) -> None:
    importer = subject.new()
    head = _example(subject).read_text(encoding="utf-8-sig")
    require(importer.recognises(head), "recognises must accept the example")
    require(not importer.recognises(_PROSE), "recognises must turn down text of other kinds")


def reads_its_example(subject: Subject) -> None:
    entries = list(subject.new().read(_example(subject)))
    annotations = [entry for entry in entries if isinstance(entry, Annotation)]
    require(
        annotations and all(isinstance(entry, Annotation | Omission) for entry in entries),
        "read must give at least one Annotation for the example, and otherwise only Omissions",
    )
    for one in annotations:
        require(one.recordings, f"the annotation at {one.place} names no recording")
        start_s, end_s = one.times_s or (0, 0)
        require(start_s <= end_s < math.inf, f"times_s at {one.place} must be a start, then an end")


def names_a_file_that_it_cannot_read(subject: Subject) -> None:
    with TemporaryDirectory() as folder:
        path = Path(folder, _example(subject).name)
        path.write_text(_PROSE, encoding="utf-8")
        try:
            told = any(isinstance(entry, Omission) for entry in subject.new().read(path))
        except MedsysError as error:
            told = path.name in str(error)
    require(told, "for a file in another format, raise MedsysError with the file and the cause")


def _example(subject: Subject) -> Path:
    if subject.example is None:
        raise UsageError("to check an importer, give example=, a file in its format")
    return Path(subject.example)


CHECKS = (recognises_its_format_alone, reads_its_example, names_a_file_that_it_cannot_read)
