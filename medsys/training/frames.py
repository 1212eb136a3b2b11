"""Reads the descriptors of whole recordings, and fits frame detectors to them fold by fold."""

import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import groupby, pairwise
from typing import IO

import numpy as np

from medsys.config import Config, ViewConfig
from medsys.contracts.features import Feature
from medsys.contracts.frame_detectors import FrameDetector
from medsys.contracts.tracks import ACTIVITY, Interval, runs
from medsys.contracts.truth import UNKNOWN, learnable
from medsys.errors import MedsysError, UsageError
from medsys.execution.run import Run
from medsys.extraction.plan import Grid
from medsys.extraction.sources import Source
from medsys.extraction.steps import FRAME_REACH, RollingScorer, Steps, join, resample, round_step_s
from medsys.extraction.vectors import make_plan, reduce_all, shards_of
from medsys.extraction.views import View
from medsys.model.detectors import FrameEnsemble
from medsys.registry import Spec, create, create_seeded, role
from medsys.storage.archive import using
from medsys.training.concatenation import Concatenation
from medsys.training.encoding import statistics_of


@dataclass(eq=False)
class FrameFeatures:
    """One feature's descriptors of all recordings. They wait on disk, so memory stays flat."""

    view: View
    step_s: float
    runs: list[tuple[int, int, int]] = field(default_factory=list)
    """The recording, first step and length of each unbroken run of rows."""
    _width: int = 0
    _file: IO[bytes] = field(default_factory=tempfile.TemporaryFile)

    @property
    def grid(self) -> Grid:
        return Grid(self.view.feature_key, self.step_s)

    def append(self, recording: int, steps: Steps) -> None:
        self._width = self._width or steps.values.shape[1]
        if steps.values.shape[1] != self._width:
            name = type(self.view.feature).__name__
            raise MedsysError(f"{name} gave descriptors of different lengths")
        self._file.write(np.ascontiguousarray(steps.values).data)
        first, count = steps.first, len(steps.values)
        if self.runs and self.runs[-1][0] == recording and sum(self.runs[-1][1:]) == first:
            _, first, earlier = self.runs.pop()
            count += earlier
        self.runs.append((recording, first, count))

    @cached_property
    def values(self) -> np.ndarray:
        with self._file:
            self._file.flush()
            return np.asarray(np.memmap(self._file, np.float32, "r")).reshape(-1, self._width)

    def places(self, layout: Concatenation) -> np.ndarray:
        """Return each row's step in a layout; a row past its recording has the next gap."""
        return np.concatenate(
            [
                np.minimum(
                    layout.firsts[number] + first + np.arange(count), layout.firsts[number + 1] - 1
                )
                for number, first, count in self.runs
            ]
        )


def read_frames(
    run: Run,
    config: Config,
    names: Sequence[str],
    sources: Sequence[Source],
    step_s: float,
    wanted: Mapping[Source, Sequence[Interval]] | None = None,
) -> tuple[dict[str, FrameFeatures], dict[Source, float]]:
    """Return the descriptors of the named detectors that fit, and how far each file was read.

    Given `wanted`, only the shards that reach into those intervals are read.
    """
    statistics, by_grid, features = statistics_of(sources, step_s), dict[Grid, FrameFeatures](), {}
    for name in names:
        view = View.of(
            ViewConfig(config.frame_detectors[name].feature, role("encoder")), run.seed, statistics
        )
        if not isinstance(view.feature, Feature):
            raise UsageError(f"detectors.{name}: a frame-detector needs a feature that has times")
        if any(map(view.fits, sources)):
            one = FrameFeatures(view, round_step_s(max(step_s, view.feature.period_s)))
            features[name] = by_grid.setdefault(one.grid, one)
    if not features:
        return {}, {}
    views = [one.view for one in by_grid.values()]
    plan = make_plan(run, sources, others=views, grids=tuple(by_grid))
    numbers = {source: number for number, source in enumerate(sources)}
    durations_s = dict.fromkeys(sources, 0.0)
    results = reduce_all(run, "Reading", plan, shards_of(sources, wanted))
    for source, parts in groupby(results, key=lambda pair: pair[0].source):
        last: dict[Grid, Steps] = {}
        for reduced in filter(None, (reduced for _, reduced in parts)):
            durations_s[source] = max(durations_s[source], reduced.duration_s)
            for grid, chunks in reduced.grids.items():
                for chunk in chunks:
                    before = last.get(grid)
                    steps = join(filter(None, [before, chunk]), grid.step_s)[-1]
                    last[grid] = steps.between(steps.end - 1, steps.end)
                    new = steps.between(before.end, steps.end) if before else steps
                    by_grid[grid].append(numbers[source], new)
    return {name: one for name, one in features.items() if one.runs}, durations_s


