"""The step that every baseline fusion starts with: check scores and bring them to one scale."""

from typing import TypedDict

import numpy as np
from sklearn.utils.validation import check_is_fitted, validate_data

from medsys.contracts.estimators import Fusion, Normaliser
from medsys.errors import UnsupportedInputError
from medsys.registry import Spec, create
from medsys_plugins.normalisers.base import score_limits


class Scale(TypedDict):
    """How one event's raw scores are normalised."""

    limits: np.ndarray
    normaliser: Normaliser | None
    neutral: np.ndarray  # each detector's normalised score that favours neither class


def fit_scale(
    spec: Spec | None, scores: np.ndarray, positive: np.ndarray
) -> tuple[Scale, np.ndarray]:
    """Return the scale of these training scores, and the scores on it."""
    limits = score_limits(scores)
    scores = np.clip(scores, *limits)
    normaliser = None
    if spec is not None:
        normaliser = create("normaliser", spec)
        normaliser.fit(scores, positive.astype(int))
        scores = normaliser.transform(scores)
    neutral = np.array([neutral_score(column, positive) for column in scores.T])
    return Scale(limits=limits, normaliser=normaliser, neutral=neutral), scores


def rescale(scale: Scale, scores: np.ndarray) -> np.ndarray:
    """Return normalised scores: finite, or NaN where they are missing."""
    scores = np.clip(scores, *scale["limits"])
    return scores if scale["normaliser"] is None else scale["normaliser"].transform(scores)


def fill_neutral(scale: Scale, scores: np.ndarray) -> np.ndarray:
    return np.where(np.isnan(scores), scale["neutral"], scores)


def fill_by_class(scale: Scale, scores: np.ndarray, positive: np.ndarray, seed: int) -> np.ndarray:
    """Fill gaps in training scores with draws from the same class.

    A constant would leave a mark from which a model could learn which items had gaps.
    """
    generator = np.random.default_rng(seed)
    filled = fill_neutral(scale, scores)
    for detector, gaps in enumerate(np.isnan(scores).T):
        for members in (positive, ~positive):
            donors = scores[members & ~gaps, detector]
            if not donors.size:  # seen in one class alone, the detector tells nothing
                filled[:, detector] = scale["neutral"][detector]
                break
            filled[members & gaps, detector] = generator.choice(donors, (members & gaps).sum())
    return filled


def neutral_score(scores: np.ndarray, positive: np.ndarray) -> float:
    """Return the score that favours neither class: the median if both were equally common.

    Unlike a mean, it stays put under a change of scale such as from margins to probabilities.
    """
    classes = [np.sort(scores[rows & ~np.isnan(scores)]) for rows in (positive, ~positive)]
    shares = np.linspace(0, 1, 200, endpoint=False) + 1 / 400
    quantiles = [
        members[(shares * members.size).astype(int)] for members in classes if members.size
    ]
    return float(np.median(quantiles)) if quantiles else 0.0


class NormalisedFusion(Fusion):
    """A fusion of one event that works on normalised scores."""

    normaliser: Spec | None

    def _fit_scale(self, X: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the normalised training scores and which items are positive."""
        scores, labels = validate_data(self, X, y, dtype=np.float64, ensure_all_finite=False)
        if not np.isin(labels, (0, 1)).all():
            raise UnsupportedInputError("a fusion's labels must be 0 or 1")
        self.scale_, scores = fit_scale(self.normaliser, scores, labels == 1)
        return scores, labels == 1

    def _normalise(self, X: np.ndarray) -> np.ndarray:
        check_is_fitted(self)
        scores = validate_data(
            self, X, reset=False, dtype=np.float64, ensure_all_finite=False, ensure_min_samples=0
        )
        return rescale(self.scale_, scores)
