"""Turns other tools' annotation files into a manifest."""

import logging
import math
import os
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from medsys import registry
from medsys.contracts.importers import Annotation, Importer, Omission, Recording
from medsys.data.cells import compose
from medsys.data.media_names import MediaNames
from medsys.data.outputs import check_outputs
from medsys.data.tables import write_table
from medsys.data.text import reading_text
from medsys.errors import MedsysError, UsageError, unknown_name

_HEAD_LENGTH = 65_536

log = logging.getLogger(__name__)


class Row(NamedTuple):
    path: Path
    label: str  # empty for background
    times_s: tuple[float, ...]  # start and end, or empty for the whole file


@dataclass(frozen=True)
class Imported:
    """A manifest's rows, and one message for each thing that was left out."""

    rows: list[Row]
    skipped: list[str]

    def write_csv(self, path: str | Path | None) -> None:
        """Write the manifest, with paths relative to it. None is standard output."""
        folder = Path(path).resolve().parent if path else Path.cwd()
        write_table(
            path,
            ["path", "label", "start", "end"],
            (
                [_relative(file, folder), label, *(times or (None, None))]
                for file, label, times in self.rows
            ),
        )


def import_annotations(
    annotations: str | Path | Iterable[str | Path],
    media: str | Path,
    output: str | Path | None = None,
    *,
    format: str | None = None,
    settings: Mapping[str, Any] | None = None,
    label: str | None = None,
    point_s: float = 1.0,
) -> Imported:
    """Match annotations to the files under `media`, and write a manifest if `output` is given.

    Each file's format is recognised unless `format` names it; `settings` are the importers'
    parameters. `label` names annotations that have no name, and a point becomes `point_s` long.
    """
    paths = [annotations] if isinstance(annotations, str | Path) else annotations
    sources = list(dict.fromkeys(map(Path, paths)))
    if not Path(media).is_dir():
        raise MedsysError(f"{media}: not a folder")
    if not 0 < point_s < math.inf:
        raise UsageError(f"a point's duration must be above 0 seconds, not {point_s}")
    check_outputs([Path(output)] if output else [], sources)
    importers = _create_importers(format, settings or {})
    names = MediaNames(Path(media))

    rows: set[Row] = set()
    skipped: list[str] = []
    for source in sources:
        with reading_text(source):
            entries = list(importers[format or _recognise(source, importers)].read(source))
        for found in _rows(source, entries, names, label or "", point_s):
            if isinstance(found, Row):
                rows.add(found)
            else:
                skipped.append(f"{source}, {found.place}: {found.cause}")
                log.warning("%s", skipped[-1])
    if not rows:
        raise MedsysError(f"no annotation of a file under {media} was found")
    result = Imported(sorted(rows, key=lambda row: (row.path, row.times_s, row.label)), skipped)
    if output:
        result.write_csv(output)
    log.info(
        "imported %d annotation(s) of %d event(s) in %d file(s)",
        len(rows), len({row.label for row in rows} - {""}), len({row.path for row in rows}),
    )  # fmt: skip
    return result


def _create_importers(format: str | None, settings: Mapping[str, Any]) -> dict[str, Importer]:
    """Build the importers in question, each with those of the settings that it has."""
    known = {
        name: registry.defaults(registry.current().load("importer", name))
        for name in ([format] if format else registry.current().names("importer"))
    }
    valid = {key for parameters in known.values() for key in parameters}
    for key in settings.keys() - valid:
        raise unknown_name("setting", key, valid)
    return {
        name: registry.create("importer", name, **{k: settings[k] for k in keys if k in settings})
        for name, keys in known.items()
    }


def _recognise(source: Path, importers: dict[str, Importer]) -> str:
    with source.open(encoding="utf-8-sig") as file:
        head = file.read(_HEAD_LENGTH)
    matches = [name for name, importer in importers.items() if importer.recognises(head)]
    if len(matches) == 1:
        return matches[0]
    formats = ", ".join(matches or importers)
    raise MedsysError(f"{source}: cannot tell its format; name it with --format ({formats})")


def _rows(
    source: Path,
    entries: list[Annotation | Omission],
    names: MediaNames,
    label: str,
    point_s: float,
) -> Iterator[Row | Omission]:
    """Yield one file's rows, then one omission for each cause of leaving something out."""
    claimed: dict[Path, str] = {}

    @cache
    def locate(recordings: tuple[Recording, ...]) -> tuple[Path, float] | None:
        for name, shift_s in recordings:
            if file := names.find(name, source):
                if claimed.setdefault(file, name) != name:
                    log.warning(
                        "%s: both %r and %r are taken as %s", source, claimed[file], name, file
                    )
                return file, shift_s
        return None

    def convert(annotation: Annotation) -> Row | Omission:
        place = annotation.place
        event = "" if annotation.label is None else compose(annotation.label.strip() or label)
        if not event and annotation.label is not None:  # an empty label would mean background
            return Omission(place, "it has no label, which --label can give")
        if not (located := locate(annotation.recordings)):
            return Omission(place, f"no media file matches {annotation.recordings[0].name!r}")
        file, shift_s = located
        if annotation.times_s is None:
            return Row(file, event, ())
        start, end = (float(time) + shift_s for time in annotation.times_s)
        if not -math.inf < start <= end < math.inf:
            raise MedsysError(f"{source}, {place}: a stretch cannot run from {start} to {end} s")
        if end < 0 or start < end == 0:
            return Omission(place, "it ends before its recording starts")
        if end - start < 1e-6:
            start, end = start - point_s / 2, end + point_s / 2
        return Row(file, event, (round(max(0.0, start), 6), round(end, 6)))

    first_places: dict[str, str] = {}
    counts: Counter[str] = Counter()
    for entry in entries:
        outcome = convert(entry) if isinstance(entry, Annotation) else entry
        if isinstance(outcome, Row):
            yield outcome
        else:
            first_places.setdefault(outcome.cause, outcome.place)
            counts[outcome.cause] += 1
    for cause, place in first_places.items():
        more = f" and {counts[cause] - 1} more" if counts[cause] > 1 else ""
        yield Omission(place + more, f"left out: {cause}")
    if not entries:
        log.warning("%s: it holds no annotations", source)


def _relative(file: Path, folder: Path) -> str:
    same_drive = file.anchor == folder.anchor
    return (Path(os.path.relpath(file, folder)) if same_drive else file).as_posix()
