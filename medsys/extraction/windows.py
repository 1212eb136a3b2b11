"""Vectors for the sliding windows of long files, merged from slices as the workers make them."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from medsys.contracts.encoders import Encoder
from medsys.contracts.features import SLICE_S
from medsys.execution.run import Run
from medsys.extraction.describing import Reduced, Span, Stretch
from medsys.extraction.sources import Source
from medsys.extraction.vectors import Vectors, make_plan, reduce_all
from medsys.extraction.views import View

_STEPS_PER_WINDOW = 10
_MOST_STEPS = 60
_PHOTO_S = 1.0  # the window of a model that was trained on photos
_BLOCK_ROWS = 128
_SIDE_STEPS = 2


@dataclass(frozen=True)
class Windowing:
    """Windows of each of `lengths` steps start at every step."""

    step_s: float
    lengths: tuple[int, ...]
    side: int = 0
    """So many steps before each border are compared with as many after it."""

    @classmethod
    def like(cls, percentiles_s: np.ndarray) -> "Windowing":
        """Choose up to three lengths that cover those of the training items."""
        lengths_s = percentiles_s[[10, 50, 90]]
        short_s, usual_s, long_s = np.where(lengths_s > 0, np.maximum(lengths_s, SLICE_S), _PHOTO_S)
        # Short events among long ones need finer steps, but no window may have too many.
        step_s = min(usual_s / _STEPS_PER_WINDOW, max(short_s / 2, long_s / _MOST_STEPS))
        step_s = SLICE_S * max(1, round(step_s / SLICE_S))
        distinct = [one for one in (short_s, long_s) if not 1 / 1.4 < one / usual_s < 1.4]
        lengths = {max(1, round(one / step_s)) for one in (usual_s, *distinct)}
        return cls(step_s, tuple(sorted(lengths)), min(_SIDE_STEPS, *lengths))


@dataclass(frozen=True)
class Block:
    spans_s: np.ndarray  # (windows, 2)
    vectors: Vectors
    duration_s: float  # of the file, as far as it has been read
    changes: np.ndarray
    """A row per border between steps: its time, then how far each view's vector moves there."""


def slide(
    run: Run,
    activity: str,
    sources: Sequence[Source],
    views: Iterable[View],
    windowing: Windowing,
    wanted: Mapping[Source, Sequence[Span]] | None = None,
) -> Iterator[tuple[Source, Iterator[Block]]]:
    """Yield each file with its blocks of windows, which must be used before the next file.

    A file shorter than a window gives one window, and an unreadable file none. Given `wanted`,
    only the windows within those spans are sure to be there, and whole.
    """
    distinct = list({view.key: view for view in views if view.decodes}.values())
    plan = make_plan(run, distinct, sources, {})
    stretches = [
        Stretch(source, start_s, end_s, slice_s=windowing.step_s)
        for source in sources
        for start_s, end_s in source.stretches()
        if wanted is None or any(low < end_s and start_s < high for low, high in wanted[source])
    ]
    results = reduce_all(run, activity, plan, stretches)
    for source, parts in groupby(results, key=lambda pair: pair[0].source):
        yield source, _blocks(parts, distinct, windowing)


def _blocks(
    parts: Iterator[tuple[Stretch, Reduced | None]], views: list[View], windowing: Windowing
) -> Iterator[Block]:
    step_s = windowing.step_s
    slices: dict[View, dict[int, np.ndarray]] = {view: {} for view in views}
    done, duration_s = 0, 0.0  # the windows that end by step `done` have been given
    for stretch, reduced in parts:
        if reduced:
            duration_s = max(duration_s, reduced.duration_s)
            for view, own in slices.items():
                for step, summary in reduced.summaries.get(view.key, {}).items():
                    own[step] = view.encoder.merge(own[step], summary) if step in own else summary
        if last := stretch.end_s == math.inf:
            ready = max(1, round(duration_s / step_s))
        else:
            ready = math.floor(stretch.end_s / step_s)
        # Only steps near some slice are visited, so a jump in the timestamps costs nothing.
        filled = set().union(*slices.values())
        windows = {
            (end - length, end)
            for length in windowing.lengths
            for end in {step + 1 + ahead for step in filled for ahead in range(length)}
            if max(done, length - 1) < end <= ready
        }
        if last and filled and ready < windowing.lengths[-1]:
            windows.add((0, ready))
        ordered = sorted(windows, key=lambda window: window[::-1])
        for first in range(0, len(ordered), _BLOCK_ROWS):
            chosen = ordered[first : first + _BLOCK_ROWS]
            spans_s = np.array(chosen) * step_s
            spans_s[:, 1] = np.minimum(spans_s[:, 1], duration_s if last else np.inf)
            ends = [end for start, end in chosen if end - start == windowing.lengths[0]]
            changes = _changes(slices, ends if windowing.side else [], windowing)
            yield Block(spans_s, _merge(slices, chosen), duration_s, changes)
        done = max(done, ready)
        spent = done - max(windowing.lengths[-1], 2 * windowing.side)
        for own in slices.values():
            for step in [step for step in own if step <= spent]:
                del own[step]


def _changes(
    slices: dict[View, dict[int, np.ndarray]], ends: list[int], windowing: Windowing
) -> np.ndarray:
    """Measure at the last border whose both sides are known by each end; NaN if one is missing."""
    side = windowing.side
    borders = np.array(ends, int) - side
    firsts, rows = np.unique([borders - side, borders], return_inverse=True)
    before, after = rows.reshape(2, len(borders))
    sides = _merge(slices, [(first, first + side) for first in firsts.tolist()])
    changes = np.full((len(borders), len(slices)), np.nan)
    for column, view in enumerate(slices):
        if (own := sides.get(view.key)) is not None:
            changes[:, column] = np.linalg.norm(own[after] - own[before], axis=1)
    return np.column_stack([borders * windowing.step_s, changes])


def _merge(slices: dict[View, dict[int, np.ndarray]], windows: list[tuple[int, int]]) -> Vectors:
    vectors = Vectors(len(windows))
    for view, own in slices.items():
        merger = _Merger(view.encoder, own)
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