def fit_frame_detectors(
    run: Run,
    config: Config,
    features: Mapping[str, FrameFeatures],
    layout: Concatenation,
    item_folds: np.ndarray,
    *,
    ignored: np.ndarray | None = None,
    with_tags: bool = False,
) -> dict[str, tuple[FrameEnsemble, np.ndarray]]:
    """Return each detector that can learn some event, with its out-of-fold scores on the layout.

    Where the other folds lack an event, the copies that have learned it score it. The steps and
    events that are `ignored` are not learned from.
    """
    problems = {
        name: _Problem(
            config.frame_detectors[name].detector, one, layout, item_folds, ignored, with_tags
        )
        for name, one in features.items()
    }
    problems = {name: problem for name, problem in problems.items() if problem.learned.any()}
    fits = [
        partial(p.fit, fold, run.seed, config.draft) for p in problems.values() for fold in p.folds
    ]
    members = iter(run.compute("Fitting detectors", fits))
    ensembles = {name: p.ensemble([next(members) for _ in p.folds]) for name, p in problems.items()}
    steps = [partial(problems[name].held_out, one) for name, one in ensembles.items()]
    held_out = run.compute("Scoring held-out recordings", steps)
    return dict(zip(ensembles, zip(ensembles.values(), held_out, strict=True), strict=True))


def learns_from_tags(config: Config) -> list[str]:
    detectors = config.frame_detectors.items()
    return [n for n, one in detectors if create("frame-detector", one.detector).learns_from_tags]


class _Problem:
    """One detector's descriptors, with their labels and folds."""

    def __init__(
        self,
        spec: Spec,
        features: FrameFeatures,
        common: Concatenation,
        item_folds: np.ndarray,
        ignored: np.ndarray | None,
        with_tags: bool,
    ) -> None:
        self._spec, self._features, self._common = spec, features, common
        self._layout = layout = common.at_step(features.step_s)
        self._values, self._places = features.values, features.places(layout)
        labels = layout.labels(with_tags=with_tags)
        for number in range(len(layout.sources)) if ignored is not None else ():
            assert ignored is not None
            nearest = (
                np.rint(layout.places_in(common, number)).astype(int).clip(max=len(common) - 1)
            )
            labels[layout.firsts[number] :][: len(nearest)][ignored[nearest]] = UNKNOWN
        self._labels = labels[self._places]
        self._row_folds = np.r_[item_folds, -1][layout.owners[self._places]]
        self.folds = np.unique(self._row_folds[self._row_folds >= 0]).tolist()
        activity = self._labels[..., ACTIVITY]
        learned = np.array([learnable(activity[self._row_folds != fold]) for fold in self.folds])
        self.learned = learned.reshape(len(self.folds), activity.shape[1])
        # A fold that holds every example is no use, and an event in one fold needs all the data.
        useful = self.learned.any(axis=1)
        self.folds, self.learned = np.array(self.folds)[useful].tolist(), self.learned[useful]
        if (learnable(activity) & ~self.learned.any(axis=0)).any():
            self.folds.append(-2)
            self.learned = np.vstack([self.learned, learnable(activity)])

    def fit(self, fold: int, seed: int, draft: bool) -> FrameDetector:
        labels = np.where((self._row_folds == fold)[:, None, None], np.int8(UNKNOWN), self._labels)
        detector = create_seeded("frame-detector", self._spec, seed + fold % 1000)
        with using(type(detector).__name__):
            detector = detector.draft() if draft else detector
            detector.fit(self._values, labels, self._layout.usual_lengths_s / self._layout.step_s)
        return detector

    def ensemble(self, members: list[FrameDetector]) -> FrameEnsemble:
        view, step_s = self._features.view, self._layout.step_s
        return FrameEnsemble(view, self._values.shape[1], step_s, members, self.learned)

    def held_out(self, ensemble: FrameEnsemble) -> np.ndarray:
        scores = np.full(self._labels.shape, np.nan, np.float32)
        for fold in np.unique(self._row_folds[self._row_folds >= 0]).tolist():
            scorer, row = self._without(ensemble, fold), 0
            for *_, count in self._features.runs:
                recording = Steps(row, self._values[row : row + count])
                for first, end in row + runs(self._row_folds[row : row + count] == fold):
                    rolling = RollingScorer(scorer, ensemble.step_s)
                    rolling.add(
                        recording.between(first - scorer.context_steps, end + scorer.context_steps)
                    )
                    for part in (one.between(first, end) for one in rolling.finish().scores):
                        scores[part.first : part.end] = part.values
                row += count
        return self._on_common_grid(scores)

    def _without(self, ensemble: FrameEnsemble, fold: int) -> FrameEnsemble:
        """Return the copy that has not seen a fold, helped out where it lacks an event."""
        unseen = self.learned & (np.array(self.folds) == fold)[:, None]
        speaks = np.where(unseen.any(axis=0), unseen, self.learned)
        used = np.flatnonzero(speaks.any(axis=1))
        members = [ensemble.members[number] for number in used]
        return FrameEnsemble(ensemble.view, ensemble.width, ensemble.step_s, members, speaks[used])

    def _on_common_grid(self, scores: np.ndarray) -> np.ndarray:
        layout, common = self._layout, self._common
        rows = np.flatnonzero(self._row_folds >= 0)
        borders = np.searchsorted(self._places[rows], layout.firsts.tolist())
        result = np.full((len(common), *scores.shape[1:]), np.nan, np.float32)
        for number, (first, end) in enumerate(pairwise(borders)):
            part = rows[first:end]
            places = common.places_in(layout, number)
            values = resample(self._places[part], scores[part], places, FRAME_REACH)
            result[common.firsts[number] :][: len(places)] = values
        return result
