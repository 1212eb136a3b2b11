"""Any fusion plugin, with the probabilities and thresholds that make its scores usable."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np
from scipy.special import expit

from medsys.contracts.truth import UNKNOWN
from medsys.data.folds import make_folds, splits
from medsys.errors import MedsysError
from medsys.fitting import Fitted, fit_events, score_events
from medsys.fusing.odds import OddsCurve, fit_odds_curves, prior
from medsys.fusing.rivalry import Rivalry
from medsys.fusing.thresholds import fit_thresholds
from medsys.registry import Spec
from medsys.scoring.metrics import Summary, summarise
from medsys.storage import archive

Features = Sequence[np.ndarray] | None
"""One matrix (items, length) per detector, for the fusions that take them."""

_ENOUGH_FOR_THREE_FOLDS = 30


@dataclass(eq=False)
class Fuser:
    """A fitted fusion of scores (items, events, detectors), in which NaN is a missing score."""

    events: list[str]
    detectors: list[str]
    fitted: Fitted = field(repr=False)
    priors: np.ndarray
    thresholds: np.ndarray
    exclusive: bool
    """No training item had two events."""
    background: bool
    """Some training item had none."""
    odds_curves: list[OddsCurve] = field(repr=False)
    rivalry: Rivalry | None = field(default=None, repr=False)
    table_columns: dict[str, Any] = field(default_factory=dict, repr=False)
    """The column options of the table that it was trained on, if any."""
    held_out: np.ndarray | None = field(default=None, repr=False)
    """The training items' out-of-fold fused scores, which are not saved."""

    @classmethod
    def fit(
        cls,
        spec: Spec,
        scores: np.ndarray,
        truth: np.ndarray,
        *,
        events: Sequence[str],
        detectors: Sequence[str],
        groups: np.ndarray | None = None,
        seed: int = 0,
        features: Features = None,
    ) -> Self:
        """Fit the fusion, then probabilities and thresholds on its out-of-fold scores."""
        scores, truth = np.asarray(scores, float), np.asarray(truth)
        groups = None if groups is None else np.asarray(groups)
        fitted = fit_events("fusion", spec, scores, truth, groups, seed, **_offer(features))
        held_out = _own_held_out(fitted, truth)
        if held_out is None:
            held_out = _cross_validate(spec, scores, truth, groups, seed, features)
        scored = ~np.isnan(scores).all(axis=2)
        fused = held_out = np.where(scored, held_out, np.nan)
        if (unheld := scored & np.isnan(held_out) & (truth != UNKNOWN)).any():
            # With a single example of an event, its training score is all there is to go on.
            fused = np.where(unheld, score_events(fitted, scores, **_offer(features)), held_out)

        label_counts = (truth == 1).sum(axis=1)
        complete = (truth != UNKNOWN).all(axis=1)
        fuser = cls(
            list(events),
            list(detectors),
            fitted,
            priors=np.array([prior(y) for y in truth.T]),
            thresholds=np.full(len(events), 0.5),
            exclusive=bool(len(events) > 1 and label_counts.max() <= 1 and complete.mean() >= 0.5),
            background=bool((label_counts == 0).any()),
            odds_curves=fit_odds_curves(fused, truth),
        )
        fused = fuser._at_prior_where_missing(fused)
        if fuser.exclusive and (usable := complete & scored.any(axis=1)).any():
            log_odds = fuser.log_odds(fused[usable])
            fuser.rivalry = Rivalry.fit(log_odds, truth[usable], fuser.background)
        fuser.thresholds = fit_thresholds(
            fuser.probability(fused), np.where(scored, truth, UNKNOWN)
        )
        if (~np.isnan(held_out) & (truth == 1)).any():
            fuser.held_out = fuser._at_prior_where_missing(held_out)
        return fuser

    @archive.using("the fusion")
    def score(self, scores: np.ndarray, features: Features = None) -> np.ndarray:
        """Return fused scores (items, events). Where no detector spoke, they rank at the prior."""
        scores = np.asarray(scores, float)
        if not len(scores):
            return np.empty((0, len(self.events)))
        fused = score_events(self.fitted, scores, **_offer(features))
        return self._at_prior_where_missing(np.where(np.isnan(scores).all(axis=2), np.nan, fused))

    def log_odds(self, fused: np.ndarray) -> np.ndarray:
        """Return each event's log odds from its own fused score alone; they rise with it."""
        fused = self._at_prior_where_missing(fused)
        return np.column_stack(
            [curve(own) for curve, own in zip(self.odds_curves, fused.T, strict=True)]
        )

    @archive.using("the fusion")
    def probability(self, fused: np.ndarray) -> np.ndarray:
        """Return probabilities (items, events), which weigh exclusive events against each other."""
        log_odds = self.log_odds(fused)
        probabilities = self.rivalry(log_odds) if self.rivalry else expit(log_odds)
        missing = self._at_prior_where_missing(np.full(len(self.events), np.nan))
        probabilities[((fused == missing) | np.isnan(fused)).all(axis=1)] = self.priors
        return probabilities

    def choose(self, probabilities: np.ndarray) -> np.ndarray:
        """Return each item's likeliest event, or -1 for background if training had any."""
        choice, likeliest = probabilities.argmax(axis=1), probabilities.max(axis=1)
        if self.background:
            none = 1 - probabilities.sum(axis=1) if self.rivalry else (1 - probabilities).prod(1)
            choice[none > likeliest] = -1
        return choice

    @archive.using("the fusion")
    def importances(self) -> np.ndarray | None:
        """Return each detector's weight (events, detectors), if the fusion tells."""
        shape = (len(self.events), len(self.detectors))
        if not isinstance(self.fitted, list):
            weights = getattr(self.fitted, "importances_", None)
            return None if weights is None else np.broadcast_to(weights, shape).astype(float)
        if not any(hasattr(estimator, "importances_") for estimator in self.fitted):
            return None
        rows = [getattr(estimator, "importances_", np.zeros(shape[1])) for estimator in self.fitted]
        return np.array([np.ravel(row) for row in rows], float)

    def curve(self, detector: int | str, event: int | str) -> tuple[np.ndarray, np.ndarray] | None:
        """Return a detector's (raw scores, contributions) to an event, if the fusion tells."""
        detector = self.detectors.index(detector) if isinstance(detector, str) else detector
        event = self.events.index(event) if isinstance(event, str) else event
        estimator = self.fitted
        if isinstance(estimator, list):
            estimator, event = estimator[event], 0
        return estimator.curve(detector, event) if hasattr(estimator, "curve") else None

    def to_state(self) -> dict[str, Any]:
        """Return what is stored. These names are the file format, whatever the attributes'."""
        rivalry = self.rivalry
        return {
            "events": self.events,
            "detectors": self.detectors,
            "fitted": self.fitted,
            "priors": self.priors,
            "thresholds": self.thresholds,
            "exclusive": self.exclusive,
            "background": self.background,
            "odds_curves": [{"scores": c.scores, "log_odds": c.log_odds} for c in self.odds_curves],
            "rivalry": rivalry and {"sharpness": rivalry.sharpness, "biases": rivalry.biases},
            "table_columns": self.table_columns,
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        rivalry = state["rivalry"]
        fuser = cls(
            events=state["events"],
            detectors=state["detectors"],
            fitted=state["fitted"],
            priors=state["priors"],
            thresholds=state["thresholds"],
            exclusive=state["exclusive"],
            background=state["background"],
            odds_curves=[OddsCurve(c["scores"], c["log_odds"]) for c in state["odds_curves"]],
            rivalry=rivalry and Rivalry(rivalry["sharpness"], rivalry["biases"]),
            table_columns=state["table_columns"],
        )
        per_event = (fuser.priors + 0.0, fuser.thresholds + 0.0, np.empty(len(fuser.odds_curves)))
        if {array.shape for array in per_event} != {(len(fuser.events),)}:
            raise MedsysError("its fusion is damaged: the parts differ in their number of events")
        columns: dict[str, Any] = {"label": None, "id": None, "ignore": ()} | fuser.table_columns
        label, id, ignore = columns.values()
        names = [*(fuser.events + fuser.detectors), label or "", id or "", *ignore]
        if not all(isinstance(name, str) for name in names):
            raise MedsysError("its fusion is damaged: a name is not text")
        return fuser

    def save(self, path: str | Path) -> None:
        archive.save(path, "fusion", self.to_state())

    @classmethod
    def load(cls, path: str | Path) -> Self:
        state = archive.load(path, "fusion")
        with archive.reading(path, "fusion"):
            return cls.from_state(state)

    def _at_prior_where_missing(self, fused: np.ndarray) -> np.ndarray:
        if not np.isnan(fused).any():
            return fused
        at_prior = list(map(OddsCurve.score_at, self.odds_curves, self.priors))
        return np.where(np.isnan(fused), at_prior, fused)


def assess_fused(
    fuser: Fuser,
    fused: np.ndarray,
    truth: np.ndarray,
    probabilities: np.ndarray | None = None,
    thresholds: np.ndarray | None = None,
) -> Summary:
    """Measure what `fuser.score` returned, with its own probabilities and thresholds or others."""
    if probabilities is None:
        probabilities = fuser.probability(fused)
    return summarise(
        fused,
        truth,
        fuser.events,
        detected=probabilities >= (fuser.thresholds if thresholds is None else thresholds),
        probabilities=probabilities,
        choice=fuser.choose(probabilities),
    )


def _offer(features: Features, rows: np.ndarray | slice = slice(None)) -> dict[str, Any]:
    return {} if features is None else {"features": [matrix[rows] for matrix in features]}


def _own_held_out(fitted: Fitted, truth: np.ndarray) -> np.ndarray | None:
    """Return the out-of-fold scores that the plugin made while fitting, if it made any."""
    if not isinstance(fitted, list):
        own = getattr(fitted, "held_out_scores_", None)
        return None if own is None else np.reshape(own, truth.shape)
    held_out = np.full(truth.shape, np.nan)
    for event, estimator in enumerate(fitted):
        if estimator is not None:
            if (own := getattr(estimator, "held_out_scores_", None)) is None:
                return None
            held_out[truth[:, event] != UNKNOWN, event] = np.ravel(own)
    return held_out


def _cross_validate(
    spec: Spec,
    scores: np.ndarray,
    truth: np.ndarray,
    groups: np.ndarray | None,
    seed: int,
    features: Features,
) -> np.ndarray:
    """Return out-of-fold scores; NaN where the other folds lack a class of the event."""
    plenty = _fewest_of_a_class(truth).min() >= _ENOUGH_FOR_THREE_FOLDS
    held_out = np.full(truth.shape, np.nan)
    for train, test in splits(make_folds(truth, groups, 3 if plenty else 5, seed)):
        if (learnable := _fewest_of_a_class(truth[train]) > 0).any():
            own_groups = None if groups is None else groups[train]
            offered = _offer(features, train)
            fitted = fit_events(
                "fusion", spec, scores[train], truth[train], own_groups, seed, **offered
            )
            fused = score_events(fitted, scores[test], **_offer(features, test))
            held_out[test] = np.where(learnable, fused, np.nan)
    return held_out


def _fewest_of_a_class(truth: np.ndarray) -> np.ndarray:
    return np.minimum((truth == 1).sum(axis=0), (truth == 0).sum(axis=0))
