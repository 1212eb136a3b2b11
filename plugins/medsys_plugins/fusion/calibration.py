"""The default fusion. docs/fusion-methods.md explains it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from medsys.contracts.parameters import Count
from medsys.data.folds import make_folds
from medsys_plugins.fusion.curves import axes, priors
from medsys_plugins.fusion.curves.base import CurveFusion
from medsys_plugins.fusion.curves.learner import Learner, add_curves
from medsys_plugins.fusion.curves.likelihood import Relation, log_odds, relation_of, surprise

# Prior variances of the curves, from the strongest penalty to the weakest.
_SHARED_VARIANCES = (1.0, 8.0, 64.0)
_EVENT_VARIANCES = (0.0, 0.03, 0.3, 3.0, 30.0)
_LEAST_ITEMS = 2000
_GAIN = 1.0

_Trial = tuple[float, list[np.ndarray]]  # a variance, and each fold's parameters under it


@dataclass(eq=False, repr=False)
class CalibrationFusion(CurveFusion):
    """Monotone curves shared across events, then refined per event; gives log-odds.

    Extends Ma et al. 2013. Grouped cross-validation chooses both penalties. With `exclusive`,
    events compete for an item unless the labels show two at once. Past `max_labels`
    (items x events) the commonest kinds of item are sampled.
    """

    exclusive: bool = True
    folds: Count = 5
    max_labels: Count = 100_000
    random_state: int = 0

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        """Return the probability of each class, or for 3-D scores of each event."""
        fused = self.decision_function(X)
        if self._is_binary:
            return expit(np.column_stack([-fused, fused]))
        chances = expit(fused)
        return chances / chances.sum(axis=1, keepdims=True) if self._has_classes else chances

    def curve(self, detector: int, event: int = 0) -> tuple[np.ndarray, np.ndarray]:
        for curve in self.curves_:
            if curve["detector"] == detector:
                # The axis is not linear in raw scores, so each bin is drawn in several pieces.
                nodes = curve["nodes"][1:-1]
                places = np.append(np.linspace(nodes[:-1], nodes[1:], 4, False).T, nodes[-1])
                raw = axes.raw_scores(curve["axis"], places, event)
                heights = np.interp(places, curve["nodes"], curve["values"][event])
                return (raw, heights) if raw[0] <= raw[-1] else (raw[::-1], heights[::-1])
        return self.limits_[:, event, detector], np.zeros(2)

    def _fuse(self, scores: np.ndarray) -> np.ndarray:
        return log_odds(add_curves(self.curves_, scores) + self.biases_, self.relation_)

    def _fit(
        self, scores: np.ndarray, truth: np.ndarray, groups: np.ndarray | None
    ) -> tuple[np.ndarray, np.ndarray]:
        labelled = truth[(truth >= 0).any(axis=1)]
        self.relation_ = relation_of(labelled) if self.exclusive else "independent"
        most = max(self.max_labels // truth.shape[1], _LEAST_ITEMS)
        sample = priors.balanced_sample(truth, most, np.random.default_rng(self.random_state))
        folds = make_folds(truth, groups, self.folds, self.random_state)
        tuning = _Tuning(scores[sample], truth[sample], folds[sample], self.relation_)
        self.shared_variance_, shared = tuning.choose(tuning.shared_trials())
        self.event_variance_, per_fold = tuning.choose(tuning.event_trials(shared))

        learner = Learner(scores[sample], truth[sample], self.relation_)
        own = learner.refined(learner.shared(self.shared_variance_), self.event_variance_)
        prior = priors.prior_logits(labelled, self.relation_)
        self.curves_, self.biases_ = learner.curves(own), prior + own[:, -1]
        importances = np.zeros(scores.shape[1:])
        for curve in self.curves_:
            importances[:, curve["detector"]] = curve["importances"]
        return importances, log_odds(
            prior + tuning.evidence(per_fold, scores, folds), self.relation_
        )


class _Tuning:
    """Cross-validation of the two penalties."""

    def __init__(
        self, scores: np.ndarray, truth: np.ndarray, folds: np.ndarray, relation: Relation
    ) -> None:
        self._scores, self._truth, self._folds, self._relation = scores, truth, folds, relation
        self._offsets = priors.training_offsets(scores, truth, relation)
        self._learners = {
            fold: Learner(scores[rest], truth[rest], relation)
            for fold in np.unique(folds)
            if (rest := folds != fold).any()
        }

    def shared_trials(self) -> Iterator[_Trial]:
        found: list = [None] * len(self._learners)
        for variance in _SHARED_VARIANCES:
            pairs = zip(self._learners.values(), found, strict=True)
            found = [learner.shared(variance, start) for learner, start in pairs]
            yield variance, found

    def event_trials(self, shared: list[np.ndarray]) -> Iterator[_Trial]:
        for variance in _EVENT_VARIANCES if self._truth.shape[1] > 1 else (0.0,):
            pairs = zip(self._learners.values(), shared, strict=True)
            yield variance, [learner.refined(own, variance) for learner, own in pairs]

    def choose(self, trials: Iterable[_Trial]) -> _Trial:
        """Weaken the penalty for as long as the held-out likelihood gains more than noise would."""
        best, least = None, None
        for trial in trials:
            logits = self.evidence(trial[1], self._scores, self._folds) + self._offsets
            losses = surprise(logits, self._truth == 1, self._relation)[0]
            if least is not None:
                gains = least - losses
                if gains.sum() <= 0:
                    break
                if gains.mean() < _GAIN * gains.std() / np.sqrt(len(gains)):
                    continue
            best, least = trial, losses
        return best

    def evidence(
        self, per_fold: list[np.ndarray], scores: np.ndarray, folds: np.ndarray
    ) -> np.ndarray:
        """Return what the model that never saw an item adds to its prior logits."""
        added = np.zeros(scores.shape[:2])
        for (fold, learner), own in zip(self._learners.items(), per_fold, strict=True):
            own = learner.refined(own, 0) if own.ndim == 1 else own
            rows = folds == fold
            added[rows] = add_curves(learner.curves(own), scores[rows]) + own[:, -1]
        return added
