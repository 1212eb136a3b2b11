"""The frequencies that a model has heard, and those without which an event cannot be heard."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from medsys.extraction.sources import Source

_ACTIVE = 0.25  # of the liveliest band's fluctuation
_OUTSTANDING = 0.5  # of a band's fluctuation is the event's own, and not its surroundings'


@dataclass(frozen=True, eq=False)
class Band:
    rate_hz: int
    """The sample rate that nearly all training files had at least; 0 if unknown."""
    lowest_hz: np.ndarray
    """By event, the frequency below which its examples show nothing; 0 if unknown."""

    @classmethod
    def fit(cls, rate_hz: int, feature: Any, vectors: np.ndarray, truth: np.ndarray) -> Self:
        """Find the lowest band whose level each event moves.

        Args:
            rate_hz: That of the training files.
            feature: One that defines `band_statistics`.
            vectors: Its mean descriptors (items, length).
            truth: (items, events).
        """
        hz, levels, fluctuations = feature.band_statistics(vectors)
        lowest_hz = np.zeros(truth.shape[1])
        for event in np.flatnonzero((truth == 1).any(axis=0)):
            shown, absent = truth[:, event] == 1, truth[:, event] == 0
            activity, level = (np.median(one[shown], axis=0) for one in (fluctuations, levels))
            excess = (
                activity - np.median(fluctuations[absent], axis=0) if absent.any() else activity
            )
            # Wind or traffic may move the lower bands, with the event and without. But a codec
            # alone makes a faint band flicker.
            peak = excess.argmax()
            if excess[peak] >= _OUTSTANDING * activity.max() and level[peak] >= np.median(level):
                activity = excess
            lowest_hz[event] = hz[np.argmax(activity >= _ACTIVE * activity.max())]
        return cls(rate_hz, lowest_hz)

    def out_of_reach(self, source: Source) -> np.ndarray:
        """Say which events lie above all that a file's sample rate can hold."""
        return (source.sample_rate_hz > 0) & (source.sample_rate_hz / 2 < self.lowest_hz)
