"""Decides which stretches of a scanned file are reported."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from medsys.errors import UsageError
from medsys.extraction.windows import Windowing
from medsys.fusing.thresholds import override_thresholds
from medsys.inference.edges import framing
from medsys.inference.formats import Occurrence
from medsys.inference.peaks import Stretch, find_stretches
from medsys.inference.scanning import Scan
from medsys.model.model import Model

Thresholds = Sequence[str] | Mapping[str, float] | float

_MOST_CHANCES = 2.0


@dataclass(frozen=True)
class Rules:
    model: Model
    thresholds: np.ndarray
    merge_gap_s: float = 0.0
    min_duration_s: float = 0.0

    @classmethod
    def of(
        cls,
        model: Model,
        thresholds: Thresholds = (),
        false_alarms_per_hour: float | None = None,
        merge_gap_s: float = 0.0,
        min_duration_s: float = 0.0,
    ) -> Self:
        for name, value in (("merge gap", merge_gap_s), ("shortest duration", min_duration_s)):
            if not 0 <= value < math.inf:
                raise UsageError(f"the {name} must be 0 or more seconds, not {value}")
        own = model.experience.thresholds
        if false_alarms_per_hour is not None:
            for_rate = _thresholds_for_rate(model, false_alarms_per_hour)
            # Without background the estimate is far too hopeful, so it may only raise a threshold.
            own = for_rate if model.fuser.background else np.maximum(for_rate, own)
        limits = override_thresholds(own, model.events, thresholds)
        return cls(model, limits, merge_gap_s, min_duration_s)

    def apply(self, scan: Scan) -> list[Occurrence]:
        """Return the file's occurrences in order of time. Their score is their log odds."""
        model, experience = self.model, self.model.experience
        if not len(scan.spans_s):
            return []
        log_odds = model.fuser.log_odds(scan.fused(model))
        # A window that no detector could judge stands at the prior, which is no sign of an event.
        log_odds = np.where(np.isnan(scan.scores).all(axis=2), experience.levels[:, 0], log_odds)
        step_s = Windowing.like(model.durations_s).step_s
        framed = framing(scan.spans_s, scan.changes, step_s)
        rows = []
        for event, name in enumerate(model.events):
            facts = (experience.durations_s[event], experience.levels[event], framed)
            likely = [
                one
                for one in find_stretches(scan.spans_s, log_odds[:, event], step_s, *facts)
                if experience.probability(event, one.log_odds) >= self.thresholds[event]
            ]
            for start_s, end_s, own in _merged(likely, self.merge_gap_s):
                times_s = (round(start_s, 3), round(end_s, 3))
                if round(times_s[1] - times_s[0], 3) >= self.min_duration_s:
                    chance = experience.probability(event, own)
                    score = own + float(experience.shifts[event])
                    rows.append(Occurrence(str(scan.source.path), name, *times_s, score, chance))
        return sorted(rows, key=lambda row: (row.start, row.end))


def _thresholds_for_rate(model: Model, per_hour: float) -> np.ndarray:
    """Share the false alarms equally between the events."""
    if not 0 < per_hour < math.inf:
        raise UsageError(f"false alarms per hour must be above 0, not {per_hour}")
    windows_s = np.maximum(model.experience.durations_s[:, 1], 1.0)
    # A peak is the best of many overlapping windows, so it passes more often than one window does.
    # The number of chances in each window-long stretch is a rough fit to measured rates.
    steps = windows_s / Windowing.like(model.durations_s).step_s
    chances = np.clip(np.sqrt(steps) / 2, 1, _MOST_CHANCES)
    shares = per_hour / len(model.events) * windows_s / 3600 / chances
    return np.array([model.experience.threshold_passed_by(*pair) for pair in enumerate(shares)])


def _merged(stretches: Sequence[Stretch], gap_s: float) -> Iterator[Stretch]:
    current = None
    for one in stretches:
        if current and gap_s and one.start_s - current.end_s <= gap_s:
            current = Stretch(current.start_s, one.end_s, max(current.log_odds, one.log_odds))
            continue
        if current:
            yield current
        current = one
    if current:
        yield current
