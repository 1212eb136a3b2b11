"""The values that requests may carry."""

from typing import Annotated

from pydantic import Field, StringConstraints

from medsys.contracts.tracks import Interval
from medsys.errors import UsageError
from medsys.retrieval.database import LATEST_S

Name = Annotated[str, StringConstraints(strip_whitespace=True, max_length=200)]
Number = Annotated[int, Field(ge=0, lt=2**32)]
Seconds = Annotated[float, Field(ge=0, le=LATEST_S)]

_SHORTEST_S = 1e-5


def interval(start: float, end: float) -> Interval:
    if end - start < _SHORTEST_S:
        raise UsageError("the end must be after the start")
    return Interval(start, end)
