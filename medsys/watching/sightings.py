"""What `watch` reports, and what all of its sources share."""

import json
import threading
from collections.abc import Callable
from dataclasses import dataclass
from datetime import tzinfo
from pathlib import Path
from typing import NamedTuple

from medsys.execution.run import Run
from medsys.inference.rules import Rules
from medsys.model.model import Model


class Sighting(NamedTuple):
    """One occurrence. In a stream, `start` and `end` are seconds since it was first opened."""

    path: str
    """The file, or the stream's address without its password."""
    event: str
    start: float
    end: float
    score: float
    probability: float
    start_time: str | None
    end_time: str | None
    source: str
    """The stream or the folder that was watched."""
    clip: str | None = None

    def json(self) -> str:
        """Return it as one line of JSON."""
        return json.dumps(self._asdict())


Report = Sighting | Callable[[], None]
"""An occurrence, or something to do once the user has had all those before it."""


@dataclass(frozen=True)
class Watch:
    run: Run
    model: Model
    rules: Rules
    clips: Path | None
    time_zone: tzinfo | None
    stop: threading.Event
