"""What was decided for each test item at the models' own thresholds, and the worst of that."""

import base64
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from medsys.errors import MediaError
from medsys.evaluation.trials import Trial
from medsys.execution.run import Run
from medsys.execution.watchdog import watchdog
from medsys.extraction.sources import Excerpt


@dataclass(frozen=True)
class Case:
    """One item, judged for one event."""

    name: str
    excerpt: Excerpt
    event: str
    labels: list[str]
    probability: float
    threshold: float
    wrong: bool
    scored: bool
    """Whether any detector had something to go on."""


@dataclass(frozen=True)
class Counts:
    hits: int
    misses: int
    false_alarms: int
    rejections: int

    @property
    def recall(self) -> float | None:
        return self.hits / (self.hits + self.misses) if self.hits + self.misses else None

    @property
    def precision(self) -> float | None:
        detections = self.hits + self.false_alarms
        return self.hits / detections if detections else None

    @property
    def f1(self) -> float:
        return 2 * self.hits / max(1, 2 * self.hits + self.misses + self.false_alarms)

    @property
    def fails(self) -> bool:
        """Whether mistakes are over twice as many as finds."""
        return self.misses + self.false_alarms > 2 * self.hits


class Decisions:
    """All rounds' test items together. Arrays are (items, events)."""

    def __init__(self, trials: Sequence[Trial]) -> None:
        self.events = trials[0].model.events
        self.origin = trials[0].tested.dataset.origin
        self._items = [item for one in trials for item in one.tested.dataset.items]
        self._sources = [source for one in trials for source in one.tested.sources]
        self._truth = np.concatenate([one.tested.truth for one in trials])
        self._probabilities = np.concatenate([one.probabilities for one in trials])
        self._thresholds = np.concatenate([one.thresholds for one in trials])
        self._scored = np.concatenate([~np.isnan(one.scores).all(axis=2) for one in trials])
        self._detected = self._probabilities >= self._thresholds

    @property
    def unscored_items(self) -> int:
        return int((~self._scored.any(axis=1)).sum())

    def counts(self, event: int | slice = slice(None)) -> Counts:
        truth, detected = self._truth[:, event], self._detected[:, event]
        return Counts(
            *(
                int(((truth == label) & (detected == decision)).sum())
                for label, decision in ((1, True), (1, False), (0, True), (0, False))
            )
        )

    def worst(self, label: int, most: int, event: int | None = None) -> list[Case]:
        """Return the surest misses (label 1) or false alarms (label 0), each item once.

        If all the events together have none, return the closest calls instead.
        """
        columns = np.arange(len(self.events)) if event is None else np.array([event])
        eligible = self._truth[:, columns] == label
        wrong = eligible & (self._detected[:, columns] != label)
        if wrong.any() or event is not None:
            eligible = wrong
        error = np.where(eligible, np.abs(label - self._probabilities[:, columns]), -1)
        rows = np.argsort(-error.max(axis=1), kind="stable")[:most]
        return [
            self._case(row, columns[error[row].argmax()]) for row in rows if eligible[row].any()
        ]

    def _case(self, row: int, event: int) -> Case:
        item = self._items[row]
        return Case(
            private_name(item.path, self.origin) + str(item).removeprefix(str(item.path)),
            Excerpt(self._sources[row], item.interval),
            self.events[event],
            [self.events[column] for column in np.flatnonzero(self._truth[row] == 1)],
            float(self._probabilities[row, event]),
            float(self._thresholds[row, event]),
            wrong=bool(self._detected[row, event] != self._truth[row, event]),
            scored=bool(self._scored[row, event]),
        )


def private_name(path: Path, origin: Path) -> str:
    """Name a file without saying where on the disk it lies, since reports are passed around."""
    inside = [folder for folder in (origin, origin.parent) if path.is_relative_to(folder)]
    return (path.relative_to(inside[0]) if inside else Path(*path.parts[-2:])).as_posix()


def thumbnails(run: Run, excerpts: Iterable[Excerpt], *, strips: bool) -> dict[Excerpt, str]:
    """Return a JPEG in base64 for each excerpt that can be read."""
    readable = [*dict.fromkeys(one for one in excerpts if one.source.location.is_file())]
    jpegs = run.map("Making thumbnails", _thumbnail, strips, readable)
    return {
        excerpt: base64.b64encode(jpeg).decode()
        for jpeg, excerpt in zip(list(jpegs), readable, strict=True)
        if not isinstance(jpeg, MediaError)
    }


def _thumbnail(as_strip: bool, excerpt: Excerpt) -> bytes:
    from medsys.media.thumbnails import strip, thumbnail

    with watchdog.watching():
        return (strip if as_strip else thumbnail)(excerpt.source.location, *excerpt.interval)
