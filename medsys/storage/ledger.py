"""Remembers the files that medsys named itself, to tell its earlier results from a user's work.

The ledger is the user's and not the folder's, so a folder of results holds nothing else. If it is
lost or cannot be written, a rerun is refused, and nothing is replaced.
"""

import hashlib
import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from functools import cache
from pathlib import Path

from medsys.messages import log
from medsys.storage.files import content_hash, state_folder

_WAIT_FOR_OTHERS_S = 30


def record(path: Path, origin: str, content: Path) -> None:
    """Note that `path` holds, or is about to hold, the bytes of `content`, made from `origin`."""
    try:
        with _opened() as ledger:
            ledger.execute("REPLACE INTO written VALUES (?)", [_entry(path, origin, content)])
    except (OSError, sqlite3.Error) as error:
        _warn_once(state_folder(), str(error))


def is_recorded(path: Path, origin: str) -> bool:
    """Say whether `path` is, byte for byte, what medsys wrote there from `origin`."""
    with suppress(OSError, sqlite3.Error), _opened() as ledger:
        query = "SELECT 1 FROM written WHERE entry = ?"
        return path.is_file() and any(ledger.execute(query, [_entry(path, origin, path)]))
    return False


@cache
def _warn_once(folder: Path, cause: str) -> None:
    log.warning(
        "results cannot be noted in %s (%s), so a later run will not replace them; "
        "set MEDSYS_STATE to another folder",
        folder, cause,
    )  # fmt: skip


def _entry(path: Path, origin: str, content: Path) -> bytes:
    facts = os.path.realpath(path), origin, content_hash(content)
    return hashlib.sha256(ascii(facts).encode()).digest()


@contextmanager
def _opened() -> Iterator[sqlite3.Connection]:
    state_folder().mkdir(parents=True, exist_ok=True)
    file = state_folder() / "written.sqlite"
    with closing(sqlite3.connect(file, timeout=_WAIT_FOR_OTHERS_S)) as ledger, ledger:
        ledger.execute("CREATE TABLE IF NOT EXISTS written (entry BLOB PRIMARY KEY) WITHOUT ROWID")
        yield ledger
