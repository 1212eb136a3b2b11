"""The training recordings laid end to end on one grid of steps, with the label of each step."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property

import numpy as np

from medsys.contracts.tracks import ACTIVITY, OFFSET, ONSET
from medsys.contracts.truth import SOMEWHERE, UNKNOWN
from medsys.extraction.sources import Source
from medsys.inference.tracking import count_steps
from medsys.training.corpus import Corpus

_BOUNDARY = 0.1  # of an event's usual length: a step so near an onset counts as one


class Concatenation:
    """Each content is there once, and is followed by one step that belongs to no recording."""

    def __init__(
        self, corpus: Corpus, tags: np.ndarray, durations_s: Mapping[Source, float], step_s: float
    ) -> None:
        """`tags` (items, events) marks the labels that say only "somewhere in this item"."""
        self.corpus, self.tags, self.step_s = corpus, tags, step_s
        self.sources, self.durations_s = list(durations_s), np.array([*durations_s.values()])
        counts = [count_steps(duration_s, step_s) + 1 for duration_s in self.durations_s]
        self.firsts = np.r_[0, np.cumsum(counts)]
        """Where each recording begins, and then the total."""
        numbers = {source.digest: number for number, source in enumerate(self.sources)}
        self.recording_of = np.array([numbers[source.digest] for source in corpus.sources])
        """By item."""
        times_s = np.array([interval for _, interval in corpus.excerpts])
        self.intervals_s, self._territories_s = map(self._placed, (times_s, corpus.territories_s))
        """Of the items, as times of the whole concatenation."""

    def __len__(self) -> int:
        return int(self.firsts[-1])

    def at_step(self, step_s: float) -> "Concatenation":
        durations_s = dict(zip(self.sources, self.durations_s, strict=True))
        return (
            self
            if step_s == self.step_s
            else Concatenation(self.corpus, self.tags, durations_s, step_s)
        )

    def only(self, known: np.ndarray) -> tuple["Concatenation", np.ndarray]:
        """Return the same steps with only the labels `known` (items, events), and the rows kept."""
        rows = np.flatnonzero(known.any(axis=1))
        truth = np.where(known, self.corpus.truth, np.int8(UNKNOWN))
        corpus = replace(self.corpus, dataset=replace(self.corpus.dataset, truth=truth))
        durations_s = dict(zip(self.sources, self.durations_s, strict=True))
        return Concatenation(corpus.select(rows), self.tags[rows], durations_s, self.step_s), rows

    def places_in(self, other: "Concatenation", recording: int) -> np.ndarray:
        """Return where a recording's steps lie among the steps of the same on another grid."""
        steps = np.arange(self.firsts[recording + 1] - self.firsts[recording] - 1)
        return other.firsts[recording] + (steps + 0.5) * self.step_s / other.step_s - 0.5

    @cached_property
    def occurrence_rows(self) -> list[np.ndarray]:
        """For each event, the items that say when it occurs, without repeats."""
        timed = (self.corpus.truth == 1) & ~self.tags & (np.diff(self.intervals_s) > 0)
        rows = map(np.flatnonzero, timed.T)
        return [r[np.unique(self.intervals_s[r], axis=0, return_index=True)[1]] for r in rows]

    @property
    def occurrences(self) -> list[np.ndarray]:
        return [self.intervals_s[rows] for rows in self.occurrence_rows]

    @property
    def usual_lengths_s(self) -> np.ndarray:
        """By event. One that has only tags is taken to last a step."""
        return np.array(
            [np.median(np.diff(o)) if len(o) else self.step_s for o in self.occurrences]
        )

    @cached_property
    def owners(self) -> np.ndarray:
        """The item in whose territory each step lies; -1 if none."""
        owners = np.full(len(self), -1, np.int32)
        for row in np.argsort(-np.diff(self._territories_s)[:, 0], kind="stable"):
            owners[self.steps_of(self._territories_s[row])] = row
        return owners

    @cached_property
    def labelled(self) -> np.ndarray:
        """Which steps lie in an item, and not merely between items."""
        inside = np.zeros(len(self), bool)
        for interval_s in self.intervals_s:
            inside[self.steps_of(interval_s)] = True
        return inside

    def labels(self, *, with_tags: bool = False) -> np.ndarray:
        """Return 1, 0 or UNKNOWN for (steps, events, 3); tagged steps are UNKNOWN or SOMEWHERE."""
        labels = np.zeros((len(self), self.tags.shape[1], 3), np.int8)
        unknown = self.corpus.truth == UNKNOWN
        for row, event in np.argwhere(unknown):
            labels[self.steps_of(self.intervals_s[row]), event] = UNKNOWN
        # Stretches that were checked for different events may overlap.
        for row, event in np.argwhere(~unknown & self.corpus.dataset.partly_checked):
            labels[self.steps_of(self.intervals_s[row]), event] = 0
        for row, event in np.argwhere(self.tags):
            steps = self.steps_of(self.intervals_s[row])
            labels[steps, event] = UNKNOWN
            labels[steps, event, ACTIVITY] = SOMEWHERE if with_tags else UNKNOWN
        radii_s = np.maximum(_BOUNDARY * self.usual_lengths_s, self.step_s)
        for event, rows in enumerate(self.occurrence_rows):
            for row in rows:
                interval_s, [limits_s] = self.intervals_s[row], self._limits_s([row])
                labels[self.steps_of(interval_s), event, ACTIVITY] = 1
                for channel, time_s in zip((ONSET, OFFSET), interval_s, strict=True):
                    near_s = np.clip(time_s + radii_s[event] * np.array([-1, 1]), *limits_s)
                    # An event that reaches the end of its file may well go on beyond it.
                    cut_off = np.abs(time_s - limits_s).min() < self.step_s / 2
                    labels[self.steps_of(near_s), event, channel] = UNKNOWN if cut_off else 1
        labels[self.owners < 0] = UNKNOWN
        return labels

    def steps_of(self, interval_s: np.ndarray) -> slice:
        """Return the steps whose middles lie in an interval; at least one, unless it is empty."""
        first, end = np.rint(interval_s / self.step_s).astype(int).tolist()
        if first == end and interval_s[0] < interval_s[1]:
            first = int(interval_s.mean() / self.step_s)
            end = first + 1
        return slice(first, end)

    def _limits_s(self, rows: list[int] | slice) -> np.ndarray:
        """Return the start and the end of these items' recordings."""
        recordings = self.recording_of[rows]
        starts_s = self.firsts[recordings] * self.step_s
        return np.c_[starts_s, starts_s + self.durations_s[recordings]]

    def _placed(self, times_s: np.ndarray) -> np.ndarray:
        limits_s = self._limits_s(slice(None))
        return np.minimum(times_s + limits_s[:, :1], limits_s[:, 1:])
