"""The default fusion. docs/reference/fusions.md explains it."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from scipy.special import expit

from medsys.contracts.parameters import Count
from medsys.data.folds import make_folds
from medsys.fitting.events import TrainingSet
from medsys_plugins.classes import InputError
from medsys_plugins.fusion.curves import axes, priors
from medsys_plugins.fusion.curves.base import CurveFusion
from medsys_plugins.fusion.curves.likelihood import log_odds, relation_of
from medsys_plugins.fusion.curves.model import Curve, evidence

_MOST_TUNING_LABELS = 10_000
_MOST_DETECTORS = 500


@dataclass(eq=False, repr=False)
class CalibrationFusion(CurveFusion):
    """Monotone curves shared across events, then refined per event; gives log-odds.

    Extends Ma et al. 2013. Grouped cross-validation weighs both penalties, and a soft AND of
    the curves against their sum. With `exclusive`, events compete for an item unless the
    labels show two at once. Past `max_labels` (items x events) the commonest kinds are sampled.
    """

    exclusive: bool = True
    folds: Count = 3
    max_labels: Count = 100_000
    random_state: int = 0

    version: ClassVar[int] = 2
    calibrated: ClassVar[bool] = True

    @classmethod
    def migrate(cls, version: int, parameters: Any, state: Any) -> tuple[Any, Any]:
        """Version 1 took the checks wholly, if it had any."""
        return parameters, state | {"check_share_": 1.0}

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
        logits = evidence(self.models_, self.check_share_, scores) + self.prior_
        return log_odds(logits, self.relation_)

    def _fit(self, data: TrainingSet, events: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        from medsys_plugins.fusion.curves.learner import Learner  # scoring needs no solver
        from medsys_plugins.fusion.curves.penalties import PenaltySearch

        scores, truth = data.X, data.truth
        if scores.shape[2] > _MOST_DETECTORS:
            raise InputError(f"it takes {_MOST_DETECTORS} detectors at most, not {scores.shape[2]}")
        labelled = truth[(truth >= 0).any(axis=1)]
        self.relation_ = relation_of(labelled) if self.exclusive else "independent"
        ordered, rng = truth[:, events], np.random.default_rng(self.random_state)
        folds = make_folds(ordered, data.groups, self.folds, self.random_state)
        sample = priors.balanced_sample(ordered, self.max_labels, rng)
        few = sample[priors.balanced_sample(ordered[sample], _MOST_TUNING_LABELS, rng)]
        search = PenaltySearch(scores[few], truth[few], folds[few], self.relation_)
        self.shared_variance_, self.event_variance_ = search.shared_variance, search.event_variance

        learner = Learner(scores[sample], truth[sample], self.relation_)
        shared = [learner.shared(self.shared_variance_)]
        self.check_share_ = search.check_share
        if search.check_share and learner.can_check:
            shared.append(learner.checked(shared[0]))
        self.models_ = [learner.model(learner.refined(one, self.event_variance_)) for one in shared]
        self.prior_ = priors.prior_logits(labelled, self.relation_)
        importances = np.zeros(scores.shape[1:])
        for curve in self._curves():
            importances[:, curve["detector"]] = curve["importances"]
        with np.errstate(invalid="ignore"):  # NaN where the other folds had nothing to teach
            held_out = log_odds(
                self.prior_ + search.held_out_evidence(scores, folds), self.relation_
            )
        return importances, held_out
