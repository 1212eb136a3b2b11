"""For formats that do not record their media, and so are named after it."""

import re
from pathlib import Path

from medsys.contracts.importers import Recording

_TOOL_ENDING = re.compile(
    r"([-_. ](labels?|annotations?|selections?|audacity)|\.(table\.\d|band\.limited|birdnet).*)$",
    re.IGNORECASE,
)


def named_after(path: Path) -> tuple[Recording, ...]:
    """Return the file's own name, then that name without what tools and people add to it."""
    stems = dict.fromkeys([path.stem, _TOOL_ENDING.sub("", path.stem) or path.stem])
    return tuple(Recording(str(path.resolve().parent / stem)) for stem in stems)
