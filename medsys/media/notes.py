"""Tells the user what was assumed of files that are read whole, without a line for each."""

import logging
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

log = logging.getLogger(__name__)


def log_notes(notes: Mapping[Path, str]) -> None:
    """Log one warning for each distinct note. `notes` has each file's, or an empty text."""
    paths_by_note = defaultdict(list)
    for path, note in notes.items():
        if note:
            paths_by_note[note].append(path)
    for note, (first, *others) in paths_by_note.items():
        log.warning("%s%s: %s", first, f" and {len(others)} more" if others else "", note)
