"""Runs detectors along recordings, and lays their scores on one grid, a block at a time."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby

import numpy as np
from threadpoolctl import threadpool_limits

from medsys.contracts.features import CHUNK_S
from medsys.contracts.tracks import ACTIVITY, Interval
from medsys.execution.run import Run
from medsys.extraction.plan import Plan, Reduced
from medsys.extraction.sources import Shard, Source
from medsys.extraction.steps import FRAME_REACH, ScoredShard, Steps, resample, score_seam
from medsys.extraction.vectors import make_plan, reduce_all, shards_of
from medsys.extraction.windows import Block, Slider
from medsys.model.detectors import Detector, FrameEnsemble, WindowDetector
from medsys.model.locator import EventWindows
from medsys.model.novelty import Novelty
from medsys.storage.archive import using

_BLOCK_STEPS = 4096


@dataclass(frozen=True)
class Tracker:
    """Detectors, and the grid on which their tracks meet."""

    detectors: Mapping[str, Detector | Novelty]
    events: int
    step_s: float
    windows: EventWindows | None
    rate_hz: int = 0
    """Sound recorded at a lower rate is widened to this one."""

    @property
    def frame_detectors(self) -> dict[str, FrameEnsemble]:
        return {k: one for k, one in self.detectors.items() if isinstance(one, FrameEnsemble)}

    @property
    def window_detectors(self) -> dict[str, WindowDetector | Novelty]:
        return {k: one for k, one in self.detectors.items() if not isinstance(one, FrameEnsemble)}

    @property
    def context_s(self) -> float:
        """How far to either side of a step the media can change its scores, features aside."""
        spans_s = [(one.context_steps + 1) * one.step_s for one in self.frame_detectors.values()]
        if self.windows:
            spans_s.append((max(self.windows.lengths) + 1) * self.windows.step_s / 2)
        return max(spans_s)

    def plan(self, run: Run, sources: Sequence[Source]) -> Plan:
        frames = self.frame_detectors
        return make_plan(
            run,
            sources,
            [view for one in self.window_detectors.values() for view in one.views],
            [one.view for one in frames.values()],
            slice_s=self.windows.step_s if self.windows else 0.0,
            scorers={name: (one.grid, one) for name, one in frames.items()},
            rate_hz=self.rate_hz,
        )

    def track(
        self,
        run: Run,
        sources: Sequence[Source],
        wanted: Mapping[Source, Sequence[Interval]] | None = None,
    ) -> Iterator["FileTracks"]:
        """Yield each file's tracks, which must be used up before the next file's.

        Each file is decoded once. Given `wanted`, what lies far from those intervals is left out.
        """
        frames, plan = self.frame_detectors, self.plan(run, sources)
        margin_s = 2 * self.context_s
        wanted = wanted and {
            source: [Interval(start_s - margin_s, end_s + margin_s) for start_s, end_s in intervals]
            for source, intervals in wanted.items()
        }
        shards = shards_of(sources, wanted, shortest_s=margin_s if frames else 0.0)
        results = reduce_all(run, "Detecting", plan, shards)
        for source, parts in groupby(results, key=lambda pair: pair[0].source):
            yield FileTracks(self, source, parts)


class Lanes:
    """Takes each detector's scores at its own steps, and gives them all on the common grid."""

    def __init__(self, tracker: Tracker) -> None:
        self._tracker, self._lanes = tracker, dict[tuple[str, int], _Lane]()
        windows, views = tracker.windows, []
        for name, ensemble in tracker.frame_detectors.items():
            self._lanes[name, 0] = _Lane(ensemble.step_s, 1, FRAME_REACH, slice(None))
        for name, detector in tracker.window_detectors.items():
            assert windows is not None
            views += detector.views
            for length in windows.windowing.lengths:
                events = np.flatnonzero(np.array(windows.lengths) == length)
                self._lanes[name, length] = _Lane(windows.step_s, length, length / 2 + 0.5, events)
        self._slider = Slider(views, windows.windowing) if windows and views else None

    def add_frames(self, name: str, scores: list[Steps]) -> None:
        self._lanes[name, 0].parts += scores

    def add_slices(self, shard: Shard, reduced: Reduced | None) -> None:
        for block in self._slider.add(shard, reduced) if self._slider else ():
            self._add_windows(block)

    def touched(self, block_s: float) -> list[int]:
        """Return the numbers of the blocks of time in which any detector has a score."""
        return sorted({block for lane in self._lanes.values() for block in lane.touched(block_s)})

    def read(self, first: int, end: int) -> Steps:
        """Return (steps, events, 3, detectors), and forget what lies before them."""
        names = list(self._tracker.detectors)
        scores = np.full((end - first, self._tracker.events, 3, len(names)), np.nan, np.float32)
        times_s = (np.arange(first, end) + 0.5) * self._tracker.step_s
        for (name, _), lane in self._lanes.items():
            lane.read(times_s, out=scores[..., names.index(name)])
        return Steps(first, scores)

    @using("a detector")
    def _add_windows(self, block: Block) -> None:
        firsts, lengths = block.steps[:, 0], np.diff(block.steps)[:, 0]
        for name, detector in self._tracker.window_detectors.items():
            scores = np.full((len(firsts), self._tracker.events, 3), np.nan, np.float32)
            scores[..., ACTIVITY] = detector.score(block.vectors)
            for (owner, length), lane in self._lanes.items():
                # The one window of a short file serves for every longer length.
                whole_file = (lengths < length) & (block.intervals_s[:, 1] >= block.duration_s)
                rows = np.flatnonzero((lengths == length) | (whole_file & (firsts == 0)))
                if owner == name:
                    lane.parts += [Steps(firsts[row], scores[row : row + 1]) for row in rows]


