"""Measures of detection, per event, and their summary.

Truth holds 1, 0 or UNKNOWN, which no measure counts. A NaN score ranks below all others.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from medsys.contracts.truth import BACKGROUND
from medsys.scoring.measures import Confusion, EventQuality, Quality

FALSE_ALARM_WEIGHT = (1 * 0.999) / (80 * 0.001)
"""In NIST's normalised detection cost: a miss costs 80, a false alarm 1, and the prior is 0.001."""

_COUNTS = ("positives", "negatives")
_CALIBRATION_BINS = 10


@dataclass(frozen=True)
class Sweep:
    """The counts from accepting `score >= threshold`, at each distinct score from the top."""

    thresholds: np.ndarray
    hits: np.ndarray
    false_alarms: np.ndarray

    @classmethod
    def of(cls, scores: np.ndarray, y: np.ndarray) -> Self:
        scores = missing_last(scores)
        # Sorting values is several times faster than sorting indices.
        thresholds, counts = np.unique(scores[y >= 0], return_counts=True)
        places = np.searchsorted(thresholds, np.sort(scores[y == 1]))
        hits = np.bincount(places, minlength=len(thresholds))[::-1].cumsum()
        return cls(thresholds[::-1], hits, counts[::-1].cumsum() - hits)

    @property
    def recall(self) -> np.ndarray:
        return self.hits / self.hits[-1]

    @property
    def precision(self) -> np.ndarray:
        return self.hits / (self.hits + self.false_alarms)

    @property
    def false_alarm_rate(self) -> np.ndarray:
        return self.false_alarms / self.false_alarms[-1]

    def average_precision(self) -> float:
        return float(np.diff(self.hits, prepend=0) @ self.precision / self.hits[-1])

    def equal_error_rate(self) -> float:
        """Return the point of the ROC curve, joined by lines, where the two errors are equal."""
        false_alarm_rate = np.r_[0, self.false_alarm_rate]
        return float(np.interp(1, false_alarm_rate + np.r_[0, self.recall], false_alarm_rate))

    def costs(self) -> np.ndarray:
        """Return the NDC at each threshold. As for NIST, rejecting everything is not among them."""
        return detection_cost(self.recall, self.false_alarm_rate)


def missing_last(scores: np.ndarray) -> np.ndarray:
    return np.where(np.isnan(scores), -np.inf, scores)


def detection_cost(recall: Any, false_alarm_rate: Any) -> Any:
    """Return NIST's normalised detection cost (NDC), which is 1 for rejecting everything."""
    return 1 - recall + FALSE_ALARM_WEIGHT * false_alarm_rate


def auc(scores: np.ndarray, y: np.ndarray) -> float:
    """Return the share of (positive, negative) pairs in order, a tie being half; NaN if none."""
    scores, y = missing_last(scores), np.asarray(y)
    positives, negatives = np.sort(scores[y == 1]), scores[y == 0]
    if not len(positives) or not len(negatives):
        return float("nan")
    return float(placements(positives, negatives).mean())


