"""Vectors for the sliding windows of long files, merged from slices as the workers make them."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from medsys.contracts.encoders import Encoder
from medsys.execution.run import Run
from medsys.extraction.plan import Reduced
from medsys.extraction.sources import Shard, Source
from medsys.extraction.vectors import Vectors, make_plan, reduce_all, shards_of
from medsys.extraction.views import View

_BLOCK_ROWS = 128


@dataclass(frozen=True)
class Windowing:
    """Windows of each of `lengths` steps start at every step."""

    step_s: float
    lengths: tuple[int, ...]


@dataclass(frozen=True)
class Block:
    steps: np.ndarray
    """Each window's first step and end, (windows, 2)."""
    intervals_s: np.ndarray
    vectors: Vectors
    duration_s: float
    """Of the file, as far as it has been read."""


def slide(
    run: Run, activity: str, sources: Sequence[Source], views: Iterable[View], windowing: Windowing
) -> Iterator[tuple[Source, Iterator[Block]]]:
    """Yield each file with its blocks of windows, which must be used before the next file."""
    views = [view for view in views if view.decodes]
    plan = make_plan(run, sources, views, slice_s=windowing.step_s)
    results = reduce_all(run, activity, plan, shards_of(sources))
    for source, parts in groupby(results, key=lambda pair: pair[0].source):
        slider = Slider(views, windowing)
        yield source, (block for part in parts for block in slider.add(*part))


class Slider:
    """Takes one file's shards in order. A file shorter than a window gives one window."""

    def __init__(self, views: Iterable[View], windowing: Windowing) -> None:
        self._windowing = windowing
        distinct = {view.key: view for view in views}.values()
        self._slices: dict[View, dict[int, np.ndarray]] = {view: {} for view in distinct}
        self._done = 0  # the windows that end by this step have been given
        self._duration_s = 0.0

    def add(self, shard: Shard, reduced: Reduced | None) -> Iterator[Block]:
        """Yield the windows that end in this shard."""
        step_s, lengths = self._windowing.step_s, self._windowing.lengths
        if reduced:
            self._duration_s = max(self._duration_s, reduced.duration_s)
            for view, held in self._slices.items():
                for step, summary in reduced.summaries.get(view.key, {}).items():
                    held[step] = (
                        view.encoder.merge(held[step], summary) if step in held else summary
                    )
        if last := shard.end_s == math.inf:
            ready = max(1, round(self._duration_s / step_s))
        else:
            ready = math.floor(shard.end_s / step_s)
        # Only steps near some slice are visited, so a jump in the timestamps costs nothing.
        filled = set().union(*self._slices.values())
        windows = {
            (end - length, end)
            for length in lengths
            for end in {step + 1 + ahead for step in filled for ahead in range(length)}
            if max(self._done, length - 1) < end <= ready
        }
        if last and filled and ready < lengths[-1]:
            windows.add((0, ready))
        ordered = sorted(windows, key=lambda window: window[::-1])
        for first in range(0, len(ordered), _BLOCK_ROWS):
            steps = np.array(chosen := ordered[first : first + _BLOCK_ROWS])
            intervals_s = np.minimum(steps * step_s, self._duration_s if last else np.inf)
            yield Block(steps, intervals_s, _merge(self._slices, chosen), self._duration_s)
        self._done = max(self._done, ready)
        for held in self._slices.values():
            for step in [step for step in held if step <= self._done - lengths[-1]]:
                del held[step]


def _merge(slices: dict[View, dict[int, np.ndarray]], windows: list[tuple[int, int]]) -> Vectors:
    vectors = Vectors(len(windows))
    for view, held in slices.items():
        merger = _Merger(view.encoder, held)
        for row, window in enumerate(windows):
            if (summary := merger.window(*window)) is not None:
                vectors.put(view, row, view.encoder.finish(summary))
    return vectors


class _Merger:
    """Merges a window of any length in about three steps (van Herk 1992).

    Each window is cut at the multiple of its length that it holds. Its neighbours are cut there
    too, and share the running merges to either side.
    """

    def __init__(self, encoder: Encoder, slices: dict[int, np.ndarray]) -> None:
        self._encoder, self._slices = encoder, slices
        self._sides: dict[int, tuple[list[np.ndarray | None], list[np.ndarray | None]]] = {}

    def window(self, first: int, end: int) -> np.ndarray | None:
        cut = first + -first % (end - first)
        before, after = self._sides.setdefault(cut, ([None], [None]))
        while len(before) <= cut - first:
            before.append(self._join(self._slices.get(cut - len(before)), before[-1]))
        while len(after) <= end - cut:
            after.append(self._join(after[-1], self._slices.get(cut + len(after) - 1)))
        return self._join(before[cut - first], after[end - cut])

    def _join(self, first: np.ndarray | None, second: np.ndarray | None) -> np.ndarray | None:
        if first is None or second is None:
            return second if first is None else first
        return self._encoder.merge(first, second)
