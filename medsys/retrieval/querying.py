"""Finds the moments of an index that are like some examples."""

import logging
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Unpack

import numpy as np

from medsys.contracts.tracks import WHOLE, Interval
from medsys.data.cells import parse_seconds
from medsys.data.results import Rows
from medsys.errors import MedsysError, UsageError, check_whole
from medsys.execution.run import Run, RunOptions
from medsys.extraction.sources import Excerpt, MediaPaths, identify, listed
from medsys.extraction.vectors import extract
from medsys.media.memory import InMemory, name_each
from medsys.retrieval.finder import Finder
from medsys.retrieval.footage import left_out_message
from medsys.retrieval.layout import Layout
from medsys.retrieval.ranking import Example, rank
from medsys.retrieval.store import Store
from medsys.retrieval.texts import TextQuery
from medsys.storage.files import as_path

log = logging.getLogger(__name__)

_INTERVAL = re.compile(r"(.+)@([\d:.]+)-([\d:.]+)", re.DOTALL)


class Hit(NamedTuple):
    """An interval of a file, in seconds. Its score is near 1 if it is like the examples."""

    path: str
    start: float
    end: float
    score: float


@dataclass(frozen=True, repr=False)
class Hits(Rows[Hit]):
    """What `search` returns: each `Hit`, best first.

    Attributes:
        left_out: How many were left out, since their files have been moved, deleted or changed.
    """

    left_out: int = 0

    fields = Hit._fields


def search(
    index: str | Path,
    like: MediaPaths = (),
    *,
    text: str | Sequence[str] = (),
    unlike: MediaPaths = (),
    top: int = 20,
    **options: Unpack[RunOptions],
) -> Hits:
    """Return the moments of an index that are most like some examples, best first.

    Hits in files that have been moved, deleted or changed are left out, and counted.

    Args:
        index: A file made by `medsys.index`.
        like: One example or several, each as FILE, as FILE@START-END or in memory. Whatever
            picture, motion and sound they have is compared, and hits are as long as they are.
        text: A description, or several wordings of it. The index needs the `text` config.
        unlike: Examples of what is not wanted.
        top: How many hits to return at most.
        **options: Those of any long run, such as `jobs` and `cache`.

    Raises:
        MedsysError: The index or an example cannot be read.

    Examples:
        >>> _ = medsys.index("footage", "footage.index")
        >>> Path(medsys.search("footage.index", "bark.wav", top=3)[0].path).parent.name
        'dog-bark'
    """
    wanted, unwanted = listed(like), listed(() if unlike is None else unlike)
    paths, in_memory = name_each(wanted + unwanted)
    given = [(path, WHOLE) if path in in_memory else parse_example(path) for path in paths]
    check_whole("top", top, 1)
    if not (wanted or text):
        raise UsageError("a search needs an example of what to find, or a description")
    with Store(index) as store, Run(**options) as run:
        words = TextQuery.of(store, listed(text)) if text else None
        examples = describe(run, store.layout, given, in_memory)
        examples[len(wanted) :] = [one._replace(right=False) for one in examples[len(wanted) :]]
        ranking = rank(Finder(store), run, examples, top, text=words)
    rows = [
        Hit(str(file.path), *moment.interval, round(score, 6))
        for moment, score, files in ranking.hits
        for file in files
    ]
    if ranking.left_out:
        log.warning("%s", left_out_message("hit", ranking.left_out))
    elif not rows:
        log.warning("nothing in %s has the kind of picture, motion or sound of the example", index)
    return Hits(rows[:top], len(ranking.left_out), problems=run.problems)


def describe(
    run: Run,
    layout: Layout,
    examples: Sequence[tuple[Path, Interval]],
    in_memory: Mapping[Path, InMemory] | None = None,
) -> list[Example]:
    """Read each file and interval as a right example, or refuse one that gives no vector."""
    sources = identify(run, [path for path, _ in examples], in_memory=in_memory)
    for path, (start_s, _) in examples:
        if path not in sources:
            cause = next(problem.cause for problem in run.problems if problem.path == path)
            raise MedsysError(f"{path}: this example cannot be used: {cause}")
        if (length_s := sources[path].declared_s) is not None and start_s >= (length_s or 1e-9):
            raise UsageError(f"{path} lasts {length_s:g} s, so nothing starts at {start_s:g} s")
    items = [Excerpt(sources[path], span) for path, span in examples]
    found = extract(run, "Reading", items, layout.views.values())
    vectors = layout.compact(found.vectors)
    for (path, _), vector in zip(examples, vectors, strict=True):
        if np.isnan(vector).all():
            names = ", ".join(layout.views)
            raise MedsysError(f"{path}: this example has nothing that the index uses ({names})")
    return [
        Example(vector, True, length_s, Excerpt(source, Interval(start_s, start_s + length_s)))
        for (source, (start_s, _)), vector, length_s in zip(
            items, vectors, found.durations_s.tolist(), strict=True
        )
    ]


def parse_example(example: str | Path) -> tuple[Path, Interval]:
    """Read FILE or FILE@START-END. A file that exists under the whole name is taken whole."""
    example = str(as_path(example))
    if os.path.lexists(example) or not (match := _INTERVAL.fullmatch(example)):
        return Path(example), WHOLE
    try:
        start_s, end_s = (parse_seconds(text, ".") for text in match.groups()[1:])
    except ValueError:
        raise UsageError(f"{example}: write times as in clip.mp4@83.5-90 or @1:23.5-1:30") from None
    if end_s <= start_s:
        raise UsageError(f"{example}: the end must be after the start")
    return Path(match[1]), Interval(start_s, end_s)
