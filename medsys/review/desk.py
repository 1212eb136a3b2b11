"""What the page shows: moments to browse, hits and marks, all as cards."""

import math
from itertools import islice
from pathlib import Path
from typing import Any, TypedDict, Unpack

import numpy as np

from medsys.data.cells import fold_name
from medsys.errors import MedsysError, UsageError
from medsys.execution.run import Run, RunOptions
from medsys.extraction.vectors import WHOLE
from medsys.retrieval.finder import Finder, Moment
from medsys.retrieval.indexing import ONE_MOMENT_S, WINDOWING
from medsys.retrieval.querying import describe
from medsys.retrieval.store import File, Store
from medsys.review.marks import Marks

_BROWSED_AT_ONCE = 24
_STEERING_MARKS = 200  # of each kind, the latest; more would slow the ranking and add little
_WINDOW_S = WINDOWING.step_s * WINDOWING.lengths[0]


class Card(TypedDict, total=False):
    file: int
    name: str
    folder: str
    kind: str
    duration: float
    start: float
    end: float
    score: float
    present: bool
    outdated: bool


class Desk:
    def __init__(self, store: Store, **options: Unpack[RunOptions]) -> None:
        self.store, self.marks = store, Marks(store)
        self._finder, self._options = Finder(store), options

    def file(self, number: int) -> File:
        if not (found := self.store.files("files.id = ?", number)):
            raise UsageError("that file is not in the index")
        return found[0]

    def overview(self) -> dict[str, Any]:
        query = (
            "SELECT count(*), total(duration_s) FROM files JOIN contents ON contents.id = content"
        )
        [(files, duration_s)] = self.store.database.rows(query)
        events = [
            {"name": name, "right": right, "wrong": wrong}
            for name, (right, wrong) in self.marks.counts().items()
        ]
        name = readable(self.store.database.path.name)
        return {"name": name, "files": files, "duration": duration_s, "events": events}

    def browse(self, text: str, page: int) -> dict[str, Any]:
        """Return a page of moments from the files whose paths hold `text`, mixed for variety."""
        wanted = fold_name(text)
        files = [file for file in self.store.files() if wanted in fold_name(str(file.path))]
        files.sort(key=lambda file: str(file.path) if wanted else file.digest)
        each = math.ceil(_BROWSED_AT_ONCE / max(1, len(files)))
        cards = (_card(file, *span_s) for file in files for span_s in _spread(file, each))
        found = list(islice(cards, page * _BROWSED_AT_ONCE, (page + 1) * _BROWSED_AT_ONCE + 1))
        return {"cards": found[:_BROWSED_AT_ONCE], "more": len(found) > _BROWSED_AT_ONCE}

    def marked(self, event: str) -> dict[str, Any]:
        cards = [
            _card(mark.file, *mark.moment[1:]) | Card(present=mark.present, outdated=mark.outdated)
            for mark in reversed(self.marks.of(event))
        ]
        examples = [{"id": one.id, "name": one.name} for one in self.marks.examples(event)]
        return {"cards": cards, "examples": examples}

    def hits(self, event: str, top: int) -> dict[str, Any]:
        """Rank the moments that have no mark for this event yet."""
        marks = [mark for mark in self.marks.of(event) if not mark.outdated]
        known = [(example.vector, True) for example in self.marks.examples(event)]
        for present in (True, False):
            for mark in [mark for mark in marks if mark.present == present][-_STEERING_MARKS:]:
                if (vector := self._finder.vector(mark.moment)) is not None:
                    known.append((vector, present))
        right = np.array([present for _, present in known], bool)
        if not right.any():
            return {"cards": []}
        vectors = np.stack([vector for vector, _ in known])
        with self.store.database.transaction():
            ranked = self._finder.rank(vectors, right, top, [mark.moment for mark in marks])
            return {"cards": [self._hit(moment, score) for moment, score in ranked]}

    def mark(
        self, event: str, number: int, start_s: float, end_s: float, present: bool | None
    ) -> None:
        file = self.file(number)
        is_photo = start_s == end_s == file.duration_s == 0
        if present is not None:
            self.marks.check_name(event)
            if not (is_photo or start_s < end_s <= file.duration_s + 0.01):
                raise UsageError(f"that moment is not within the file's {file.duration_s:g} s")
        self.marks.set(event, file, start_s, end_s, present)

    def add_example(self, event: str, name: str, path: Path) -> None:
        self.marks.check_name(event)
        try:
            with Run(**self._options | RunOptions(jobs=1)) as run:
                [vector] = describe(run, self.store.layout, [(path, WHOLE)])
        except MedsysError as error:
            raise UsageError(str(error).replace(str(path), name)) from error
        self.marks.add_example(event, name, vector)

    def _hit(self, moment: Moment, score: float) -> Card:
        return _card(self.store.copies(moment.digest)[0], *moment[1:]) | Card(score=score)


def _spread(file: File, count: int) -> list[tuple[float, float]]:
    if file.duration_s <= ONE_MOMENT_S:
        return [(0.0, round(file.duration_s, 3))]
    count = min(count, int(file.duration_s // _WINDOW_S))
    starts_s = ((np.arange(count) + 0.5) * file.duration_s / count - _WINDOW_S / 2) // 1
    return [(start_s, start_s + _WINDOW_S) for start_s in starts_s.tolist()]


def _card(file: File, start_s: float, end_s: float) -> Card:
    return Card(
        file=file.id,
        name=readable(file.path.name),
        folder=readable(str(file.path.parent)),
        kind="sound" if not file.has_picture else "video" if file.duration_s else "photo",
        duration=file.duration_s,
        start=start_s,
        end=end_s,
    )


def readable(text: str) -> str:
    """A file name need not be valid Unicode, and JSON must be."""
    return text.encode(errors="replace").decode()
