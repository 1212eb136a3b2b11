"""Histograms of visual or sound words."""

from dataclasses import dataclass
from math import isqrt
from typing import Self

import numpy as np

from medsys.contracts.encoders import Encoder
from medsys.contracts.features import Descriptors
from medsys.contracts.parameters import Count
from medsys_plugins.encoders import kmeans
from medsys_plugins.encoders.projection import principal_axes, project
from medsys_plugins.encoders.pyramid import Levels, all_levels, finest_cells

_SAMPLE_PER_WORD = 16
_SAMPLE_PER_BRANCH = 256


@dataclass(eq=False)
class BagOfWordsEncoder(Encoder):
    """Counts of the nearest k-means words, summing to one (Csurka et al., 2004).

    Descriptors are cut to `dimensions` principal components and go down a tree of two levels
    (Nister and Stewenius, 2006), with about sqrt(words) branches. The word is the nearest in the
    `probes` nearest branches. There is at most one word per ten distinct training descriptors.
    """

    words: Count = 4096
    dimensions: Count = 32
    probes: Count = 2
    pyramid: Levels = 0
    random_state: int = 0

    @property
    def sample_size(self) -> int:
        return max(_SAMPLE_PER_WORD * self.words, 16_384)

    def fit(self, sample: np.ndarray) -> Self:
        random = np.random.default_rng(self.random_state)
        self.mean_, self.axes_ = principal_axes(sample, self.dimensions)
        points = kmeans.distinct(project(sample, self.mean_, self.axes_), random)
        words = kmeans.affordable(self.words, len(points))

        width = isqrt(words)
        branches = kmeans.refine(points[: _SAMPLE_PER_BRANCH * width], points[:width])
        used, groups = np.unique(kmeans.nearest(points, branches), return_inverse=True)
        self.branches_ = branches[used]

        # Each branch gets one word, and of the rest a share that follows its share of the points.
        firsts = np.r_[0, np.bincount(groups).cumsum()]
        self.starts_ = np.arange(len(firsts)) + firsts * (words - len(used)) // len(points)
        members = np.split(points[np.argsort(groups, kind="stable")], firsts[1:-1])
        shares = zip(members, np.diff(self.starts_), strict=True)
        self.words_ = np.concatenate(
            [kmeans.refine(group, group[:share]) for group, share in shares]
        )
        return self

    def assign(self, values: np.ndarray) -> np.ndarray:
        """Return each descriptor's word."""
        points = project(values, self.mean_, self.axes_)
        groups = kmeans.nearest_few(points, self.branches_, self.probes)
        return kmeans.nearest_among(points, self.words_, groups, self.starts_)

    def summarise(self, descriptors: Descriptors) -> np.ndarray:
        cells, words = 4**self.pyramid, len(self.words_)
        bins = finest_cells(descriptors, self.pyramid) * words + self.assign(descriptors.values)
        return np.bincount(bins, minlength=cells * words).astype(np.uint32).reshape(cells, words)

    def finish(self, summary: np.ndarray) -> np.ndarray:
        levels = all_levels(summary, self.pyramid)
        weighted = [2 ** max(level - 1, 0) * cells.ravel() for level, cells in enumerate(levels)]
        counts = np.concatenate(weighted)
        return (counts / max(counts.sum(), 1)).astype(np.float32)
