"""The default fusion. docs/fusion-methods.md explains it."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from medsys.contracts.parameters import Count
from medsys.data.folds import make_folds
from medsys_plugins.fusion.curves import axes, priors
from medsys_plugins.fusion.curves.base import CurveFusion, ScoreError
from medsys_plugins.fusion.curves.learner import Learner
from medsys_plugins.fusion.curves.likelihood import log_odds, relation_of
from medsys_plugins.fusion.curves.model import Curve, evidence
from medsys_plugins.fusion.curves.penalties import PenaltySearch

_ENOUGH_FOR_THREE_FOLDS = 50
_MOST_TUNING_LABELS = 10_000
_MOST_DETECTORS = 500


@dataclass(eq=False, repr=False)
class CalibrationFusion(CurveFusion):
    """Monotone curves shared across events, then refined per event; gives log-odds.

    Extends Ma et al. 2013. Grouped cross-validation chooses both penalties, and whether to add
    the curves or join them by a soft AND. With `exclusive`, events compete for an item unless the
    labels show two at once. Past `max_labels` (items x events) the commonest kinds are sampled.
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
        for curve in self._curves():
            if curve["detector"] == detector:
                # The axis is not linear in raw scores, so each bin is drawn in several pieces.
                nodes = curve["nodes"][1:-1]
                places = np.append(np.linspace(nodes[:-1], nodes[1:], 4, False).T, nodes[-1])
                raw = axes.raw_scores(curve["axis"], places, event)
                heights = np.interp(places, curve["nodes"], curve["values"][event])
                return (raw, heights) if raw[0] <= raw[-1] else (raw[::-1], heights[::-1])
        return self.limits_[:, event, detector], np.zeros(2)

    def _curves(self) -> list[Curve]:
        """Return each used detector's curve in the checks, or failing that in the plain sum."""
        return list({c["detector"]: c for model in self.models_ for c in model["curves"]}.values())

    def _fuse(self, scores: np.ndarray) -> np.ndarray:
        return log_odds(evidence(self.models_, scores) + self.prior_, self.relation_)

    def _fit(
        self, scores: np.ndarray, truth: np.ndarray, groups: np.ndarray | None
    ) -> tuple[np.ndarray, np.ndarray]:
        if scores.shape[2] > _MOST_DETECTORS:
            raise ScoreError(f"it takes {_MOST_DETECTORS} detectors at most, not {scores.shape[2]}")
        labelled = truth[(truth >= 0).any(axis=1)]
        self.relation_ = relation_of(labelled) if self.exclusive else "independent"
        fewest = priors.fewest_examples(truth)
        n_folds = min(self.folds, 3) if fewest >= _ENOUGH_FOR_THREE_FOLDS else self.folds
        folds = make_folds(truth, groups, n_folds, self.random_state)
        rng = np.random.default_rng(self.random_state)
        sample = priors.balanced_sample(truth, self.max_labels, rng)
        few = sample[priors.balanced_sample(truth[sample], _MOST_TUNING_LABELS, rng)]
        search = PenaltySearch(scores[few], truth[few], folds[few], self.relation_)
        self.shared_variance_, self.event_variance_ = search.shared_variance, search.event_variance

        learner = Learner(scores[sample], truth[sample], self.relation_)
        shared = [learner.shared(self.shared_variance_)]
        if search.checked and learner.can_check:
            shared.append(learner.checked(shared[0]))
        self.models_ = [learner.model(learner.refined(own, self.event_variance_)) for own in shared]
        self.prior_ = priors.prior_logits(labelled, self.relation_)
        importances = np.zeros(scores.shape[1:])
        for curve in self._curves():
            importances[:, curve["detector"]] = curve["importances"]
        with np.errstate(invalid="ignore"):  # NaN where the other folds had nothing to teach
            held_out = log_odds(
                self.prior_ + search.held_out_evidence(scores, folds), self.relation_
            )
        return importances, held_out
