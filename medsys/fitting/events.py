"""Fits any classifier or fusion to all events, whether or not it takes them at once."""

import inspect
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from medsys.contracts.truth import UNKNOWN, learnable
from medsys.data.folds import splits
from medsys.registry import Spec, create_seeded

Features = Sequence[np.ndarray] | None
"""One matrix (items, length) per detector, for the fusions that take them."""


class Scorer(Protocol):
    """A fitted estimator. One without `decision_function` has `predict_proba`."""

    def decision_function(self, X: np.ndarray) -> np.ndarray: ...


Fitted = Scorer | list[Scorer | None]
"""A `multi_event` estimator, or else one for each event: None if it could not be learned."""


@dataclass(frozen=True)
class TrainingSet:
    """What a classifier or a fusion learns from."""

    X: np.ndarray
    """Vectors (items, length), or scores (items, events, detectors)."""
    truth: np.ndarray
    groups: np.ndarray | None = None
    features: Features = None

    def select(self, rows: np.ndarray) -> "TrainingSet":
        groups = None if self.groups is None else np.asarray(self.groups)[rows]
        features = self.features and [matrix[rows] for matrix in self.features]
        return TrainingSet(self.X[rows], self.truth[rows], groups, features)

    def by_event(self) -> Iterator[tuple[int, np.ndarray, "TrainingSet"]]:
        """Yield each learnable event, the rows in which its label is known, and those rows."""
        for event in np.flatnonzero(learnable(self.truth)).tolist():
            known = self.truth[:, event] != UNKNOWN
            X, y = _for_event(self.X, event), self.truth[:, event].astype(int)
            yield event, known, TrainingSet(X, y, self.groups, self.features).select(known)


def fit_events(kind: str, spec: Spec, data: TrainingSet, seed: int = 0) -> Fitted:
    """Fit the part that `kind` and `spec` name to every event of `data`."""

    def fit(estimator: Any, part: TrainingSet) -> Scorer:
        _call(estimator.fit, part.X, part.truth, groups=part.groups, features=part.features)
        return estimator

    if getattr(estimator := create_seeded(kind, spec, seed), "multi_event", False):
        return fit(estimator, data)
    fitted: list[Scorer | None] = [None] * data.truth.shape[1]
    for event, _, part in data.by_event():
        estimator = create_seeded(kind, spec, seed)
        if kind == "fusion" and type(estimator).__module__.startswith("sklearn."):
            estimator = _filling_gaps(estimator)
        fitted[event] = fit(estimator, part)
    return fitted


def score_events(fitted: Fitted, X: np.ndarray, features: Features = None) -> np.ndarray:
    """Return scores (items, events); NaN for an event that could not be learned."""
    if not isinstance(fitted, list):
        scores = _call(fitted.decision_function, X, features=features)
        return np.asarray(scores, float).reshape(len(X), -1)
    scores = np.full((len(X), len(fitted)), np.nan)
    estimator: Any
    for event, estimator in enumerate(fitted):
        rows = _for_event(X, event)
        if hasattr(estimator, "decision_function"):
            scores[:, event] = _call(estimator.decision_function, rows, features=features)
        elif estimator is not None:
            scores[:, event] = estimator.predict_proba(rows)[:, 1]
    return scores


def cross_validate(
    kind: str, spec: Spec, data: TrainingSet, folds: np.ndarray, seed: int = 0
) -> np.ndarray:
    """Return out-of-fold scores (items, events); NaN where the other folds lack a class."""
    scores = np.full(data.truth.shape, np.nan)
    for train, test in splits(folds):
        if (learned := learnable(data.truth[train])).any():
            fitted, tested = fit_events(kind, spec, data.select(train), seed), data.select(test)
            scores[test] = np.where(
                learned, score_events(fitted, tested.X, tested.features), np.nan
            )
    return scores


def fit_held_out(
    kind: str, spec: Spec, data: TrainingSet, folds: np.ndarray, seed: int = 0
) -> tuple[Fitted, np.ndarray]:
    """Fit to everything, and do as `cross_validate`: by the part's own shortcut, if it has one."""
    estimator = create_seeded(kind, spec, seed)
    if not hasattr(estimator, "fit_held_out"):
        return fit_events(kind, spec, data, seed), cross_validate(kind, spec, data, folds, seed)
    fitted: Fitted
    if getattr(estimator, "multi_event", False):
        fitted, scores = estimator, estimator.fit_held_out(data.X, data.truth, _from_zero(folds))
    else:
        fitted, scores = [None] * data.truth.shape[1], np.full(data.truth.shape, np.nan)
        for event, known, part in data.by_event():
            fitted[event] = estimator = create_seeded(kind, spec, seed)
            held_out = estimator.fit_held_out(part.X, part.truth, _from_zero(folds[known]))
            scores[known, event] = np.ravel(held_out)
            if not known.all():  # it has not seen their labels, so its own scores are held out
                unseen = _for_event(data.X, event)[~known]
                scores[~known, event] = score_events([estimator], unseen)[:, 0]
    for train, test in splits(folds):
        scores[np.ix_(test, ~learnable(data.truth[train]))] = np.nan
    return fitted, scores


def _from_zero(folds: np.ndarray) -> np.ndarray:
    return np.unique(folds, return_inverse=True)[1]


def _filling_gaps(estimator: Any) -> Any:
    """Give a plain scikit-learn estimator each detector's mean in place of a missing score."""
    from sklearn.impute import SimpleImputer
    from sklearn.pipeline import make_pipeline

    return make_pipeline(SimpleImputer(keep_empty_features=True), estimator)


def _for_event(X: np.ndarray, event: int) -> np.ndarray:
    return X[:, event] if X.ndim == 3 else X


def _call(method: Callable[..., Any], *arguments: Any, **offered: Any) -> Any:
    """Pass on those keywords that have a value, if the method names them."""
    named = inspect.signature(method).parameters
    wanted = {key: value for key, value in offered.items() if key in named}
    if wanted.get("features", ()) is None:
        del wanted["features"]
    return method(*arguments, **wanted)
