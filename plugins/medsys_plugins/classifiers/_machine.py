"""What the built-in classifiers share: one kernel, one penalty, and all events at once."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
from sklearn.base import ClassifierMixin

from medsys.contracts.estimators import Classifier
from medsys.contracts.parameters import Count
from medsys.contracts.truth import UNKNOWN
from medsys.data.folds import make_folds
from medsys.errors import MedsysError
from medsys.registry import Spec, create
from medsys_plugins.classifiers._bases import Basis, row_blocks
from medsys_plugins.classifiers._descent import DescentSolver
from medsys_plugins.classifiers._nystrom import feature_basis
from medsys_plugins.classifiers._problem import Problem, Solver


@dataclass(eq=False, repr=False)
class KernelMachine(ClassifierMixin, Classifier):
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
        """Fit on vectors (items, length) and labels (items,) or (items, events)."""
        folds = None
        if self._given_penalty() is None:
            folds = make_folds(_checked_truth(X, y), groups, seed=self.random_state)
        self.fit_held_out(X, y, folds)
        return self

    def fit_held_out(self, X: np.ndarray, y: np.ndarray, folds: np.ndarray | None) -> np.ndarray:
        """Fit, and return out-of-fold scores shaped like `y`: all NaN with only one fold."""
        vectors, truth = np.asarray(X, np.float32), _checked_truth(X, y)
        self._require_finite(vectors)
        self.kernel_ = create("kernel", self.kernel).fit(vectors, truth)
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
        self.n_features_in_ = vectors.shape[1]
        self.one_event_ = np.ndim(y) == 1
        self.classes_ = np.array([0, 1])
        return (problem.out_of_fold(solution.scores) + constants).reshape(np.shape(y))

    def decision_function(self, X: np.ndarray) -> np.ndarray:
        vectors = np.asarray(X, np.float32)
        if vectors.shape[1:] != (self.n_features_in_,):
            raise MedsysError(
                f"the classifier was trained on vectors of {self.n_features_in_} values, "
                f"but got an array of shape {vectors.shape}"
            )
        self._require_finite(vectors)
        scores = np.tile(self.intercepts_, (len(vectors), 1))
        if len(self.vectors_):
            for block in row_blocks(len(vectors), len(self.vectors_)):
                scores[block] += self.kernel_(vectors[block], self.vectors_) @ self.weights_
        if self.linear_weights_ is not None:
            for block in row_blocks(*vectors.shape):
                scores[block] += self.kernel_.linear_features(vectors[block]) @ self.linear_weights_
        return scores[:, 0] if self.one_event_ else scores

    def predict(self, X: np.ndarray) -> np.ndarray:
        return (self.decision_function(X) > 0).astype(int)

    def _descent_solver(
        self, vectors: np.ndarray, problem: Problem, landmarks: int
    ) -> tuple[Basis, Solver]:
        basis = feature_basis(self.kernel_, vectors, problem, landmarks)
        return basis, DescentSolver(basis, problem, self._loss)

    def _require_finite(self, vectors: np.ndarray) -> None:
        name = self.kernel if isinstance(self.kernel, str) else self.kernel.get("name")
        # The combined kernel reads NaN as a missing view, and checks its views itself.
        if name != "combined" and not np.isfinite(vectors.sum(dtype=np.float64)):
            raise MedsysError("a vector given to the classifier holds NaN or infinity")


def _checked_truth(X: np.ndarray, y: np.ndarray) -> np.ndarray:
    if np.ndim(X) != 2 or 0 in np.shape(X) or len(X) != len(y):
        raise MedsysError(
            "a classifier needs one vector and one row of labels per item, "
            f"but got shapes {np.shape(X)} and {np.shape(y)}"
        )
    if not np.isin(y, (1, 0, UNKNOWN)).all():
        raise MedsysError(f"labels must be 1, 0 or {UNKNOWN} (unknown), with a column per event")
    return np.asarray(y, np.int8).reshape(len(y), -1)
