from typing import Self

import numpy as np

import medsys


class Centroid(medsys.Classifier):
    """How much nearer an item is to the mean example than to the mean of the rest."""

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        self.centres_ = np.stack([X[y == 0].mean(axis=0), X[y == 1].mean(axis=0)])
        return self

    def decision_function(self, X: np.ndarray) -> np.ndarray:
        to_rest, to_examples = (np.linalg.norm(X - centre, axis=1) for centre in self.centres_)
        return to_rest - to_examples
