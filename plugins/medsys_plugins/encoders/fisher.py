"""Fisher vectors over a mixture of Gaussians with diagonal covariances."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from medsys.contracts.encoders import Encoder
from medsys.contracts.features import Descriptors
from medsys.contracts.parameters import Count, Positive
from medsys_plugins.encoders import kmeans
from medsys_plugins.encoders.norms import signed_power
from medsys_plugins.encoders.projection import principal_axes, project
from medsys_plugins.encoders.pyramid import (
    Levels,
    all_levels,
    finest_cells,
    join_evenly,
    positions_of,
)

_ROUNDS = 8
_PRIOR_POINTS = 1.0  # with the whole sample's variance, added to each component
_VARIANCE_FLOOR = 1e-4  # as a share of the sample's mean variance
_LEAST_LOG_ODDS = -30.0  # keeps denormal numbers, which are slow, out of the products


@dataclass(eq=False)
class FisherEncoder(Encoder):
    """Fisher vector, power- and L2-normalised (Perronnin, Sanchez and Mensink, 2010).

    Descriptors are first cut to `dimensions` principal components. The vector holds the gradients
    for each component's mean and spread. `position` adds those for x and y under an even spread
    over the picture (Krapac, Verbeek and Jurie, 2011), which is far shorter than a pyramid.
    """

    components: Count = 64
    dimensions: Count = 64
    power: Positive = 0.5
    position: bool = False
    pyramid: Levels = 0
    random_state: int = 0

    @property
    def sample_size(self) -> int:
        return max(256 * self.components, 16_384)

    def fit(self, sample: np.ndarray) -> Self:
        self.mean_, self.axes_ = principal_axes(sample, self.dimensions)
        points = project(sample, self.mean_, self.axes_)
        centres = kmeans.cluster(points, self.components, np.random.default_rng(self.random_state))
        spread = points.var(axis=0, dtype=np.float64)
        floor = _VARIANCE_FLOOR * spread.mean() or 1.0
        powers = _powers(points)
        self._maximise(
            kmeans.sum_by(kmeans.nearest(points, centres), powers, len(centres)), spread, floor
        )
        for _ in range(_ROUNDS):
            self._maximise(self._posteriors(powers) @ powers, spread, floor)
        return self

    def summarise(self, descriptors: Descriptors) -> np.ndarray:
        points = project(descriptors.values, self.mean_, self.axes_)
        powers = _powers(points)
        posteriors = self._posteriors(powers)
        if self.position:
            standard = (positions_of(descriptors) - 0.5) * 12**0.5
            powers = np.hstack([powers, standard, standard**2 - 1], dtype=np.float32)
        if self.pyramid == 0:
            return (posteriors @ powers)[None]
        cells = finest_cells(descriptors, self.pyramid)
        inside = [cells == cell for cell in range(4**self.pyramid)]
        return np.stack([posteriors[:, rows] @ powers[rows] for rows in inside])

    def finish(self, summary: np.ndarray) -> np.ndarray:
        levels = all_levels(summary, self.pyramid)
        return join_evenly([signed_power(self._gradients(cells), self.power) for cells in levels])

    def _gradients(self, moments: np.ndarray) -> np.ndarray:
        length = self.means_.shape[1]
        mass, first, second, place = np.split(moments, [1, 1 + length, 1 + 2 * length], axis=-1)
        offsets = first - mass * self.means_
        squares = second - self.means_ * (first + offsets)
        for_means = offsets / np.sqrt(self.variances_)
        for_spreads = (squares / self.variances_ - mass) / 2**0.5
        gradients = np.concatenate([for_means, for_spreads, place], axis=-1)
        return gradients / np.sqrt(self.weights_[:, None])

    def _posteriors(self, powers: np.ndarray) -> np.ndarray:
        """Return each component's share of each point, (components, points)."""
        odds = self.log_density_ @ powers.T
        odds -= odds.max(axis=0)
        np.exp(np.maximum(odds, _LEAST_LOG_ODDS, out=odds), out=odds)
        odds /= odds.sum(axis=0)
        return odds

    def _maximise(self, moments: np.ndarray, spread: np.ndarray, floor: float) -> None:
        mass, first, second = np.split(moments.astype(np.float64), [1, 1 + len(spread)], axis=1)
        mass = mass + _PRIOR_POINTS
        self.weights_ = mass[:, 0] / mass.sum()
        self.means_ = first / mass
        squares = (second + _PRIOR_POINTS * spread) / mass
        self.variances_ = np.maximum(squares - self.means_**2, floor)
        linear = self.means_ / self.variances_
        cost = (self.means_ * linear + np.log(self.variances_)).sum(axis=1)
        constant = np.log(self.weights_) - 0.5 * cost
        terms = [constant[:, None], linear, -0.5 / self.variances_]
        self.log_density_ = np.hstack(terms, dtype=np.float32)


def _powers(points: np.ndarray) -> np.ndarray:
    """Return the columns 1, x and x squared, in which log densities and moments are linear."""
    return np.hstack([np.ones((len(points), 1), np.float32), points, np.square(points)])
