"""Runs a model's detectors over files: short ones whole, long ones window by window."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logsumexp
from threadpoolctl import threadpool_limits

from medsys.execution.run import Run
from medsys.extraction.describing import Span
from medsys.extraction.sources import READER_VERSION, Source
from medsys.extraction.vectors import WHOLE, Vectors, extract
from medsys.extraction.windows import Windowing, slide
from medsys.model.model import Model
from medsys.storage.cache import cache_key
from medsys.storage.state import digest

_ITEMS_AT_ONCE = 2000
_LONG = 2.0  # times the training items' 90th percentile


@dataclass(frozen=True)
class Scan:
    """One file's windows (windows, 2) and their scores (windows, events, detectors)."""

    source: Source
    spans_s: np.ndarray
    scores: np.ndarray
    changes: np.ndarray
    """As in a `Block`."""

    @property
    def duration_s(self) -> float:
        return max(float(self.spans_s.max(initial=0)), self.source.declared_s or 0)

    def fused(self, model: Model) -> np.ndarray:
        """Return the fused scores (windows, events), a bounded number at a time."""
        parts = np.split(self.scores, range(_ITEMS_AT_ONCE, len(self.scores), _ITEMS_AT_ONCE))
        return np.concatenate([model.fuser.score(part) for part in parts])


@dataclass(frozen=True)
class Verdicts:
    """What a model says of items; rows that are not `readable` mean nothing."""

    readable: np.ndarray
    scores: np.ndarray  # (items, events, detectors); for a long file, at each event's best window
    fused: np.ndarray
    probabilities: np.ndarray


def judge(
    run: Run, model: Model, items: Sequence[tuple[Source, Span]], names: Sequence[str]
) -> Verdicts:
    """Score each item with the named detectors, decoding each file once."""
    views = model.views(names)
    longest_s = _LONG * max(model.durations_s[90], 1.0)
    slides = all(view.decodes for view in views)
    long_rows: dict[Source, list[int]] = {}
    short_rows = []
    for row, (source, span) in enumerate(items):
        if (
            slides
            and span == WHOLE
            and (source.declared_s is None or source.declared_s > longest_s)
        ):
            long_rows.setdefault(source, []).append(row)
        else:
            short_rows.append(row)

    readable = np.zeros(len(items), bool)
    scores = np.full((len(items), len(model.events), len(model.detectors)), np.nan)
    at_once = _ITEMS_AT_ONCE if slides else len(items) + 1  # each pass loads a lookup's file
    for first in range(0, len(short_rows), at_once):
        rows = short_rows[first : first + at_once]
        found = extract(run, "Detecting", [items[row] for row in rows], views)
        readable[rows] = found.readable
        with threadpool_limits(1):
            scores[rows] = model.detector_scores(found.vectors, names)
    fused = model.fuser.score(scores)
    probabilities = model.fuser.probability(fused)

    events = np.arange(len(model.events))
    for one in scan(run, model, list(long_rows), names):
        rows = long_rows[one.source]
        readable[rows] = True
        if len(one.spans_s):
            by_window = one.fused(model)
            best = by_window.argmax(axis=0)
            scores[rows], fused[rows] = one.scores[best, events], by_window[best, events]
            probabilities[rows] = _anywhere(model.fuser.log_odds(by_window), one.spans_s)
    return Verdicts(readable, scores, fused, probabilities)


def scan(
    run: Run,
    model: Model,
    sources: Sequence[Source],
    names: Sequence[str],
    wanted: Mapping[Source, Sequence[Span]] | None = None,
) -> Iterator[Scan]:
    """Yield the windows of each readable file, in no fixed order. Finished files are cached.

    Given `wanted`, the parts of a file that are far from those spans may be left out.
    """
    if not sources:
        return
    views = model.views(names)
    windowing = Windowing.like(model.durations_s)
    detectors = [digest(model.detectors[name].to_state()) for name in names]
    facts = (READER_VERSION, [view.key for view in views], detectors, list(model.detectors), names)
    keys = {
        source: cache_key(
            "scan", run.device, source.digest, windowing, facts, wanted and wanted[source]
        )
        for source in sources
    }
    waiting = []
    for source in sources:
        if stored := run.cache.get(keys[source]):
            yield Scan(source, **stored)
        else:
            waiting.append(source)
    for source, blocks in slide(run, "Detecting", waiting, views, windowing, wanted):
        spans_s, scores = [np.empty((0, 2))], [model.detector_scores(Vectors(0), [])]
        changes = []
        with threadpool_limits(1):
            for block in blocks:
                spans_s.append(block.spans_s)
                scores.append(model.detector_scores(block.vectors, names))
                changes.append(block.changes)
        found = {
            "spans_s": np.concatenate(spans_s),
            "scores": np.concatenate(scores),
            "changes": np.concatenate(changes or [np.empty((0, 1))]),
        }
        problems = [problem for problem in run.problems if problem.path == source.path]
        if not problems:
            run.cache.put(keys[source], found)
        if not any(problem.skipped for problem in problems):
            yield Scan(source, **found)


def _anywhere(log_odds: np.ndarray, spans_s: np.ndarray) -> np.ndarray:
    """Return each event's probability for a whole file, from the log odds of its windows.

    The event could be in any window-long part, so their odds are averaged: one good window counts
    for less in a longer file. Events do not compete, as a window may well show none of them.
    """
    window_s = max(np.median(np.diff(spans_s)), 1e-9)
    parts = np.unique(spans_s[:, 0] // window_s, return_inverse=True)[1]
    best = np.full((parts.max() + 1, log_odds.shape[1]), -np.inf)
    np.maximum.at(best, parts, log_odds)
    return expit(logsumexp(best, axis=0) - np.log(len(best)))
