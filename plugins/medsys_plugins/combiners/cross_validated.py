"""Kernel weights from each kernel's own cross-validated SVM."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from sklearn.metrics import roc_auc_score

from medsys.contracts.kernels import Combiner, GramSource
from medsys.contracts.parameters import NonNegative, Positive
from medsys.data.folds import make_folds
from medsys_plugins.classifiers._problem import Problem
from medsys_plugins.classifiers._smo import SmoSolver


@dataclass
class CrossValidatedCombiner(Combiner):
    """Weighs each kernel by how far its five-fold SVM beats chance, raised to `power`.

    The measure is accuracy where each item shows exactly one of several events, and AUC otherwise.
    """

    power: NonNegative = 1.0
    C: Positive = 1.0
    random_state: int = 0

    def weigh(self, grams: Sequence[GramSource], truth: np.ndarray) -> np.ndarray:
        return np.array([max(0, self._merit(*gram(), truth)) for gram in grams]) ** self.power

    def _merit(self, gram: np.ndarray, rows: np.ndarray, truth: np.ndarray) -> float:
        truth = truth[rows]
        problem = Problem.of(truth, make_folds(truth, seed=self.random_state))
        if not problem.learnable[:-1].any():
            return 0.0
        scores = problem.out_of_fold(SmoSolver(gram, problem)(1 / self.C).scores)
        positive = truth == 1
        if (positive.sum(axis=1) != 1).any():
            return _mean_auc(scores, problem) - 0.5
        guesses = np.where(problem.learnable[-1], scores, -np.inf).argmax(axis=1)
        return float(np.mean(guesses == positive.argmax(axis=1)) - positive.mean(axis=0).max())


def _mean_auc(scores: np.ndarray, problem: Problem) -> float:
    events = zip(scores.T[problem.learnable[-1]], problem.signs[problem.learnable[-1]], strict=True)
    return float(np.mean([roc_auc_score(y[y != 0], score[y != 0]) for score, y in events]))
