"""Any fusion plugin, with the probabilities and thresholds that make its scores usable."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np

from medsys.contracts.truth import UNKNOWN, are_exclusive, fewest_examples
from medsys.data.folds import make_folds
from medsys.errors import MedsysError
from medsys.fitting.events import (
    Features,
    Fitted,
    TrainingSet,
    cross_validate,
    fit_events,
    score_events,
)
from medsys.fitting.ordering import ContentOrder
from medsys.fusing.calibration import Calibration, OddsCurve, Softmax
from medsys.fusing.thresholds import fit_thresholds
from medsys.registry import Spec
from medsys.scoring.measures import Quality
from medsys.scoring.metrics import summarise
from medsys.storage import archive

_ENOUGH_FOR_THREE_FOLDS = 30


@dataclass(eq=False)
class Fuser:
    """A fitted fusion of scores (items, events, detectors), in which NaN is a missing score.

    Attributes:
        events: Their names, in the order of the second axis.
        detectors: Their names, in the order of the third.
        thresholds: The probability from which each event is detected.
        exclusive: No training item had two events.
        background: Some training item had none.
        table_columns: The column options of the table that it was trained on, if any.
        held_out: The training items' out-of-fold fused scores, which are not saved.
    """

    events: list[str]
    detectors: list[str]
    fitted: Fitted | None = field(repr=False)
    calibration: Calibration = field(repr=False)
    thresholds: np.ndarray = field(repr=False)
    exclusive: bool = field(repr=False)
    background: bool = field(repr=False)
    table_columns: dict[str, Any] = field(default_factory=dict, repr=False)
    held_out: np.ndarray | None = field(default=None, repr=False)

    @classmethod
    def fit(
        cls,
        spec: Spec,
        data: TrainingSet,
        events: Sequence[str],
        detectors: Sequence[str],
        seed: int = 0,
    ) -> Self:
        """Fit the fusion, then probabilities and thresholds on its out-of-fold scores."""
        order = ContentOrder.of(data)
        data = order.arrange(data)
        truth, fitted = data.truth, fit_events("fusion", spec, data, seed)
        if (held_out := _own_held_out(fitted, truth)) is None:
            count = 3 if fewest_examples(truth) >= _ENOUGH_FOR_THREE_FOLDS else 5
            folds = make_folds(truth[:, order.events], data.groups, count, seed)
            held_out = cross_validate("fusion", spec, data, folds, seed)
        scored = ~np.isnan(data.X).all(axis=2)
        fused = held_out = np.where(scored, held_out, np.nan)
        if (unheld := scored & np.isnan(held_out) & (truth != UNKNOWN)).any():
            # With a single example of an event, its training score is all there is to go on.
            fused = np.where(unheld, score_events(fitted, data.X, data.features), held_out)
        are_log_odds = getattr(fitted, "calibrated", False)
        calibration = Calibration.fit(fused, truth, are_log_odds=are_log_odds)
        known = np.where(scored, truth, UNKNOWN)
        fuser = cls(
            list(events),
            list(detectors),
            fitted,
            calibration,
            thresholds=fit_thresholds(calibration.probabilities(fused), known),
            exclusive=are_exclusive(truth),
            background=bool((truth != 1).all(axis=1).any()),
        )
        if (~np.isnan(held_out) & (truth == 1)).any():
            fuser.held_out = order.restore(calibration.at_prior_where_missing(held_out))
        return fuser

    @classmethod
    def of_log_odds(cls, events: Sequence[str], detector: str, prior: float) -> Self:
        """Return the fusion of one `detector` whose scores are log odds, which needs no fit."""
        calibration = Calibration.of_log_odds(np.full(len(events), prior))
        thresholds = np.full(len(events), 0.5)
        return cls(list(events), [detector], None, calibration, thresholds, True, True)

    @archive.using("the fusion")
    def score(self, scores: np.ndarray, features: Features = None) -> np.ndarray:
        """Return fused scores (items, events). Where no detector spoke, they rank at the prior."""
        scores = np.asarray(scores, float)
        if not len(scores):
            return np.empty((0, len(self.events)))
        fused = (
            scores[..., 0] if self.fitted is None else score_events(self.fitted, scores, features)
        )
        unscored = np.isnan(scores).all(axis=2)
        return self.calibration.at_prior_where_missing(np.where(unscored, np.nan, fused))

    @archive.using("the fusion")
    def probability(self, fused: np.ndarray) -> np.ndarray:
        """Return the probabilities (items, events) of what `score` gives."""
        return self.calibration.probabilities(fused)

    def choose(self, probabilities: np.ndarray) -> np.ndarray:
        """Return each item's likeliest event, or -1 for background if training had any."""
        choice, likeliest = probabilities.argmax(axis=1), probabilities.max(axis=1)
        if self.background:
            none = 1 - probabilities.sum(axis=1) if self.exclusive else (1 - probabilities).prod(1)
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
        estimator: Any = self.fitted
        if isinstance(estimator, list):
            estimator, event = estimator[event], 0
        return estimator.curve(detector, event) if hasattr(estimator, "curve") else None

    def to_state(self) -> dict[str, Any]:
        """Return what is stored. These names are the file format, whatever the attributes'."""
        curves, softmax = self.calibration.curves, self.calibration.softmax
        return {
            "events": self.events,
            "detectors": self.detectors,
            "fitted": self.fitted,
            "priors": self.calibration.priors,
            "thresholds": self.thresholds,
            "exclusive": self.exclusive,
            "background": self.background,
            "odds_curves": [{"scores": c.scores, "log_odds": c.log_odds} for c in curves],
            "rivalry": softmax and {"sharpness": softmax.sharpness, "biases": softmax.biases},
            "table_columns": self.table_columns,
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        curves = [OddsCurve(one["scores"], one["log_odds"]) for one in state["odds_curves"]]
        softmax = (stored := state["rivalry"]) and Softmax(stored["sharpness"], stored["biases"])
        fuser = cls(
            events=state["events"],
            detectors=state["detectors"],
            fitted=state["fitted"],
            calibration=Calibration(state["priors"], curves, softmax),
            thresholds=state["thresholds"],
            exclusive=state["exclusive"],
            background=state["background"],
            table_columns=state["table_columns"],
        )
        per_event = (state["priors"] + 0.0, fuser.thresholds + 0.0, np.empty(len(curves)))
        if {array.shape for array in per_event} != {(len(fuser.events),)}:
            raise MedsysError("its fusion is damaged: the parts differ in their number of events")
        columns: dict[str, Any] = {"label": None, "id": None, "ignore": ()} | fuser.table_columns
        label, id, ignore = columns.values()
        names = [*(fuser.events + fuser.detectors), label or "", id or "", *ignore]
        if not all(isinstance(name, str) for name in names):
            raise MedsysError("its fusion is damaged: a name is not text")
        return fuser

    def save(self, path: str | Path) -> None:
        """Write the fusion to `path` atomically, as `medsys fuse train` does."""
        archive.save(path, "fusion", self.to_state())

    @classmethod
    def load(cls, path: str | Path) -> Self:
        state = archive.load(path, "fusion")
        with archive.reading(path, "fusion"):
            return cls.from_state(state)


def assess_fused(
    fuser: Fuser,
    fused: np.ndarray,
    truth: np.ndarray,
    probabilities: np.ndarray | None = None,
    thresholds: np.ndarray | None = None,
) -> Quality:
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


def _own_held_out(fitted: Fitted, truth: np.ndarray) -> np.ndarray | None:
    """Return the out-of-fold scores that the plugin made while fitting, if it made any."""
    if not isinstance(fitted, list):
        scores = getattr(fitted, "held_out_scores_", None)
        return None if scores is None else np.reshape(scores, truth.shape)
    held_out = np.full(truth.shape, np.nan)
    for event, estimator in enumerate(fitted):
        if estimator is not None:
            if (scores := getattr(estimator, "held_out_scores_", None)) is None:
                return None
            held_out[truth[:, event] != UNKNOWN, event] = np.ravel(scores)
    return held_out
