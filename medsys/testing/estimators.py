"""The contracts of classifiers, fusions and normalisers, tried the way that training uses them."""

from typing import Any

import numpy as np

from medsys.contracts.truth import UNKNOWN
from medsys.fitting.events import (
    Features,
    Fitted,
    TrainingSet,
    fit_events,
    fit_held_out,
    score_events,
)
from medsys.scoring.metrics import auc
from medsys.testing.subject import (
    SEED_IT,
    Subject,
    require,
    require_close,
    require_finite,
    require_savable,
    require_untouched,
)

_ALONE = "an item's result depends on the others in its batch; learn any scale in fit"


def scores_examples_higher(subject: Subject) -> None:
    X, truth = _data(subject)
    scores = _score(_fit(subject, X, truth), X)
    require_finite(scores, truth.shape, "the scores of all events")
    if subject.example is None:
        area = np.mean([auc(column, y) for column, y in zip(scores.T, truth.T, strict=True)])
        require(area > 0.7, f"higher scores must mean likelier, but easy data gave AUC {area:.2f}")


def scores_each_item_alone(subject: Subject) -> None:
    X, truth = _data(subject)
    if not getattr(subject.new(), "transductive", False):
        fitted = _fit(subject, X, truth)
        apart = np.concatenate([_score(fitted, X[:1]), _score(fitted, X[1:9])])
        require_close(_score(fitted, X)[:9], apart, _ALONE)


def copes_with_unknown_labels(subject: Subject) -> None:
    X, truth = _data(subject)
    truth[::3, 0] = UNKNOWN
    require_finite(_score(_fit(subject, X, truth), X), truth.shape, "scores despite UNKNOWN labels")


def leaves_its_input_alone(subject: Subject) -> None:
    X, truth = _data(subject)
    require_untouched(
        X, lambda given: _score(_fit(subject, given, truth), given), "fitting or scoring"
    )


def is_repeatable(subject: Subject) -> None:
    first, second = (_score(_fit(subject, *_data(subject)), _data(subject)[0]) for _ in range(2))
    require_close(first, second, SEED_IT)


def survives_saving(subject: Subject) -> None:
    X, truth = _data(subject)
    require_savable(_fit(subject, X, truth), lambda fitted: _score(fitted, X))


def holds_out_honestly(subject: Subject) -> None:
    if not hasattr(subject.new(), "fit_held_out"):
        return
    X, truth = _data(subject)
    shuffled = np.random.default_rng(0).permutation(truth)
    _, scores = fit_held_out(
        subject.kind, subject.spec, TrainingSet(X, shuffled), np.arange(len(X)) % 5
    )
    require_finite(scores, truth.shape, "the scores of fit_held_out")
    require(
        np.mean([auc(column, y) for column, y in zip(scores.T, shuffled.T, strict=True)]) < 0.7,
        "fit_held_out predicts random labels, so it scores items that it was fitted on",
    )


def copes_with_missing_scores(subject: Subject) -> None:
    X, truth = _data(subject)
    X[::3, :, 0] = X[1::3, :, 1] = X[:, 0, 2] = np.nan
    require_finite(
        _score(_fit(subject, X, truth), X),
        truth.shape,
        "fused scores of items that lack some detectors' scores (NaN)",
    )


def tells_true_importances(subject: Subject) -> None:
    X, truth = _data(subject)
    fitted = _fit(subject, X, truth)
    estimators: list[Any] = fitted if isinstance(fitted, list) else [fitted]
    if not all(hasattr(one, "importances_") for one in estimators):
        return
    weights = np.vstack([one.importances_ for one in estimators])
    require(
        weights.shape in (X.shape[1:], (1, X.shape[2])) and (weights >= 0).all(),
        "importances_ must hold one weight for each detector, none negative",
    )
    require_close(
        _score(fitted, X),
        _score(fitted, np.where(weights.any(axis=0), X, np.nan)),
        "a detector of importance 0 changes the result, but medsys never computes such a detector",
    )


def keeps_the_order_and_the_gaps(subject: Subject) -> None:
    normaliser, X = _normaliser(subject)
    X[::3, 0] = np.nan
    scaled = normaliser.transform(X.copy())
    require(
        scaled.shape == X.shape and (np.isfinite(scaled) == np.isfinite(X)).all(),
        "transform must keep the shape, leave NaN as NaN, and give finite values for the rest",
    )
    steps = np.diff(np.take_along_axis(scaled, X.argsort(axis=0), axis=0), axis=0)
    require(not (steps < -1e-9).any(), "a higher score must not become a lower one")


def scales_each_item_alone(subject: Subject) -> None:
    normaliser, X = _normaliser(subject)
    require_untouched(X, normaliser.transform, "transform")
    require_close(normaliser.transform(X)[:5], normaliser.transform(X[:5]), _ALONE)


def keeps_its_scale_when_saved(subject: Subject) -> None:
    normaliser, X = _normaliser(subject)
    require_savable(normaliser, lambda one: one.transform(X.copy()))


def _data(subject: Subject) -> tuple[np.ndarray, np.ndarray]:
    """Return vectors for a classifier, or else the scores of two good detectors and a poor one."""
    vectors, truth = subject.vectors()
    if subject.kind == "classifier":
        return vectors, truth
    noise = np.random.default_rng(0).normal(size=(*truth.shape, 3))
    return noise + truth[..., None] * [3, 2, 0.5] - 1, truth


def _fit(subject: Subject, X: np.ndarray, truth: np.ndarray) -> Fitted:
    groups = np.arange(len(X)) // 2
    return fit_events(subject.kind, subject.spec, TrainingSet(X, truth, groups, _features(X)))


def _score(fitted: Fitted, X: np.ndarray) -> np.ndarray:
    return score_events(fitted, X, _features(X))


def _features(X: np.ndarray) -> Features:
    return list(np.nan_to_num(np.moveaxis(X, 2, 0))) if X.ndim == 3 else None


def _normaliser(subject: Subject) -> tuple[Any, np.ndarray]:
    scores, truth = _data(subject)
    scores[1::5, 0, 1] = np.nan
    normaliser = subject.new()
    normaliser.fit(scores[:, 0].copy(), truth[:, 0].astype(int))
    return normaliser, scores[:, 0]


_SHARED = (
    scores_examples_higher,
    scores_each_item_alone,
    copes_with_unknown_labels,
    leaves_its_input_alone,
    is_repeatable,
    survives_saving,
)
CLASSIFIER_CHECKS = (*_SHARED, holds_out_honestly)
FUSION_CHECKS = (*_SHARED, copes_with_missing_scores, tells_true_importances)
NORMALISER_CHECKS = (
    keeps_the_order_and_the_gaps,
    scales_each_item_alone,
    keeps_its_scale_when_saved,
)
