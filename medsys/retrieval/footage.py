"""Tells which of an index's files are still as they were read. It never changes the index."""

import os
from collections.abc import Iterable, Sequence

from medsys.execution.run import Run
from medsys.extraction.sources import Source, identify
from medsys.retrieval.store import File, Store, stamp_of


class Footage:
    """Each file is looked at once, when first asked about; a new request needs a new one."""

    def __init__(self, store: Store, run: Run) -> None:
        self._store, self._run = store, run
        self._sources: dict[File, Source | None] = {}

    def intact(self, files: Iterable[File]) -> dict[File, Source]:
        """Return those of the files that are in their place with the content that was indexed.

        A file is hashed only if its stamp leaves that open, as when it was restored from a backup.
        """
        files, unsure = list(files), []
        for file in files:
            if file not in self._sources:
                stamp, recorded = stamp_of(file.path), self._store.recorded(file)
                unchanged = recorded and recorded.stamp == stamp
                self._sources[file] = recorded.source if recorded and unchanged else None
                if stamp and not unchanged and (not recorded or recorded.stamp.size == stamp.size):
                    unsure.append(file)
        hashed = identify(self._run, [file.path for file in unsure])
        for file in unsure:
            if (source := hashed.get(file.path)) and source.digest == file.digest:
                self._sources[file] = source
        return {file: source for file in files if (source := self._sources[file])}

    def copies(self, digests: Iterable[str]) -> dict[str, dict[File, Source]]:
        """Return each content's intact files, of which it may have none."""
        known = {digest: self._store.copies(digest) for digest in dict.fromkeys(digests)}
        self.intact(file for files in known.values() for file in files)  # all are hashed at once
        return {digest: self.intact(files) for digest, files in known.items()}

    def missing(self) -> set[str]:
        """Return the contents that have no file in its place."""
        return {file.digest for file in self._store.listed() if not os.path.exists(file.path)}  # noqa: PTH110

    def changed(self, files: Iterable[File]) -> list[File]:
        """Return the files whose place now holds something else."""
        intact = self.intact(present := [file for file in files if stamp_of(file.path)])
        return [file for file in present if file not in intact]

    def gone(self) -> list[File]:
        """Return the files that are deleted, moved or changed. One that is barred may be none."""
        files = self._store.files()
        changed = self.changed(file for file in files if os.access(file.path, os.R_OK))
        return changed + [file for file in files if _is_absent(file)]


def left_out_message(what: str, files: Sequence[File]) -> str:
    """Say how many of `what` were left out, given the file of each, and how to mend it."""
    first, *others = dict.fromkeys(file.path for file in files)
    where = f"{first} and {len(others)} more have" if others else f"{first} has"
    return (
        f"{len(files)} {what}{'s' * (len(files) > 1)} left out: {where} been moved, deleted or "
        "changed. Plug the drive in, or index the footage again; --prune drops what is gone"
    )


def _is_absent(file: File) -> bool:
    try:
        file.path.stat()
    except OSError as error:
        return isinstance(error, FileNotFoundError | NotADirectoryError)
    return False
