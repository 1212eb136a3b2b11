"""A model is several detectors and one fusion."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Unpack

import numpy as np

import medsys
from medsys.errors import MedsysError
from medsys.execution.run import Problem, RunOptions
from medsys.extraction.vectors import Vectors
from medsys.extraction.views import View
from medsys.fusing.fuser import Fuser
from medsys.model.detectors import Detector
from medsys.model.experience import Experience
from medsys.scoring.metrics import Summary
from medsys.storage import archive


@dataclass(eq=False)
class Model:
    detectors: dict[str, Detector] = field(repr=False)
    fuser: Fuser = field(repr=False)
    config_name: str
    fusion_name: str
    durations_s: np.ndarray = field(repr=False)
    """Percentiles 0 to 100 of the lengths of the training items that show an event."""
    training_files: list[str] = field(repr=False)
    """Hashes of their content."""
    quality: Summary | None = field(repr=False)
    """Measured out of fold; None if there were too few examples."""
    experience: Experience = field(repr=False)
    problems: list[Problem] = field(default_factory=list, repr=False)
    """The training files that were skipped or partly read. They are not saved."""

    @property
    def events(self) -> list[str]:
        return self.fuser.events

    @property
    def needed(self) -> list[str]:
        """The detectors that have any weight in the fusion. The others are never computed."""
        weights = self.fuser.importances()
        if weights is None or not weights.any():
            return list(self.detectors)
        return [name for name, own in zip(self.detectors, weights.T, strict=True) if own.any()]

    def views(self, names: Iterable[str]) -> list[View]:
        return [view for name in names for view in self.detectors[name].views]

    @archive.using("a detector")
    def detector_scores(self, vectors: Vectors, names: Iterable[str] | None = None) -> np.ndarray:
        """Return scores (rows, events, detectors); NaN for those missing or not named."""
        scores = np.full((vectors.rows, len(self.events), len(self.detectors)), np.nan)
        for name in self.detectors if names is None else names:
            scores[..., self.fuser.detectors.index(name)] = self.detectors[name].score(vectors)
        return scores

    def detect(
        self,
        media: str | Path | Iterable[str | Path],
        *,
        top: int | None = None,
        thresholds: Sequence[str] | Mapping[str, float] | float = (),
        **options: Unpack[RunOptions],
    ) -> "medsys.Detections":
        """Score files and folders for each event. See `medsys.detect`."""
        return medsys.detect(self, media, top=top, thresholds=thresholds, **options)

    def locate(self, media: str | Path | Iterable[str | Path], **how: Any) -> "medsys.Occurrences":
        """Find when each event occurs in files and folders. See `medsys.locate`."""
        return medsys.locate(self, media, **how)

    def to_state(self) -> dict[str, Any]:
        state = {name: value for name, value in vars(self).items() if name != "problems"}
        detectors = {name: detector.to_state() for name, detector in self.detectors.items()}
        parts = {"fuser": self.fuser.to_state(), "experience": vars(self.experience)}
        return state | {"detectors": detectors} | parts

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> "Model":
        detectors = {name: Detector.from_state(own) for name, own in state["detectors"].items()}
        fuser, experience = Fuser.from_state(state["fuser"]), Experience(**state["experience"])
        parts: dict[str, Any] = {"detectors": detectors, "fuser": fuser, "experience": experience}
        model = cls(**state | parts)
        if (
            list(detectors) != fuser.detectors
            or model.durations_s.shape != (101,)
            or {len(rows) for rows in vars(experience).values()} != {len(fuser.events)}
        ):
            raise MedsysError("its parts do not fit together")
        return model

    def save(self, path: str | Path) -> None:
        """Write the model atomically, as one zip file of JSON and arrays."""
        archive.save(path, "model", self.to_state())


def load(path: str | Path) -> Model:
    """Read a model. No code from the file is run."""
    state = archive.load(path, "model")
    with archive.reading(path, "model"):
        return Model.from_state(state)
