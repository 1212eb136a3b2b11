import re
from collections.abc import Iterator
from pathlib import Path

from medsys.contracts.importers import Annotation, Importer, Omission
from medsys.data.text import read_text
from medsys.data.workbooks import is_workbook
from medsys_plugins.importers.boris_export import read_export
from medsys_plugins.importers.boris_project import read_project


class BorisImporter(Importer):
    """BORIS projects, and their aggregated or tabular events as text or a workbook."""

    def recognises(self, head: str) -> bool:
        if head.lstrip().startswith("{"):
            return bool(re.search(r'"(behaviors_conf|observations|project_format_version)"', head))
        return any(
            "behavior" in line
            and "subject" in line
            and re.search(r"observation.id|media.file", line)
            for line in head.lower().split("\n")
        )

    def read(self, path: Path) -> Iterator[Annotation | Omission]:
        is_project = not is_workbook(path) and read_text(path).lstrip().startswith("{")
        return read_project(path) if is_project else read_export(path)
