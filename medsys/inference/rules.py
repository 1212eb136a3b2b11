"""Decides which segments of a scan are reported."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import expit

from medsys.contracts.tracks import Segment
from medsys.errors import UsageError
from medsys.fusing.thresholds import override_thresholds
from medsys.inference.scanning import Scan
from medsys.model.model import Model

Thresholds = Sequence[str] | Mapping[str, float] | float


@dataclass(frozen=True)
class Rules:
    events: list[str]
    thresholds: np.ndarray
    decimals: int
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
        calibration = model.locator.calibration
        limits = calibration.thresholds
        if (per_hour := false_alarms_per_hour) is not None:
            if not 0 < per_hour < math.inf:
                raise UsageError(f"false alarms per hour must be above 0, not {per_hour}")
            if not model.training_files:
                raise UsageError(
                    "a model made from descriptions alone has no measured false alarms"
                )
            for_rate = calibration.thresholds_for_rate(per_hour)
            # Without background the estimate is far too hopeful, so it may only raise a threshold.
            limits = for_rate if model.fuser.background else np.maximum(for_rate, limits)
        limits = override_thresholds(limits, model.events, thresholds)
        decimals = time_decimals(model.locator.step_s)
        return cls(model.events, limits, decimals, merge_gap_s, min_duration_s)

    def apply(self, scan: Scan) -> list[Segment]:
        """Return the file's segments in order of time. Their score is their log odds."""
        path, rows = str(scan.source.path), []
        for name, found, threshold in zip(self.events, scan.segments, self.thresholds, strict=True):
            likely = found[expit(found[:, 2]) >= threshold]
            for start_s, end_s, log_odds in _merged(likely.tolist(), self.merge_gap_s):
                start_s, end_s = round(start_s, self.decimals), round(end_s, self.decimals)
                if start_s < end_s and round(end_s - start_s, self.decimals) >= self.min_duration_s:
                    rows.append(
                        Segment(path, name, start_s, end_s, log_odds, float(expit(log_odds)))
                    )
        return sorted(rows, key=lambda row: (row.start, row.end))


def time_decimals(step_s: float) -> int:
    """Return how many decimals keep the times of such steps apart: three, or more for bats."""
    return max(3, math.ceil(1 - math.log10(step_s)))


def _merged(segments: list[list[float]], gap_s: float) -> Iterator[list[float]]:
    current = None
    for start_s, end_s, log_odds in segments:
        if current and gap_s and start_s - current[1] <= gap_s + 1e-9:
            current = [current[0], end_s, max(current[2], log_odds)]
            continue
        if current:
            yield current
        current = [start_s, end_s, log_odds]
    if current:
        yield current
