"""Scores media by how much better an event's description fits it than anything else does."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import logsumexp

from medsys.contracts.features import TextFeature

_SAME_MEANING = 0.95  # a cosine


@dataclass(frozen=True, eq=False)
class Descriptions:
    """It stands in for a classifier, and needs no example. A saved one needs no text network."""

    texts: list[list[str]]
    """By event; one that has none gets no score."""
    directions: np.ndarray
    """(events + foils, length), each as long as the feature's sharpness."""

    @classmethod
    def of(cls, feature: TextFeature, texts: Sequence[Sequence[str]]) -> Self:
        directions = np.zeros((len(texts), feature.length), np.float32)
        for direction, wordings in zip(directions, texts, strict=True):
            if wordings:
                direction += feature.embed_texts(wordings).mean(axis=0)
                direction /= np.linalg.norm(direction)
        foils = feature.embed_texts(feature.foils)
        # Were a foil the description itself, nothing could be more than half likely.
        foils = foils[(foils @ directions.T).max(axis=1) < _SAME_MEANING]
        return cls([list(one) for one in texts], feature.sharpness * np.vstack([directions, foils]))

    @property
    def described(self) -> np.ndarray:
        return np.array([bool(wordings) for wordings in self.texts])

    def decision_function(self, X: np.ndarray) -> np.ndarray:
        """Return each event's log odds against the foils and the other events, (rows, events)."""
        lengths = np.linalg.norm(X, axis=1, keepdims=True)
        logits = (X / np.where(lengths > 0, lengths, 1) @ self.directions.T).astype(float)
        logits[:, np.flatnonzero(~self.described)] = -np.inf
        rivals = [logsumexp(np.delete(logits, event, 1), 1) for event in range(len(self.texts))]
        return logits[:, : len(self.texts)] - np.transpose(rivals)
