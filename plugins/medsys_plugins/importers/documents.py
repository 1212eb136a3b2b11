"""What importers share in reading JSON and tables."""

from pathlib import Path
from typing import Any

import pydantic

from medsys.data.tables import Table
from medsys.errors import MedsysError


def read_json(path: Path, shape: Any, expected: str) -> Any:
    """Read JSON into a declared shape, so that a fault is told by its place."""
    try:
        return pydantic.TypeAdapter(shape).validate_json(path.read_text(encoding="utf-8-sig"))
    except pydantic.ValidationError as error:
        first = error.errors()[0]
        place = " at " + "/".join(map(str, first["loc"])) if first["loc"] else ""
        raise MedsysError(f"{path}: not {expected}: {first['msg']}{place}") from None


def first_column(table: Table, *names: str) -> list[str]:
    """Return the first of these columns that the table has, or empty cells."""
    return next((table.texts(name) for name in names if table.has(name)), [""] * len(table))
