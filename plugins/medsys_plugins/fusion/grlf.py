from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.sparse.csgraph import laplacian
from sklearn.neighbors import kneighbors_graph

from medsys.contracts.parameters import Count, NonNegative
from medsys.errors import UnsupportedInputError
from medsys_plugins.fusion.rlf import ConsensusFusion


@dataclass(eq=False, repr=False)
class GrlfFusion(ConsensusFusion):
    """RLF in which items with similar features rank alike (Ye, Liu, Jhuo and Chang 2012).

    It ranks a batch as a whole, and needs features, so it serves only in comparisons.
    """

    transductive = True

    smoothing: NonNegative = 1.0
    neighbours: Count = 6

    def decision_function(
        self, X: np.ndarray, features: Sequence[np.ndarray] | None = None
    ) -> np.ndarray:
        """`features` holds one (items, length) matrix per detector, with NaN rows where missing."""
        if not features:
            raise UnsupportedInputError("it needs the items' features as well as their scores")
        self._check_size(X)
        if any(len(matrix) != len(X) for matrix in features):
            raise ValueError(f"each matrix of features needs {len(X)} rows, one per item")
        graph = sum(self._similarities(np.asarray(matrix)) for matrix in features)
        return self._rank(X, self.smoothing * laplacian(graph) / (len(features) * self.neighbours))

    def _similarities(self, vectors: np.ndarray) -> np.ndarray:
        """Return the symmetric graph of nearest neighbours, with weights that fall by distance."""
        graph = np.zeros((len(vectors), len(vectors)))
        rows = np.flatnonzero(np.isfinite(vectors).all(axis=1))
        if len(rows) > 1:
            near = kneighbors_graph(
                vectors[rows], min(self.neighbours, len(rows) - 1), mode="distance"
            )
            near.data = np.exp(-near.data / (near.data.mean() or 1.0))
            graph[np.ix_(rows, rows)] = near.toarray()
        return np.maximum(graph, graph.T)
