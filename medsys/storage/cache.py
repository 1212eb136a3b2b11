"""Small results of long work, kept under a hash of everything that they depend on.

A cache that is full, read-only or damaged only makes a run slower.
"""

import contextlib
import hashlib
import os
import re
import stat
import time
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from medsys.storage.files import as_path, default_cache_folder, environment_number, replacing

Arrays = dict[str, np.ndarray]

_DEFAULT_LIMIT_GB = 20
_REST = 100  # times as long as the last trimming took
_ABANDONED_AFTER_S = 3600
_OUR_FILES = re.compile(r"([0-9a-f]{64}|\.[0-9a-f]{16}\.draft)\.npz")


def _limit_bytes() -> float:
    return environment_number("MEDSYS_CACHE_GB", _DEFAULT_LIMIT_GB) * 2**30


def cache_key(*facts: object) -> str:
    return hashlib.sha256(repr(facts).encode(errors="backslashreplace")).hexdigest()


@dataclass
class Cache:
    folder: Path = field(default_factory=default_cache_folder)
    limit_bytes: float = field(default_factory=_limit_bytes)

    def __post_init__(self) -> None:
        self.folder = as_path(self.folder)

    def get(self, key: str) -> Arrays | None:
        try:
            with self._path(key).open("rb") as file, np.load(file, allow_pickle=False) as stored:
                arrays = {name: stored[name] for name in stored.files}
            if arrays.pop("key").item() != key or arrays.pop("count") != len(arrays):
                return None
        except Exception:  # absent, or damaged in any way that the zip's checksums show
            return None
        with contextlib.suppress(OSError):
            os.utime(self._path(key))
        return arrays

    def put(self, key: str, arrays: Arrays) -> None:
        with contextlib.suppress(OSError), replacing(self._path(key), durable=False) as draft:
            np.savez(draft, allow_pickle=False, key=key, count=len(arrays), **arrays)

    def files(self) -> dict[Path, os.stat_result]:
        """Return what medsys wrote here, and nothing else."""
        found = {}
        for path in self._root.glob("[0-9a-f][0-9a-f]/*.npz"):
            if _OUR_FILES.fullmatch(path.name):
                with contextlib.suppress(OSError):  # another run may have just removed it
                    if stat.S_ISREG((status := path.lstat()).st_mode):
                        found[path] = status
        return found

    def clear(self) -> int:
        """Delete every entry, and return the bytes freed."""
        files = self.files()
        for path in files:
            path.unlink(missing_ok=True)
        return sum(status.st_size for status in files.values())

    def trim_if_due(self) -> None:
        """Trim, unless some run has lately done so: listing a large cache takes a while."""
        stamp = self._root / "trimmed"
        with contextlib.suppress(OSError, ValueError):
            limit_bytes, trimmed_at, took_s = map(float, stamp.read_bytes().split())
            if limit_bytes == self.limit_bytes and 0 <= time.time() - trimmed_at < took_s * _REST:
                return
        with contextlib.suppress(OSError):
            started = time.thread_time()
            self.trim()
            stamp.write_text(f"{self.limit_bytes} {time.time()} {time.thread_time() - started}")

    def trim(self) -> None:
        """Delete the least recently used entries past the limit, and abandoned drafts."""
        kept_bytes = 0
        for path, status in sorted(self.files().items(), key=lambda pair: -pair[1].st_mtime):
            if path.name.startswith("."):
                expired = time.time() - status.st_mtime > _ABANDONED_AFTER_S
            else:
                kept_bytes += status.st_size if status.st_size <= self.limit_bytes else 0
                expired = max(kept_bytes, status.st_size) > self.limit_bytes
            if expired:
                path.unlink(missing_ok=True)

    @property
    def _root(self) -> Path:
        return self.folder / "medsys-features"

    def _path(self, key: str) -> Path:
        return self._root / key[:2] / f"{key}.npz"
