"""From the chunks of a stream to its segments, which are those that a file of it would give."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np
from scipy.special import expit

from medsys.contracts.features import CHUNK_S, Feature, FrameNeed, Frames, Sound, SoundNeed
from medsys.contracts.tracks import ScoreTrack, Segment
from medsys.execution.run import Run
from medsys.extraction.decoding import Described, describe_all
from medsys.extraction.plan import Reduced
from medsys.extraction.reducers import reducers_for
from medsys.extraction.sources import Shard, Source
from medsys.extraction.steps import FRAME_REACH, RollingScorer, Steps, on_grid
from medsys.inference.rules import Rules
from medsys.inference.scanning import Scan, fuse, tracker_of
from medsys.inference.segmenting import compete
from medsys.inference.tracking import Lanes, count_steps
from medsys.media.tracks import Served
from medsys.model.model import Model, weighted_detectors
from medsys.storage.archive import using

_GUARD_LENGTHS, _PAST_LENGTHS = 2, 20  # usual lengths that the segmenter sees after and before
_MOST_HELD_STEPS = 2**14  # an event that goes on for longer is reported in parts
_DECODING_S = 0.6  # samples and frames that decoders hold back


def look_ahead_s(model: Model) -> float:
    """Return how much of a stream, at most, must follow an event's end before it is reported."""
    names = weighted_detectors(model.locator.fusion.fusers)
    features = [view.feature for view in model.views(names) if isinstance(view.feature, Feature)]
    context_s = max((feature.need.context_s for feature in features), default=0) + _DECODING_S
    calibration = model.locator.calibration
    waiting_s = _GUARD_LENGTHS * calibration.lengths_s.max() + calibration.reach_s.max()
    return round(float(CHUNK_S + context_s + _unsettled_s(model, names) + waiting_s), 1)


def _unsettled_s(model: Model, names: list[str]) -> float:
    tracker = tracker_of(model, names)
    steps_s = [
        one.step_s for one in (tracker, tracker.windows, *tracker.frame_detectors.values()) if one
    ]
    return tracker.context_s + FRAME_REACH * max(steps_s)


class LiveDetector:
    """Takes an unbroken run of a stream, chunk by chunk, in bounded memory."""

    def __init__(self, run: Run, model: Model, rules: Rules, source: Source) -> None:
        self._model, self._source = model, source
        self._names = weighted_detectors(model.locator.fusion.fusers)
        tracker = tracker_of(model, self._names)
        plan = tracker.plan(run, [source])
        self._features, self._slices = plan.features, replace(plan, scorers={})
        self._scorers = {
            name: (grid, RollingScorer(scorer, grid.step_s))
            for name, (grid, scorer) in plan.scorers.items()
        }
        self._lanes, self._segments = Lanes(tracker), LiveSegments(model, rules, source)
        self._unsettled_s = _unsettled_s(model, self._names)
        self._waiting: dict[float, list[Described]] = defaultdict(list)
        self._reached_s = dict.fromkeys(self.needs, -math.inf)
        self._next_step = 0

    @property
    def needs(self) -> list[FrameNeed | SoundNeed]:
        return [feature.need for feature in self._features.values()]

    def add(self, need: FrameNeed | SoundNeed, chunk: Frames | Sound) -> Iterator[Segment]:
        """Yield the segments that this chunk settles."""
        self._describe(need, chunk)
        self._reached_s[need] = chunk.end_s
        # A track that has stalled does not hold up the other.
        ready_s = max(min(self._reached_s.values()), chunk.start_s - CHUNK_S)
        for start_s in sorted(start_s for start_s in self._waiting if start_s < ready_s):
            yield from self._advance(start_s, start_s + CHUNK_S, last=False)

    def finish(self, rest: Iterable[Served], end_s: float) -> Iterator[Segment]:
        """Take the `rest` of the chunks, and yield what is left, going on at `end_s` or not."""
        for served in rest:
            self._describe(*served)
        *earlier_s, last_s = sorted(self._waiting) or [end_s]
        for start_s in earlier_s:
            yield from self._advance(start_s, start_s + CHUNK_S, last=False)
        yield from self._advance(last_s, min(end_s, last_s + CHUNK_S), last=True)

    def _describe(self, need: FrameNeed | SoundNeed, chunk: Frames | Sound) -> None:
        shard = self._shard(chunk.start_s, chunk.end_s)
        self._waiting[chunk.start_s] += describe_all(shard, self._features, need, chunk)

    def _shard(self, start_s: float, end_s: float) -> Shard:
        rate_hz = self._model.rate_hz if self._model.widens(self._source) else 0
        return Shard(self._source, start_s, end_s, widened_to_hz=rate_hz)

    def _advance(self, start_s: float, end_s: float, *, last: bool) -> Iterator[Segment]:
        described, step_s = self._waiting.pop(start_s, []), self._model.locator.step_s
        for name, (grid, scorer) in self._scorers.items():
            for found in (one.descriptors for one in described if one.feature == grid.feature):
                scorer.add(on_grid(found, grid.step_s))
            self._lanes.add_frames(name, scorer.take(last=last))
        shard, reduced = (
            self._shard(start_s, math.inf if last else end_s),
            Reduced(duration_s=end_s),
        )
        for reducer in reducers_for(self._slices, shard):
            for one in (one for one in described if one.feature == reducer.feature):
                reducer.add(one.chunk, one.descriptors)
            reducer.deliver(reduced)
        self._lanes.add_slices(shard, reduced)

        # After a jump in the timestamps, the time in between is not walked through.
        first = max(self._next_step, int((start_s - CHUNK_S - self._unsettled_s) / step_s))
        end = count_steps(end_s - (0 if last else self._unsettled_s), step_s)
        if first < end:
            values, self._next_step = self._lanes.read(first, end).values, end
            self._segments.add(
                Steps(first, fuse(self._model, self._names, self._source, values)[1])
            )
        yield from self._segments.settle(last=last)


