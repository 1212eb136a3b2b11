"""What workers are asked to make of each shard of a file, and what they give back."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from medsys.contracts.encoders import Encoder
from medsys.contracts.features import Feature
from medsys.extraction.steps import ScoredShard, Steps, StepScorer
from medsys.storage.cache import Cache

Numbered = dict[int, np.ndarray]


class Grid(NamedTuple):
    """A feature's descriptors, one per step."""

    feature: str
    step_s: float


@dataclass(frozen=True)
class Plan:
    """What to compute. Features and views go by their keys."""

    cache: Cache
    seed: int
    features: dict[str, Feature]
    encoders: dict[str, tuple[str, Encoder]] = field(default_factory=dict)
    """By view: its feature, and the encoder that summarises each of a shard's intervals."""
    slice_s: float = 0.0
    """If given, slices of this length are summarised in place of the intervals."""
    quotas: dict[str, int] = field(default_factory=dict)
    """By feature: how many descriptors to sample from each interval."""
    grids: tuple[Grid, ...] = ()
    """These are returned, and cached."""
    scorers: dict[str, tuple[Grid, StepScorer]] = field(default_factory=dict)
    """By name: these are run on their grids."""
    rate_hz: int = 0
    """Sound recorded at a lower rate is widened to this one."""


@dataclass
class Reduced:
    summaries: dict[str, Numbered] = field(default_factory=dict)
    """By view, and by the number of the interval or slice."""
    samples: dict[str, Numbered] = field(default_factory=dict)
    """By feature, and by the number of the interval: records of `priority` and `values`."""
    grids: dict[Grid, list[Steps]] = field(default_factory=dict)
    scored: dict[str, ScoredShard] = field(default_factory=dict)
    duration_s: float = 0.0
    problems: list[str] = field(default_factory=list)
