"""Gathers what the report shows, and writes it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Unpack

import jinja2
import numpy as np

from medsys.evaluation.evaluation import Evaluation
from medsys.evaluation.trials import Trial
from medsys.execution.run import Run, RunOptions
from medsys.report import curves
from medsys.report.charts import Chart
from medsys.report.decisions import Case, Counts, Decisions, private_name, thumbnails
from medsys.report.segments import Mistake, SegmentDecisions
from medsys.report.verdict import reach_verdict, segment_counts
from medsys.scoring.comparison import add_event_intervals, add_intervals
from medsys.scoring.measures import EventQuality, Quality
from medsys.storage.guard import as_output, check_replaceable, writing

_WORST_OVERALL, _WORST_PER_EVENT, _WORST_OF_ALL_EVENTS = 6, 3, 100
_MOST_CONFUSIONS, _MOST_IN_MATRIX = 5, 30


@dataclass(frozen=True)
class _Event:
    number: int
    name: str
    measures: EventQuality
    counts: Counts
    trade_offs: list[Chart]
    importance: dict[str, float]
    calibrations: list[Chart]
    mistakes: list[Case | Mistake]
    taken_for: list[tuple[str, int]]


def write_report(evaluation: Evaluation, path: str | Path, **options: Unpack[RunOptions]) -> None:
    """Write one HTML file with the verdict, figures, curves and worst mistakes.

    It holds the names and thumbnails of some test items, and neither scripts nor links outside.

    Args:
        evaluation: What `evaluate` returned.
        path: The page to write.
        **options: Those of any long run, such as `jobs` and `seed`.

    Raises:
        MedsysError: The place cannot be written, or holds an input or another kind of file.

    Examples:
        >>> medsys.write_report(medsys.evaluate("clips"), "report.html")
    """
    check_replaceable([as_output(path)], evaluation.inputs)
    with Run(**options) as run:
        content = _content(evaluation, run)
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {"figure": _figure, "ranked": _ranked}
    page = templates.get_template("report.html").render(content)
    with writing(as_output(path)) as draft:
        draft.write_text(page, encoding="utf-8", errors="replace")  # file names need not be UTF-8


def _content(evaluation: Evaluation, run: Run) -> dict[str, Any]:
    trials, decisions = evaluation.trials, Decisions(evaluation.trials)
    summary = _with_intervals(evaluation.summary, trials, run.seed)
    styles, shares = curves.event_styles(decisions.events), curves.mean_shares(trials)
    trade_offs = {
        name: curve
        for number, name in enumerate(decisions.events)
        if (curve := curves.trade_off(trials, number)) is not None
    }
    segments = summary.get("segments")
    located = SegmentDecisions(trials) if segments else None
    confusions = [] if segments else _confusions(summary)

    def worst(misses: bool, most: int, event: int | None = None) -> list[Case | Mistake]:
        if located:
            return [
                *located.worst(misses, most, None if event is None else decisions.events[event])
            ]
        return [*decisions.worst(int(misses), most, event)]

    most = min(_WORST_PER_EVENT, _WORST_OF_ALL_EVENTS // len(decisions.events))
    events = []
    for number, name in enumerate(decisions.events):
        its_curve = {name: trade_offs[name]} if name in trade_offs else {}
        importance = {detector: float(by_event[number]) for detector, by_event in shares.items()}
        events.append(
            _Event(
                number,
                name,
                summary["events"][name],
                decisions.counts(number),
                curves.trade_off_charts(its_curve, styles),
                importance,
                curves.calibration_charts([(one, name, "fold") for one in trials], importance),
                worst(True, most, number) + worst(False, most, number),
                [(chosen, count) for actual, chosen, count in confusions if actual == name],
            )
        )
    events.sort(key=lambda event: (event.measures["ap"] is None, event.measures["ap"]))
    misses, false_alarms = worst(True, _WORST_OVERALL), worst(False, _WORST_OVERALL)
    cases = misses + false_alarms
    if len(events) > 1:
        cases += [case for event in events for case in event.mistakes]
    importance = {detector: float(by_event.mean()) for detector, by_event in shares.items()}
    return {
        "title": decisions.origin.resolve().name,
        "summary": summary,
        "model": trials[0].model,
        "config": trials[0].model.config_name,
        "rounds": len(trials),
        "verdict": reach_verdict(summary, decisions, len(evaluation.problems)),
        "lead": segment_counts(summary["segments"])
        if "segments" in summary
        else decisions.counts(),
        "events": events,
        "styles": styles,
        "trade_offs": curves.trade_off_charts(trade_offs, styles),
        "importance": importance,
        "coverage": {name: _coverage(trials, name) for name in summary["detectors"]},
        "calibrations": curves.calibration_charts(
            [(one, name, style) for one in trials for name, style in styles.items()], importance
        ),
        "confusions": confusions[:_MOST_CONFUSIONS],
        "most_in_matrix": _MOST_IN_MATRIX,
        "misses": misses,
        "false_alarms": false_alarms,
        "pictures": thumbnails(run, [case.excerpt for case in cases], strips=bool(segments)),
        "problems": [(private_name(p.path, decisions.origin), p) for p in evaluation.problems],
    }


def _with_intervals(summary: Quality, trials: Sequence[Trial], seed: int) -> Quality:
    scores = [one.fused for one in trials]
    rest = ([one.tested.truth for one in trials], [one.tested.groups for one in trials], seed)
    [summary] = add_intervals({"fused": summary}, {"fused": scores}, *rest).values()
    return add_event_intervals(summary, scores, *rest)


def _coverage(trials: Sequence[Trial], detector: str) -> float:
    """Return the share of test items for which a detector has a score."""
    scored = sum(
        int((~np.isnan(one.scores[..., one.model.fuser.detectors.index(detector)])).any(1).sum())
        for one in trials
        if detector in one.model.fuser.detectors
    )
    return scored / sum(len(one.scores) for one in trials)


def _confusions(summary: Quality) -> list[tuple[str, str, int]]:
    confusion = summary.get("confusion") or {"labels": [], "counts": []}
    pairs = [
        (actual, chosen, count)
        for actual, row in zip(confusion["labels"], confusion["counts"], strict=True)
        for chosen, count in zip(confusion["labels"], row, strict=True)
        if count and actual != chosen
    ]
    return sorted(pairs, key=lambda pair: -pair[2])


def _figure(value: float | None, form: str = ".3f") -> str:
    return "\N{EN DASH}" if value is None else format(value, form)


def _ranked(
    summaries: Mapping[str, Quality], measure: Literal["mean_auc", "map"] = "mean_auc"
) -> list[str]:
    return sorted(summaries, key=lambda name: -(summaries[name][measure] or 0))
