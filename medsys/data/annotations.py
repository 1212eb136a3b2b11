"""Turns other tools' annotation files into a manifest."""

import logging
import math
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from medsys import registry
from medsys.contracts.importers import Annotation, Importer, Omission
from medsys.data.media_names import MediaNames, named_after
from medsys.data.outputs import check_outputs
from medsys.data.paths import relative_path
from medsys.data.placing import Placer, Row
from medsys.data.results import Rows
from medsys.data.tables import write_table
from medsys.data.text import open_text, read_text
from medsys.errors import MedsysError, UsageError, unknown_name
from medsys.storage.files import as_path

_HEAD_LENGTH = 65_536
# A list with nothing in it is an empty file. An empty project or document is a failed save.
_LIST_SUFFIXES = (".txt", ".csv", ".tsv", ".lab", ".ann", ".onsets", ".rttm")

log = logging.getLogger(__name__)


@dataclass(frozen=True, repr=False)
class Imported(Rows[Row]):
    """What `import_annotations` returns: the rows of a manifest, which `train` takes as it is.

    Attributes:
        skipped: A message for each thing that was left out.
        unannotated: The media that no annotation file speaks of.
    """

    skipped: list[str]
    unannotated: list[Path]

    @property
    def columns(self) -> Sequence[str]:  # type: ignore[override]
        """Those of the manifest."""
        has_band = any(row.low_hz is not None or row.high_hz is not None for row in self.rows)
        return ["path", "label", "start", "end", *["low_hz", "high_hz"] * has_band]

    def records(self, folder: Path | None = None) -> Iterator[Sequence[Any]]:
        """Yield the manifest's rows, with paths relative to `folder` if it is given."""
        width = len(self.columns)
        for file, label, times_s, *band_hz in self.rows:
            name = (relative_path(file, folder) if folder else file).as_posix()
            yield [name, label, *(times_s or (None, None)), *band_hz][:width]

    def write_csv(self, path: str | Path | None = None) -> None:
        """Write the manifest, with paths relative to it. None is standard output."""
        folder = as_path(path).resolve().parent if path else Path.cwd()
        write_table(path, self.columns, self.records(folder), self.inputs)


def import_annotations(
    annotations: str | Path | Iterable[str | Path],
    media: str | Path,
    output: str | Path | None = None,
    *,
    format: str | None = None,
    settings: Mapping[str, Any] | Sequence[str] | None = None,
    label: str | None = None,
    point_s: float = 1.0,
    complete: bool = False,
) -> Imported:
    """Match annotations to their media, and make a manifest of them.

    Args:
        annotations: The files, in any mix of formats.
        media: The folder that holds the recordings, at any depth.
        output: Where to write the manifest, if anywhere.
        format: The importer's name. By default each file's is recognised from its content.
        settings: The importers' parameters, by name or each as "KEY=VALUE".
        label: The event of annotations that have no name, which are otherwise left out.
        point_s: How long a point or an onset becomes.
        complete: Whether the media that no annotation file speaks of are background.

    Raises:
        MedsysError: A file is malformed, a name fits two recordings, or nothing can be imported.

    Examples:
        >>> medsys.import_annotations("labels/a.txt", "recordings").to_frame().label[0]
        'dog-bark'
    """
    paths = [annotations] if isinstance(annotations, str | os.PathLike) else annotations
    sources = list(dict.fromkeys(map(as_path, paths)))
    if not (media := as_path(media)).is_dir():
        raise MedsysError(f"{media}: not a folder")
    if not 0 < point_s < math.inf:
        raise UsageError(f"a point's duration must be above 0 seconds, not {point_s}")
    check_outputs([output], sources, "text")
    importers = _create_importers(format, _by_name(settings or {}))

    placer = Placer(MediaNames(media), label or "", point_s)
    skipped: list[str] = []
    for source in sources:
        for message in placer.add(source, _read(source, importers, format)):
            log.warning("%s", message)
            skipped.append(message)
    rows, unannotated = placer.rows(), placer.unannotated()
    if not rows:
        raise MedsysError(f"no annotation of a file under {media} could be imported")
    if complete:
        rows |= {Row(file, "") for file in unannotated}
    result = Imported(
        sorted(rows, key=_order),
        skipped,
        unannotated,
        inputs=[source.absolute() for source in sources],
    )
    if output:
        result.write_csv(output)
    _report(result, complete)
    return result


def _by_name(settings: Mapping[str, Any] | Sequence[str]) -> Mapping[str, Any]:
    if isinstance(settings, Mapping):
        return settings
    settings = [settings] if isinstance(settings, str) else settings
    if any("=" not in setting for setting in settings):
        raise UsageError("--set takes KEY=VALUE")
    return dict(setting.split("=", 1) for setting in settings)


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


def _read(
    source: Path, importers: dict[str, Importer], format: str | None
) -> list[Annotation | Omission]:
    if source.suffix.lower() in _LIST_SUFFIXES and not read_text(source).strip():
        return [Annotation("line 1", named_after(source), None)]
    importer = importers[format or _recognise(source, importers)]
    try:
        entries = list(importer.read(source))
    except UnicodeError:  # a plugin may open the file by itself
        raise MedsysError(f"{source}: not UTF-8 text, which its importer needs") from None
    except OSError as error:
        raise MedsysError(f"{source}: {error.strerror}") from None
    if not entries:
        log.warning("%s: it holds no annotations", source)
    return entries


def _recognise(source: Path, importers: dict[str, Importer]) -> str:
    def formats_of(text: str) -> list[str]:
        head = text[:_HEAD_LENGTH]
        return [name for name, importer in importers.items() if importer.recognises(head)]

    with open_text(source, is_wanted=lambda sheet: bool(formats_of(sheet))) as file:
        head = file.read(_HEAD_LENGTH)
    if not head.strip():
        raise MedsysError(f"{source}: it is empty")
    if len(matches := formats_of(head)) == 1:
        return matches[0]
    formats = ", ".join(matches or importers)
    raise MedsysError(f"{source}: cannot tell its format; name it with --format ({formats})")


def _order(row: Row) -> tuple[Any, ...]:
    return row.path, row.times_s, row.label, row.low_hz or 0, row.high_hz or 0


def _report(result: Imported, complete: bool) -> None:
    labelled = [row for row in result.rows if row.label]
    log.info(
        "imported %d annotation(s) of %d event(s) in %d file(s), and %d file(s) of background",
        len(labelled), len({row.label for row in labelled}), len({row.path for row in labelled}),
        len(result.rows) - len(labelled),
    )  # fmt: skip
    if result.unannotated:
        log.log(
            logging.INFO if complete else logging.WARNING,
            "%d recording(s) have no annotations, such as %s; %s",
            len(result.unannotated), result.unannotated[0].name,
            "they are background" if complete else "--complete makes them background",
        )  # fmt: skip
