"""From examples to hits: the one path that `search` and the review page share."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import compress
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from medsys.execution.run import Run
from medsys.extraction.sources import Excerpt, Source
from medsys.retrieval.finder import Finder, Moment, Query, spread
from medsys.retrieval.footage import Footage
from medsys.retrieval.layout import WINDOW_S, fills_a_hit
from medsys.retrieval.matching import Match, Matcher
from medsys.retrieval.relevance import score_all
from medsys.retrieval.store import File
from medsys.retrieval.texts import TextQuery
from medsys.retrieval.whitening import unit

_MOMENTS_PER_CHUNK = 3


class Example(NamedTuple):
    vector: np.ndarray
    right: bool
    length_s: float = 0.0
    """Zero if it says nothing of how long a hit should be, as a photo does not."""
    placed: Excerpt | None = None
    """None if its file is not at hand."""


class Ranked(NamedTuple):
    moment: Moment
    score: float
    files: list[File]


@dataclass(frozen=True)
class Ranking:
    hits: list[Ranked]
    left_out: list[File]
    """The file of each hit that is left out, since it has been moved, deleted or changed."""


class _Shortlist(NamedTuple):
    moments: list[tuple[Moment, float]]
    copies: dict[str, dict[File, Source]]
    left_out: list[File]


def rank(
    finder: Finder,
    run: Run,
    examples: Sequence[Example],
    top: int,
    without: Sequence[Moment] = (),
    text: TextQuery | None = None,
) -> Ranking:
    """Return the best moments of the footage that is still as it was indexed.

    Args:
        finder: The open index.
        run: Reads the frames, and hashes files that may have changed.
        examples: Unless there is a text, at least one is right. Hits are as long as the right ones.
        top: How many moments to return at most.
        without: No hit overlaps these.
        text: A description of what to find.
    """
    right, layout = np.array([one.right for one in examples], bool), finder.store.layout
    vectors = np.reshape([one.vector for one in examples], (-1, len(layout.views), layout.width))
    query = Query(vectors.astype(np.float32), right, text=text)
    homes = [one.placed.source.digest if one.placed else None for one in examples]
    # An example that is cut from a longer video is about what happens, and not about the scene.
    if right.any() and all(map(finder.is_scene, compress(homes, right))):
        query = query._replace(homes=homes)
    timed = [one for one in examples if one.right and one.length_s]
    lengths_s = [one.length_s for one in timed]
    length_s = float(np.median(lengths_s)) if timed else 0.0
    matcher = None
    if timed and not fills_a_hit(finder.store.longest_s(), length_s):
        query = query._replace(length_s=max(length_s, WINDOW_S))
        like = [one.placed.source for one in timed if one.placed]
        matcher = Matcher.of(finder.store.frame_features(), like, lengths_s)
    count = _MOMENTS_PER_CHUNK * matcher.budget(top) if matcher else top
    shortlist = _shortlist(finder, Footage(finder.store, run), query, count, top, without)
    moments = shortlist.moments
    if matcher and moments:
        with threadpool_limits(1):
            moments = _match(finder, run, matcher, examples, query, shortlist, top, without)
    hits = [Ranked(one, score, list(shortlist.copies[one.digest])) for one, score in moments[:top]]
    return Ranking(hits, shortlist.left_out)


def _shortlist(
    finder: Finder,
    footage: Footage,
    query: Query,
    count: int,
    top: int,
    without: Collection[Moment],
) -> _Shortlist:
    """Rank until every moment has an intact file. Other files are looked at only after a loss."""
    skipped: set[str] = set()
    left_out: list[str] = []
    while True:
        moments = finder.rank(query, count, without, skipped)
        digests = [moment.digest for moment, _ in moments]
        copies = footage.copies(digests)
        if not (lost := [digest for digest, intact in copies.items() if not intact]):
            files = [finder.store.copies(digest)[0] for digest in left_out]
            return _Shortlist(moments, copies, files)
        if not skipped:
            left_out = [digest for digest in digests[:top] if not copies[digest]]
            skipped = footage.missing()
        # A file further down might have held a hit too, had its frames been there to match.
        left_out += sorted(set(lost) - set(left_out), key=lost.index)
        skipped.update(lost)


def _match(
    finder: Finder,
    run: Run,
    matcher: Matcher,
    examples: Sequence[Example],
    query: Query,
    shortlist: _Shortlist,
    top: int,
    without: Sequence[Moment],
) -> list[tuple[Moment, float]]:
    """Score the matches by their frames and by the windows that they lie in."""
    places = [
        (moment, source, file.duration_s)
        for moment, _ in shortlist.moments
        for file, source in [next(iter(shortlist.copies[moment.digest].items()))]
        if file.duration_s
    ]
    placed = [one.placed for one in examples]
    known, matches = matcher.match(run, placed, query.right, places, top, without)
    if not matches:
        return shortlist.moments
    photos = [moment for moment, _ in shortlist.moments[:top] if not moment.interval.end_s]
    matches += [Match(0, one, np.zeros_like(known[0])) for one in photos]
    share = matcher.window_share

    def joined(
        templates: np.ndarray, vectors: np.ndarray, homes: Sequence[str | None] | None
    ) -> np.ndarray:
        windows = finder.embed(vectors, query, homes)
        return unit(np.hstack([templates * (1 - share) ** 0.5, windows * share**0.5]))

    moments = [match.moment for match in matches]
    vectors, homes = finder.vectors(moments), [moment.digest for moment in moments]
    found = joined(np.stack([match.template for match in matches]), vectors, homes)
    scores, _ = score_all(joined(known, query.vectors, query.homes), query.right, found)
    ranked = sorted(
        zip(moments, query.with_text(scores, vectors), strict=True), key=lambda pair: -pair[1]
    )
    return spread(ranked) if query.homes else ranked
