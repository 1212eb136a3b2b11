"""One open index as the page shows it: moments to browse, hits and marks, all as cards."""

import math
from pathlib import Path
from typing import Any, TypedDict, Unpack

import numpy as np

from medsys.contracts.tracks import WHOLE
from medsys.data.cells import fold_name
from medsys.errors import MedsysError, UsageError
from medsys.execution.run import Run, RunOptions
from medsys.extraction.sources import Excerpt
from medsys.retrieval.finder import Finder
from medsys.retrieval.footage import Footage, left_out_message
from medsys.retrieval.layout import ONE_MOMENT_S, WINDOW_S
from medsys.retrieval.querying import describe
from medsys.retrieval.ranking import Example, rank
from medsys.retrieval.store import File, Store, stamp_of
from medsys.retrieval.texts import TextQuery
from medsys.review.marks import VERDICTS, Edit, Mark, Marks, Placed, Verdict

_BROWSED_AT_ONCE = 24
_MARKS_AT_ONCE = 96
_STEERING_MARKS = 200  # of each kind, the latest; more would slow the ranking and add little


class Card(TypedDict, total=False):
    file: int
    name: str
    folder: str
    kind: str
    duration: float
    start: float
    end: float
    score: float
    expected: float
    mark: dict[str, Any]
    outdated: bool


