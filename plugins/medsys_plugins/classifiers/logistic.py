"""Logistic regression."""

from dataclasses import dataclass

import numpy as np

from medsys.contracts.parameters import Positive
from medsys.registry import Spec
from medsys_plugins.classifiers._bases import Basis
from medsys_plugins.classifiers._machine import KernelMachine
from medsys_plugins.classifiers._problem import Problem, Solver


@dataclass(eq=False, repr=False)
class LogisticClassifier(KernelMachine):
    """Logistic regression on any kernel, one event against the rest; scores are log-odds.

    Unless given, C is chosen on out-of-fold scores.
    """

    kernel: Spec = "linear"
    C: Positive | None = None

    def _given_penalty(self) -> float | None:
        return None if self.C is None else 1 / self.C

    def _exact_solver(self, vectors: np.ndarray, problem: Problem) -> tuple[Basis, Solver]:
        return self._descent_solver(vectors, problem, landmarks=len(vectors))

    def _loss(self, scores: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        wrong = 1 / (1 + np.exp(np.clip(targets * scores, -30, 30)))
        return -targets * wrong, np.abs(targets) * wrong * (1 - wrong)
