"""Descriptors and scores on an even grid of steps, which is fixed to the start of the file."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

import numpy as np

from medsys.contracts.features import CHUNK_S, Descriptors

_ROUND_NUMBERS = np.array([1, 2, 2.5, 5, 10])  # each power of ten of these divides a chunk
FRAME_REACH = 2.0
"""How many steps a frame detector's score stands for, where it has no neighbour."""

_BLOCK_STEPS = 1024  # scored at once; more would leave the processor's cache


class Steps(NamedTuple):
    """A row for each of some consecutive steps."""

    first: int
    values: np.ndarray

    @property
    def end(self) -> int:
        return self.first + len(self.values)

    def between(self, first: int, end: int) -> "Steps":
        first = max(first, self.first)
        return Steps(first, self.values[first - self.first : max(end - self.first, 0)])


class StepScorer(Protocol):
    @property
    def context_steps(self) -> int: ...

    def score(self, descriptors: np.ndarray) -> np.ndarray: ...


def round_step_s(step_s: float) -> float:
    """Return the nearest round step of which a whole number fill a chunk."""
    steps_s = _ROUND_NUMBERS * 10.0 ** math.floor(math.log10(step_s))
    return min(round(float(steps_s[np.abs(np.log(steps_s / step_s)).argmin()]), 12), CHUNK_S)


def on_grid(found: Descriptors, step_s: float) -> Steps:
    """Average the descriptors of each step. A step that has none takes the last before it."""
    numbers = np.floor(found.times_s / step_s + 1e-6).astype(int)
    filled, firsts, counts = np.unique(numbers, return_index=True, return_counts=True)
    means = found.values.astype(np.float32)[firsts]
    for extra in range(1, counts.max()):  # far quicker than np.add.reduceat on wide rows
        means[counts > extra] += found.values[firsts[counts > extra] + extra]
    means /= counts[:, None].astype(np.float32)
    return Steps(int(filled[0]), means.repeat(np.diff(filled, append=filled[-1] + 1), axis=0))


def join(parts: Iterable[Steps], step_s: float) -> list[Steps]:
    """Join parts, given in order, into runs. A gap shorter than a chunk repeats its last row."""
    runs: list[list[Steps]] = []
    for part in parts:
        if not runs or (gap := part.first - runs[-1][-1].end) * step_s >= CHUNK_S:
            runs.append([part])
        else:
            last = runs[-1][-1]
            filling = [Steps(last.end, last.values[-1:].repeat(gap, axis=0))] if gap > 0 else []
            runs[-1] += filter(
                lambda one: len(one.values), [*filling, part.between(last.end, part.end)]
            )
    return [Steps(run[0].first, np.concatenate([part.values for part in run])) for run in runs]


def resample(steps: np.ndarray, values: np.ndarray, places: np.ndarray, reach: float) -> np.ndarray:
    """Read the values of some rising steps at fractional places.

    A place between two neighbouring steps lies on the line between them. Any other takes the
    nearest step within `reach`, or else NaN.
    """
    if not len(steps):
        return np.full((len(places), *values.shape[1:]), np.nan, np.float32)
    after = np.searchsorted(steps, places).clip(max=len(steps) - 1)
    before = np.maximum(after - 1, 0)
    back, ahead = np.abs(places - steps[before]), np.abs(steps[after] - places)
    shares = np.where(back + ahead < 1 + 1e-6, back, back > ahead)
    shares[np.minimum(back, ahead) > reach] = np.nan
    weights = shares.astype(np.float32).reshape(-1, *[1] * (values.ndim - 1))
    return values[before] + weights * (values[after] - values[before])


@dataclass
class ScoredShard:
    """A shard's scores, which lack context at its two ends, and the descriptors there."""

    scores: list[Steps] = field(default_factory=list)
    head: Steps | None = None
    tail: Steps | None = None


class RollingScorer:
    """Scores descriptors as they arrive, holding no more of them than the context needs."""

    def __init__(self, scorer: StepScorer, step_s: float) -> None:
        self._scorer, self._step_s, self._context = scorer, step_s, scorer.context_steps
        self._result = ScoredShard()
        self._held: Steps | None = None
        self._done = 0

    def add(self, steps: Steps) -> None:
        *ended, self._held = join(filter(None, [self._held, steps]), self._step_s)
        for run in ended:
            self._score(run, run.end)
        block = max(_BLOCK_STEPS, 4 * self._context)
        while (end := max(self._done, self._held.first) + block) + self._context < self._held.end:
            self._score(self._held, end)
            self._held = self._held.between(end - self._context, self._held.end)

    def take(self, *, last: bool) -> list[Steps]:
        """Return the scores since the last call that later descriptors cannot change."""
        if (run := self._held) and (end := run.end - (0 if last else self._context)) > max(
            self._done, run.first
        ):
            self._score(run, end)
            self._held = run.between(end - self._context - 1, run.end)
        scores, self._result.scores = self._result.scores, []
        return scores

    def finish(self) -> ScoredShard:
        if run := self._held:
            self._score(run, run.end)
            self._result.tail = _copy(run.between(run.end - 2 * self._context - 1, run.end))
        return self._result

    def _score(self, run: Steps, end: int) -> None:
        seen = run.between(run.first, end + self._context)
        if self._result.head is None:
            self._result.head = _copy(seen.between(seen.first, seen.first + 2 * self._context + 1))
        scores = Steps(seen.first, self._scorer.score(seen.values))
        self._result.scores.append(scores.between(self._done, end))
        self._done = end


def score_seam(
    scorer: StepScorer, step_s: float, before: ScoredShard, after: ScoredShard
) -> list[Steps]:
    """Return the scores near the border of two shards, as an unbroken read gives them.

    Each shard must be at least twice as long as the scorer's context.
    """
    if not (before.tail and after.head):
        return []
    runs = join([before.tail, after.head], step_s)
    if len(runs) > 1:
        return []
    scores = Steps(runs[0].first, scorer.score(runs[0].values))
    context = scorer.context_steps
    return [scores.between(before.tail.end - context, after.head.first + context)]


def _copy(steps: Steps) -> Steps:
    return Steps(steps.first, steps.values.copy())