class FileTracks:
    """Iterates over one file's scores, (steps, events, 3, detectors), in order of time.

    A block in which no detector has a score is left out, so a jump in the timestamps costs nothing.
    """

    def __init__(
        self, tracker: Tracker, source: Source, parts: Iterator[tuple[Shard, Reduced | None]]
    ) -> None:
        self.source = source
        self.duration_s = 0.0
        """As far as the file has been read."""
        self._tracker, self._parts, self._lanes = tracker, parts, Lanes(tracker)
        self._before: dict[str, ScoredShard] = {}
        self._next_block = 0

    def __iter__(self) -> Iterator[Steps]:
        for shard, reduced in self._parts:
            with threadpool_limits(1):
                self._add_frames(reduced.scored if reduced else {})
                self._lanes.add_slices(shard, reduced)
            self.duration_s = max(self.duration_s, reduced.duration_s if reduced else 0)
            # The next shard may yet change the scores near its start.
            settled_s = shard.end_s - CHUNK_S - 2 * self._tracker.context_s
            if settled_s < math.inf:
                yield from self._blocks(settled_s // self._tracker.step_s // _BLOCK_STEPS)
        yield from self._blocks(math.inf)

    def _add_frames(self, scored: dict[str, ScoredShard]) -> None:
        for name, shard in scored.items():
            self._lanes.add_frames(name, shard.scores)
            if before := self._before.get(name):
                ensemble = self._tracker.frame_detectors[name]
                self._lanes.add_frames(name, score_seam(ensemble, ensemble.step_s, before, shard))
        self._before = scored

    def _blocks(self, end_block: float) -> Iterator[Steps]:
        total = count_steps(self.duration_s, self._tracker.step_s)
        for block in self._lanes.touched(_BLOCK_STEPS * self._tracker.step_s):
            if self._next_block <= block < end_block and (first := block * _BLOCK_STEPS) < total:
                self._next_block = block + 1
                yield self._lanes.read(first, min(first + _BLOCK_STEPS, total))


def count_steps(duration_s: float, step_s: float) -> int:
    return math.ceil(duration_s / step_s - 1e-6)


@dataclass
class _Lane:
    """One detector's scores at its own steps, for the events that use one length of window."""

    step_s: float
    length: int
    """How many steps, from its own on, a score is about."""
    reach: float
    events: np.ndarray | slice
    parts: list[Steps] = field(default_factory=list)
    """Where they overlap, the later counts."""

    def touched(self, block_s: float) -> Iterator[int]:
        """Yield the numbers of the blocks of time that its scores reach into."""
        for part in self.parts:
            first, last = part.first - self.reach, part.end - 1 + self.reach
            low_s, high_s = ((step + self.length / 2) * self.step_s for step in (first, last))
            yield from range(max(int(low_s // block_s), 0), int(high_s // block_s) + 1)

    def read(self, times_s: np.ndarray, out: np.ndarray) -> None:
        """Fill in its events' scores at rising times, and forget what lies before them."""
        places = times_s / self.step_s - self.length / 2
        first, end = math.floor(places[0] - self.reach), math.ceil(places[-1] + self.reach) + 1
        self.parts = [part for part in self.parts if part.end > first]
        values = np.full((end - first, *out.shape[1:]), np.nan, np.float32)
        for part in (part.between(first, end) for part in self.parts if part.first < end):
            values[part.first - first : part.end - first] = part.values
        rows = np.flatnonzero(~np.isnan(values[..., ACTIVITY]).all(axis=1))
        out[:, self.events] = resample(first + rows, values[rows], places, self.reach)[
            :, self.events
        ]