def placements(scores: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Return the share of `others` that each score beats, a tie being half."""
    others = np.sort(others)
    doubled = others.searchsorted(scores, "left") + others.searchsorted(scores, "right")
    return doubled / (2 * len(others))


def calibration_error(probabilities: np.ndarray, y: np.ndarray) -> float | None:
    """Return the expected calibration error over ten bins of equal width."""
    counted = (y >= 0) & ~np.isnan(probabilities)
    stated = probabilities[counted]
    bins = np.minimum((stated * _CALIBRATION_BINS).astype(int), _CALIBRATION_BINS - 1)
    excess = np.bincount(bins, stated - y[counted])
    return float(np.abs(excess).sum() / len(stated)) if len(stated) else None


def summarise(
    scores: np.ndarray,
    truth: np.ndarray,
    events: Sequence[str],
    *,
    detected: np.ndarray | None = None,
    probabilities: np.ndarray | None = None,
    choice: np.ndarray | None = None,
) -> Quality:
    """Measure scores (items, events) against the truth.

    `detected` gives `ndc`, and `probabilities` give `ece`. `choice`, each item's predicted event
    or -1 for background, gives `accuracy` and `confusion` unless an item has several labels.
    """
    scores, truth = np.asarray(scores, float), np.asarray(truth)
    per_event = {}
    for index, event in enumerate(events):
        y = truth[:, index]
        decisions = None if detected is None else detected[:, index]
        per_event[event] = measure_event(scores[:, index], y, decisions)
        if probabilities is not None:
            per_event[event]["ece"] = calibration_error(probabilities[:, index], y)
    summary = over_events(per_event) | {"items": len(truth)}
    if probabilities is not None:
        summary["ece"] = calibration_error(probabilities, truth)
    if choice is not None and (confusion := _confusion(np.asarray(choice), truth, events)):
        counts = np.array(confusion["counts"])
        summary |= {"accuracy": float(counts.trace() / counts.sum()), "confusion": confusion}
    return summary


def average(summaries: Sequence[Quality]) -> Quality:
    """Average rates over the folds where they are defined, and add up counts."""
    per_event: dict[str, Any] = {}
    for event in dict.fromkeys(event for summary in summaries for event in summary["events"]):
        folds: list[Any] = [one["events"][event] for one in summaries if event in one["events"]]
        per_event[event] = {
            key: (sum if key in _COUNTS else defined_mean)([fold.get(key) for fold in folds])
            for key in folds[0]
        }
    result = over_events(per_event) | {"items": sum(summary["items"] for summary in summaries)}
    if any("ece" in summary for summary in summaries):
        result["ece"] = defined_mean(summary.get("ece") for summary in summaries)
    if all("confusion" in summary for summary in summaries):
        result["confusion"] = _add_confusions([summary["confusion"] for summary in summaries])
        counts = np.array(result["confusion"]["counts"])
        result["accuracy"] = float(counts.trace() / counts.sum()) if counts.any() else None
    return result


def defined_mean(values: Iterable[float | None]) -> float | None:
    defined = [value for value in values if value is not None]
    return sum(defined) / len(defined) if defined else None


def unmeasured(positives: int, negatives: int) -> EventQuality:
    return EventQuality(
        auc=None,
        ap=None,
        eer=None,
        ndc=None,
        min_ndc=None,
        positives=positives,
        negatives=negatives,
    )


def measure_event(scores: np.ndarray, y: np.ndarray, detected: np.ndarray | None) -> EventQuality:
    measures = unmeasured(int((y == 1).sum()), int((y == 0).sum()))
    if measures["positives"] and measures["negatives"]:
        sweep = Sweep.of(scores, y)
        measures["auc"] = auc(scores, y)
        measures["ap"] = sweep.average_precision()
        measures["eer"] = sweep.equal_error_rate()
        measures["min_ndc"] = float(sweep.costs().min())
        if detected is not None:
            cost = detection_cost(detected[y == 1].mean(), detected[y == 0].mean())
            measures["ndc"] = float(cost)
    return measures


def over_events(events: dict[str, EventQuality]) -> Quality:
    """Return the events' measures with their means."""
    measures = events.values()
    return Quality(
        mean_auc=defined_mean(one["auc"] for one in measures),
        map=defined_mean(one["ap"] for one in measures),
        mean_eer=defined_mean(one["eer"] for one in measures),
        mean_ndc=defined_mean(one["ndc"] for one in measures),
        mean_min_ndc=defined_mean(one["min_ndc"] for one in measures),
        events=events,
    )


def _confusion(choice: np.ndarray, truth: np.ndarray, events: Sequence[str]) -> Confusion | None:
    label_counts = (truth == 1).sum(axis=1)
    known = (label_counts == 1) | (truth == 0).all(axis=1)
    if not known.any() or label_counts.max() > 1:
        return None
    background = len(events)
    actual = np.where(label_counts == 1, truth.argmax(axis=1), background)[known]
    predicted = np.where(choice < 0, background, choice)[known]
    labels = [*events, BACKGROUND] if background in actual or background in predicted else [*events]
    counts = np.zeros((len(labels), len(labels)), int)
    np.add.at(counts, (actual, predicted), 1)
    return {"labels": labels, "counts": counts.tolist()}


def _add_confusions(confusions: list[Confusion]) -> Confusion:
    seen = dict.fromkeys(label for confusion in confusions for label in confusion["labels"])
    places = {label: place for place, label in enumerate(seen)}
    counts = np.zeros((len(places), len(places)), int)
    for confusion in confusions:
        rows = [places[label] for label in confusion["labels"]]
        np.add.at(counts, np.ix_(rows, rows), confusion["counts"])
    return {"labels": list(places), "counts": counts.tolist()}
