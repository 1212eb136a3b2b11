"""Reads the JSON and XML files of importers."""

from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, ParseError

import pydantic
from defusedxml import DefusedXmlException, ElementTree

from medsys.data.text import read_text
from medsys.errors import MedsysError


def read_json(path: Path, shape: Any, expected: str) -> Any:
    """Read JSON into a declared shape, so that a fault is told by its place."""
    try:
        return pydantic.TypeAdapter(shape).validate_json(read_text(path))
    except pydantic.ValidationError as error:
        first = error.errors()[0]
        place = " at " + "/".join(map(str, first["loc"])) if first["loc"] else ""
        raise MedsysError(f"{path}: not {expected}: {first['msg']}{place}") from None


def read_xml(path: Path, root_tag: str, expected: str) -> Element:
    """Return the root of an XML file, which must be a `root_tag`."""
    try:
        root = ElementTree.fromstring(read_text(path).lstrip())
    except DefusedXmlException:
        raise MedsysError(f"{path}: not {expected}: it declares XML entities") from None
    except ParseError as error:
        raise MedsysError(f"{path}: not {expected}: {error}") from None
    if root.tag != root_tag:
        raise MedsysError(f"{path}: not {expected}: its root is {root.tag}")
    return root
