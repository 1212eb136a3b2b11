"""Multiple kernel learning."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from annotated_types import Ge

from medsys.contracts.kernels import Combiner, GramSource
from medsys.contracts.parameters import Count, Positive
from medsys_plugins.classifiers._problem import Problem
from medsys_plugins.classifiers._smo import SmoSolver

_TOLERANCE = 1e-3


@dataclass
class MklCombiner(Combiner):
    """Lp-norm multiple kernel learning (Kloft, Brefeld, Sonnenburg and Zien 2011).

    One set of weights serves every event's SVM. A `norm` of 1 gives sparse weights, and a large
    one the average. Each round computes the kernels again, to hold only one and their sum.
    """

    norm: Annotated[float, Ge(1)] = 2.0
    C: Positive = 1.0
    rounds: Count = 30

    def weigh(self, grams: Sequence[GramSource], truth: np.ndarray) -> np.ndarray:
        problem = Problem.of(truth)
        if not problem.learnable.any():
            return np.ones(len(grams))
        weights, duals = np.ones(len(grams)), None
        total = np.empty((len(truth), len(truth)))
        for _ in range(self.rounds):
            previous = weights.copy()
            total.fill(0)
            for index, source in enumerate(grams):
                weights[index] = self._add(total, *source(), weights[index], duals)
            length = np.linalg.norm(weights, self.norm)
            if length == 0:
                break
            weights /= length
            if duals is not None and np.abs(weights - previous).max() < _TOLERANCE:
                break
            total /= length
            duals = SmoSolver(total, problem)(1 / self.C).weights
        return weights

    def _add(
        self,
        total: np.ndarray,
        gram: np.ndarray,
        rows: np.ndarray,
        weight: float,
        duals: np.ndarray | None,
    ) -> float:
        """Add one kernel to the sum at its next weight, not yet normalised, and return that."""
        # Centring puts the items that lack this view at the others' mean.
        gram -= gram.mean(axis=0)
        gram -= gram.mean(axis=1, keepdims=True)
        if duals is not None:
            squared_norm = max(0, np.vdot(duals[rows], gram @ duals[rows]))
            weight = (weight**2 * squared_norm) ** (1 / (self.norm + 1))
        gram *= weight
        if len(rows) == len(total):
            total += gram
        else:
            total[np.ix_(rows, rows)] += gram
        return weight
