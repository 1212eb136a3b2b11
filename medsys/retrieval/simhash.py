"""A SimHash of every window of an index, with which to choose those worth a closer look.

The whitening and the hashes derive from the windows. `refresh` saves them, and a reader works out
whatever is not saved yet, so an index can be searched at any stage.
"""

from collections.abc import Iterator
from dataclasses import asdict
from itertools import islice

import numpy as np

from medsys.retrieval.database import seal, stored_seconds, unseal
from medsys.retrieval.store import Store
from medsys.retrieval.whitening import HASH_BITS, Whitening

_WORDS = HASH_BITS // 64
_BATCH = 128
_SAMPLE = 20_000
_REFIT_AFTER = 0.5  # once an index is larger than the sample, this much change in its size
_WINDOWS_PER_COMMIT = 20_000
_SCANNED_AT_ONCE = 2**15  # fits the processor's cache


class SimHashes:
    """All windows of an index in memory. A content's rows are together and in order of time."""

    def __init__(self, store: Store) -> None:
        with store.database.transaction() as sql:
            self.revision = store.revision
            saved = _saved_whitening(store)
            self.whitening = saved or _fit_whitening(store)
            count, views = store.count_windows(), len(store.layout.views)
            self.ids, self.contents = np.empty(count, np.int64), np.empty(count, np.int32)
            self.spans_s = np.empty((count, 2), np.float32)
            self._has = np.empty((views, count), bool)
            self._words = np.empty((views, _WORDS, count), np.uint64)
            self.digests: dict[int, str] = {}
            self.rows_of: dict[str, slice] = {}
            self.durations_s = {
                digest: stored_seconds(duration_s)
                for digest, duration_s in sql.execute("SELECT digest, duration_s FROM contents")
            }
            rows = slice(0, 0)
            query = "SELECT id, digest, packed FROM contents LEFT JOIN sketches ON content = id"
            for content, digest, packed in sql.execute(f"{query} ORDER BY id"):
                data = (
                    unseal(packed)
                    if saved and packed
                    else _hashes_of(store, self.whitening, content)
                )
                records = np.frombuffer(data, _record(views))
                self.rows_of[digest] = rows = slice(rows.stop, rows.stop + len(records))
                self.digests[content] = digest
                self.ids[rows], self.contents[rows] = records["id"], content
                self.spans_s[rows], self._has[:, rows] = records["span_s"], records["has"].T
                self._words[..., rows] = records["words"].transpose(1, 2, 0)
            if rows.stop != count:
                raise ValueError("its tables disagree on the number of windows")

    def estimate(self, direction: np.ndarray) -> np.ndarray:
        """Return each window's rough likeness to (views, width); -inf if no view is shared."""
        weights = np.linalg.norm(direction, axis=1)
        wanted = self.whitening.simhash(direction[None])[0]
        likeness = np.full(len(self.ids), -np.inf, np.float32)
        for first in range(0, len(likeness), _SCANNED_AT_ONCE):
            rows = slice(first, first + _SCANNED_AT_ONCE)
            total, shared = np.zeros((2, len(likeness[rows])), np.float32)
            for view in np.flatnonzero(weights):
                if (has := self._has[view, rows]).any():
                    differing = np.bitwise_count(self._words[view, :, rows] ^ wanted[view, :, None])
                    agreement = HASH_BITS // 2 - differing.sum(axis=0, dtype=np.int16)
                    total += weights[view] * (agreement * has)
                    shared += has
            np.divide(total, np.sqrt(shared), out=likeness[rows], where=shared > 0)
        return likeness


def refresh(store: Store) -> None:
    """Fit the whitening again if that is due, and save the hashes that are lacking."""
    database = store.database
    with database.transaction(writing=True) as sql:
        if _saved_whitening(store) is None:
            fitted = {"revision": store.revision, "windows": store.count_windows()}
            arrays = asdict(_fit_whitening(store))
            database.put("space", fitted | {"kinds": _kinds(store), "arrays": arrays})
            sql.execute("DELETE FROM sketches")
    query = "SELECT id FROM contents WHERE id > ? AND id NOT IN (SELECT content FROM sketches)"
    content, written = 0, _WINDOWS_PER_COMMIT
    while written >= _WINDOWS_PER_COMMIT:
        written = 0
        with database.transaction(writing=True) as sql:
            # Another run may have fitted anew since the last commit.
            whitening = Whitening(**database.get("space")["arrays"])
            while written < _WINDOWS_PER_COMMIT and (
                found := database.rows(f"{query} ORDER BY id LIMIT 1", content)
            ):
                data = _hashes_of(store, whitening, content := found[0][0])
                sql.execute("INSERT INTO sketches VALUES (?, ?)", (content, seal(data)))
                written += len(data) // _record(len(store.layout.views)).itemsize


def _record(views: int) -> np.dtype:
    fields = [("id", "<i8"), ("span_s", "<f4", (2,)), ("has", "?", (views,))]
    return np.dtype([*fields, ("words", "<u8", (views, _WORDS))])


def _saved_whitening(store: Store) -> Whitening | None:
    """Return the saved whitening, unless the index has changed too much for it."""
    if not (saved := store.database.get("space")):
        return None
    fitted = saved["windows"]
    settled = fitted >= _SAMPLE and abs(store.count_windows() - fitted) <= _REFIT_AFTER * fitted
    if saved["revision"] == store.revision or (settled and saved["kinds"] == _kinds(store)):
        return Whitening(**saved["arrays"])
    return None


def _kinds(store: Store) -> list[tuple[int, ...]]:
    """Say which of photos, videos and sounds there are: a new kind brings views not yet fitted."""
    columns = "has_picture, has_sound, duration_s > 0"
    return sorted(store.database.rows(f"SELECT DISTINCT {columns} FROM contents"))


def _fit_whitening(store: Store) -> Whitening:
    """Fit on an even sample of each kind of file, so that a rare kind's views are not missed."""
    query = (
        "SELECT {} FROM contents JOIN windows ON content = contents.id "
        "WHERE (has_picture, has_sound, duration_s > 0) = (?, ?, ?) ORDER BY contents.id"
    )

    def batches() -> Iterator[np.ndarray]:
        for kind in _kinds(store):
            [(count,)] = sql.execute(query.format("count(*)"), kind)
            ids = sql.execute(query.format("windows.id"), kind)
            for batch in _batches(islice(ids, 0, None, max(1, count // _SAMPLE))):
                yield store.windows(batch)[1]

    with store.database.transaction() as sql:
        return Whitening.fit(batches(), len(store.layout.views), store.layout.width)


def _hashes_of(store: Store, whitening: Whitening, content: int) -> bytes:
    parts = []
    with store.database.transaction() as sql:
        query = "SELECT id FROM windows WHERE content = ? ORDER BY id"
        for ids in _batches(sql.execute(query, [content])):
            records = np.empty(len(ids), _record(len(store.layout.views)))
            records["span_s"], vectors = store.windows(ids)
            records["id"], records["has"] = ids, ~np.isnan(vectors[:, :, 0])
            records["words"] = whitening.simhash(whitening.embed(vectors))
            parts.append(records.tobytes())
    return b"".join(parts)


def _batches(rows: Iterator[tuple[int]]) -> Iterator[list[int]]:
    while batch := [one for (one,) in islice(rows, _BATCH)]:
        yield batch