class ReviewSession:
    def __init__(self, store: Store, **options: Unpack[RunOptions]) -> None:
        self.store, self.marks = store, Marks(store, **options)
        self._finder, self._options = Finder(store), options
        self._uploads: dict[int, Excerpt | None] = {}
        self._totals: dict[tuple[int, int], tuple[int, float]] = {}

    def file(self, number: int) -> File:
        if not (found := self.store.files("files.id = ?", number)):
            raise UsageError("that file is not in the index")
        return found[0]

    def overview(self) -> dict[str, Any]:
        # The page asks after every mark, and listing a large index takes a while.
        [(rows,)] = self.store.database.rows("SELECT count(*) FROM files")
        if (state := (self.store.revision, rows)) not in self._totals:
            files = self.store.listed()
            self._totals = {state: (len(files), sum(file.duration_s for file in files))}
        count, duration_s = next(iter(self._totals.values()))
        return {
            "name": readable(self.store.database.path.name),
            "files": count,
            "duration": duration_s,
            "revision": self.store.database.changes,
            "events": [
                {"name": name} | {verdict: counts[verdict] for verdict in VERDICTS}
                for name, counts in self.marks.counts().items()
            ],
        }

    def browse(self, text: str, page: int) -> dict[str, Any]:
        """Return a page of moments from the files whose paths hold `text`, mixed for variety."""
        wanted = fold_name(text)
        files = [file for file in self.store.listed() if wanted in fold_name(str(file.path))]
        files.sort(key=lambda file: str(file.path) if wanted else file.digest)
        lost = {file: None for file in files if not stamp_of(file.path)}
        files = [file for file in files if file not in lost]
        each = math.ceil(_BROWSED_AT_ONCE / max(1, len(files)))
        first, cards = page * _BROWSED_AT_ONCE, list[Card]()
        with Run(**self._options) as run:
            footage = Footage(self.store, run)
            while files and len(cards) <= first + _BROWSED_AT_ONCE:
                batch, files = files[:_BROWSED_AT_ONCE], files[_BROWSED_AT_ONCE:]
                lost |= dict.fromkeys(footage.changed(batch))
                cards += (
                    card(f, *span) for f in footage.intact(batch) for span in _spread(f, each)
                )
        shown = _listing(cards[first : first + _BROWSED_AT_ONCE], "file", list(lost))
        return shown | {"more": len(cards) > first + _BROWSED_AT_ONCE}

    def marked(self, event: str, page: int = 0) -> dict[str, Any]:
        """Return a page of an event's marks, latest first, and its outside examples."""
        marks = self.marks.placed(event)[::-1][page * _MARKS_AT_ONCE :]
        cards = [
            card(file, mark.start, mark.end) | Card(mark=mark._asdict(), outdated=outdated)
            for mark, file, outdated in marks[:_MARKS_AT_ONCE]
        ]
        examples = [{"id": one.id, "name": one.name} for one in self.marks.examples(event)]
        return {"cards": cards, "examples": examples, "more": len(marks) > _MARKS_AT_ONCE}

    def hits(self, event: str, top: int, text: str = "") -> dict[str, Any]:
        """Rank the moments that have no mark for this event yet."""
        marks = [one for one in self.marks.placed(event) if not one.outdated]
        with Run(**self._options) as run:
            examples = [
                Example(one.vector, True, one.length_s, self._uploads.get(one.id))
                for one in self.marks.examples(event)
            ] + self._steering(marks, Footage(self.store, run))
            words = TextQuery.of(self.store, [text]) if text else None
            if not ((lengths_s := [one.length_s for one in examples if one.right]) or words):
                return _listing([], "hit", [])
            if lengths_s and np.median(lengths_s) >= WINDOW_S:
                # Browsed moments last a window whatever they show, so that is no length to keep.
                examples = [one._replace(length_s=0) for one in examples]
            ranking = rank(
                self._finder, run, examples, top, [one.mark.moment for one in marks], words
            )
        cards = [
            card(files[0], *moment.interval) | Card(score=score)
            for moment, score, files in ranking.hits
        ]
        return _listing(cards, "hit", ranking.left_out)

    def new_mark(
        self, event: str, number: int, start_s: float, end_s: float, verdict: Verdict
    ) -> Mark:
        """Return a mark on a file as it was indexed, or say why there can be none."""
        file = self.file(number)
        self.marks.check_name(event)
        is_photo = start_s == end_s == file.duration_s == 0
        if not (is_photo or start_s < end_s <= file.duration_s + 0.01):
            raise UsageError(f"that moment is not within the file's {file.duration_s:g} s")
        with Run(**self._options) as run:
            if Footage(self.store, run).changed([file]):
                raise UsageError(f"{file.path.name} has changed; index it again to mark it")
        return Mark(event, number, start_s, end_s, verdict, file.digest)

    def mark(self, event: str, number: int, start_s: float, end_s: float, verdict: Verdict) -> Edit:
        return self.marks.apply(Edit(add=[self.new_mark(event, number, start_s, end_s, verdict)]))

    def add_example(self, event: str, name: str, path: Path) -> bool:
        """Keep an example's vector. Say whether its frames will be read from the file later."""
        self.marks.check_name(event)
        try:
            with Run(**self._options | RunOptions(jobs=1)) as run:
                [example] = describe(run, self.store.layout, [(path, WHOLE)])
        except MedsysError as error:
            raise UsageError(str(error).replace(str(path), name)) from error
        if cause := self.store.why_incomparable(example.vector):
            raise UsageError(f"{name}: {cause}")
        number = self.marks.add_example(event, name, example.vector, example.length_s)
        is_brief = 0 < example.length_s < WINDOW_S
        self._uploads[number] = example.placed if is_brief else None
        return is_brief

    def _steering(self, marks: list[Placed], footage: Footage) -> list[Example]:
        latest = [
            one
            for verdict in ("right", "wrong")
            for one in [one for one in marks if one.mark.verdict == verdict][-_STEERING_MARKS:]
        ]
        sources = footage.intact(one.file for one in latest)
        vectors = self._finder.vectors([one.mark.moment for one in latest])
        examples = []
        for (mark, file, _), vector in zip(latest, vectors, strict=True):
            source = sources.get(file)
            placed = Excerpt(source, mark.moment.interval) if source else None
            if not np.isnan(vector).all():
                right = mark.verdict == "right"
                examples.append(Example(vector, right, mark.end - mark.start, placed))
        return examples


def _listing(cards: list[Card], what: str, left_out: list[File]) -> dict[str, Any]:
    note = readable(left_out_message(what, left_out)) if left_out else ""
    return {"cards": cards, "left_out": len(left_out), "note": note}


def _spread(file: File, count: int) -> list[tuple[float, float]]:
    if file.duration_s <= ONE_MOMENT_S:
        return [(0.0, round(file.duration_s, 3))]
    count = min(count, int(file.duration_s // WINDOW_S))
    starts_s = ((np.arange(count) + 0.5) * file.duration_s / count - WINDOW_S / 2) // 1
    return [(start_s, start_s + WINDOW_S) for start_s in starts_s.tolist()]


def card(file: File, start_s: float, end_s: float) -> Card:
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
