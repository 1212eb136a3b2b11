"""Segmenters turn a score track into the intervals in which an event occurs."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import ClassVar, Self

import numpy as np

from medsys.contracts.tracks import ScoreTrack


class Segmenter(ABC):
    """Lists the unlikely segments too: medsys calibrates their scores and sets the thresholds.

    One that can serve a model trained on trimmed clips, which has no track to learn from, defines
    `fit_to_clips(levels, lengths_s)`. Those have a row per event: its median log odds without it
    and with it, and the 10th, 50th and 90th percentiles of its clips' lengths.
    """

    version: ClassVar[int] = 1

    @abstractmethod
    def fit(self, track: ScoreTrack, occurrences: Sequence[np.ndarray]) -> Self:
        """Learn from the out-of-fold track of all training recordings, laid end to end.

        Args:
            track: It has NaN between recordings, and wherever the truth is not known.
            occurrences: For each event, its true starts and ends on that track, (n, 2) in seconds.
                There may be none.
        """

    @abstractmethod
    def predict(self, track: ScoreTrack, event: int) -> np.ndarray:
        """Return the start, end and rough log odds of one event's segments, as (n, 3).

        They come in order of time, and neither overlap nor span a NaN. A long recording is given
        in parts, which are cut where the event's score is low.
        """
