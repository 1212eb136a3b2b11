"""The report's charts: how errors trade off, and what the fusion learned of each detector."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from scipy.special import ndtr

from medsys.evaluation.trials import Trial
from medsys.model.inspection import shares
from medsys.report.charts import Axis, Chart, Line
from medsys.scoring.metrics import Sweep

RATES = np.unique(np.r_[np.linspace(0, 1, 81), ndtr(np.linspace(-3, -0.5, 40))])
"""The false-alarm rates and the recalls at which the folds' curves are averaged."""

_COLOURS = 10


def event_styles(events: Sequence[str]) -> dict[str, str]:
    """Give each event a colour, unless there are too many to tell apart."""
    few = len(events) <= _COLOURS
    return {event: f"colour-{number}" if few else "faint" for number, event in enumerate(events)}


def trade_off(trials: Sequence[Trial], event: int) -> np.ndarray | None:
    """Return recall by false-alarm rate and precision by recall (2, RATES), averaged over folds.

    Scores of different folds come from different models, so they are never pooled.
    """
    curves = []
    for trial in trials:
        y = trial.tested.truth[:, event]
        if (y == 1).any() and (y == 0).any():
            sweep = Sweep.of(trial.fused[:, event], y)
            recall = np.interp(RATES, np.r_[0, sweep.false_alarm_rate], np.r_[0, sweep.recall])
            reached = np.searchsorted(sweep.recall, np.maximum(RATES - 1e-9, 1e-9))
            curves.append([recall, sweep.precision[reached]])
    return np.mean(curves, axis=0) if curves else None


def trade_off_charts(curves: Mapping[str, np.ndarray], styles: Mapping[str, str]) -> list[Chart]:
    """Return the ROC, precision-recall and DET charts of some events, with their mean."""
    named = [(event, styles[event], curve) for event, curve in curves.items()]
    if not named:
        return []
    if len(named) == 1:
        named = [(event, "main", curve) for event, _, curve in named]
    else:
        named.append(("mean of all events", "main", np.mean([*curves.values()], axis=0)))
    guessing, det_guessing = (
        Line("guessing", "guide", ends, ends) for ends in np.array([[0, 1], [0.1, 0.9]])
    )
    roc = [Line(name, style, np.r_[0, RATES], np.r_[0, curve[0]]) for name, style, curve in named]
    return [
        Chart(
            "ROC",
            "Best at the top left. The dashed line is guessing.",
            Axis.of_rates("false-alarm rate"),
            Axis.of_rates("examples found"),
            [guessing, *roc],
        ),
        Chart(
            "Precision and recall",
            "Best at the top right.",
            Axis.of_rates("examples found (recall)"),
            Axis.of_rates("detections right (precision)"),
            [Line(name, style, RATES, curve[1]) for name, style, curve in named],
        ),
        Chart(
            "DET",
            "Best at the bottom left. Small errors are magnified.",
            Axis.of_errors("false-alarm rate"),
            Axis.of_errors("examples missed"),
            [replace(line, y=1 - line.y) for line in (det_guessing, *roc)],
        ),
    ]


def mean_shares(trials: Sequence[Trial]) -> dict[str, np.ndarray]:
    """Return each detector's share of each event's decision, if the fusion tells."""
    told = [(one.model, part) for one in trials if (part := shares(one.model.fuser)) is not None]
    means: dict[str, np.ndarray] = {}
    for model, part in told:
        for name, column in zip(model.fuser.detectors, part.T, strict=True):
            means[name] = means.get(name, 0) + column / len(told)
    return means


def calibration_charts(
    drawn: Sequence[tuple[Trial, str, str]], importance: Mapping[str, float]
) -> list[Chart]:
    """Return a chart per detector, with a line for each (trial, event, style), on one scale."""
    lines: dict[str, list[Line]] = {}
    for trial, event, style in drawn:
        for name in trial.model.fuser.detectors:
            if (curve := trial.model.fuser.curve(name, event)) is not None:
                points = np.array(curve, float)
                if (points := points[:, np.isfinite(points).all(axis=0)]).size:
                    lines.setdefault(name, []).append(Line(event, style, *points))
    if not lines:
        return []
    evidence = Axis.around(
        "evidence for the event", [one.y for part in lines.values() for one in part]
    )
    return [
        Chart(
            name,
            f"Importance {importance[name]:.0%}" if name in importance else "",
            Axis.around("detector's score", [line.x for line in lines[name]]),
            evidence,
            lines[name],
        )
        for name in sorted(lines, key=lambda name: -importance.get(name, 0))
    ]
