from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist, pdist

from medsys.contracts.parameters import Count, Positive
from medsys.registry import Spec
from medsys_plugins.fusion.centres import find_centres
from medsys_plugins.fusion.learned import LearnedFusion, Model, balanced_weights, linear_scores
from medsys_plugins.fusion.least_squares import moments, regress


@dataclass(eq=False, repr=False)
class RbfNetworkFusion(LearnedFusion):
    """Gaussian bumps on k-means centres, weighted by ridge regression (Moody and Darken 1989).

    Each class gives half of the centres. `radius` is in median distances between centres.
    """

    centres: Count = 50
    radius: Positive | None = None
    ridge: Positive | None = None
    normaliser: Spec | None = "sigmoid"
    random_state: int = 0

    def _settings(self) -> Sequence[list[float]]:
        radii = [self.radius] if self.radius else [4.0, 2.0, 1.0, 0.5, 0.25]
        ridges = [self.ridge] if self.ridge else [10.0, 0.1, 1e-3]
        return [[radius, ridge] for radius in radii for ridge in ridges]

    def _fit_models(
        self, scores: np.ndarray, positive: np.ndarray, settings: Sequence[list[float]]
    ) -> list[Model]:
        generator = np.random.default_rng(self.random_state)
        count = max(1, self.centres // 2)
        centres = np.vstack(
            [find_centres(scores[rows], count, 2000, generator) for rows in (positive, ~positive)]
        )
        spacing = np.median(pdist(centres)) or 1.0
        weights = balanced_weights(positive)
        sums = {
            radius: moments(_bumps(scores, centres, radius * spacing), positive, weights)
            for radius in {radius for radius, _ in settings}
        }
        return [
            {
                "centres": centres,
                "radius": np.array([radius * spacing]),
                "coefficients": regress(sums[radius], ridge, non_negative=False),
            }
            for radius, ridge in settings
        ]

    def _apply(self, model: Model, scores: np.ndarray) -> np.ndarray:
        bumps = _bumps(scores, model["centres"], model["radius"][0])
        return linear_scores(bumps, model["coefficients"])


def _bumps(scores: np.ndarray, centres: np.ndarray, radius: float) -> np.ndarray:
    return np.exp(cdist(scores, centres, "sqeuclidean") / (-2 * radius**2))
