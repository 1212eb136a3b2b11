"""The support vector machine."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from medsys.contracts.parameters import Positive
from medsys_plugins.classifiers._bases import Basis, gram_basis
from medsys_plugins.classifiers._machine import KernelMachine
from medsys_plugins.classifiers._problem import Problem, Solver


@dataclass(eq=False, repr=False)
class SvmClassifier(KernelMachine):
    """Support vector machine, one event against the rest (Cortes and Vapnik 1995).

    Unless given, C is chosen on out-of-fold scores. The squared hinge ranks rare events better
    than the plain "hinge", and is the only `loss` past `exact_items`.
    """

    C: Positive | None = None
    loss: Literal["squared-hinge", "hinge"] = "squared-hinge"

    def _given_penalty(self) -> float | None:
        return None if self.C is None else 1 / self.C

    def _exact_solver(self, vectors: np.ndarray, problem: Problem) -> tuple[Basis, Solver]:
        from medsys_plugins.classifiers._smo import SmoSolver  # scoring needs no numba

        basis = gram_basis(self.kernel_, vectors)
        return basis, SmoSolver(basis.values, problem, squared=self.loss != "hinge")

    def _loss(self, scores: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        inside = (targets * (targets - scores) > 0).astype(np.float32)
        return (scores - targets) * inside, inside
