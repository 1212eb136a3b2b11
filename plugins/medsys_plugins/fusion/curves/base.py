"""What both curve fusions share: the forms of their input, and their scikit-learn face."""

from abc import abstractmethod
from typing import ClassVar, Self

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from medsys.contracts.estimators import Fusion
from medsys.contracts.truth import UNKNOWN
from medsys.errors import UnsupportedInputError

_SCORE_CHECKS = {"dtype": np.float64, "ensure_all_finite": False, "allow_nd": True}


class ScoreError(UnsupportedInputError, ValueError):
    """Scores or labels that cannot be fused; a ValueError, as scikit-learn expects."""


class CurveFusion(ClassifierMixin, Fusion):
    """A fusion that joins one monotone curve per event and detector.

    Scores are (items, events, detectors) with a truth matrix, or (items, detectors) with class
    labels. With more than two classes, each class is an event that sees every column.
    """

    multi_event: ClassVar[bool] = True

    @abstractmethod
    def _fit(
        self, scores: np.ndarray, truth: np.ndarray, groups: np.ndarray | None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Learn from 3-D scores; return the importances and the held-out fused scores."""

    @abstractmethod
    def _fuse(self, scores: np.ndarray) -> np.ndarray:
        """Turn (items, events, detectors) into (items, events)."""

    @abstractmethod
    def curve(self, detector: int, event: int = 0) -> tuple[np.ndarray, np.ndarray]:
        """Return rising raw scores and what each contributes; a missing score contributes 0."""

    def fit(self, X: np.ndarray, y: np.ndarray, groups: np.ndarray | None = None) -> Self:
        per_event = np.asarray(X).ndim == 3
        scores, labels = validate_data(self, X, y, multi_output=per_event, **_SCORE_CHECKS)
        if groups is not None and len(groups) != len(scores):
            raise ScoreError(f"there are {len(groups)} groups for {len(scores)} items")
        self.score_shape_ = list(scores.shape[1:])
        truth = self._read_truth(scores, labels) if scores.ndim > 2 else self._read_classes(labels)
        if not ((truth == 1).any(axis=0) & (truth == 0).any(axis=0)).any():
            raise ScoreError("the labels hold one class only; fusion needs positives and negatives")
        self.n_events_ = truth.shape[1]
        scores = self._per_event(scores)
        self.limits_ = _finite_limits(scores)
        importances, held_out = self._fit(scores, truth, groups)
        self.importances_ = importances[0] if self._is_binary else importances
        self.held_out_scores_ = held_out[:, 0] if self._is_binary else held_out
        return self

    def decision_function(self, X: np.ndarray) -> np.ndarray:
        """Return fused scores; above 0 favours the event."""
        check_is_fitted(self)
        scores = validate_data(self, X, reset=False, ensure_min_samples=0, **_SCORE_CHECKS)
        if list(scores.shape[1:]) != self.score_shape_:
            raise ScoreError(
                f"each item's scores have shape {scores.shape[1:]}, "
                f"but the fusion was trained on {tuple(self.score_shape_)}"
            )
        fused = self._fuse(self._per_event(scores))
        return fused[:, 0] if self._is_binary else fused

    def predict(self, X: np.ndarray) -> np.ndarray:
        """Return class labels, or for 3-D scores a matrix of 0 and 1."""
        fused = self.decision_function(X)
        if self._has_classes and not self._is_binary:
            return self.classes_[fused.argmax(axis=1)]
        return self.classes_[(fused > 0).astype(int)]

    def __sklearn_tags__(self) -> Tags:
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

    def _read_truth(self, scores: np.ndarray, labels: np.ndarray) -> np.ndarray:
        if labels.shape != scores.shape[:-1] or not np.isin(labels, (1, 0, UNKNOWN)).all():
            raise ScoreError(
                f"scores of shape {scores.shape} need labels (items, events) of 1, 0 or {UNKNOWN}"
            )
        self.classes_ = np.array([0, 1])
        return labels.astype(np.int8)

    def _read_classes(self, labels: np.ndarray) -> np.ndarray:
        check_classification_targets(labels)
        classes, index = np.unique(labels, return_inverse=True)
        if classes.tolist() == [UNKNOWN, 0, 1]:
            self.classes_ = classes[1:]
            return labels[:, None].astype(np.int8)
        self.classes_ = classes.astype(str) if classes.dtype == object else classes
        events = np.arange(len(classes)) if len(classes) > 2 else np.array([1])
        return (index[:, None] == events).astype(np.int8)


def _finite_limits(scores: np.ndarray) -> np.ndarray:
    finite = np.isfinite(scores)
    low = scores.min(axis=0, where=finite, initial=np.inf)
    high = scores.max(axis=0, where=finite, initial=-np.inf)
    return np.where(finite.any(axis=0), [low, high], 0)
