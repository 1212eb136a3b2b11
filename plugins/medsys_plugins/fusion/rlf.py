from dataclasses import dataclass
from typing import Self

import numpy as np

from medsys.contracts.parameters import Count, Positive
from medsys.errors import UnsupportedInputError
from medsys.registry import Spec
from medsys_plugins.fusion.normalised import NormalisedFusion
from medsys_plugins.fusion.rank_consensus import consensus


@dataclass(eq=False, repr=False)
class RlfFusion(NormalisedFusion):
    """Robust late fusion: a low-rank consensus of rankings (Ye, Liu, Jhuo and Chang 2012).

    It ranks a batch as a whole, so an item's score depends on the items scored with it.
    """

    transductive = True

    fidelity: Positive = 2.0
    max_items: Count = 1000
    normaliser: Spec | None = "platt"

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        self._fit_scale(X, y)
        return self

    def decision_function(self, X: np.ndarray) -> np.ndarray:
        self._check_size(X)
        return self._rank(X, None)

    def _check_size(self, X: np.ndarray) -> None:
        if len(X) > self.max_items:
            raise UnsupportedInputError(
                f"it compares every pair of items, so it scores at most {self.max_items:,} "
                f"at once (max_items), not {len(X):,}"
            )

    def _rank(self, X: np.ndarray, laplacian: np.ndarray | None) -> np.ndarray:
        scores = self._normalise(X)
        if len(scores) < 2:
            return np.zeros(len(scores))
        scores[np.isnan(scores).all(axis=1)] = self.scale_["neutral"]
        # A detector that ties everything would outvote the others.
        abstains = np.fmax.reduce(scores) == np.fmin.reduce(scores)
        return consensus(scores[:, ~abstains], self.fidelity, laplacian).mean(axis=1, dtype=float)
