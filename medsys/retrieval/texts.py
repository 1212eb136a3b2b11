"""A description as a query of an index. It is compared with the vectors as they were stored."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import expit

from medsys.contracts.features import SoundNeed
from medsys.errors import UsageError
from medsys.model.descriptions import Descriptions
from medsys.retrieval.layout import Layout
from medsys.retrieval.store import Store
from medsys.retrieval.whitening import Whitening

_SOFTENING = 4.0  # of the log odds, so that scores spread from 0 to 1 as those of examples do


@dataclass(frozen=True)
class TextQuery:
    layout: Layout
    descriptions: Descriptions

    @classmethod
    def of(cls, store: Store, texts: Sequence[str]) -> Self:
        """Take several `texts` for wordings of one thing."""
        path, feature = store.database.path, store.layout.text_feature
        hears = feature is not None and isinstance(feature.need, SoundNeed)
        if not (hears or store.database.rows("SELECT 1 FROM contents WHERE has_picture LIMIT 1")):
            raise UsageError(
                f"{path} holds only sounds, and the built-in network compares text with pictures. "
                "Search with an example, or index with a plugin that reads descriptions of sound"
            )
        if feature is None:
            raise UsageError(
                f"{path} cannot be searched by text yet. `medsys index MEDIA -o {path} --config "
                "text` adds that, keeps the marks, and downloads 813 MB once"
            )
        return cls(store.layout, Descriptions.of(feature, [texts]))

    def scores(self, vectors: np.ndarray) -> np.ndarray:
        """Return a score from 0 to 1 for compact `vectors`; from 0.5, the description fits best."""
        log_odds = self.descriptions.decision_function(self.layout.text_vectors(vectors))[:, 0]
        return np.nan_to_num(expit(log_odds / _SOFTENING))

    def direction(self, whitening: Whitening) -> np.ndarray:
        """Return (views, width), along which whitened vectors roughly rank as `scores` do."""
        wanted, *foils = self.descriptions.directions
        direction = np.zeros_like(whitening.spreads)
        [columns] = self.layout.text_columns_of((wanted - np.mean(foils, axis=0))[None])
        direction[-len(columns) :] = columns
        direction *= whitening.spreads
        return direction / np.linalg.norm(direction)
