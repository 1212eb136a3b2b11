"""The plainest segmenter."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from typing import Self

import numpy as np
from scipy.ndimage import uniform_filter1d

from medsys.contracts.segmenters import Segmenter
from medsys.contracts.tracks import ScoreTrack, runs
from medsys.scoring.objective import mean_average_precision

_LOWS = (0.0, -1.0, 1.0, -2.0, -3.0)  # log odds; of those that tie, the first is taken
_SMOOTHINGS = (0.25, 0.0, 0.5)  # of the event's usual length


@dataclass(eq=False)
class HysteresisSegmenter(Segmenter):
    """A segment lasts while the smoothed track stays above a low threshold, and scores its peak.

    The model's detection threshold on that peak is the high one. The low threshold and the
    smoothing are chosen by average precision. Events that touch become one segment.
    """

    def fit(self, track: ScoreTrack, occurrences: Sequence[np.ndarray]) -> Self:
        lengths_s = np.array([np.median(np.diff(one)) if len(one) else 0 for one in occurrences])
        self.shortest_s_ = np.zeros(len(occurrences))

        def quality(setting: tuple[float, float]) -> float:
            self.lows_, self.smoothing_s_ = (
                np.full(len(lengths_s), setting[0]),
                setting[1] * lengths_s,
            )
            found = [self.predict(track, event) for event in range(len(occurrences))]
            return mean_average_precision(found, occurrences)

        quality(max(product(_LOWS, _SMOOTHINGS), key=quality))  # the last call leaves its setting
        return self

    def fit_to_clips(self, levels: np.ndarray, lengths_s: np.ndarray) -> Self:
        """A window that is half filled by the event scores about midway between the levels."""
        self.lows_ = np.minimum(levels.mean(axis=1), 0)
        self.smoothing_s_, self.shortest_s_ = np.zeros(len(levels)), lengths_s[:, 0].copy()
        return self

    def predict(self, track: ScoreTrack, event: int) -> np.ndarray:
        width = 2 * round(self.smoothing_s_[event] / track.step_s / 2) + 1
        found = [np.empty((0, 3))]
        for first, end in runs(~np.isnan(track.scores[:, event])):
            scores = uniform_filter1d(track.scores[first:end, event], width, mode="nearest")
            if len(above := runs(scores > self.lows_[event])):
                peaks = np.maximum.reduceat(scores, above[:, 0])
                steps = _lengthened(above, self.shortest_s_[event] / track.step_s, end - first)
                found.append(
                    np.column_stack([track.start_s + (first + steps) * track.step_s, peaks])
                )
        return np.vstack(found)


def _lengthened(segments: np.ndarray, shortest: float, total: int) -> np.ndarray:
    """Widen the segments that are too short, at most to half way between neighbours."""
    lack = np.maximum(shortest - np.diff(segments), 0)
    borders = np.r_[0, (segments[:-1, 1] + segments[1:, 0]) / 2, total]
    return np.clip(segments + lack * [-0.5, 0.5], borders[:-1, None], borders[1:, None])
