"""Takes a second look at the most promising moments, frame by frame, for hits of one length."""

import heapq
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice
from typing import NamedTuple, Self

import numpy as np

from medsys.contracts.features import CHUNK_S, DatasetStatistics, Feature, FrameNeed, SoundNeed
from medsys.contracts.tracks import Interval
from medsys.execution.run import Run
from medsys.extraction.plan import Grid
from medsys.extraction.sources import Excerpt, Source
from medsys.extraction.steps import round_step_s
from medsys.extraction.views import View
from medsys.registry import create, role
from medsys.retrieval.chunks import chunks_in, read_chunks
from medsys.retrieval.finder import Moment
from medsys.retrieval.layout import WINDOW_S, fills_a_hit
from medsys.retrieval.relevance import GRAPH_NODES, direction
from medsys.retrieval.templates import STEPS_PER_EXAMPLE, FrameRun, Templates
from medsys.scoring.matching import suppress

# From these lengths on, the index's windows alone decide. They tell sounds apart better than frames
# do once an example fills one, but they do not show the order of an action.
_UNMATCHED_FROM_S = {SoundNeed: WINDOW_S, FrameNeed: 10.0}
_MOST_WINDOW_SHARE_IN_VIDEO = 0.4
_LONGEST_READ_S = 20.0  # of an example that is much longer than the others
_FINEST_STEP_S = 1e-4
_SOUND_CHUNKS, _VIDEO_CHUNKS = 120, 24  # read in a search, unless `top` needs more
_MOST_STEPS = 250_000  # which only the briefest sounds reach
_ROOM_PER_HIT = 1.5  # in lengths, since hits do not pack tightly
_FITTED_CHUNKS = 40
_SHARED = 0.1  # of its length, at each end, that a hit may give up to a neighbour


class Match(NamedTuple):
    likeness: float
    moment: Moment
    template: np.ndarray


