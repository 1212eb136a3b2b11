"""What a folder or a manifest says of one file, before the entries of an item are gathered."""

import math
from pathlib import Path
from typing import NamedTuple

from medsys.data.labels import Label


class Entry(NamedTuple):
    """A label on a file, or on an interval of it. An empty text means that nothing was said."""

    path: Path
    label: Label
    start_s: float = 0.0
    end_s: float = math.inf
    group: str = ""
    split: str = ""
    fold: str = ""
    present: bool | None = None  # given, the entry speaks of the events that it names alone
    band_hz: tuple[float, float] | None = None
    checked: bool = False  # other entries list all that it holds of these events, or of any
