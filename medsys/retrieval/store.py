"""What an index holds: files, their contents, and the contents' windows.

Windows belong to a content, known by its hash, so a moved or copied file is not read again.
Every place in which a content was seen is kept until `drop`: an absent drive may come back.
"""

import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from medsys.config import Config, load_config, presets
from medsys.contracts.features import Feature
from medsys.extraction.sources import Source
from medsys.extraction.views import View
from medsys.registry import create
from medsys.retrieval.database import LATEST_S, Database, stored_seconds
from medsys.retrieval.layout import Layout

_RECORDED = ("digest", "declared_s", "has_picture", "sample_rate_hz", "run_up_s", "stamp")


@dataclass(frozen=True)
class File:
    id: int
    path: Path
    content: int
    digest: str
    duration_s: float
    has_picture: bool
    has_sound: bool


class Stamp(NamedTuple):
    """What changes whenever a file is written, even by a program that sets its time back."""

    size: int
    modified_ns: int
    changed_ns: int


class Recorded(NamedTuple):
    """A file as it was when last indexed."""

    stamp: Stamp
    source: Source


def stamp_of(path: Path) -> Stamp | None:
    try:
        status = path.stat()
    except (OSError, ValueError):
        return None
    return Stamp(status.st_size, status.st_mtime_ns, status.st_ctime_ns)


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

    def longest_s(self) -> float:
        with self.database.transaction():
            return stored_seconds(
                self.database.rows("SELECT max(duration_s) FROM contents")[0][0] or 0
            )

    def why_incomparable(self, vector: np.ndarray) -> str:
        """Say why an example's compact `vector` can match nothing here; nothing if it can."""
        [(pictures, sounds)] = self.database.rows(
            "SELECT max(has_picture), max(has_sound) FROM contents"
        )
        views = zip(self.layout.views.values(), ~np.isnan(vector[:, 0]), strict=True)
        if any(has and (sounds if view.hears else pictures) for view, has in views):
            return ""
        if sounds:
            return "it has no sound, and the index holds only sounds; give an example with sound"
        return "it has no picture, and nothing in the index has sound; give a photo or a video"

    def frame_features(self) -> list[Feature]:
        """Return the features for matching frames, of the senses that the index's views have.

        An index that names none gets those of the preset that needs no download.
        """
        features = self.database.get("frames") or _frame_features_of(load_config("offline"))
        views = self.layout.views.values()
        needs = {type(view.feature.need) for view in views if isinstance(view.feature, Feature)}
        return [feature for feature in features if type(feature.need) in needs]

    @property
    def preset(self) -> str:
        """The preset that made the index, or else the default one."""
        name = self.database.get("preset")
        return name if name in presets() else "default"

    def set_config(self, config: Config) -> None:
        self.database.put("preset", config.name)
        self.database.put("frames", _frame_features_of(config))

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

    def listed(self) -> list[File]:
        """Return the files that can be searched, with a moved one in its new place alone."""
        by_content = defaultdict(list)
        for file in self.files("EXISTS (SELECT 1 FROM windows WHERE content = contents.id)"):
            by_content[file.content].append(file)
        return [file for known in by_content.values() for file in _current(known)]

    def copies(self, digest: str) -> list[File]:
        """Return the files with this content that are there now, or else the latest known."""
        with self.database.transaction():
            if not (known := self.files("digest = ?", digest)):
                raise ValueError("a content has no file")
        return _current(known)

    def recorded(self, file: File) -> Recorded | None:
        """Return None for a file that an earlier medsys indexed, or that changed meanwhile."""
        saved = self.database.get(_record_name(file.id))
        if not saved or saved["source"]["digest"] != file.digest:
            return None
        return Recorded(Stamp(*saved["stamp"]), Source(file.path, file.path, **saved["source"]))

    def windows(self, ids: Sequence[int] | np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the spans and the compact vectors of some windows."""
        query = "SELECT packed FROM windows WHERE id = ?"
        with self.database.transaction() as sql:
            return self.layout.unpack([sql.execute(query, [int(one)]).fetchone()[0] for one in ids])

    def add_text_view(self, name: str, view: View) -> None:
        """Give every window room for a view, and leave the files to be read again for it.

        Until they are, and if they are absent, they are found by example as before.
        """
        old, new = self.layout, self.layout.with_text(name, view)
        with self.database.transaction(writing=True) as sql:
            self.database.upgrade()
            for table in ("windows", "examples"):
                for (number,) in sql.execute(f"SELECT id FROM {table}").fetchall():
                    [packed] = sql.execute(f"SELECT packed FROM {table} WHERE id = ?", [number])
                    [span_s], [vector] = old.unpack(packed)
                    vector = np.pad(vector, ((0, new.text_columns), (0, 0)), constant_values=np.nan)
                    query = f"UPDATE {table} SET packed = ? WHERE id = ?"
                    sql.execute(query, (new.pack(span_s, vector), number))
            sense = "has_sound" if view.hears else "has_picture"
            sql.execute(f"UPDATE contents SET read_whole = 0 WHERE {sense}")
            sql.execute("DELETE FROM state WHERE name = 'space'")
            self.database.put("layout", new.to_state())
            self.database.put("revision", self.revision + 1)
        self.layout = new

    def link(self, sources: Iterable[Source]) -> list[Source]:
        """Point each file at its content if that is here whole, and return the other files."""
        query = "SELECT id FROM contents WHERE digest = ? AND read_whole"
        unknown, replaced = [], set()
        with self.database.transaction(writing=True):
            for source in sources:
                if found := self.database.rows(query, source.digest):
                    replaced |= self._point(source, found[0][0])
                else:
                    unknown.append(source)
            self._drop_unused(replaced)  # only now, since files may have swapped names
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
            self._drop_unused(self._point(source, content))

    def drop(self, files: Sequence[File]) -> None:
        """Forget files, and the windows that no other file shares. Every mark is kept.

        A mark passes to another copy. If there is none, its file keeps a name and no windows.
        """
        numbers, rows = {file.id for file in files}, self.database.rows
        with self.database.transaction(writing=True):
            marked = {number for (number,) in rows("SELECT DISTINCT file FROM marks")}
            for file in files:
                copies = self.files("content = ?", file.content)
                if kept := [copy.id for copy in copies if copy.id not in numbers]:
                    if file.id in marked:
                        rows("UPDATE marks SET file = ? WHERE file = ?", kept[0], file.id)
                elif file.id in marked:
                    rows("UPDATE contents SET read_whole = 0 WHERE id = ?", file.content)
                    self._drop_windows(file.content)
                    continue
                rows("DELETE FROM files WHERE id = ?", file.id)
                rows("DELETE FROM state WHERE name = ?", _record_name(file.id))
            self._drop_unused({file.content for file in files})

    def _point(self, source: Source, content: int) -> set[int]:
        """Return the content that the file had before, if any."""
        # The folder is resolved so that a file has one name however it is reached.
        location = os.fsencode(source.location.parent.resolve() / source.location.name)
        rows = self.database.rows
        before = rows("SELECT content FROM files WHERE location = ?", location)
        if not before:
            rows("INSERT INTO files (location, content) VALUES (?, ?)", location, content)
        elif before != [(content,)]:
            rows("UPDATE files SET content = ? WHERE location = ?", content, location)
        if (stamp := stamp_of(source.location)) and not source.has_changed():
            [(number,)] = rows("SELECT id FROM files WHERE location = ?", location)
            facts = {key: getattr(source, key) for key in _RECORDED}
            self.database.put(_record_name(number), {"stamp": list(stamp), "source": facts})
        return {old for (old,) in before}

    def _drop_unused(self, contents: Iterable[int]) -> None:
        for content in contents:
            if not self.database.rows("SELECT 1 FROM files WHERE content = ?", content):
                self.database.rows("DELETE FROM contents WHERE id = ?", content)
                self._drop_windows(content)

    def _drop_windows(self, content: int) -> None:
        self.database.rows("DELETE FROM windows WHERE content = ?", content)
        self.database.rows("DELETE FROM sketches WHERE content = ?", content)
        self.database.put("revision", self.revision + 1)


def _frame_features_of(config: Config) -> list[Feature]:
    features = (create("feature", one.feature) for one in config.frame_detectors.values())
    return [feature for feature in features if isinstance(feature, Feature)]


def _current(known: list[File]) -> list[File]:
    if len(known) == 1:
        return known
    return [file for file in known if os.path.exists(file.path)] or known[-1:]  # noqa: PTH110


def _record_name(file: int) -> str:
    return f"file {file}"
