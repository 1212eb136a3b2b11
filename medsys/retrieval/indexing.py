"""Adds files to an index. Each is saved whole or not at all, so a stopped run resumes."""

import logging
import tempfile
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Unpack

import numpy as np
from threadpoolctl import threadpool_limits

from medsys.config import ConfigSource, Settings, load_config
from medsys.contracts.features import Feature
from medsys.errors import Problem, UsageError
from medsys.execution.run import Run, RunOptions
from medsys.extraction.sources import Excerpt, MediaPaths, Source, identify, listed, open_media
from medsys.extraction.vectors import extract
from medsys.extraction.windows import slide
from medsys.inference.features import choose_views
from medsys.media.memory import name_each
from medsys.model.model import Model
from medsys.retrieval.footage import Footage
from medsys.retrieval.layout import ONE_MOMENT_S, WINDOWING, Layout
from medsys.retrieval.simhash import refresh
from medsys.retrieval.store import Store, stamp_of
from medsys.storage.files import as_path, content_hash

log = logging.getLogger(__name__)

_SHORT_FILES_AT_ONCE = 256
_LENGTH_BYTES = 4


@dataclass(frozen=True)
class Indexed:
    """What a call of `index` did."""

    read: int
    """The named files that were new or changed."""
    known: int
    """The named files whose content the index already had."""
    files: int
    hours: float
    problems: list[Problem]
    pruned: int = 0
    """The files that were dropped since they are deleted or changed. A moved one is not lost."""
    missing: int = 0
    """Those of `files` that are not in their place."""


def index(
    media: MediaPaths,
    output: str | Path,
    *,
    model: Model | str | Path | None = None,
    config: ConfigSource | None = None,
    settings: Settings = (),
    prune: bool = False,
    **options: Unpack[RunOptions],
) -> Indexed:
    """Make an index of files and folders, or add to one.

    An index keeps the features that made it, so later runs need no model or config.

    Args:
        media: Files, and folders to search. Arrays are written to a folder beside the index.
        output: The index.
        model: Gives the features, with its fitted encoders.
        config: Gives the features, if there is no model; by default, the `default` preset.
        settings: Changes to the config, by key.
        prune: Also drop every indexed file that is now absent or changed, named in `media` or
            not. Marks are kept. Without it, nothing is dropped.
        **options: Those of any long run, such as `jobs` and `cache`.

    Raises:
        MedsysError: None of the media can be read, or the index has other features.

    Examples:
        >>> medsys.index("clips", "clips.index").files
        15
    """
    chosen = model is not None or bool(config or settings)
    layout = Layout.of(choose_views(model, config, settings)) if chosen else None

    def new_layout() -> Layout:
        return layout or Layout.of(choose_views(None, None, ()))

    with Run(**options) as run:
        sources = open_media(run, _as_files(media, Path(f"{as_path(output)}.media")))
        with Store(output, new_layout) as store, threadpool_limits(1):
            if layout and _adds_text(layout, store.layout):
                name, view = list(layout.views.items())[-layout.text_columns]
                if isinstance(view.feature, Feature):
                    view.feature.prepare()  # a download that fails must change nothing
                store.add_text_view(name, view)
                named = {source.location.resolve() for source in sources}
                others = [
                    one.path
                    for one in store.listed()
                    if one.path.is_file() and one.path.resolve() not in named
                ]
                sources += identify(run, others).values()
            if layout and _keys(layout) != _keys(store.layout):
                raise UsageError(
                    f"{output} was made with other features ({', '.join(store.layout.views)}); "
                    "leave out --config, --set and --model to add to it, or name a new index"
                )
            if model is None and (chosen or not store.files()):
                store.set_config(load_config(config or "default", settings))
            _fetch_frame_weights(store, sources)
            if reader := store.layout.text_feature:
                reader.embed_texts(reader.foils)  # so that searching needs no network
            waiting = store.link(sources)
            short = [
                s for s in waiting if s.declared_s is not None and s.declared_s <= ONE_MOMENT_S
            ]
            read = sum(
                _add_short(run, store, short[first : first + _SHORT_FILES_AT_ONCE])
                for first in _counted(len(short))
            )
            read += _add_long(run, store, sorted({*waiting} - {*short}, key=lambda s: s.location))
            pruned = _prune(run, store) if prune else 0
            refresh(store)
            files = store.listed()
    hours = sum(file.duration_s for file in files) / 3600
    known, missing = len(sources) - len(waiting), sum(not stamp_of(file.path) for file in files)
    return Indexed(read, known, len(files), hours, run.problems, pruned, missing)


