"""What the built-in classifiers share: one kernel, one penalty, and all events at once."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from medsys.contracts.estimators import Classifier
from medsys.contracts.parameters import Count
from medsys.data.folds import make_folds
from medsys.registry import Spec, create
from medsys_plugins.classes import EventsAsClasses, InputError, is_truth
from medsys_plugins.classifiers._bases import Basis, row_blocks
from medsys_plugins.classifiers._descent import DescentSolver
from medsys_plugins.classifiers._nystrom import feature_basis
from medsys_plugins.classifiers._problem import Problem, Solver


@dataclass(eq=False, repr=False)
class KernelMachine(EventsAsClasses, Classifier):
    """Minimises a loss + penalty |w|^2 / 2, with the kernel scaled to unit variance.

    With more than `exact_items` training items, the kernel is approximated on up to `landmarks`
    of them. The linear kernel needs no approximation.
    """

    kernel: Spec = "rbf"
    exact_items: Count = 6000
    landmarks: Count = 4096
    random_state: int = 0

    multi_event: ClassVar[bool] = True

    @abstractmethod
    def _given_penalty(self) -> float | None:
        """Return the penalty that the parameters fix, if they do."""

    @abstractmethod
    def _loss(self, scores: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the slope and curvature of the loss to descend on features."""

    @abstractmethod
    def _exact_solver(self, vectors: np.ndarray, problem: Problem) -> tuple[Basis, Solver]:
        """Return the basis and solver for up to `exact_items` items."""

    def fit(self, X: np.ndarray, y: np.ndarray, groups: np.ndarray | None = None) -> Self:
        """Fit on vectors (items, length), and classes (items,) or truth (items, events)."""
        vectors, truth = self._read(X, y)
        tuned = self._given_penalty() is None
        self._fit(
            vectors, truth, make_folds(truth, groups, seed=self.random_state) if tuned else None
        )
        return self

    def fit_held_out(self, X: np.ndarray, y: np.ndarray, folds: np.ndarray | None) -> np.ndarray:
        """Fit, and return out-of-fold scores: all NaN with only one fold."""
        scores = self._fit(*self._read(X, y), folds)
        return scores[:, 0] if self.one_event_ else scores

    def _read(self, X: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        vectors, labels = self._validated(
            X, y, reset=True, dtype=np.float32, multi_output=np.asarray(y).ndim == 2 and is_truth(y)
        )
        truth = self._read_labels(labels)
        self.one_event_ = labels.ndim == 1 and truth.shape[1] == 1
        return vectors, truth

    def _fit(self, vectors: np.ndarray, truth: np.ndarray, folds: np.ndarray | None) -> np.ndarray:
        self.kernel_ = create("kernel", self.kernel)
        self._require_finite(vectors)
        self.kernel_.fit(vectors, truth)
        problem = Problem.of(truth, folds)
        if len(vectors) <= self.exact_items:
            basis, solve = self._exact_solver(vectors, problem)
        else:
            basis, solve = self._descent_solver(vectors, problem, self.landmarks)
        if (penalty := self._given_penalty()) is None:
            penalty, solution = problem.search(solve)
        else:
            solution = solve(penalty)
        # An event with one class scores that class's sign everywhere, and one with none, 0.
        constants = np.where(problem.learnable[-1], 0, np.sign(problem.signs.sum(axis=1)))
        expansion = basis.expand(solution)
        self.vectors_, self.weights_ = vectors[expansion.rows], expansion.weights
        self.linear_weights_ = expansion.linear_weights
        self.intercepts_ = expansion.intercepts + constants
        self.penalty_ = penalty
        return problem.out_of_fold(solution.scores) + constants

    def decision_function(self, X: np.ndarray) -> np.ndarray:
        """Return a score for each item, and for each event or class if there are several."""
        vectors = self._validated(X, reset=False, dtype=np.float32)
        self._require_finite(vectors)
        scores = np.tile(self.intercepts_, (len(vectors), 1))
        if len(self.vectors_):
            for block in row_blocks(len(vectors), len(self.vectors_)):
                scores[block] += self.kernel_(vectors[block], self.vectors_) @ self.weights_
        if self.linear_weights_ is not None:
            for block in row_blocks(*vectors.shape):
                scores[block] += self.kernel_.linear_features(vectors[block]) @ self.linear_weights_
        return scores[:, 0] if self.one_event_ else scores

    def _descent_solver(
        self, vectors: np.ndarray, problem: Problem, landmarks: int
    ) -> tuple[Basis, Solver]:
        basis = feature_basis(self.kernel_, vectors, problem, landmarks)
        return basis, DescentSolver(basis, problem, self._loss)

    def _require_finite(self, vectors: np.ndarray) -> None:
        if not (
            getattr(self.kernel_, "takes_missing", False)
            or np.isfinite(vectors.sum(dtype=np.float64))
        ):
            raise InputError("a vector given to the classifier holds NaN or infinity")
