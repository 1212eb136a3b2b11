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
from medsys.errors import MedsysError, UsageError, check_whole
from medsys.execution.run import Problem, Run, RunOptions
from medsys.extraction.sources import identify
from medsys.extraction.vectors import extract
from medsys.retrieval.finder import Finder
from medsys.retrieval.footage import left_out_message
from medsys.retrieval.layout import Layout
from medsys.retrieval.matching import Placed
from medsys.retrieval.ranking import Example, rank
from medsys.retrieval.store import Store
from medsys.storage.files import as_path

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
    """The examples and files that were only partly read."""
    left_out: int = 0
    """How many hits were left out, since their files have been moved, deleted or changed."""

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
    """Return the moments of an index that are most like some examples, best first.

    Hits in files that have been moved, deleted or changed are left out, and counted.

    Args:
        index: A file made by `medsys.index`.
        like: One example or several, each as FILE or FILE@START-END. Whatever picture, motion
            and sound they have is compared, and hits are as long as they are.
        unlike: Examples of what is not wanted.
        top: How many hits to return at most.
        **options: Those of any long run, such as `jobs` and `cache`.
    """
    wanted, unwanted = _parse_all(like), _parse_all(unlike)
    check_whole("top", top, 1)
    if not wanted:
        raise UsageError("a search needs an example of what to find")
    with Store(index) as store, Run(**options) as run:
        examples = describe(run, store.layout, wanted + unwanted)
        examples[len(wanted) :] = [one._replace(right=False) for one in examples[len(wanted) :]]
        ranking = rank(Finder(store), run, examples, top)
    rows = [
        Hit(str(file.path), moment.start_s, moment.end_s, round(score, 6))
        for moment, score, files in ranking.hits
        for file in files
    ]
    if ranking.left_out:
        log.warning("%s", left_out_message("hit", ranking.left_out))
    elif not rows:
        log.warning("nothing in %s has the kind of picture, motion or sound of the example", index)
    return Hits(rows[:top], run.problems, len(ranking.left_out))


def describe(run: Run, layout: Layout, examples: Sequence[tuple[Path, Interval]]) -> list[Example]:
    """Read each file and interval as a right example, or refuse one that gives no vector."""
    sources = identify(run, [path for path, _ in examples])
    for path, (start_s, _) in examples:
        if path not in sources:
            raise MedsysError(f"{path}: this example cannot be read")
        if (length_s := sources[path].declared_s) is not None and start_s >= (length_s or 1e-9):
            raise UsageError(f"{path} lasts {length_s:g} s, so nothing starts at {start_s:g} s")
    items = [(sources[path], span) for path, span in examples]
    found = extract(run, "Reading", items, layout.views.values())
    vectors = layout.compact(found.vectors)
    for (path, _), vector in zip(examples, vectors, strict=True):
        if np.isnan(vector).all():
            names = ", ".join(layout.views)
            raise MedsysError(f"{path}: this example has nothing that the index uses ({names})")
    return [
        Example(vector, True, length_s, Placed(source, Interval(start_s, start_s + length_s)))
        for (source, (start_s, _)), vector, length_s in zip(
            items, vectors, found.durations_s.tolist(), strict=True
        )
    ]


def parse_example(example: str | Path) -> tuple[Path, Interval]:
    """Read FILE or FILE@START-END. A file that exists under the whole name is taken whole."""
    example = str(as_path(example))
    if os.path.lexists(example) or not (match := _STRETCH.fullmatch(example)):
        return Path(example), WHOLE
    try:
        start_s, end_s = (parse_seconds(text, ".") for text in match.groups()[1:])
    except ValueError:
        raise UsageError(f"{example}: write times as in clip.mp4@83.5-90 or @1:23.5-1:30") from None
    if end_s <= start_s:
        raise UsageError(f"{example}: the end must be after the start")
    return Path(match[1]), Interval(start_s, end_s)


def _parse_all(examples: Examples) -> list[tuple[Path, Interval]]:
    named = [examples] if isinstance(examples, str | Path) else list(examples or ())
    for example in named:
        if not isinstance(example, str | Path):
            raise UsageError(f"an example is FILE or FILE@START-END, not {example!r}")
    return list(map(parse_example, named))
