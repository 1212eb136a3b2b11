"""Chooses the runs of steps that a network trains on next."""

import numpy as np

from medsys.contracts.tracks import ACTIVITY
from medsys.contracts.truth import UNKNOWN

_MOST_STRETCH = 0.2  # the logarithm of the factor by which time may run faster or slower


class Crops:
    """Half of them lie around an event, each event as often; the others lie anywhere."""

    def __init__(self, y: np.ndarray, length: int, random: np.random.Generator) -> None:
        self.length = length
        self._random, self._total = random, len(y)
        self._known = np.flatnonzero((y[..., ACTIVITY] != UNKNOWN).any(axis=1))
        shown = [np.flatnonzero((y[:, event] > 0).any(axis=1)) for event in range(y.shape[1])]
        self._shown = [steps for steps in shown if len(steps)] or [self._known]

    def draw(self, count: int) -> np.ndarray:
        """Return the steps of each crop, (count, length). They wrap round at the end."""
        events = self._random.integers(len(self._shown), size=count // 2)
        return self._around(
            [self._shown[e] for e in events] + [self._known] * (count - len(events))
        )

    def draw_anywhere(self, count: int) -> np.ndarray:
        return self._around([self._known] * count)

    def _around(self, pools: list[np.ndarray]) -> np.ndarray:
        random, count = self._random, len(pools)
        centres = np.array([pool[random.integers(len(pool))] for pool in pools])
        speeds = np.exp(random.uniform(-_MOST_STRETCH, _MOST_STRETCH, (count, 1)))
        before = random.uniform(0.1, 0.9, (count, 1)) * self.length
        offsets = np.rint(speeds * (np.arange(self.length) - before)).astype(int)
        return (centres[:, None] + offsets) % self._total
