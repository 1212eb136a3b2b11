"""What LP-beta and LCDM share: a weighted mean of scores, learned from all events at once."""

from abc import abstractmethod
from typing import Annotated, ClassVar, Self

import numpy as np
from annotated_types import Gt, Lt
from sklearn.utils.validation import check_is_fitted

from medsys.contracts.estimators import Fusion
from medsys.contracts.truth import UNKNOWN
from medsys.errors import UnsupportedInputError
from medsys.registry import Spec
from medsys_plugins.fusion.margin_program import MarginProgram
from medsys_plugins.fusion.normalised import fill_by_class, fill_neutral, fit_scale, rescale
from medsys_plugins.fusion.tuning import best_setting, sample_by_class

Nu = Annotated[float, Gt(0), Lt(1)]

_NUS = (0.5, 0.8, 0.2, 0.05, 0.01)
_MOST_PER_CLASS = 3000  # a linear program's time grows faster than its size


class MarginWeightsFusion(Fusion):
    """`nu` bounds the share of items that fall short of the margin; None tunes it."""

    multi_event: ClassVar[bool] = True
    nu: float | None
    normaliser: Spec | None
    random_state: int

    @abstractmethod
    def _program(self, scores: np.ndarray, truth: np.ndarray) -> MarginProgram: ...

    def fit(self, X: np.ndarray, y: np.ndarray, groups: np.ndarray | None = None) -> Self:
        raw = _by_event(X)
        truth = np.asarray(y).reshape(raw.shape[:2]).astype(int)
        if not ((truth == 1).any() and (truth == 0).any()):
            raise UnsupportedInputError("it needs both positive and negative items to learn from")
        self.scales_, scores = [], np.zeros(raw.shape)
        for event, labels in enumerate(truth.T):
            known = labels != UNKNOWN if (labels != UNKNOWN).any() else slice(None)
            positive = labels[known] == 1
            scale, normalised = fit_scale(self.normaliser, raw[known, event], positive)
            scores[known, event] = fill_by_class(scale, normalised, positive, self.random_state)
            self.scales_.append(scale)

        def held_out_scores(train: np.ndarray, test: np.ndarray) -> np.ndarray:
            # Rivals found for one nu are kept for the next, so one round each comes close.
            program = self._program(scores[train], truth[train])
            program.solve(_NUS[0], rounds=1)
            return np.array([(scores[test] * program.solve(nu, 1)).sum(axis=2) for nu in _NUS])

        self.nu_ = (
            self.nu
            or _NUS[
                best_setting(held_out_scores, truth, groups, self.random_state, 3, _MOST_PER_CLASS)
            ]
        )
        rows = sample_by_class((truth == 1).any(axis=1), _MOST_PER_CLASS, self.random_state)
        weights = self._program(scores[rows], truth[rows]).solve(self.nu_)
        self.weights_ = np.maximum(weights, np.zeros(raw.shape[1:]))
        return self

    def decision_function(self, X: np.ndarray) -> np.ndarray:
        check_is_fitted(self)
        raw = _by_event(X)
        if raw.shape[1:] != self.weights_.shape:
            raise ValueError(f"expected (events, detectors) {self.weights_.shape}: {raw.shape[1:]}")
        fused = np.empty(raw.shape[:2])
        for event, scale in enumerate(self.scales_):
            scores = fill_neutral(scale, rescale(scale, raw[:, event]))
            fused[:, event] = (scores * self.weights_[event]).sum(axis=1)
        return fused if np.ndim(X) == 3 else fused[:, 0]


def _by_event(X: np.ndarray) -> np.ndarray:
    scores = np.asarray(X, dtype=np.float64)
    return scores if scores.ndim == 3 else scores[:, None, :]
