"""Fits any classifier or fusion to all events, whether or not it takes them at once."""

import inspect
from collections.abc import Callable
from typing import Any

import numpy as np

from medsys.contracts.truth import UNKNOWN
from medsys.data.folds import splits
from medsys.registry import Spec, create_seeded

Fitted = Any
"""A `multi_event` estimator, or a list with one estimator per event (None if unlearnable)."""


def fit_events(
    kind: str,
    spec: Spec,
    X: np.ndarray,
    truth: np.ndarray,
    groups: np.ndarray | None = None,
    seed: int = 0,
    **extras: Any,
) -> Fitted:
    """Fit to vectors (items, length) or scores (items, events, detectors)."""
    estimator = create_seeded(kind, spec, seed)
    if getattr(estimator, "multi_event", False):
        _call(estimator.fit, X, truth, groups=groups, **extras)
        return estimator
    fitted = []
    for event, y in enumerate(truth.T):
        known = y != UNKNOWN
        estimator = None
        if len(np.unique(y[known])) == 2:
            estimator = create_seeded(kind, spec, seed)
            if kind == "fusion" and type(estimator).__module__.startswith("sklearn."):
                estimator = _filling_gaps(estimator)
            own_groups = None if groups is None else np.asarray(groups)[known]
            rows = _for_event(X, event)[known]
            _call(estimator.fit, rows, y[known].astype(int), groups=own_groups, **extras)
        fitted.append(estimator)
    return fitted


def score_events(fitted: Fitted, X: np.ndarray, **extras: Any) -> np.ndarray:
    """Return scores (items, events); NaN for an event that could not be learned."""
    if not isinstance(fitted, list):
        return np.asarray(_call(fitted.decision_function, X, **extras), float).reshape(len(X), -1)
    scores = np.full((len(X), len(fitted)), np.nan)
    for event, estimator in enumerate(fitted):
        if hasattr(estimator, "decision_function"):
            scores[:, event] = _call(estimator.decision_function, _for_event(X, event), **extras)
        elif estimator is not None:
            scores[:, event] = estimator.predict_proba(_for_event(X, event))[:, 1]
    return scores


def fit_held_out(
    kind: str,
    spec: Spec,
    X: np.ndarray,
    truth: np.ndarray,
    folds: np.ndarray,
    groups: np.ndarray | None = None,
    seed: int = 0,
) -> tuple[Fitted, np.ndarray]:
    """Fit to everything, and also return out-of-fold scores (NaN if there is only one fold)."""
    folds = np.unique(folds, return_inverse=True)[1]
    estimator = create_seeded(kind, spec, seed)
    if hasattr(estimator, "fit_held_out"):
        if getattr(estimator, "multi_event", False):
            return estimator, estimator.fit_held_out(X, truth, folds)
        return _fit_held_out_per_event(kind, spec, X, truth, folds, seed)
    scores = np.full(truth.shape, np.nan)
    for train, test in splits(folds):
        if len(train):
            own_groups = None if groups is None else np.asarray(groups)[train]
            fitted = fit_events(kind, spec, X[train], truth[train], own_groups, seed)
            scores[test] = score_events(fitted, X[test])
    return fit_events(kind, spec, X, truth, groups, seed), scores


def _fit_held_out_per_event(
    kind: str, spec: Spec, X: np.ndarray, truth: np.ndarray, folds: np.ndarray, seed: int
) -> tuple[Fitted, np.ndarray]:
    """Give each event's estimator the items whose label is known, with folds counted from 0."""
    fitted: list[Any] = [None] * truth.shape[1]
    scores = np.full(truth.shape, np.nan)
    for event, y in enumerate(truth.T):
        known = y != UNKNOWN
        if len(np.unique(y[known])) < 2:
            continue
        fitted[event] = estimator = create_seeded(kind, spec, seed)
        rows, known_folds = _for_event(X, event), np.unique(folds[known], return_inverse=True)[1]
        held_out = estimator.fit_held_out(rows[known], y[known].astype(int), known_folds)
        scores[known, event] = np.ravel(held_out)
        if not known.all():  # it has not seen their labels, so its own scores are held out
            scores[~known, event] = score_events([estimator], rows[~known])[:, 0]
    return fitted, scores


def _filling_gaps(estimator: Any) -> Any:
    """Give a plain scikit-learn estimator each detector's mean in place of a missing score."""
    from sklearn.impute import SimpleImputer
    from sklearn.pipeline import make_pipeline

    return make_pipeline(SimpleImputer(keep_empty_features=True), estimator)


def _for_event(X: np.ndarray, event: int) -> np.ndarray:
    return X[:, event] if X.ndim == 3 else X


def _call(method: Callable[..., Any], *arguments: Any, **offered: Any) -> Any:
    """Pass on only those keywords that the method names."""
    named = inspect.signature(method).parameters
    return method(*arguments, **{key: value for key, value in offered.items() if key in named})
