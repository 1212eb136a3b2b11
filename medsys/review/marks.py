"""What the user has said of intervals, and the outside examples they gave, kept in the index.

A mark is about a content, so it follows a file that moves. If the file changes, the mark stays
but is set aside until that content returns or the moment is marked again.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Literal, NamedTuple, Unpack, get_args

import numpy as np

from medsys.contracts.tracks import Interval
from medsys.contracts.truth import BACKGROUND
from medsys.data.cells import fold_name
from medsys.errors import UsageError
from medsys.execution.run import Run, RunOptions
from medsys.retrieval.database import ConflictError, stored_seconds
from medsys.retrieval.finder import Moment
from medsys.retrieval.footage import Footage
from medsys.retrieval.store import File, Store

Verdict = Literal["wrong", "right", "checked"]
"""The interval lacks the event, is an occurrence of it, or has all its occurrences marked."""

VERDICTS: tuple[Verdict, ...] = get_args(Verdict)  # the index holds their places in this order
SEPARATORS = ";|"  # of the events in a manifest's cell

_SAME_MOMENT = 0.5
_COLUMNS = "event, file, start_s, end_s, present, digest"


class Mark(NamedTuple):
    event: str
    file: int
    start: float
    end: float
    verdict: Verdict
    digest: str

    @property
    def moment(self) -> Moment:
        return Moment(self.digest, Interval(self.start, self.end))

    def supersedes(self, old: "Mark") -> bool:
        """Say whether this is a new word on the moment of an `old` mark in its event and file."""
        if "checked" in (self.verdict, old.verdict):
            return self[2:5] == old[2:5]  # the same times and verdict
        lengths_s = (self.end - self.start, old.end - old.start)
        # A long interval does not swallow the brief ones in it, unless it contradicts them.
        length_s = max(lengths_s) if self.verdict == old.verdict else min(lengths_s)
        return min(self.end, old.end) - max(self.start, old.start) >= _SAME_MOMENT * length_s


class Placed(NamedTuple):
    """A mark, and the file in which its content now lies."""

    mark: Mark
    file: File
    outdated: bool
    """Its file now holds something else, whether or not that has been indexed."""


@dataclass(frozen=True)
class Edit:
    """With its two sides swapped, it undoes itself."""

    remove: list[Mark] = field(default_factory=list)
    add: list[Mark] = field(default_factory=list)


@dataclass(frozen=True)
class Example:
    id: int
    name: str
    vector: np.ndarray
    length_s: float


class Marks:
    def __init__(self, store: Store, **options: Unpack[RunOptions]) -> None:
        self._store, self._database, self._options = store, store.database, options

    def counts(self) -> dict[str, Counter[Verdict]]:
        """Return how many marks of each kind each event has, the latest used last."""
        counts: dict[str, Counter[Verdict]] = {}
        query = "SELECT event, present, count(*) FROM marks GROUP BY 1, 2 ORDER BY max(id)"
        with self._database.transaction():
            for (event,) in self._database.rows("SELECT DISTINCT event FROM examples"):
                counts[str(event)] = Counter()
            for event, verdict, count in self._database.rows(query):
                counts[str(event)] = counts.pop(event, Counter()) + Counter(
                    {VERDICTS[verdict]: count}
                )
        return counts

    def stored(self, event: str | None = None, file: File | None = None) -> list[Mark]:
        """Return the marks of one `event` and one `file`, or of all, oldest first."""
        query = (
            f"SELECT {_COLUMNS} FROM marks WHERE (?1 IS NULL OR event = ?1) "
            "AND (?2 IS NULL OR file = ?2 OR digest = ?3) ORDER BY id"
        )
        with self._database.transaction():
            rows = self._database.rows(query, event, file and file.id, file and file.digest)
            return [
                Mark(str(name), int(number), stored_seconds(start_s), stored_seconds(end_s),
                     VERDICTS[verdict], str(digest))
                for name, number, start_s, end_s, verdict, digest in rows
            ]  # fmt: skip

    def placed(self, event: str | None = None) -> list[Placed]:
        """Return the marks of one `event`, or of all, oldest first, with their files."""
        with self._database.transaction():
            marks = self.stored(event)
            files = {n: self._store.files("files.id = ?", n)[0] for n in {m.file for m in marks}}
            copies = {d: self._store.files("digest = ?", d) for d in {m.digest for m in marks}}
        with Run(**self._options) as run:
            footage = Footage(self._store, run)
            changed = set(footage.changed(copy for known in copies.values() for copy in known))

            @cache
            def place(number: int, digest: str) -> tuple[File, bool]:
                file, known = files[number], copies[digest]
                # An absent file keeps its marks, since its drive may only be unplugged.
                valid = [*footage.intact(known)] or [one for one in known if one not in changed]
                return file if file in valid or not valid else valid[-1], not valid

            return [Placed(mark, *place(mark.file, mark.digest)) for mark in marks]

    def apply(self, edit: Edit, *, superseding: bool = True) -> Edit:
        """Make all of an `edit` or none of it, and return what was done.

        Args:
            edit: Each mark to remove must still be there, so a stale page undoes nobody's work.
            superseding: New marks take the place of older ones on the same moment. Otherwise
                an older one that contradicts them is a conflict.
        """
        with self._database.transaction(writing=True) as sql:
            self._database.upgrade()
            removed = list(edit.remove)
            for mark in edit.remove:
                if not self._delete(mark):
                    raise ConflictError("that mark has been changed in another tab; look again")
            known = defaultdict[tuple[str, str | int], list[Mark]](list)
            for event in {mark.event for mark in edit.add}:
                for old in self.stored(event):
                    known[event, old.digest].append(old)
                    known[event, old.file].append(old)
            for mark in edit.add:
                near = {*known[mark.event, mark.digest], *known[mark.event, mark.file]}
                for old in sorted(filter(mark.supersedes, near)):
                    if not superseding and old.verdict != mark.verdict:
                        raise ConflictError("that moment has been marked anew; look again")
                    if (superseding or old == mark) and self._delete(old):
                        removed.append(old)
            sql.executemany(
                f"INSERT INTO marks ({_COLUMNS}) VALUES (?, ?, ?, ?, ?, ?)", map(_row, edit.add)
            )
        return Edit(removed, edit.add)

    def rename(self, event: str, name: str, *, merging: bool = False) -> Edit:
        """Give an `event`'s marks and examples another `name`, which is taken only if `merging`."""
        self.check_name(name, besides=event)
        if name != event and name in self.counts() and not merging:
            raise UsageError(f"there is an event called {name} already")
        with self._database.transaction(writing=True) as sql:
            sql.execute("UPDATE examples SET event = ? WHERE event = ?", (name, event))
            marks = self.stored(event)
            moved = [mark._replace(event=name) for mark in marks]
            # "Not a sparrow" says nothing of the birds that sparrows join.
            shown = [m for m in [*self.stored(name), *moved] if m.verdict == "right"]
            if merging:
                moved = [m for m in moved if m.verdict != "wrong" or not _contradicted(m, shown)]
            return self.apply(Edit(marks, moved))

    def delete_event(self, event: str) -> Edit:
        with self._database.transaction(writing=True) as sql:
            sql.execute("DELETE FROM examples WHERE event = ?", [event])
            return self.apply(Edit(self.stored(event)))

    def check_name(self, name: str, besides: str = "") -> None:
        """Refuse a name that `train` would read as no event, as several, or as another one."""
        if fold_name(name) in ("", BACKGROUND):
            raise UsageError(f"an event needs a name, and {BACKGROUND} stands for no event")
        if set(name) & set(SEPARATORS):
            raise UsageError("an event's name cannot hold ; or |, which part events in a manifest")
        for other in self.counts().keys() - {name, besides}:
            if fold_name(other) == fold_name(name):
                raise UsageError(f"there is an event called {other} already")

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

    def _delete(self, mark: Mark) -> bool:
        # The file's number is left out: a mark passes to a copy when its own file is pruned.
        query = (
            "DELETE FROM marks WHERE id = (SELECT min(id) FROM marks WHERE "
            "(event, start_s, end_s, present, digest) = (?1, ?3, ?4, ?5, ?6))"
        )
        with self._database.transaction(writing=True) as sql:
            return sql.execute(query, _row(mark)).rowcount > 0


def _row(mark: Mark) -> Sequence[object]:
    return (*mark[:4], VERDICTS.index(mark.verdict), mark.digest)


def _contradicted(wrong: Mark, shown: Iterable[Mark]) -> bool:
    return any(one.digest == wrong.digest and wrong.supersedes(one) for one in shown)
