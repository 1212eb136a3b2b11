"""What an index holds: files, their contents, and the contents' windows.

Windows belong to a content, known by its hash, so a moved or copied file is not read again.
"""

import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from medsys.extraction.sources import Source
from medsys.retrieval.database import LATEST_S, Database, stored_seconds
from medsys.retrieval.layout import Layout


@dataclass(frozen=True)
class File:
    id: int
    path: Path
    content: int
    digest: str
    duration_s: float
    has_picture: bool
    has_sound: bool


class Store:
    def __init__(self, path: str | Path, new_layout: Callable[[], Layout] | None = None) -> None:
        """Open an index. Given `new_layout`, make the index if there is none."""
        first_state = (
            (lambda: {"layout": new_layout().to_state(), "revision": 0}) if new_layout else None
        )
        self.database = Database(path, first_state=first_state)
        try:
            with self.database.transaction():
                self.layout = Layout.from_state(self.database.get("layout"))
        except BaseException:
            self.database.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.database.close()

    @property
    def revision(self) -> int:
        """Rises with each change to the windows."""
        return self.database.get("revision")

    def count_windows(self) -> int:
        return self.database.rows("SELECT count(*) FROM windows")[0][0]

    def files(self, condition: str = "1", *values: object) -> list[File]:
        """Return the files that meet a condition in SQL, in the order in which they were added."""
        query = (
            "SELECT files.id, location, content, digest, duration_s, has_picture, has_sound "
            f"FROM files JOIN contents ON contents.id = content WHERE {condition} ORDER BY files.id"
        )
        with self.database.transaction():
            return [
                File(int(number), Path(os.fsdecode(location)), int(content), str(digest),
                     stored_seconds(duration_s), bool(has_picture), bool(has_sound))
                for number, location, content, digest, duration_s, has_picture, has_sound
                in self.database.rows(query, *values)
            ]  # fmt: skip

    def copies(self, digest: str) -> list[File]:
        """Return the files with this content that are there now, or else the latest known."""
        with self.database.transaction():
            if not (known := self.files("digest = ?", digest)):
                raise ValueError("a content has no file")
        return [file for file in known if os.path.exists(file.path)] or known[-1:]  # noqa: PTH110

    def windows(self, ids: Sequence[int] | np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the spans and the compact vectors of some windows."""
        query = "SELECT packed FROM windows WHERE id = ?"
        with self.database.transaction() as sql:
            return self.layout.unpack([sql.execute(query, [int(one)]).fetchone()[0] for one in ids])

    def link(self, sources: Iterable[Source]) -> list[Source]:
        """Point each file at its content if that is here whole, and return the other files."""
        query = "SELECT id FROM contents WHERE digest = ? AND read_whole"
        unknown = []
        with self.database.transaction(writing=True):
            for source in sources:
                if found := self.database.rows(query, source.digest):
                    self._point(source, found[0][0])
                else:
                    unknown.append(source)
        return unknown

    def add(
        self, source: Source, duration_s: float, windows: Iterable[bytes], *, read_whole: bool
    ) -> None:
        """Add a file with all its packed windows, in place of any earlier reading of it."""
        facts = (
            min(duration_s, LATEST_S),
            source.has_picture,
            source.sample_rate_hz > 0,
            read_whole,
        )
        with self.database.transaction(writing=True) as sql:
            if not self.link([source]):  # another run was quicker, or it is a copy
                return
            sql.execute("INSERT OR IGNORE INTO contents (digest) VALUES (?)", [source.digest])
            [(content,)] = sql.execute("SELECT id FROM contents WHERE digest = ?", [source.digest])
            sql.execute(
                "UPDATE contents SET (duration_s, has_picture, has_sound, read_whole) = "
                "(?, ?, ?, ?) WHERE id = ?",
                (*facts, content),
            )
            self._drop_windows(content)
            rows = ((content, packed) for packed in windows)
            sql.executemany("INSERT INTO windows (content, packed) VALUES (?, ?)", rows)
            self._point(source, content)

    def _point(self, source: Source, content: int) -> None:
        # The folder is resolved so that a file has one name however it is reached.
        location = os.fsencode(source.location.parent.resolve() / source.location.name)
        rows = self.database.rows
        before = rows("SELECT content FROM files WHERE location = ?", location)
        if not before:
            rows("INSERT INTO files (location, content) VALUES (?, ?)", location, content)
        elif (old := before[0][0]) != content:
            rows("UPDATE files SET content = ? WHERE location = ?", content, location)
            if not rows("SELECT 1 FROM files WHERE content = ?", old):
                rows("DELETE FROM contents WHERE id = ?", old)
                self._drop_windows(old)

    def _drop_windows(self, content: int) -> None:
        self.database.rows("DELETE FROM windows WHERE content = ?", content)
        self.database.rows("DELETE FROM sketches WHERE content = ?", content)
        self.database.put("revision", self.revision + 1)
