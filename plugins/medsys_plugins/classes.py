"""The scikit-learn face of a part that learns events: classes in, and predictions out."""

from typing import TYPE_CHECKING, Any

import numpy as np

from medsys.contracts.estimators import Estimator
from medsys.contracts.truth import UNKNOWN
from medsys.errors import UnsupportedInputError

if TYPE_CHECKING:
    from sklearn.utils import Tags


class InputError(UnsupportedInputError, ValueError):
    """Data that a part cannot take; a ValueError, as scikit-learn expects."""


class EventsAsClasses(Estimator):
    """Takes a truth matrix (items, events), or a class for each item.

    Two classes make one event, and more make an event each.
    """

    classes_: np.ndarray

    def decision_function(self, X: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def predict(self, X: np.ndarray) -> np.ndarray:
        """Return each item's class, or a matrix of 0 and 1 if training had a truth matrix."""
        scores = self.decision_function(X)
        if len(self.classes_) > 2:
            return self.classes_[scores.argmax(axis=1)]
        return self.classes_.take(scores > 0, mode="clip")

    def score(self, X: np.ndarray, y: np.ndarray, sample_weight: np.ndarray | None = None) -> float:
        """Return the accuracy of `predict`."""
        from sklearn.metrics import accuracy_score

        return accuracy_score(y, self.predict(X), sample_weight=sample_weight)

    def __sklearn_tags__(self) -> "Tags":
        from sklearn.utils import ClassifierTags

        tags = super().__sklearn_tags__()
        tags.estimator_type, tags.classifier_tags = "classifier", ClassifierTags()
        tags.target_tags.required = True
        return tags

    def _read_labels(self, labels: np.ndarray) -> np.ndarray:
        """Set `classes_`, and return the truth matrix."""
        if labels.ndim == 2:
            if not is_truth(labels):
                raise InputError(f"labels (items, events) must be 1, 0 or {UNKNOWN} for unknown")
            self.classes_ = np.array([0, 1])
            return labels.astype(np.int8)
        from sklearn.utils.multiclass import check_classification_targets

        check_classification_targets(labels)
        classes, numbers = np.unique(labels, return_inverse=True)
        if is_truth(classes) and classes.tolist() not in ([-1, 1], [0, 1]):
            return self._read_labels(labels[:, None])
        self.classes_ = classes.astype(str) if classes.dtype == object else classes
        events = np.arange(len(classes)) if len(classes) > 2 else np.array([1])
        return (numbers[:, None] == events).astype(np.int8)

    def _validated(self, X: Any, y: Any = "no_validation", *, reset: bool, **checks: Any) -> Any:
        """Do as scikit-learn's `validate_data`, which is imported only for unusual input."""
        unlabelled, fitted = isinstance(y, str), hasattr(self, "classes_")
        is_plain = type(X) is np.ndarray and X.dtype.kind == "f" and X.ndim > 1
        if unlabelled and fitted and is_plain and X.shape[1] == vars(self)["n_features_in_"]:
            return X.astype(checks["dtype"], copy=False)
        from sklearn.utils.validation import check_is_fitted, validate_data

        if not reset:
            check_is_fitted(self)
        return validate_data(self, X, y, reset, ensure_all_finite=False, **checks)


def is_truth(labels: Any) -> bool:
    labels = np.asarray(labels)
    return labels.dtype.kind in "biuf" and bool(np.isin(labels, (1, 0, UNKNOWN)).all())
