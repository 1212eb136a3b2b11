"""Classifiers, fusions and normalisers: scikit-learn estimators.

Any estimator with `fit(X, y)` and `decision_function` or `predict_proba` serves as a classifier
or a fusion, and is then fitted once per event on `y` of 0 and 1. One that sets `multi_event`
gets all events at once: `y` is (items, events), holding 1, 0 or UNKNOWN. `fit` is also given
`groups` if it has that parameter: items of one group must not be split by cross-validation.
A `random_state` parameter is set from the run's seed.
"""

from abc import ABC, abstractmethod
from typing import ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator


class Classifier(BaseEstimator, ABC):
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


class Fusion(BaseEstimator, ABC):
    """Turns raw scores (items, detectors), NaN where missing, into one score per item.

    With `multi_event` it also takes (items, events, detectors) and returns (items, events).
    These are optional, with an axis for events where the input had one:

    - `importances_` (events, detectors), not negative. Zero says that the output does not
      depend on that detector.
    - `held_out_scores_` (items, events): out-of-fold fused scores of the training items, which
      spares medsys a cross-validation.
    - `curve(detector, event)`: the arrays (raw score, contribution) of a learned calibration.

    One that scores a batch as a whole, so that a score depends on the others, sets `transductive`.
    """

    version: ClassVar[int] = 1
    multi_event: ClassVar[bool] = False

    @abstractmethod
    def fit(self, X: np.ndarray, y: np.ndarray) -> Self: ...

    @abstractmethod
    def decision_function(self, X: np.ndarray) -> np.ndarray: ...


class Normaliser(BaseEstimator, ABC):
    """Brings each column of scores (items, detectors) to a common scale. NaN stays NaN."""

    version: ClassVar[int] = 1

    @abstractmethod
    def fit(self, X: np.ndarray, y: np.ndarray) -> Self: ...

    @abstractmethod
    def transform(self, X: np.ndarray) -> np.ndarray: ...
