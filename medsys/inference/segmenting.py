"""From a fused track, which arrives in blocks, to the segments of all events."""

from collections.abc import Sequence

import numpy as np

from medsys.contracts.segmenters import Segmenter
from medsys.contracts.tracks import ACTIVITY, ScoreTrack
from medsys.extraction.steps import Steps
from medsys.scoring.matching import overlapping
from medsys.storage.archive import using

_PART_STEPS = 2**14  # a thousand events long or so, so that a cut seldom matters
_LEAST_LEFT = 0.5  # of a segment that has yielded time to a rival


class RollingSegmenter:
    """Holds only the part of each event's track since it was last cut at a quiet step."""

    def __init__(self, segmenter: Segmenter, step_s: float, events: list[str]) -> None:
        self._segmenter, self._step_s, self._events = segmenter, step_s, events
        self._held: Steps | None = None
        self._done = np.zeros(len(events), int)
        self._found: list[list[np.ndarray]] = [[np.empty((0, 3))] for _ in events]

    def add(self, block: Steps) -> None:
        """Take the next log odds, (steps, events, channels)."""
        if self._held and self._held.end == block.first:
            self._held = Steps(self._held.first, np.concatenate([self._held.values, block.values]))
        else:
            self.finish()
            self._held = block
        for event, done in enumerate(self._done):
            if self._held.end - max(done, self._held.first) >= _PART_STEPS:
                activity = np.nan_to_num(block.values[:, event, ACTIVITY], nan=-np.inf)
                if activity.min() < 0:  # or else the event is going on throughout
                    self._segment(self._held, event, block.first + int(activity.argmin()))
        self._held = self._held.between(self._done.min(), self._held.end)

    def finish(self) -> list[np.ndarray]:
        """Return each event's start, end and score, as (segments, 3)."""
        if held := self._held:
            for event in range(len(self._events)):
                self._segment(held, event, held.end)
        self._held = None
        return [np.vstack(parts) for parts in self._found]

    @using("the segmenter")
    def _segment(self, held: Steps, event: int, end: int) -> None:
        first, channels = held.between(self._done[event], end)
        if len(channels):
            track = ScoreTrack.of(channels, self._step_s, self._events, first)
            self._found[event].append(self._segmenter.predict(track, event))
        self._done[event] = end


def compete(found: Sequence[np.ndarray], exclusive: np.ndarray) -> list[np.ndarray]:
    """Give the time that exclusive events share to the higher score.

    Args:
        found: Each event's start, end and score, (segments, 3).
        exclusive: The pairs of events that compete.

    Returns:
        The same, less the segments that lose over half their time.
    """
    segments = np.vstack(found)
    events = np.repeat(np.arange(len(found)), list(map(len, found)))
    winners, losers, _ = overlapping(segments, segments)
    ranks = np.argsort(np.argsort(-segments[:, 2], kind="stable"))
    rivals = exclusive[events[winners], events[losers]] & (ranks[winners] < ranks[losers])
    order = np.lexsort((ranks[winners[rivals]], ranks[losers[rivals]]))
    left, kept = segments[:, :2].tolist(), np.ones(len(segments), bool)
    least_s = _LEAST_LEFT * (segments[:, 1] - segments[:, 0])
    for winner, loser in zip(
        *(one[rivals][order].tolist() for one in (winners, losers)), strict=True
    ):
        (start_s, end_s), (rival_start_s, rival_end_s) = left[loser], left[winner]
        if kept[winner] and rival_start_s < end_s and start_s < rival_end_s:
            sides = [start_s, rival_start_s], [rival_end_s, end_s]
            left[loser] = start_s, end_s = max(sides, key=lambda side: side[1] - side[0])
            kept[loser] &= end_s - start_s >= least_s[loser]
    segments[:, :2] = np.reshape(left, (-1, 2))
    return [segments[kept & (events == event)] for event in range(len(found))]
