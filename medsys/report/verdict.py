"""The evaluation in a few plain sentences."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from medsys.report.decisions import Counts, Decisions
from medsys.scoring.measures import Quality, SegmentMeasures, SegmentQuality

# Each grade's words, its class in the style sheet, and the least mean AUC and F1 that earn it.
_GRADES = (
    ("Reliable on this data", "good", 0.97, 0.9),
    ("Useful, with some mistakes", "fair", 0.85, 0.65),
    ("Weak: expect many mistakes", "poor", 0.0, 0.0),
)
_TOO_LITTLE = ("Too little test data to judge", "fair")
_FEWEST_JUDGED = 5
_FEW_EXAMPLES = 10
_MOST_NAMED = 3


@dataclass(frozen=True)
class Verdict:
    grade: str
    style: str
    headline: str
    findings: list[str]
    cautions: list[str]


def reach_verdict(summary: Quality, decisions: Decisions, problem_count: int) -> Verdict:
    """Judge a summary that has its `mean_auc_interval`."""
    if segments := summary.get("segments"):
        return _verdict_on_segments(segments, summary.get("configs", {}), problem_count)
    counts = decisions.counts()
    findings = [
        _hardest({name: one["ap"] for name, one in summary["events"].items()}),
        _fusion_gain(summary),
        _ranking("fusion", summary.get("fusions", {})),
        _ranking("configuration", summary.get("configs", {})),
    ]
    few = [name for name, one in summary["events"].items() if one["positives"] < _FEW_EXAMPLES]
    by_event = {name: decisions.counts(number) for number, name in enumerate(decisions.events)}
    failing = [name for name, one in by_event.items() if one.fails]
    failing.sort(key=lambda name: by_event[name].f1)
    cautions = []
    if failing and len(by_event) > 1:
        cautions.append(_do_not_rely(failing))
    if few:
        which = "every event" if len(few) == len(summary["events"]) > 1 else _some(few)
        cautions.append(f"Figures are rough for {which}: fewer than {_FEW_EXAMPLES} test examples.")
    if unscored := decisions.unscored_items:
        cautions.append(f"No detector could score {unscored:,} of the items; they still count.")
    return Verdict(
        *_grade(summary, counts, failing),
        _headline(counts, "test examples"),
        [*filter(None, findings)],
        cautions + _problems(problem_count),
    )


def segment_counts(segments: SegmentMeasures) -> Counts:
    hits = segments["hits"]
    return Counts(hits, segments["positives"] - hits, segments["false_alarms"], rejections=0)


def _verdict_on_segments(
    segments: SegmentQuality, configs: Mapping[str, Quality], problem_count: int
) -> Verdict:
    """Grade the rows that `detect --segments` would write. They have no AUC, so F1 decides."""
    counts = segment_counts(segments)
    by_event = {name: segment_counts(one) for name, one in segments["events"].items()}
    failing = [name for name, one in by_event.items() if one.fails]
    grade = next((w, style) for w, style, _, f1 in _GRADES[bool(failing) :] if counts.f1 >= f1)
    rate, hours = segments["false_alarms_per_hour"] or 0, segments["hours"]
    length = f"{hours:,.1f} hours" if hours >= 1 else f"{60 * hours:.1f} minutes"
    findings = [f"False alarms: {counts.false_alarms:,} in {length}, or {rate:.1f} an hour."]
    findings.append(_hardest({n: e["temporal_ap"]["0.5"] for n, e in segments["events"].items()}))
    by_config = {n: c["segments"]["temporal_map"]["0.5"] or 0 for n, c in configs.items()}
    if by_config:
        best = max(by_config, key=by_config.__getitem__)
        findings.append(
            f"Of {len(configs)} configurations, {_quoted(best)} has the best segments "
            f"(average precision {by_config[best]:.2f})."
        )
    cautions = ["Sections on items are for intervals already cut out, which is easier."]
    if failing and len(by_event) > 1:
        cautions.insert(0, _do_not_rely(failing))
    return Verdict(
        *(grade if segments["positives"] >= _FEWEST_JUDGED else _TOO_LITTLE),
        _headline(counts, "occurrences"),
        [*filter(None, findings)],
        cautions + _problems(problem_count),
    )


def _do_not_rely(events: Sequence[str]) -> str:
    return f"Do not rely on it for {_some(events)}: mistakes far outnumber finds."


def _problems(count: int) -> list[str]:
    return [f"Files skipped or only partly read: {count:,}, listed at the end."] * bool(count)


def _grade(summary: Quality, counts: Counts, failing: Sequence[str]) -> tuple[str, str]:
    interval = summary.get("mean_auc_interval")
    if (
        not interval
        or min(counts.hits + counts.misses, counts.false_alarms + counts.rejections)
        < _FEWEST_JUDGED
    ):
        return _TOO_LITTLE
    if interval[0] <= 0.5:
        return "Not shown to be better than guessing", "poor"
    return next(
        (words, style)
        for words, style, auc, f1 in _GRADES[bool(failing) :]
        if (summary["mean_auc"] or 0) >= auc and counts.f1 >= f1
    )


def _headline(counts: Counts, what: str) -> str:
    alarms = {0: "no false alarms", 1: "1 false alarm"}.get(
        counts.false_alarms, f"{counts.false_alarms:,} false alarms"
    )
    examples = counts.hits + counts.misses
    return f"It found {counts.hits:,} of the {examples:,} {what}, and raised {alarms}."


def _hardest(precisions: Mapping[str, float | None]) -> str:
    measured = {name: value for name, value in precisions.items() if value is not None}
    if len(measured) < 2 or max(measured.values()) - min(measured.values()) < 0.01:
        return ""
    worst, best = min(measured, key=measured.__getitem__), max(measured, key=measured.__getitem__)
    return (
        f"The hardest event is {_quoted(worst)} (average precision {measured[worst]:.2f}), "
        f"and the easiest {_quoted(best)} ({measured[best]:.2f})."
    )


def _fusion_gain(summary: Quality) -> str | None:
    alone = {name: one["map"] for name, one in summary["detectors"].items() if one["map"]}
    if len(alone) < 2 or summary["map"] is None:
        return None
    best = max(alone, key=alone.__getitem__)
    return (
        f"Together, the {len(alone)} detectors reach a mean average precision of "
        f"{summary['map']:.3f}; the best one alone, {_quoted(best)}, reaches {alone[best]:.3f}."
    )


def _ranking(what: str, summaries: Mapping[str, Quality]) -> str | None:
    gaps = {name: one["gap"] for name, one in summaries.items() if one.get("gap")}
    if len(gaps) < 2:
        return None
    best = next(iter(gaps.values()))["best"]
    close = [
        name
        for name, gap in gaps.items()
        if name != best and not (gap["interval"] and gap["interval"][1] < 0)
    ]
    if close:
        return (
            f"Of {len(gaps)} {what}s, {_quoted(best)} comes first by AUC, "
            f"but this data cannot tell it from {_some(close)}."
        )
    return f"Of {len(gaps)} {what}s, {_quoted(best)} is the best by AUC, by more than noise."


def _some(names: Sequence[str]) -> str:
    named = [_quoted(name) for name in names[:_MOST_NAMED]]
    if len(names) > _MOST_NAMED:
        named.append(f"{len(names) - _MOST_NAMED} more")
    return " and ".join(filter(None, [", ".join(named[:-1]), named[-1]]))


def _quoted(name: str) -> str:
    # Isolated, so that a right-to-left name does not reorder the figures beside it.
    return f"“\N{FIRST STRONG ISOLATE}{name}\N{POP DIRECTIONAL ISOLATE}”"