class LiveSegments:
    """Segments the recent track anew as it grows, and gives each segment once it cannot change.

    Later segments can only raise an earlier one's probability, so one that passes its threshold
    is given at once, and only a doubtful one waits for its neighbours.
    """

    def __init__(self, model: Model, rules: Rules, source: Source) -> None:
        self._model, self._rules, self._source = model, rules, source
        self._guard_s = _GUARD_LENGTHS * float(model.locator.calibration.lengths_s.max())
        self._held: Steps | None = None
        self._horizon_s = -math.inf
        # By event: start, end, rough log odds, and whether it has been given.
        self._settled = [np.empty((0, 4)) for _ in model.events]
        self._last_ends_s = np.full(len(model.events), -np.inf)

    def add(self, block: Steps) -> None:
        if held := self._held:
            gap = min(block.first - held.end, 1)  # a step without evidence parts the two
            filling = np.full((gap, *block.values.shape[1:]), np.nan, np.float32)
            kept = held.values if block.first - held.end <= 1 else held.values[:0]
            block = Steps(
                block.first - gap - len(kept), np.concatenate([kept, filling, block.values])
            )
        self._held = block

    @using("the segmenter")
    def settle(self, *, last: bool) -> list[Segment]:
        if not (held := self._held):
            return []
        locator, events = self._model.locator, range(len(self._model.events))
        track = ScoreTrack.of(held.values, locator.step_s, self._model.events, held.first)
        found = compete(
            [locator.segmenter.predict(track, event) for event in events], locator.exclusive
        )
        forced = last or len(track) > _MOST_HELD_STEPS + CHUNK_S / locator.step_s
        horizon_s = math.inf if forced else held.end * locator.step_s - self._guard_s
        rows = [self._ripe(event, found[event], horizon_s) for event in events]
        self._horizon_s = min(horizon_s, held.end * locator.step_s - self._guard_s)
        open_s = min(one[one[:, 1] > horizon_s, 0].min(initial=self._horizon_s) for one in found)
        past_s = self._guard_s * _PAST_LENGTHS / _GUARD_LENGTHS
        keep = held.end - 1 if forced else int((open_s - past_s) / locator.step_s)
        self._held = held.between(keep, held.end)
        nothing = np.empty(0)
        return self._rules.apply(Scan(self._source, 0, rows, nothing, nothing, nothing))

    def _ripe(self, event: int, found: np.ndarray, horizon_s: float) -> np.ndarray:
        """Settle the segments that end by the horizon; return those to give, with log odds."""
        calibration, ends_s = self._model.locator.calibration, found[:, 1]
        is_new = (found[:, :2].mean(axis=1) > self._last_ends_s[event]) & (
            ends_s > self._horizon_s - self._guard_s
        )
        fresh, unripe = found[is_new & (ends_s <= horizon_s)], found[is_new & (ends_s > horizon_s)]
        self._last_ends_s[event] = fresh[:, 1].max(initial=self._last_ends_s[event])
        settled = np.vstack([self._settled[event], np.c_[fresh, np.zeros(len(fresh))]])
        log_odds = calibration.log_odds(event, np.vstack([settled[:, :3], unripe]))[: len(settled)]
        due = (expit(log_odds) >= self._rules.thresholds[event]) & (settled[:, 3] == 0)
        reach_s = calibration.reach_s[event]
        settled[:, 3] += due
        self._settled[event] = settled[settled[:, 1] > self._horizon_s - 2 * reach_s]
        return np.c_[settled[due, :2], log_odds[due]]
