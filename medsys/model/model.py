"""A model is several detectors, their fusion, and a locator."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

import medsys
from medsys.contracts.focus import EVERYTHING, Focus
from medsys.data.results import Scorecard, short_repr
from medsys.errors import Problem
from medsys.extraction.sources import MediaPaths, Source
from medsys.extraction.vectors import Vectors
from medsys.extraction.views import View
from medsys.extraction.widening import is_narrow
from medsys.fusing.fuser import Fuser
from medsys.model.band import Band
from medsys.model.detectors import Detector, WindowDetector, hears
from medsys.model.locator import Locator
from medsys.model.novelty import Novelty, familiarity
from medsys.scoring.measures import Quality
from medsys.storage.archive import using

_MOST_NAMED = 5


@dataclass(eq=False, kw_only=True, repr=False)
class Model:
    """What `medsys.train` returns and `medsys.load` reads."""

    config_name: str
    fusion_name: str
    detectors: dict[str, Detector]
    clip_fuser: Fuser | None
    """Fuses the scores of a short file taken whole. Without it, files score as their segments."""
    longest_clip_s: float
    """A longer file scores as its best segment."""
    locator: Locator
    usual_duration_s: float
    training_files: list[str]
    """Hashes of their content."""
    quality: Quality | None
    """Measured out of fold; None if there were too few examples."""
    novelty: Novelty | None = None
    """Stands in for background, where the training clips had none."""
    band: Band | None = None
    """None for a model that does not hear, or does not know what it has heard."""
    focus: Focus = EVERYTHING
    """The zone, channel and band that it was trained on, and that it detects in."""
    event_bands_hz: dict[str, tuple[float, float]] = field(default_factory=dict)
    """Each event's usual frequency bounds, where the labels gave them."""
    problems: list[Problem] = field(default_factory=list)
    """The training files that were skipped or partly read. They are not saved."""

    @property
    def fuser(self) -> Fuser:
        """The fusion that scores an item: that of clips, or else that of each step's activity."""
        return self.clip_fuser or self.locator.fusion.fusers[0]

    @property
    def events(self) -> list[str]:
        """The names of the events that it detects."""
        return self.fuser.events

    def __repr__(self) -> str:
        more = len(self.events) - _MOST_NAMED
        names = [*self.events[:_MOST_NAMED], *[f"and {more} more"] * (more > 0)]
        return short_repr(self, ", ".join(names), self.problems)

    def _repr_html_(self) -> str | None:
        return Scorecard(self.quality)._repr_html_() if self.quality else None

    def views(self, names: Iterable[str]) -> list[View]:
        return [view for name in names for view in self.detectors[name].views]

    @using("a detector")
    def clip_scores(self, vectors: Vectors, names: Sequence[str] | None = None) -> np.ndarray:
        """Return what `fuser` takes, (rows, events, detectors), with NaN for those not named."""
        scores = np.full((vectors.rows, len(self.events), len(self.fuser.detectors)), np.nan)
        for column, name in enumerate(self.fuser.detectors):
            detector = self.detectors[name]
            if isinstance(detector, WindowDetector) and (names is None or name in names):
                scores[..., column] = detector.score(vectors)
        return scores

    def clip_familiarity(self, vectors: Vectors, widened: Sequence[bool] = (False,)) -> np.ndarray:
        """Return what multiplies each row's probabilities, (rows, 1): 1 unless it is novel.

        `widened` says of each row whether its sound was.
        """
        if not self.novelty:
            return np.ones((vectors.rows, 1))
        return familiarity(self.novelty.score(vectors), np.array(widened)[:, None])

    @property
    def rate_hz(self) -> int:
        """The sample rate that the detectors are used to; 0 if unknown."""
        return self.band.rate_hz if self.band else 0

    def widens(self, source: Source) -> bool:
        """Say whether a file's sound lacks a band that the detectors are used to."""
        return is_narrow(source.sample_rate_hz, self.rate_hz)

    def deaf_spots(self, source: Source, names: Sequence[str]) -> np.ndarray:
        """Mark the scores (events, names) that mean nothing at a file's sample rate."""
        lost = self.band.out_of_reach(source) if self.band else np.zeros(len(self.events), bool)
        return lost[:, None] & [lost.any() and hears(self.detectors[name]) for name in names]

    def detect(self, media: MediaPaths, **options: Any) -> "medsys.Detections":
        """Score files and folders for each event. See `medsys.detect`."""
        return medsys.detect(self, media, **options)

    def locate(self, media: MediaPaths, **options: Any) -> "medsys.Occurrences":
        """Find when each event occurs in files and folders. See `medsys.locate`."""
        return medsys.locate(self, media, **options)

    def tracks(self, media: MediaPaths, **options: Any) -> "medsys.Tracks":
        """Return each recording's scores along time. See `medsys.tracks`."""
        return medsys.tracks(self, media, **options)

    def watch(self, sources: Any, **options: Any) -> "Iterator[medsys.Sighting]":
        """Yield events in streams and growing folders as they occur. See `medsys.watch`."""
        return medsys.watch(self, sources, **options)

    def save(self, path: str | Path) -> None:
        """Write the model atomically, as one zip file of JSON and arrays."""
        medsys.save(self, path)


def weighted_detectors(fusers: Iterable[Fuser]) -> list[str]:
    """Return the detectors that have any weight in these fusions. The others need not be run."""
    names: dict[str, None] = {}
    for fuser in fusers:
        weights = fuser.importances()
        for column, name in enumerate(fuser.detectors):
            if weights is None or not weights.any() or weights[:, column].any():
                names[name] = None
    return list(names)
