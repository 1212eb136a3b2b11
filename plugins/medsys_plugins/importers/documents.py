"""Reads the JSON files of importers."""

from pathlib import Path
from typing import Any

import pydantic

from medsys.errors import MedsysError


def read_json(path: Path, shape: Any, expected: str) -> Any:
    """Read JSON into a declared shape, so that a fault is told by its place."""
    try:
        return pydantic.TypeAdapter(shape).validate_json(path.read_text(encoding="utf-8-sig"))
    except pydantic.ValidationError as error:
        first = error.errors()[0]
        place = " at " + "/".join(map(str, first["loc"])) if first["loc"] else ""
        raise MedsysError(f"{path}: not {expected}: {first['msg']}{place}") from None
