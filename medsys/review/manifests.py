"""Marks as a manifest for `train`, and a manifest as marks."""

import logging
import math
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Unpack

import numpy as np

from medsys.data.entries import Entry
from medsys.data.keys import find_names
from medsys.data.labels import mark_events, name_events
from medsys.data.manifests import is_manifest_column, read_manifest
from medsys.data.tables import TableSource, read_table, write_table
from medsys.errors import MedsysError, UsageError, counted
from medsys.execution.run import Run, RunOptions
from medsys.extraction.sources import identify
from medsys.retrieval.indexing import index
from medsys.retrieval.store import File, Store
from medsys.review.marks import SEPARATORS, Edit, Mark, Marks, Verdict

log = logging.getLogger(__name__)

_ROUNDING_S = 0.001


def export_marks(store: Store, marks: Marks, path: str | Path) -> None:
    """Write a manifest in which each row speaks of its own event alone."""
    placed = sorted(marks.placed(), key=lambda one: one.mark.event)
    sides, rows = store.database.get("sides") or {}, []
    for mark, file, outdated in placed:
        if set(mark.event) & set(SEPARATORS):  # format 1 allowed it
            raise UsageError(f"rename {mark.event} first: ; and | part events in a manifest")
        whole = mark.start == 0 and mark.end >= file.duration_s - _ROUNDING_S
        times_s = (None, None) if whole else (mark.start, mark.end)
        present, checked = mark.verdict == "right", mark.verdict == "checked"
        flags = (None, True) if checked else (present, None)
        if not outdated:
            rows.append(
                (file.path, mark.event, *times_s, *flags, *sides.get(mark.digest, ("", "")))
            )
    header = ["path", "label", "start", "end", "present", "checked", "group", "split"]
    used = [at for at in range(len(header)) if at < 5 or any(row[at] for row in rows)]
    write_table(path, [header[at] for at in used], ([row[at] for at in used] for row in rows))


def import_labels(
    store: Store, labels: TableSource, complete: bool, **options: Unpack[RunOptions]
) -> None:
    """Index the files that a manifest names, and make marks of its rows.

    A row is taken once, so opening the manifest again does not undo corrections.
    """
    table = read_table(labels, known=is_manifest_column)
    entries, marks = read_manifest(table), Marks(store, **options)
    if table.in_memory:
        raise UsageError("the labels' media must be files, so that the page can play them")
    if not (events := name_events(entry.label for entry in entries)):
        raise MedsysError(f"{table.path}: no row has a label")
    paths, known = sorted({entry.path for entry in entries}), list(marks.counts())
    events = [
        known[at] if at >= 0 else e for e, at in zip(events, find_names(events, known), strict=True)
    ]
    with Run(**options) as run:
        sources = identify(run, paths)
    if not sources:
        raise MedsysError(f"{table.path}: none of its files could be read")
    index(list(sources), store.database.path, **options)
    by_digest = {file.digest: file for file in store.listed()}
    files = {path: by_digest[s.digest] for path, s in sources.items() if s.digest in by_digest}
    entries = [entry for entry in entries if entry.path in files]
    found = dict.fromkeys(_as_marks(entries, events, files, complete))

    with store.database.transaction(writing=True):
        taken = set(np.ravel(store.database.get("imported rows")).tolist()) - {None}
        fresh = [mark for mark in found if _fingerprint(mark) not in taken]
        marks.apply(Edit(add=fresh))
        store.database.put("imported rows", np.array([*taken | set(map(_fingerprint, fresh))], int))
        # A file with any test row stays out of training.
        in_order = sorted(entries, key=lambda entry: entry.split == "test")
        sides = {files[e.path].digest: [e.group, e.split] for e in in_order if e.group or e.split}
        store.database.put("sides", (store.database.get("sides") or {}) | sides)
    log.info("%s: %s added to the index.", table.path, counted(len(fresh), "mark"))


def _as_marks(
    entries: Sequence[Entry], events: list[str], files: dict[Path, File], complete: bool
) -> Iterator[Mark]:
    for entry, named in zip(entries, mark_events([e.label for e in entries], events), strict=True):
        file = files[entry.path]
        if entry.start_s and entry.start_s >= file.duration_s:
            log.warning("%s: it ends before %g s; that row is left out", entry.path, entry.start_s)
            continue
        verdict: Verdict = "wrong" if entry.present is False else "right"
        if entry.checked or not entry.label:
            verdict = "checked"
        end_s = min(entry.end_s, round(file.duration_s, 6))
        for event, is_named in zip(events, named, strict=True):
            if is_named or not entry.label:
                yield Mark(event, file.id, entry.start_s, end_s, verdict, file.digest)
            elif entry.present is None and not entry.checked and entry.end_s == math.inf:
                yield Mark(event, file.id, entry.start_s, end_s, "checked", file.digest)
            if complete and entry.end_s < math.inf:
                yield Mark(event, file.id, 0, round(file.duration_s, 6), "checked", file.digest)


def _fingerprint(mark: Mark) -> int:
    text = repr((mark.event, float(mark.start), float(mark.end), mark.verdict)).encode()
    return int(mark.digest[:7], 16) << 32 | zlib.crc32(text)
