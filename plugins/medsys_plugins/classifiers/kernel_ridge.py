"""Kernel ridge regression as a classifier."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from medsys.contracts.parameters import Positive
from medsys_plugins.classifiers._bases import Basis, gram_basis
from medsys_plugins.classifiers._machine import KernelMachine
from medsys_plugins.classifiers._problem import Problem, Solver
from medsys_plugins.classifiers._ridge import solve_ridge


@dataclass(eq=False, repr=False)
class KernelRidgeClassifier(KernelMachine):
    """Kernel ridge regression on labels of 1 and -1, with held-out scores in closed form.

    The intercept is not penalised. Unless given, the penalty is chosen on out-of-fold scores.
    """

    penalty: Positive | None = None

    def _given_penalty(self) -> float | None:
        return self.penalty

    def _exact_solver(self, vectors: np.ndarray, problem: Problem) -> tuple[Basis, Solver]:
        basis = gram_basis(self.kernel_, vectors)
        return basis, partial(solve_ridge, basis.values, problem)

    def _loss(self, scores: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        seen = np.abs(targets)
        return (scores - targets) * seen, seen
