"""Classifiers, fusions and normalisers: scikit-learn estimators.

Any estimator with `fit(X, y)` and `decision_function` or `predict_proba` serves as a classifier
or a fusion, and is then fitted once per event on `y` of 0 and 1. One that sets `multi_event`
gets all events at once: `y` is (items, events), holding 1, 0 or UNKNOWN. `fit` is also given
`groups` if it has that parameter: items of one group must not be split by cross-validation.
A `random_state` parameter is set from the run's seed.
"""

import inspect
from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

if TYPE_CHECKING:
    from sklearn.utils import Tags


class Estimator:
    """What scikit-learn's tools ask of an estimator.

    Its own `BaseEstimator` takes longer to import than `medsys detect` takes for a photo.
    """

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the constructor's arguments. None is an estimator, so `deep` changes nothing."""
        return {name: getattr(self, name) for name in inspect.signature(type(self)).parameters}

    def set_params(self, **parameters: Any) -> Self:
        """Change some of the constructor's arguments."""
        if unknown := parameters.keys() - self.get_params().keys():
            raise ValueError(f"{type(self).__name__} has no parameter {min(unknown)!r}")
        vars(self).update(parameters)
        return self

    def __repr__(self) -> str:
        shown = ", ".join(f"{name}={value!r}" for name, value in self.get_params().items())
        return f"{type(self).__name__}({shown})"

    def __sklearn_tags__(self) -> "Tags":
        from sklearn.base import BaseEstimator

        return BaseEstimator().__sklearn_tags__()


class Classifier(Estimator, ABC):
    """Scores finite vectors (items, length); higher means more likely.

    One that gets out-of-fold scores cheaply defines `fit_held_out(X, y, folds)`, which fits on
    everything and returns them. `folds` gives each item's fold, from 0. `y` is as in `fit`.
    """

    version: ClassVar[int] = 1
    multi_event: ClassVar[bool] = False

    @abstractmethod
    def fit(self, X: np.ndarray, y: np.ndarray) -> Self: ...

    @abstractmethod
    def decision_function(self, X: np.ndarray) -> np.ndarray: ...


class Fusion(Estimator, ABC):
    """Turns raw scores (items, detectors), NaN where missing, into one score per item.

    With `multi_event` it also takes (items, events, detectors) and returns (items, events).
    These are optional, with an axis for events where the input had one:

    - `importances_` (events, detectors), not negative. Zero says that the output does not
      depend on that detector.
    - `held_out_scores_` (items, events): out-of-fold fused scores of the training items, which
      spares medsys a cross-validation.
    - `curve(detector, event)`: the arrays (raw score, contribution) of a learned calibration.

    One that scores a batch as a whole, so that a score depends on the others, sets `transductive`.
    One that sets `multi_event` and gives true log odds sets `calibrated`, and is not rescaled.
    """

    version: ClassVar[int] = 1
    multi_event: ClassVar[bool] = False

    @abstractmethod
    def fit(self, X: np.ndarray, y: np.ndarray) -> Self: ...

    @abstractmethod
    def decision_function(self, X: np.ndarray) -> np.ndarray: ...


class Normaliser(Estimator, ABC):
    """Brings each column of scores (items, detectors) to a common scale. NaN stays NaN."""

    version: ClassVar[int] = 1

    @abstractmethod
    def fit(self, X: np.ndarray, y: np.ndarray) -> Self: ...

    @abstractmethod
    def transform(self, X: np.ndarray) -> np.ndarray: ...
