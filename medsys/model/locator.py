"""The part of a model that works along time: from detectors' tracks to segments."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from medsys.contracts.features import SLICE_S
from medsys.contracts.segmenters import Segmenter
from medsys.extraction.windows import Windowing
from medsys.fusing.fuser import Fuser
from medsys.model.calibration import SegmentCalibration

_STEPS_PER_WINDOW = 10
_MOST_STEPS = 60
_PHOTO_S = 1.0  # the window of a model that was trained on photos
_ALIKE = 1.4  # events whose lengths differ by less than this factor share a window


@dataclass(frozen=True)
class EventWindows:
    """The sliding window in which window detectors look for each event."""

    step_s: float
    lengths: tuple[int, ...]
    """In steps, by event."""

    @classmethod
    def like(cls, lengths_s: np.ndarray) -> Self:
        """Choose up to three lengths for events that usually last so long; 0 is a photo."""
        lengths_s = np.where(lengths_s > 0, np.maximum(lengths_s, SLICE_S), _PHOTO_S)
        short_s, usual_s, long_s = np.percentile(lengths_s, [0, 50, 100], method="lower")
        # Short events among long ones need finer steps, but no window may have too many.
        step_s = min(usual_s / _STEPS_PER_WINDOW, max(short_s / 2, long_s / _MOST_STEPS))
        step_s = SLICE_S * max(1, round(step_s / SLICE_S))
        distinct = [one for one in (short_s, long_s) if not 1 / _ALIKE < one / usual_s < _ALIKE]
        choices_s = np.array([usual_s, *distinct])
        nearest_s = choices_s[np.abs(np.log(lengths_s[:, None] / choices_s)).argmin(axis=1)]
        return cls(step_s, tuple(max(1, round(one / step_s)) for one in nearest_s.tolist()))

    @property
    def windowing(self) -> Windowing:
        return Windowing(self.step_s, tuple(sorted(set(self.lengths))))


@dataclass(frozen=True, eq=False)
class TrackFusion:
    """A fusion for activity and, if any detector scores them, one each for onsets and offsets."""

    fusers: list[Fuser]
    shifts: np.ndarray
    """(fusers, events): what turns log odds in the training sample into those in a recording."""

    def log_odds(self, scores: np.ndarray, names: list[str]) -> np.ndarray:
        """Fuse the named detectors' scores (steps, events, 3, names) to (steps, events, fusers)."""
        channels = []
        for channel, fuser in enumerate(self.fusers):
            given = np.full((*scores.shape[:2], len(fuser.detectors)), np.nan)
            for column, name in enumerate(fuser.detectors):
                if name in names:
                    given[..., column] = scores[..., channel, names.index(name)]
            log_odds = fuser.calibration.log_odds(fuser.score(given), self.shifts[channel])
            channels.append(np.where(np.isnan(given).all(axis=2), np.nan, log_odds))
        return np.stack(channels, axis=2, dtype=np.float32)


@dataclass(frozen=True, eq=False)
class Locator:
    step_s: float
    """Of the grid on which the detectors' tracks meet."""
    windows: EventWindows | None
    fusion: TrackFusion
    segmenter: Segmenter
    calibration: SegmentCalibration
    exclusive: np.ndarray
    """(events, events): the pairs that never overlapped in training, and so compete."""

    @property
    def detectors(self) -> list[str]:
        return self.fusion.fusers[0].detectors
