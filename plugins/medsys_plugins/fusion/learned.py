"""What the baseline fusions that learn from one event's labels have in common."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from medsys.errors import UnsupportedInputError
from medsys_plugins.fusion.normalised import NormalisedFusion, fill_by_class, fill_neutral
from medsys_plugins.fusion.tuning import best_setting
from medsys_plugins.normalisers.platt import fit_log_odds

Model = dict[str, np.ndarray]


def balanced_weights(positive: np.ndarray) -> np.ndarray:
    """Return item weights that add up to a half in each class."""
    return np.where(positive, 0.5 / positive.sum(), 0.5 / (~positive).sum())


def linear_scores(scores: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
    """Apply weights followed by a bias. Unlike BLAS, this rounds alike in any batch."""
    return (scores * coefficients[:-1]).sum(axis=1) + coefficients[-1]


class LearnedFusion(NormalisedFusion):
    """Tunes one setting by grouped folds, fits, and reports log-odds, which compare across events.

    Subclasses see complete, normalised scores of both classes. By default a model is linear.
    """

    random_state: int

    @abstractmethod
    def _settings(self) -> Sequence[Any]:
        """Return the candidates, with the safest first."""

    @abstractmethod
    def _fit_models(
        self, scores: np.ndarray, positive: np.ndarray, settings: Sequence[Any]
    ) -> list[Model]:
        """Return one model per setting, sharing what work can be shared."""

    def _apply(self, model: Model, scores: np.ndarray) -> np.ndarray:
        return linear_scores(scores, model["coefficients"])

    def fit(self, X: np.ndarray, y: np.ndarray, groups: np.ndarray | None = None) -> Self:
        scores, positive = self._fit_scale(X, y)
        if positive.all() or not positive.any():
            raise UnsupportedInputError("it needs both positive and negative items to learn from")
        scores = fill_by_class(self.scale_, scores, positive, self.random_state)
        settings = self._settings()

        def held_out_scores(train: np.ndarray, test: np.ndarray) -> np.ndarray:
            models = self._fit_models(scores[train], positive[train], settings)
            return np.array([self._apply(model, scores[test]) for model in models])[:, :, None]

        self.setting_ = settings[0]
        if len(settings) > 1:
            truth = positive.astype(int)[:, None]
            self.setting_ = settings[
                best_setting(held_out_scores, truth, groups, self.random_state)
            ]
        [self.model_] = self._fit_models(scores, positive, [self.setting_])
        centre, slope, bias = fit_log_odds(self._apply(self.model_, scores), positive)
        self.log_odds_ = np.array([centre, abs(slope), bias])  # never reverses the ranking
        return self

    def decision_function(self, X: np.ndarray) -> np.ndarray:
        scores = self._normalise(X)
        centre, slope, bias = self.log_odds_
        return slope * (self._apply(self.model_, fill_neutral(self.scale_, scores)) - centre) + bias