@dataclass(frozen=True)
class Matcher:
    length_s: float
    """The median of the right examples."""
    lengths_s: list[float]
    """Those of the hits, which span the examples'."""
    step_s: float
    views: dict[Grid, View]
    """Those that some right example can serve."""

    @classmethod
    def of(
        cls, features: Iterable[Feature], like: Sequence[Source], lengths_s: Sequence[float]
    ) -> Self | None:
        """Set the features' resolution by the examples; None if there are no frames to match."""
        length_s = float(np.median(lengths_s))
        shortest_s, longest_s = max(min(lengths_s), length_s / 2), min(max(lengths_s), 2 * length_s)
        choices_s = sorted({round(one, 6) for one in (shortest_s, length_s, longest_s)})
        step_s = round_step_s(max(length_s / STEPS_PER_EXAMPLE, _FINEST_STEP_S))
        statistics = DatasetStatistics(
            tuple(filter(None, (one.sample_rate_hz for one in like))), step_s
        )
        views = {}
        for feature in features:
            view = View(adapted := feature.adapt(statistics), create("encoder", role("encoder")))
            if length_s < _UNMATCHED_FROM_S[type(feature.need)] and any(map(view.fits, like)):
                views[Grid(view.feature_key, round_step_s(max(step_s, adapted.period_s)))] = view
        return cls(length_s, choices_s, step_s, views) if views else None

    @property
    def sees(self) -> bool:
        features = [view.feature for view in self.views.values()]
        return any(isinstance(one, Feature) and isinstance(one.need, FrameNeed) for one in features)

    @property
    def window_share(self) -> float:
        """How much a match's window counts beside its frames: as much as the match fills of it."""
        return min(self.length_s / WINDOW_S, _MOST_WINDOW_SHARE_IN_VIDEO if self.sees else 1)

    def budget(self, top: int) -> int:
        """Return how many chunks to read. It does not depend on the size of the index."""
        usual = min(_VIDEO_CHUNKS if self.sees else _SOUND_CHUNKS, self._chunks_of(_MOST_STEPS))
        return max(usual, top, math.ceil(top * _ROOM_PER_HIT * self.length_s / CHUNK_S))

    def match(
        self,
        run: Run,
        examples: Sequence[Excerpt | None],
        right: np.ndarray,
        shortlist: Iterable[tuple[Moment, Source, float]],
        top: int,
        without: Sequence[Moment],
    ) -> tuple[np.ndarray, list[Match]]:
        """Return the examples' templates and the best matches, best first.

        Args:
            run: Reads the frames.
            examples: None stands for one whose file is not at hand.
            right: Which of them are wanted.
            shortlist: Where to look, best first, each with its file and that file's duration.
            top: How many hits are needed.
            without: No match overlaps these.
        """
        wanted, durations_s = self._choose_chunks(shortlist, self.budget(top))
        chunks = read_chunks(run, self.views, wanted)
        sample = list(islice(chunks, min(_FITTED_CHUNKS, self._chunks_of(_MOST_STEPS))))
        templates = Templates.fit(sample, self.length_s)
        if not templates.axes:
            return np.empty((len(examples), 0)), []
        known = self._describe_examples(run, templates, examples)
        toward = direction(known, right)
        matches = (
            match
            for frames_run in templates.runs(chain(sample, chunks))
            for match in self._peaks(
                templates, frames_run, durations_s[frames_run.source], toward, without
            )
        )
        return known, heapq.nlargest(max(top, GRAPH_NODES), matches, key=lambda m: m.likeness)

    def _chunks_of(self, steps: int) -> int:
        return math.ceil(steps * self.step_s / CHUNK_S)

    def _choose_chunks(
        self, shortlist: Iterable[tuple[Moment, Source, float]], budget: int
    ) -> tuple[dict[Source, set[int]], dict[Source, float]]:
        wanted: dict[Source, set[int]] = {}
        durations_s, margin_s = {}, self.length_s / 2
        for (_, (start_s, end_s)), source, duration_s in shortlist:
            numbers = wanted.setdefault(source, set())
            new = set(chunks_in(start_s - margin_s, min(end_s + margin_s, duration_s))) - numbers
            numbers |= new
            durations_s[source] = duration_s
            if (budget := budget - len(new)) <= 0:
                break
        return wanted, durations_s

    def _describe_examples(
        self, run: Run, templates: Templates, examples: Sequence[Excerpt | None]
    ) -> np.ndarray:
        known = templates.describe(None, np.zeros((len(examples), 2)))
        usable = {
            row: one
            for row, one in enumerate(examples)
            if one and one.interval.end_s - one.interval.start_s <= _LONGEST_READ_S
        }
        wanted: dict[Source, set[int]] = {}
        for source, interval in usable.values():
            wanted.setdefault(source, set()).update(chunks_in(*interval))
        for frames_run in templates.runs(read_chunks(run, self.views, wanted)):
            for row, (source, interval) in usable.items():
                if (
                    source == frames_run.source
                    and frames_run.start_s <= interval.start_s < frames_run.end_s
                ):
                    known[row] = templates.describe(frames_run, np.array([interval]))[0]
        return known

    def _peaks(
        self,
        templates: Templates,
        frames_run: FrameRun,
        duration_s: float,
        toward: np.ndarray,
        without: Sequence[Moment],
    ) -> Iterator[Match]:
        """Yield the best placements in an excerpt that overlap neither each other nor `without`."""
        digest = frames_run.source.digest
        frames_run = replace(frames_run, end_s=min(frames_run.end_s, duration_s))
        intervals_s = np.concatenate([frames_run.placements(one) for one in self.lengths_s])
        rows = templates.describe(frames_run, intervals_s)
        likeness = rows @ toward
        if fills_a_hit(duration_s, self.length_s):
            intervals_s[:] = 0, duration_s
        taken_s = np.reshape([one.interval for one in without if one.digest == digest], (-1, 2))
        best, found_s = _apart(
            np.concatenate([intervals_s, taken_s]), np.r_[likeness, [np.inf] * len(taken_s)]
        )
        decimals = max(3, 1 - math.floor(math.log10(self.step_s)))
        for row, interval_s in zip(best.tolist(), found_s.round(decimals).tolist(), strict=True):
            if row < len(rows):
                yield Match(
                    float(likeness[row]), Moment(digest, Interval(*interval_s)), rows[row].copy()
                )


def _apart(intervals_s: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the rows that no better one overlaps much, and their intervals trimmed to touch.

    Events that follow each other closely would otherwise hide one another.
    """
    margin_s = _SHARED * np.diff(intervals_s).min()
    best = suppress(intervals_s + np.array([margin_s, -margin_s]), scores)
    starts_s, ends_s = intervals_s[best].T
    borders_s = np.where(scores[best[1:]] > scores[best[:-1]], starts_s[1:], ends_s[:-1])
    ends_s[:-1] = np.minimum(ends_s[:-1], borders_s)
    starts_s[1:] = np.maximum(starts_s[1:], borders_s)
    return best, np.column_stack([starts_s, ends_s])
