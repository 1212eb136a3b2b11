"""Vectors of locally aggregated descriptors."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from medsys.contracts.encoders import Encoder
from medsys.contracts.features import Descriptors
from medsys.contracts.parameters import Count, Positive
from medsys_plugins.encoders import kmeans
from medsys_plugins.encoders.norms import signed_power, unit_length
from medsys_plugins.encoders.projection import principal_axes, project
from medsys_plugins.encoders.pyramid import Levels, all_levels, finest_cells, join_evenly


@dataclass(eq=False)
class VladEncoder(Encoder):
    """Each k-means word's sum of residuals, power- and L2-normalised (Jegou et al., 2010).

    Descriptors are first cut to `dimensions` principal components. Each word's sum is scaled to
    length one (Arandjelovic and Zisserman, 2013).
    """

    words: Count = 64
    dimensions: Count = 64
    power: Positive = 0.5
    pyramid: Levels = 0
    random_state: int = 0

    @property
    def sample_size(self) -> int:
        return max(128 * self.words, 16_384)

    def fit(self, sample: np.ndarray) -> Self:
        self.mean_, self.axes_ = principal_axes(sample, self.dimensions)
        points = project(sample, self.mean_, self.axes_)
        self.words_ = kmeans.cluster(points, self.words, np.random.default_rng(self.random_state))
        return self

    def summarise(self, descriptors: Descriptors) -> np.ndarray:
        points = project(descriptors.values, self.mean_, self.axes_)
        owners = kmeans.nearest(points, self.words_)
        cells, words = 4**self.pyramid, len(self.words_)
        bins = finest_cells(descriptors, self.pyramid) * words + owners
        sums = kmeans.sum_by(bins, points - self.words_[owners], cells * words)
        return sums.reshape(cells, words, -1)

    def finish(self, summary: np.ndarray) -> np.ndarray:
        levels = all_levels(summary, self.pyramid)
        return join_evenly([unit_length(signed_power(cells, self.power)) for cells in levels])
