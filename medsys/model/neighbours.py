"""How far an item lies from each event's training examples, in one detector's vectors."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from medsys.extraction.distances import Embedding, squared_distances

_LENGTH = 2048
_MOST_EXAMPLES, _FEWEST_KEPT = 1000, 20  # in all, and of each event
_NEIGHBOURS = 5
_EXAMPLES_PER_NEIGHBOUR = 3
_TINY = 1e-6  # of the usual squared distance


@dataclass(frozen=True, eq=False)
class Neighbours:
    embedding: Embedding
    examples: np.ndarray
    shown: np.ndarray
    """(examples, events): what each example shows."""
    blanks: np.ndarray
    """Media with nothing in it, such as silence."""

    @classmethod
    def fit(cls, vectors: np.ndarray, shown: np.ndarray) -> Self:
        """Keep some of each event's vectors (items, length); `shown` is (items, events)."""
        embedding, kept = Embedding.fit(vectors, _LENGTH), np.zeros(len(shown), bool)
        quota = max(_MOST_EXAMPLES // shown.shape[1], _FEWEST_KEPT)
        for rows in map(np.flatnonzero, shown.T):
            kept[np.random.default_rng(0).permutation(rows)[:quota]] = True
        examples = embedding(vectors[kept])
        return cls(embedding, examples, shown[kept], examples[:0])

    def with_blanks(self, vectors: np.ndarray) -> Self:
        return replace(self, blanks=self.embedding(vectors))

    def measure(self, vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the log distances (rows, events) to the nearest examples, and to a blank (rows,).

        The second is 0 for a blank as far off as the nearest example, and NaN if there is none.
        """
        points = self.embedding(vectors)
        distances = squared_distances(points, self.examples) + _TINY
        by_event = np.full((len(points), self.shown.shape[1]), np.nan)
        for event in np.flatnonzero(self.shown.any(axis=0)):
            ordered = np.sort(distances[:, self.shown[:, event]], axis=1)
            count = np.clip(ordered.shape[1] // _EXAMPLES_PER_NEIGHBOUR, 1, _NEIGHBOURS)
            by_event[:, event] = np.log(ordered[:, :count]).mean(axis=1)
        # A blank reaches no example, so an event that is itself a hiss stays detectable.
        reach = squared_distances(self.examples, self.blanks).min(axis=0, initial=np.inf)
        nearest = distances.min(axis=1, keepdims=True, initial=np.inf)
        to_blanks = squared_distances(points, self.blanks) + _TINY
        ratios = to_blanks / np.minimum(reach + _TINY, nearest)
        return by_event, np.log(np.fmin.reduce(ratios, axis=1, initial=np.nan))
