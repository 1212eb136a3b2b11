"""What the user has said of moments, and the outside examples they gave, kept in the index.

A mark is about a content, so it follows a file that moves. If the file changes, the mark stays
but is set aside until that content returns or the moment is marked again.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Unpack

import numpy as np

from medsys.contracts.tracks import Interval
from medsys.contracts.truth import BACKGROUND
from medsys.data.cells import fold_name
from medsys.data.tables import write_table
from medsys.errors import UsageError
from medsys.execution.run import Run, RunOptions
from medsys.retrieval.database import stored_seconds
from medsys.retrieval.finder import Moment
from medsys.retrieval.footage import Footage
from medsys.retrieval.store import File, Store

_SEPARATORS = ";|"  # of the events in a manifest's cell


@dataclass(frozen=True)
class Mark:
    event: str
    file: File
    moment: Moment
    present: bool
    outdated: bool
    """Its file now holds something else, whether or not that has been indexed."""


@dataclass(frozen=True)
class Example:
    id: int
    name: str
    vector: np.ndarray
    length_s: float


class Marks:
    def __init__(self, store: Store, **options: Unpack[RunOptions]) -> None:
        self._store, self._database, self._options = store, store.database, options

    def counts(self) -> dict[str, tuple[int, int]]:
        """Return each event's numbers of right and of wrong marks, latest used last."""
        with self._database.transaction():
            given = self._database.rows("SELECT DISTINCT event FROM examples")
            marked = self._database.rows(
                "SELECT event, sum(present), sum(NOT present) FROM marks "
                "GROUP BY event ORDER BY max(id)"
            )
            return {str(event): (0, 0) for (event,) in given} | {
                str(event): (int(right), int(wrong)) for event, right, wrong in marked
            }

    def of(self, event: str) -> list[Mark]:
        """Return an event's marks, oldest first."""
        query = (
            "SELECT file, digest, start_s, end_s, present FROM marks WHERE event = ? ORDER BY id"
        )
        saved = []
        with self._database.transaction():
            for number, digest, start_s, end_s, present in self._database.rows(query, event):
                [file] = self._store.files("files.id = ?", number)
                moment = Moment(
                    str(digest), Interval(stored_seconds(start_s), stored_seconds(end_s))
                )
                saved.append((file, self._store.files("digest = ?", digest), moment, bool(present)))
        marks = []
        with Run(**self._options) as run:
            footage = Footage(self._store, run)
            changed = set(footage.changed(copy for _, copies, *_ in saved for copy in copies))
            for file, copies, moment, present in saved:
                # An absent file keeps its marks, since its drive may only be unplugged.
                valid = [*footage.intact(copies)] or [one for one in copies if one not in changed]
                marked = file if file in valid or not valid else valid[-1]
                marks.append(Mark(event, marked, moment, present, outdated=not valid))
        return marks

    def set(
        self, event: str, file: File, start_s: float, end_s: float, present: bool | None
    ) -> None:
        """Say whether a moment shows an event. None takes the mark back."""
        with self._database.transaction(writing=True) as sql:
            sql.execute(
                "DELETE FROM marks WHERE (event, start_s, end_s) = (?, ?, ?) "
                "AND (file = ? OR digest = ?)",
                (event, start_s, end_s, file.id, file.digest),
            )
            if present is not None:
                values = (event, file.id, file.digest, start_s, end_s, present)
                sql.execute("INSERT INTO marks VALUES (NULL, ?, ?, ?, ?, ?, ?)", values)

    def examples(self, event: str) -> list[Example]:
        query = "SELECT id, name, packed FROM examples WHERE event = ? ORDER BY id"
        with self._database.transaction():
            return [
                Example(number, str(name), vectors[0], stored_seconds(spans_s[0, 1]))
                for number, name, packed in self._database.rows(query, event)
                for spans_s, vectors in [self._store.layout.unpack([packed])]
            ]

    def add_example(self, event: str, name: str, vector: np.ndarray, length_s: float) -> int:
        """Keep an outside example, and return its number."""
        values = (event, name, self._store.layout.pack((0, length_s), vector))
        with self._database.transaction(writing=True) as sql:
            return sql.execute("INSERT INTO examples VALUES (NULL, ?, ?, ?)", values).lastrowid or 0

    def remove_example(self, number: int) -> None:
        with self._database.transaction(writing=True) as sql:
            sql.execute("DELETE FROM examples WHERE id = ?", [number])

    def rename(self, event: str, name: str) -> None:
        self.check_name(name, besides=event)
        if name != event and name in self.counts():
            raise UsageError(f"there is an event called {name} already")
        with self._database.transaction(writing=True) as sql:
            for table in ("marks", "examples"):
                sql.execute(f"UPDATE {table} SET event = ? WHERE event = ?", (name, event))

    def check_name(self, name: str, besides: str = "") -> None:
        """Refuse a name that `train` would read as no event, as several, or as another one."""
        if fold_name(name) in ("", BACKGROUND):
            raise UsageError(f"an event needs a name, and {BACKGROUND} stands for no event")
        if set(name) & set(_SEPARATORS):
            raise UsageError("an event's name cannot hold ; or |, which part events in a manifest")
        for other in self.counts().keys() - {name, besides}:
            if fold_name(other) == fold_name(name):
                raise UsageError(f"there is an event called {other} already")

    def export(self, path: str | Path) -> None:
        """Write a manifest for `train`, in which each row speaks of its own event alone."""
        rows = []
        events = sorted(self.counts())
        for event in events:
            if set(event) & set(_SEPARATORS):  # an earlier medsys allowed it
                raise UsageError(f"rename {event} first: ; and | part events in a manifest")
        for mark in (mark for event in events for mark in self.of(event)):
            start_s, end_s = mark.moment.interval
            whole = start_s == 0 and end_s >= mark.file.duration_s - 0.001
            if not mark.outdated:
                span_s = (None, None) if whole else (start_s, end_s)
                rows.append((mark.file.path, mark.event, *span_s, mark.present))
        write_table(path, ("path", "label", "start", "end", "present"), rows)
