"""Chooses the runs of steps that a network trains on next."""

import numpy as np

from medsys.contracts.tracks import ACTIVITY, runs
from medsys.contracts.truth import UNKNOWN

_MOST_STRETCH = 0.2  # the logarithm of the factor by which time may run faster or slower


class Crops:
    """Each method returns the steps of its crops, (count, length). They wrap round at the end."""

    def __init__(self, y: np.ndarray, length: int, random: np.random.Generator) -> None:
        self.length = length
        self._random, self._total = random, len(y)
        self._known = np.flatnonzero((y[..., ACTIVITY] != UNKNOWN).any(axis=1))
        self._untagged = np.flatnonzero(np.isin(y[..., ACTIVITY], (0, 1)).any(axis=1))
        by_event = np.moveaxis(y, 1, 0)
        shown = [np.flatnonzero((labels > 0).any(axis=1)) for labels in by_event]
        self._shown = [steps for steps in shown if len(steps)] or [self._known]
        middles = np.vstack([runs((labels == [1, 0, 0]).all(axis=1)) for labels in by_event])
        self._middles = middles[np.diff(middles)[:, 0] > 1]

    def around_events(self, count: int) -> np.ndarray:
        """Each event is chosen as often."""
        events = self._random.integers(len(self._shown), size=count)
        return self._around([self._shown[event] for event in events])

    def anywhere(self, count: int) -> np.ndarray:
        return self._around([self._known] * count)

    def untagged(self, count: int) -> np.ndarray:
        """Were most crops tagged, it would pay to take all of their time for the event."""
        return self._around([self._untagged] * count)

    def prolonged(self, count: int) -> np.ndarray:
        """Play an occurrence's middle back and forth, as if it outlasted all the examples."""
        if not len(self._middles):
            return self.around_events(count)
        firsts, ends = self._random.choice(self._middles, (count, 1)).T.swapaxes(1, 2)
        periods = 2 * (ends - firsts - 1)
        added = periods * (self._random.integers(self.length, size=(count, 1)) // periods + 1)
        offsets = self._offsets(count) + self._random.integers(added)
        held = offsets.clip(0, added)
        return (firsts + offsets - held + np.minimum(held % periods, -held % periods)) % self._total

    def _around(self, pools: list[np.ndarray]) -> np.ndarray:
        centres = np.array([pool[self._random.integers(len(pool))] for pool in pools], int)
        return (centres[:, None] + self._offsets(len(pools))) % self._total

    def _offsets(self, count: int) -> np.ndarray:
        speeds = np.exp(self._random.uniform(-_MOST_STRETCH, _MOST_STRETCH, (count, 1)))
        before = self._random.uniform(0.1, 0.9, (count, 1)) * self.length
        return np.rint(speeds * (np.arange(self.length) - before)).astype(int)
