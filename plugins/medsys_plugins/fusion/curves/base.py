"""What both curve fusions share: the forms of their input, and their scikit-learn face."""

from abc import abstractmethod
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from medsys.contracts.estimators import Fusion
from medsys.contracts.truth import learnable
from medsys.fitting.events import TrainingSet
from medsys.fitting.ordering import ContentOrder
from medsys_plugins.classes import EventsAsClasses, InputError

if TYPE_CHECKING:
    from sklearn.utils import Tags

_SCORE_CHECKS: dict[str, Any] = {"dtype": np.float64, "allow_nd": True}


class CurveFusion(EventsAsClasses, Fusion):
    """A fusion that joins one monotone curve per event and detector.

    Scores are (items, events, detectors) with a truth matrix, or (items, detectors) with class
    labels. With more than two classes, each class is an event that sees every column.
    """

    multi_event: ClassVar[bool] = True

    @abstractmethod
    def _fit(self, data: TrainingSet, events: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Learn from 3-D scores; return the importances and the held-out fused scores.

        Whatever depends on the order of the events takes them in that of `events`.
        """

    @abstractmethod
    def _fuse(self, scores: np.ndarray) -> np.ndarray:
        """Turn (items, events, detectors) into (items, events)."""

    @abstractmethod
    def curve(self, detector: int, event: int = 0) -> tuple[np.ndarray, np.ndarray]:
        """Return rising raw scores and what each contributes; a missing score contributes 0."""

    def fit(self, X: np.ndarray, y: np.ndarray, groups: np.ndarray | None = None) -> Self:
        per_event = np.asarray(X).ndim == 3
        scores, labels = self._validated(X, y, reset=True, multi_output=per_event, **_SCORE_CHECKS)
        if groups is not None and len(groups) != len(scores):
            raise InputError(f"there are {len(groups)} groups for {len(scores)} items")
        if per_event and labels.shape != scores.shape[:-1]:
            raise InputError(f"scores of shape {scores.shape} need labels (items, events)")
        self.score_shape_, truth = list(scores.shape[1:]), self._read_labels(labels)
        if not learnable(truth).any():
            raise InputError("the labels hold one class only; fusion needs positives and negatives")
        self.n_events_ = truth.shape[1]
        data = TrainingSet(self._per_event(scores), truth, groups)
        self.limits_, order = _finite_limits(data.X), ContentOrder.of(data)
        importances, held_out = self._fit(order.arrange(data), order.events)
        held_out = order.restore(held_out)
        self.importances_ = importances[0] if self._is_binary else importances
        self.held_out_scores_ = held_out[:, 0] if self._is_binary else held_out
        return self

    def decision_function(self, X: np.ndarray) -> np.ndarray:
        """Return fused scores; above 0 favours the event."""
        scores = self._validated(X, reset=False, ensure_min_samples=0, **_SCORE_CHECKS)
        if list(scores.shape[1:]) != self.score_shape_:
            raise InputError(
                f"each item's scores have shape {scores.shape[1:]}, "
                f"but the fusion was trained on {tuple(self.score_shape_)}"
            )
        fused = self._fuse(self._per_event(scores))
        return fused[:, 0] if self._is_binary else fused

    def __sklearn_tags__(self) -> "Tags":
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.three_d_array = True
        return tags

    @property
    def _has_classes(self) -> bool:
        return len(self.score_shape_) == 1

    @property
    def _is_binary(self) -> bool:
        return self._has_classes and self.n_events_ == 1

    def _per_event(self, scores: np.ndarray) -> np.ndarray:
        if scores.ndim == 3:
            return scores
        return np.broadcast_to(scores[:, None], (len(scores), self.n_events_, scores.shape[1]))


def _finite_limits(scores: np.ndarray) -> np.ndarray:
    finite = np.isfinite(scores)
    low = scores.min(axis=0, where=finite, initial=np.inf)
    high = scores.max(axis=0, where=finite, initial=-np.inf)
    return np.where(finite.any(axis=0), [low, high], 0)
