"""Fits window detectors to whole recordings, on windows that are drawn around their steps."""

from collections.abc import Mapping
from functools import partial

import numpy as np

from medsys.config import DetectorConfig
from medsys.contracts.tracks import ACTIVITY
from medsys.contracts.truth import UNKNOWN
from medsys.execution.run import Run
from medsys.inference.tracking import Tracker
from medsys.model.detectors import WindowDetector, fit_detector
from medsys.model.locator import EventWindows
from medsys.training.concatenation import Concatenation
from medsys.training.corpus import Corpus
from medsys.training.encoding import encode

_PER_OCCURRENCE, _MOST_POSITIVES, _MOST_NEGATIVES = 4, 1000, 1500


def fit_window_detectors(
    run: Run,
    configs: Mapping[str, DetectorConfig],
    windows: EventWindows,
    layout: Concatenation,
    item_folds: np.ndarray,
    ignored: np.ndarray | None = None,
) -> dict[str, tuple[WindowDetector, np.ndarray]]:
    """Do as `fit_frame_detectors`. A window has the label of the step in its middle."""
    drawn, owners = _draw(layout, windows, ignored, np.random.default_rng(run.seed))
    views = {name: view for one in configs.values() for name, view in one.views.items()}
    encoded = encode(run, drawn, [(views, np.arange(len(drawn)))])
    folds = item_folds[owners]

    def fit(config: DetectorConfig, without: int) -> WindowDetector | None:
        rows = np.flatnonzero(encoded.readable & (folds != without))
        items = (drawn.truth[rows], folds[rows], drawn.groups[rows])
        vectors = encoded.vectors.select(
            rows, [encoded.views[0][v].key for v in config.views if v in encoded.views[0]]
        )
        result = fit_detector(
            config, encoded.views[0], vectors, *items, run.seed, drawn.dataset.events
        )
        return result and result[0]

    keys = [(name, fold) for name in configs for fold in [-1, *np.unique(folds).tolist()]]
    results = run.compute("Fitting detectors", [partial(fit, configs[n], fold) for n, fold in keys])
    fitted = {key: detector for key, detector in zip(keys, results, strict=True) if detector}
    if not fitted:
        return {}

    events, step_folds = drawn.truth.shape[1], np.r_[item_folds, -2][layout.owners]
    held_out = {
        name: np.full((len(layout), events, 3), np.nan, np.float32)
        for name, fold in fitted
        if fold < 0
    }
    tracker = Tracker(
        {str(key): one for key, one in fitted.items()}, events, layout.step_s, windows
    )
    numbers = {source: number for number, source in enumerate(layout.sources)}
    wanted = layout.corpus.territories if layout.corpus.dataset.partly_checked else None
    for tracks in tracker.track(run, layout.sources, wanted):
        first, end = layout.firsts[numbers[tracks.source] :][:2]
        for block in (one.between(0, end - first - 1) for one in tracks):
            steps = first + np.arange(block.first, block.end)
            # The detector fitted to everything comes first, and stays where a fold's has no score.
            for (name, fold), scores in zip(fitted, np.moveaxis(block.values, 3, 0), strict=True):
                mine = ((fold < 0) | (step_folds[steps] == fold))[:, None, None] & ~np.isnan(scores)
                held_out[name][steps] = np.where(mine, scores, held_out[name][steps])
    return {name: (fitted[name, -1], scores) for name, scores in held_out.items()}


def _draw(
    layout: Concatenation,
    windows: EventWindows,
    ignored: np.ndarray | None,
    random: np.random.Generator,
) -> tuple[Corpus, np.ndarray]:
    """Return the windows as items, and the item in whose territory each lies."""
    truth = layout.labels()[..., ACTIVITY]
    if ignored is not None:
        truth[ignored] = UNKNOWN
    lengths_s = windows.step_s * np.array(windows.lengths)
    steps, window_s = [], []
    for event, occurrences in enumerate(layout.occurrences):
        most = min(_PER_OCCURRENCE * len(occurrences), _MOST_POSITIVES // len(lengths_s) + 1)
        steps.append(random.permutation(np.flatnonzero(truth[:, event] == 1))[:most])
        window_s.append(np.full(len(steps[-1]), lengths_s[event]))
    empty = np.flatnonzero((truth == 0).any(axis=1) & ~(truth == 1).any(axis=1))
    most = min(_MOST_NEGATIVES, round(len(empty) * layout.step_s / windows.step_s))
    steps.append(random.permutation(empty)[:most])
    window_s.append(random.choice(lengths_s, len(steps[-1])))
    middles = np.concatenate(steps)
    owners = layout.owners[middles]
    middles_s = (middles - layout.firsts[layout.recording_of[owners]] + 0.5) * layout.step_s
    intervals_s = middles_s[:, None] + np.concatenate(window_s)[:, None] * [-0.5, 0.5]
    return layout.corpus.parts(owners, intervals_s.clip(0).round(3), truth[middles]), owners
