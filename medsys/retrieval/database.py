"""The SQLite file of an index: its tables, its format version and its transactions."""

import base64
import json
import sqlite3
import threading
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from medsys.errors import MedsysError, UsageError
from medsys.storage import archive, state
from medsys.storage.files import as_path

FORMAT_VERSION = 2
"""Format 1 has the same tables, and no mark of a checked stretch."""
LATEST_S = 10**8

_APPLICATION_ID = int.from_bytes(b"mdsx")
_PAGE_BYTES = 16384  # four of the largest windows fill a page
_WAIT_FOR_OTHERS_S = 120
_CHECKSUM_BYTES = 4
_NOT_DAMAGE = (
    sqlite3.SQLITE_BUSY, sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR,
    sqlite3.SQLITE_READONLY,
)  # fmt: skip
_SCHEMA = (
    "CREATE TABLE state (name TEXT PRIMARY KEY, value BLOB) WITHOUT ROWID",
    "CREATE TABLE contents (id INTEGER PRIMARY KEY AUTOINCREMENT, digest TEXT UNIQUE, "
    "duration_s REAL, has_picture INTEGER, has_sound INTEGER, read_whole INTEGER)",
    "CREATE TABLE files (id INTEGER PRIMARY KEY, location BLOB UNIQUE, content INTEGER)",
    "CREATE INDEX files_by_content ON files (content)",
    "CREATE TABLE windows (id INTEGER PRIMARY KEY, content INTEGER, packed BLOB)",
    "CREATE INDEX windows_by_content ON windows (content)",
    "CREATE TABLE sketches (content INTEGER PRIMARY KEY, packed BLOB)",
    "CREATE TABLE marks (id INTEGER PRIMARY KEY, event TEXT, file INTEGER, digest TEXT, "
    "start_s REAL, end_s REAL, present INTEGER)",
    "CREATE TABLE examples (id INTEGER PRIMARY KEY, event TEXT, name TEXT, packed BLOB)",
)


class ConflictError(UsageError):
    """A change was refused, since the index no longer holds what it was based on."""


class Database:
    """One connection, which threads may share. Every statement runs inside a transaction."""

    def __init__(self, path: str | Path, *, first_state: Callable[[], dict] | None = None) -> None:
        """Open an index; with `first_state`, make one if the file is absent or empty."""
        self.path = as_path(path)
        self._lock = threading.RLock()
        if first_state is not None:
            self.path.parent.mkdir(parents=True, exist_ok=True)
        elif not self.path.exists():
            raise MedsysError(f"{path}: no such index; `medsys index` makes one")
        if self.path.exists() and not self.path.is_file():
            raise UsageError(f"{path} is not a file; an index is a single file")
        with self._explaining():
            self._connection = sqlite3.connect(
                self.path.absolute(), timeout=_WAIT_FOR_OTHERS_S, check_same_thread=False
            )
        self._connection.isolation_level = None
        try:
            self._prepare(first_state)
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self._connection.close()

    @contextmanager
    def transaction(self, *, writing: bool = False) -> Iterator[sqlite3.Connection]:
        """All of the block's changes are kept, or none. An inner block joins the outer one."""
        with self._lock:
            if self._connection.in_transaction:
                yield self._connection
                return
            conflict = None
            with self._explaining():
                try:
                    with self._connection:
                        self._connection.execute("BEGIN IMMEDIATE" if writing else "BEGIN")
                        yield self._connection
                except ConflictError as error:  # no fault of the file
                    conflict = error
            if conflict:
                raise conflict

    @property
    def changes(self) -> str:
        """Differs after any write, by this connection or another."""
        return f"{self.rows('PRAGMA data_version')[0][0]}.{self._connection.total_changes}"

    def upgrade(self) -> None:
        """Claim the current format. Until then, an old index opens on a read-only disk too."""
        self.rows(f"PRAGMA user_version = {FORMAT_VERSION}")

    def rows(self, query: str, *values: Any) -> list[Any]:
        with self.transaction() as sql:
            return sql.execute(query, values).fetchall()

    def get(self, name: str) -> Any:
        """Return what `put` saved under a name, or None. No code from the file is run."""
        with self.transaction():
            found = self.rows("SELECT value FROM state WHERE name = ?", name)
            return state.restore(json.loads(unseal(found[0][0])), _from_text) if found else None

    def put(self, name: str, value: Any) -> None:
        sealed = seal(json.dumps(state.flatten(value, _as_text)).encode())
        with self.transaction(writing=True) as sql:
            sql.execute("REPLACE INTO state VALUES (?, ?)", (name, sealed))

    def _prepare(self, first_state: Callable[[], dict] | None) -> None:
        with self._explaining():
            self._connection.execute("PRAGMA trusted_schema = OFF")
            self._connection.execute("PRAGMA cell_size_check = ON")
            self._connection.execute(f"PRAGMA page_size = {_PAGE_BYTES}")
        with self.transaction(writing=first_state is not None) as sql:
            # Reading first undoes whatever a killed run left half done.
            if not self.rows("SELECT 1 FROM sqlite_master") and not self.path.stat().st_size:
                if first_state is None:
                    raise MedsysError("it is empty; `medsys index` fills it")
                sql.execute(f"PRAGMA application_id = {_APPLICATION_ID}")
                sql.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
                for statement in _SCHEMA:
                    sql.execute(statement)
                for name, value in first_state().items():
                    self.put(name, value)
            self._check_format()

    def _check_format(self) -> None:
        if self.rows("PRAGMA application_id") != [(_APPLICATION_ID,)]:
            raise MedsysError("it is a database of some other program, not a medsys index")
        if (version := self.rows("PRAGMA user_version")[0][0]) > FORMAT_VERSION:
            raise MedsysError(
                f"it was written by a newer medsys (format {version}, and this one reads up to "
                f"{FORMAT_VERSION}); upgrade medsys"
            )
        # A trigger or a view would be code from the file.
        found = self.rows("SELECT sql FROM sqlite_master WHERE sql NOT NULL")
        if {text for (text,) in found} != {*_SCHEMA, "CREATE TABLE sqlite_sequence(name,seq)"}:
            raise ValueError("its tables are not the expected ones")

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        with archive.reading(self.path, "index"):
            try:
                yield
            except MemoryError as error:
                raise MedsysError("out of memory") from error
            except sqlite3.OperationalError as error:
                if getattr(error, "sqlite_errorcode", 0) & 0xFF in _NOT_DAMAGE:
                    raise MedsysError(str(error)) from error
                raise


def seal(data: bytes) -> bytes:
    """Add a checksum, since SQLite does not notice damage inside a value."""
    return data + zlib.crc32(data).to_bytes(_CHECKSUM_BYTES)


def unseal(sealed: bytes) -> bytes:
    data = sealed[:-_CHECKSUM_BYTES]
    if zlib.crc32(data).to_bytes(_CHECKSUM_BYTES) != sealed[-_CHECKSUM_BYTES:]:
        raise ValueError("a checksum does not match")
    return data


def stored_seconds(value: float) -> float:
    if not 0 <= value <= LATEST_S:
        raise ValueError(f"it holds a time of {value} s")
    return float(value)


def _as_text(array: np.ndarray) -> list[Any]:
    return [array.dtype.str, array.shape, base64.b64encode(array.tobytes()).decode()]


def _from_text(node: list[Any]) -> np.ndarray:
    dtype, shape, text = node
    return np.frombuffer(bytearray(base64.b64decode(text)), dtype).reshape(shape)
