"""Finds where in some footage the frames run as they do in the examples.

An interval is described by the mean frame of each of its quarters. This template is partly
whitened over the footage (Hariharan et al. 2012), so that what all of it has in common counts less.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Self

import numpy as np

from medsys.contracts.features import CHUNK_S
from medsys.extraction.plan import Grid
from medsys.extraction.sources import Source
from medsys.extraction.steps import Steps, join
from medsys.retrieval.chunks import Chunk
from medsys.retrieval.whitening import unit

STEPS_PER_EXAMPLE = 8

_PARTS = 4
_AXES = 24  # of each feature's frames
_WHITENING = 0.25  # a power of the variance; 0.5 would level the axes
_LEAST_SPREAD = 0.1  # of the mean spread or variance
_SAMPLE_ROWS = 8000


@dataclass(frozen=True)
class Projection:
    centre: np.ndarray
    matrix: np.ndarray

    @classmethod
    def principal(cls, rows: np.ndarray) -> Self:
        """Standardise the columns, and keep the strongest axes."""
        spreads = rows.std(axis=0)
        spreads += _LEAST_SPREAD * spreads.mean() or 1
        _, axes = _eigen(rows / spreads)
        return cls(rows.mean(axis=0), axes[:, -_AXES:] / spreads[:, None])

    @classmethod
    def whitening(cls, rows: np.ndarray) -> Self:
        variances, axes = _eigen(rows)
        variances += _LEAST_SPREAD * variances.mean() or 1
        return cls(rows.mean(axis=0), axes * variances**-_WHITENING)

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        return (rows - self.centre) @ self.matrix


@dataclass(frozen=True)
class FrameRun:
    """Consecutive chunks of a file, with their frames on the principal axes."""

    source: Source
    start_s: float
    end_s: float
    frames: dict[Grid, Steps]

    def parts(self, grid: Grid, intervals_s: np.ndarray) -> np.ndarray:
        """Return the mean frames of each interval's parts, side by side."""
        first, values = self.frames[grid]
        shares = np.linspace(0, 1, _PARTS + 1)
        borders = (intervals_s @ np.array([1 - shares, shares])) / grid.step_s - first
        starts = borders[:, :-1].clip(0, len(values) - 0.5)
        ends = np.maximum(borders[:, 1:].clip(max=len(values)), starts + 1e-3)
        totals = values.cumsum(axis=0, dtype=float) - values

        def total_before(places: np.ndarray) -> np.ndarray:
            rows = np.minimum(places.astype(int), len(values) - 1)
            return totals[rows] + (places - rows)[..., None] * values[rows]

        means = (total_before(ends) - total_before(starts)) / (ends - starts)[..., None]
        return means.reshape(len(intervals_s), -1).astype(np.float32)

    def placements(self, length_s: float) -> np.ndarray:
        """Return intervals of a length, a step apart, or the whole if that is shorter."""
        latest_s = max(self.start_s, self.end_s - length_s)
        count = 1 + round(STEPS_PER_EXAMPLE * (latest_s - self.start_s) / length_s)
        starts_s = np.linspace(self.start_s, latest_s, count)
        return np.column_stack([starts_s, np.minimum(starts_s + length_s, self.end_s)])


@dataclass(frozen=True)
class Templates:
    """Describes intervals by the features that a sample of the footage has."""

    axes: dict[Grid, Projection]
    whitenings: dict[Grid, Projection]

    @classmethod
    def fit(cls, chunks: Sequence[Chunk], length_s: float) -> Self:
        frames = defaultdict(list)
        for chunk in chunks:
            for grid, steps in chunk.frames.items():
                frames[grid].append(steps.values)
        axes = {grid: Projection.principal(_sample(rows)) for grid, rows in frames.items()}
        parts = defaultdict(list)
        for frames_run in cls(axes, {}).runs(chunks):
            for grid in frames_run.frames:
                parts[grid].append(frames_run.parts(grid, frames_run.placements(length_s)))
        return cls(axes, {grid: Projection.whitening(_sample(parts[grid])) for grid in axes})

    def runs(self, chunks: Iterable[Chunk]) -> Iterator[FrameRun]:
        """Join each run of consecutive chunks."""
        runs = groupby(enumerate(chunks), lambda pair: (pair[1].source, pair[1].number - pair[0]))
        for (source, _), run in runs:
            numbers, pieces = [], defaultdict(list)
            for _, chunk in run:
                numbers.append(chunk.number)
                for grid, (first, values) in chunk.frames.items():
                    if grid in self.axes:
                        pieces[grid].append(Steps(first, self.axes[grid](values)))
            frames = {
                grid: max(join(parts, grid.step_s), key=lambda one: len(one.values))
                for grid, parts in pieces.items()
            }
            reached_s = max((one.end * grid.step_s for grid, one in frames.items()), default=0)
            if frames:
                yield FrameRun(source, numbers[0] * CHUNK_S, reached_s, frames)

    def describe(self, frames_run: FrameRun | None, intervals_s: np.ndarray) -> np.ndarray:
        """Return rows of length one in which features count equally; zeros for a missing one."""
        blocks = [
            unit(whitening(frames_run.parts(grid, intervals_s)))
            if frames_run and grid in frames_run.frames
            else np.zeros((len(intervals_s), len(whitening.centre)), np.float32)
            for grid, whitening in self.whitenings.items()
        ]
        return unit(np.hstack(blocks))


def _sample(parts: Sequence[np.ndarray]) -> np.ndarray:
    stride = 1 + sum(map(len, parts)) // _SAMPLE_ROWS
    return np.concatenate([part[::stride] for part in parts])


def _eigen(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the variances along the principal axes, rising, and the axes as columns."""
    centred = rows - rows.mean(axis=0)
    variances, axes = np.linalg.eigh((centred.T @ centred).astype(float) / len(rows))
    return variances.clip(0).astype(np.float32), axes.astype(np.float32)
