"""What the user has said of moments, and the outside examples they gave, kept in the index.

A mark is about a content, so it follows a file that moves. If the file changes, the mark stays
but is set aside until that content returns or the moment is marked again.
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from medsys.contracts.truth import BACKGROUND
from medsys.data.cells import fold_name
from medsys.data.tables import write_table
from medsys.errors import UsageError
from medsys.retrieval.database import stored_seconds
from medsys.retrieval.finder import Moment
from medsys.retrieval.store import File, Store


@dataclass(frozen=True)
class Mark:
    event: str
    file: File
    moment: Moment
    present: bool

    @property
    def outdated(self) -> bool:
        return self.file.digest != self.moment.digest


@dataclass(frozen=True)
class Example:
    id: int
    name: str
    vector: np.ndarray


class Marks:
    def __init__(self, store: Store) -> None:
        self._store, self._database = store, store.database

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
        marks = []
        with self._database.transaction():
            for number, digest, start_s, end_s, present in self._database.rows(query, event):
                [file] = self._store.files("files.id = ?", number)
                if self._store.files("digest = ?", digest):
                    copies = self._store.copies(digest)
                    file = file if file in copies else copies[0]
                moment = Moment(str(digest), stored_seconds(start_s), stored_seconds(end_s))
                marks.append(Mark(event, file, moment, bool(present)))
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
                Example(number, str(name), self._store.layout.unpack([packed])[1][0])
                for number, name, packed in self._database.rows(query, event)
            ]

    def add_example(self, event: str, name: str, vector: np.ndarray) -> None:
        values = (event, name, self._store.layout.pack((0, 0), vector))
        with self._database.transaction(writing=True) as sql:
            sql.execute("INSERT INTO examples VALUES (NULL, ?, ?, ?)", values)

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
        """Refuse a name that `train` would read as no event, or as another one."""
        if fold_name(name) in ("", BACKGROUND):
            raise UsageError(f"an event needs a name, and {BACKGROUND} stands for no event")
        for other in self.counts().keys() - {name, besides}:
            if fold_name(other) == fold_name(name):
                raise UsageError(f"there is an event called {other} already")

    def export(self, path: str | Path) -> None:
        """Write a manifest for `train`, in which each row speaks of its own event alone."""
        rows = []
        for mark in (mark for event in sorted(self.counts()) for mark in self.of(event)):
            _, start_s, end_s = mark.moment
            whole = start_s == 0 and end_s >= mark.file.duration_s - 0.001
            if not mark.outdated:
                span_s = (None, None) if whole else (start_s, end_s)
                rows.append((mark.file.path, mark.event, *span_s, mark.present))
        write_table(path, ("path", "label", "start", "end", "present"), rows)
