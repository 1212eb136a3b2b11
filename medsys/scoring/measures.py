"""The shapes in which quality is reported, as `--json` prints them.

Rates are fractions. A measure that is undefined is None.
"""

from typing import NotRequired, TypedDict


class EventQuality(TypedDict):
    """How well one event's items are ranked and detected."""

    auc: float | None
    ap: float | None
    eer: float | None
    ndc: float | None
    min_ndc: float | None
    positives: int
    negatives: int
    ece: NotRequired[float | None]
    auc_interval: NotRequired[list[float] | None]
    ap_interval: NotRequired[list[float] | None]
    # NIST's reports add these.
    misses: NotRequired[int]
    false_alarms: NotRequired[int]
    min_ndc_threshold: NotRequired[float | None]
    r0: NotRequired[float | None]
    max_r0: NotRequired[float | None]


class SegmentMeasures(TypedDict):
    """How well the occurrences of one event, or of several together, are found in time."""

    positives: int
    hits: int
    false_alarms: int
    false_alarms_per_hour: float | None
    precision: float | None
    recall: float | None
    f1: float | None
    onset_f1: float | None
    segment_f1: float | None
    count_error: float | None
    psds: float | None
    collar_s: float | None
    segment_length_s: float | None


class EventSegmentQuality(SegmentMeasures):
    temporal_ap: dict[str, float | None]


class SegmentQuality(SegmentMeasures):
    """Average precisions go by the overlap from which a detection is a hit."""

    temporal_map: dict[str, float | None]
    hours: float
    psds_settings: dict[str, float]
    events: dict[str, EventSegmentQuality]
    complete: NotRequired[bool]
    map_interval: NotRequired[list[float]]
    recordings: NotRequired[int]


class Confusion(TypedDict):
    """A row of counts for each true label."""

    labels: list[str]
    counts: list[list[int]]


class Gap(TypedDict):
    """How far a method's mean AUC lies from the best one's, with a paired 95% interval."""

    best: str
    is_best: bool
    difference: float
    interval: list[float] | None


class Quality(TypedDict):
    """Means over the events, each event's own measures, and whatever else was measured."""

    mean_auc: float | None
    map: float | None
    mean_eer: float | None
    mean_ndc: float | None
    mean_min_ndc: float | None
    events: dict[str, EventQuality]
    items: NotRequired[int]
    ece: NotRequired[float | None]
    accuracy: NotRequired[float | None]
    confusion: NotRequired[Confusion]
    segments: NotRequired[SegmentQuality]
    mean_auc_interval: NotRequired[list[float] | None]
    gap: NotRequired[Gap]
    protocol: NotRequired[str]
    detectors: NotRequired[dict[str, "Quality"]]
    fusions: NotRequired[dict[str, "Quality"]]
    configs: NotRequired[dict[str, "Quality"]]
