"""Finds the moments of an index that are like some examples."""

import logging
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Unpack

import numpy as np

from medsys.contracts.tracks import WHOLE, Interval
from medsys.data.cells import parse_seconds
from medsys.data.tables import write_table
from medsys.errors import MedsysError, UsageError
from medsys.execution.run import Problem, Run, RunOptions
from medsys.extraction.sources import identify
from medsys.extraction.vectors import extract
from medsys.retrieval.finder import Finder
from medsys.retrieval.layout import Layout
from medsys.retrieval.store import Store

log = logging.getLogger(__name__)

Examples = str | Path | Iterable[str | Path]
"""Each is FILE or FILE@START-END."""

_STRETCH = re.compile(r"(.+)@([\d:.]+)-([\d:.]+)", re.DOTALL)


class Hit(NamedTuple):
    path: str
    start: float
    end: float
    score: float


@dataclass(frozen=True)
class Hits:
    rows: list[Hit]
    problems: list[Problem]
    """The examples that were only partly read."""

    def __iter__(self) -> Iterator[Hit]:
        return iter(self.rows)

    def __len__(self) -> int:
        return len(self.rows)

    def write_csv(self, path: str | Path | None = None) -> None:
        write_table(path, Hit._fields, self.rows)


def search(
    index: str | Path,
    like: Examples,
    *,
    unlike: Examples = (),
    top: int = 20,
    **options: Unpack[RunOptions],
) -> Hits:
    """Return the `top` moments, best first, by whatever picture, motion and sound `like` has."""
    wanted, unwanted = _parse_all(like), _parse_all(unlike)
    if not wanted or top < 1:
        raise UsageError("a search needs an example, and a top of 1 or more")
    with Store(index) as store:
        with Run(**options) as run:
            examples = describe(run, store.layout, wanted + unwanted)
        right = np.arange(len(examples)) < len(wanted)
        with store.database.transaction():
            rows = [
                Hit(str(file.path), moment.start_s, moment.end_s, round(score, 6))
                for moment, score in Finder(store).rank(examples, right, top)
                for file in store.copies(moment.digest)
            ]
    if not rows:
        log.warning("nothing in %s has the kind of picture, motion or sound of the example", index)
    return Hits(rows[:top], run.problems)


def describe(run: Run, layout: Layout, examples: Sequence[tuple[Path, Interval]]) -> np.ndarray:
    """Return the compact vector of each example, or refuse one that gives none."""
    sources = identify(run, [path for path, _ in examples])
    for path, (start_s, _) in examples:
        if path not in sources:
            raise MedsysError(f"{path}: this example cannot be read")
        if (length_s := sources[path].declared_s) is not None and start_s >= (length_s or 1e-9):
            raise UsageError(f"{path} lasts {length_s:g} s, so nothing starts at {start_s:g} s")
    items = [(sources[path], span) for path, span in examples]
    vectors = layout.compact(extract(run, "Reading", items, layout.views.values()).vectors)
    for (path, _), vector in zip(examples, vectors, strict=True):
        if np.isnan(vector).all():
            names = ", ".join(layout.views)
            raise MedsysError(f"{path}: this example has nothing that the index uses ({names})")
    return vectors


def parse_example(example: str | Path) -> tuple[Path, Interval]:
    """Read FILE or FILE@START-END. A file that exists under the whole name is taken whole."""
    if os.path.lexists(example) or not (match := _STRETCH.fullmatch(str(example))):
        return Path(example), WHOLE
    try:
        start_s, end_s = (parse_seconds(text, ".") for text in match.groups()[1:])
    except ValueError:
        raise UsageError(f"{example}: write times as in clip.mp4@83.5-90 or @1:23.5-1:30") from None
    if end_s <= start_s:
        raise UsageError(f"{example}: the end must be after the start")
    return Path(match[1]), Interval(start_s, end_s)


def _parse_all(examples: Examples) -> list[tuple[Path, Interval]]:
    return list(map(parse_example, [examples] if isinstance(examples, str | Path) else examples))