def _as_files(media: MediaPaths, folder: Path) -> list[Path]:
    """Give media in memory lasting files, since hits and marks lead to them."""
    paths, in_memory = name_each(listed(media))
    files = {}
    for path, one in in_memory.items():
        folder.mkdir(parents=True, exist_ok=True)
        written = one.write_in(folder)
        name = f"{path.name}-{content_hash(written)[:12]}{written.suffix}"
        files[path] = written.replace(folder / name)
    return [files.get(path, path) for path in paths]


def _fetch_frame_weights(store: Store, sources: Sequence[Source]) -> None:
    """Fetch now what a search will load, so that searching needs no network."""
    for feature in store.frame_features():
        if any(source.serves(feature.need) and source.declared_s for source in sources):
            feature.prepare()


def _prune(run: Run, store: Store) -> int:
    gone = Footage(store, run).gone()
    with store.database.transaction(writing=True):
        before = len(store.listed())
        store.drop(gone)
        return before - len(store.listed())


def _adds_text(new: Layout, old: Layout) -> bool:
    added = {view.key for view in list(new.views.values())[len(new.views) - new.text_columns :]}
    return bool(added) and not old.text_columns and _keys(new) == _keys(old) | added


def _keys(layout: Layout) -> set[str]:
    return {view.key for view in layout.views.values()}


def _counted(count: int) -> Iterator[int]:
    """Yield the start of each batch, now and then saying how far the run has got."""
    said = time.monotonic()
    for first in range(0, count, _SHORT_FILES_AT_ONCE):
        if time.monotonic() - said > 15:
            log.info("Indexed %d of %d photos and short clips", first, count)
            said = time.monotonic()
        yield first


def _add_short(run: Run, store: Store, sources: list[Source]) -> int:
    layout = store.layout
    found = extract(run, "Indexing", list(map(Excerpt, sources)), layout.views.values())
    vectors = layout.compact(found.vectors)
    troubled = {problem.path for problem in run.problems}
    added = 0
    with store.database.transaction(writing=True):
        for source, vector, duration_s in zip(sources, vectors, found.durations_s, strict=True):
            if np.isnan(vector).all():
                _report_nothing(run, source, troubled)
            else:
                packed = [layout.pack((0, duration_s), vector)]
                store.add(source, duration_s, packed, read_whole=source.path not in troubled)
                added += 1
    return added


def _add_long(run: Run, store: Store, sources: list[Source]) -> int:
    layout, added = store.layout, 0
    for source, blocks in slide(run, "Indexing", sources, layout.views.values(), WINDOWING):
        # Windows wait on the index's disk, so memory stays flat and no other run is locked out.
        with tempfile.TemporaryFile(dir=store.database.path.parent) as spool:
            duration_s = 0.0
            for block in blocks:
                duration_s = block.duration_s
                for packed in map(layout.pack, block.intervals_s, layout.compact(block.vectors)):
                    spool.write(len(packed).to_bytes(_LENGTH_BYTES) + packed)
            troubled = {problem.path for problem in run.problems}
            if spool.tell():
                whole = source.path not in troubled
                store.add(source, duration_s, _spooled(spool), read_whole=whole)
                added += 1
            else:
                _report_nothing(run, source, troubled)
    return added


def _spooled(spool: IO[bytes]) -> Iterator[bytes]:
    spool.seek(0)
    while length := int.from_bytes(spool.read(_LENGTH_BYTES)):
        yield spool.read(length)


def _report_nothing(run: Run, source: Source, troubled: set[Path]) -> None:
    if source.path not in troubled:
        run.report(source.path, "it has nothing that the index's features use", skipped=True)
