"""Prints summaries as tables for people, or as JSON for programs."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from medsys.data.results import as_json

Measures = Mapping[str, Any]
"""Any of the shapes in `medsys.scoring.measures`, whose keys these tables look up by name."""

# Each measure's heading, its key for one event and for all, and its format.
_MEASURES = (
    ("AUC", "auc", "mean_auc", ".4f"),
    ("AP", "ap", "map", ".3f"),
    ("EER", "eer", "mean_eer", ".3f"),
    ("NDC", "ndc", "mean_ndc", ".3f"),
    ("min NDC", "min_ndc", "mean_min_ndc", ".3f"),
)
_NIST_MEASURES = (
    ("targets", "positives", 1, "d"),
    ("misses", "misses", 1, "d"),
    ("FA", "false_alarms", 1, "d"),
    ("NDC", "ndc", 1, ".4f"),
    ("min NDC", "min_ndc", 1, ".4f"),
    ("at", "min_ndc_threshold", 1, ".3f"),
    ("R0 %", "r0", 100, ".1f"),
    ("max R0", "max_r0", 100, ".1f"),
    ("AP %", "ap", 100, ".1f"),
)
_WIDEST_CONFUSION = 12
_MOST_CONFUSIONS = 10
_PIPED_WIDTH = 1000


def print_json(result: Any) -> None:
    print(as_json(result), end="")


def print_summary(summary: Measures, title: str = "Events") -> None:
    """Print each event's measures and their means, then accuracy and confusions if known."""
    measures = [measure for measure in _MEASURES if summary.get(measure[2]) is not None]
    rows = [
        [
            event,
            figure(figures["positives"], "d"),
            *(figure(figures[key], f) for _, key, _, f in measures),
        ]
        for event, figures in summary["events"].items()
    ]
    means = ["mean", "", *(figure(summary[key], form) for _, _, key, form in measures)]
    headings = ["event", "positives", *(measure[0] for measure in measures)]
    print_table(title, headings, rows, footer=means if len(rows) > 1 else None)
    if "confusion" in summary:
        _print_confusion(summary["confusion"], f"Accuracy {summary['accuracy']:.1%}")


def print_comparison(summaries: Mapping[str, Measures], title: str, heading: str = "name") -> None:
    """Print a row per summary. Those with intervals are ranked and show their gap to the best."""
    ranked = any("gap" in summary for summary in summaries.values())
    columns = [("AUC", "mean_auc", ".4f"), ("mAP", "map", ".3f"), ("accuracy", "accuracy", ".1%")]
    names = list(summaries)
    if ranked:
        names.sort(key=lambda name: -(summaries[name]["mean_auc"] or 0))
    else:
        columns += [(label, key, form) for label, _, key, form in _MEASURES[2:]]
    columns = [c for c in columns if any(s.get(c[1]) is not None for s in summaries.values())]
    rows = [
        [name, *(figure(summaries[name].get(key), form) for _, key, form in columns)]
        + ([_gap(summaries[name])] if ranked else [])
        for name in names
    ]
    headings = [heading, *(column[0] for column in columns)]
    if not ranked:
        print_table(title, headings, rows)
        return
    note = "* Behind the best by more than noise: the paired 95% interval excludes 0."
    print_table(title, [*headings, "AUC minus the best"], rows, note=note)


def print_nist(summary: Measures) -> None:
    """Print the measures of NIST's MED reports, to the same digits."""
    rows = [
        [event]
        + [
            figure(None if figures[key] is None else figures[key] * scale, form)
            for _, key, scale, form in _NIST_MEASURES
        ]
        for event, figures in summary["events"].items()
    ]
    note = None if summary["map"] is None else f"MAP {summary['map'] * 100:.1f}%"
    print_table("NIST MED measures", ["event", *(m[0] for m in _NIST_MEASURES)], rows, note=note)


def print_segments(summary: Measures, title: str = "Segments") -> None:
    """Print what `medsys.scoring.intervals.summarise_segments` returns, as two narrow tables."""
    events = summary["events"]

    def print_columns(title: str, columns: Sequence[tuple[str, str, str]], note: str) -> None:
        def row(name: str, measures: Measures, precisions: Measures) -> list[str]:
            values = {**measures, **precisions}
            return [name, *(figure(values[key], form) for _, key, form in columns)]

        rows = [row(event, measures, measures["temporal_ap"]) for event, measures in events.items()]
        footer = row("all", summary, summary["temporal_map"]) if len(rows) > 1 else None
        headings = ["event", *(heading for heading, _, _ in columns)]
        print_table(title, headings, rows, footer=footer, note=note)

    def seconds(key: str) -> str:
        values = [measures[key] for measures in events.values()]
        low, high = min(values, default=0), max(values, default=0)
        return f"{low:g} s" if low == high else f"{low:g} to {high:g} s"

    print_columns(
        title,
        [
            ("occurrences", "positives", "d"),
            ("AP 0.5", "0.5", ".3f"),
            ("precision", "precision", ".3f"),
            ("recall", "recall", ".3f"),
            ("F1", "f1", ".3f"),
            ("false/hour", "false_alarms_per_hour", ".1f"),
        ],
        "A hit overlaps an occurrence by 0.5. Any other detection is a false alarm.",
    )
    print_columns(
        "By other criteria",
        [
            ("AP 0.3", "0.3", ".3f"),
            ("AP 0.7", "0.7", ".3f"),
            ("onset F1", "onset_f1", ".3f"),
            ("segment F1", "segment_f1", ".3f"),
            ("count error", "count_error", ".1%"),
            ("PSDS1", "psds", ".3f"),
        ],
        f"Onset collar {seconds('collar_s')}; segments of {seconds('segment_length_s')}.",
    )


def print_table(
    title: str,
    headings: Sequence[str],
    rows: Iterable[Sequence[str]],
    *,
    footer: Sequence[str] | None = None,
    note: str | None = None,
) -> None:
    """Print names in the first column and figures in the rest. No text is read as markup."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    table.add_column(_plain(headings[0]), overflow="fold")
    for heading in headings[1:]:
        table.add_column(_plain(heading), justify="right", no_wrap=True)
    for row in rows:
        table.add_row(*map(_plain, row))
    if footer:
        table.add_row(*map(_plain, footer), style="bold")
    console = Console()
    if not console.is_terminal:  # a pipe gets each row on one line
        console.width = _PIPED_WIDTH
    console.print(_plain(title), style="bold")
    console.print(table)
    if note:
        console.print(_plain(note))
    console.print()


def _print_confusion(confusion: Measures, title: str) -> None:
    labels, counts = confusion["labels"], confusion["counts"]
    if len(labels) <= _WIDEST_CONFUSION:
        numbers = [str(number) for number in range(1, len(labels) + 1)]
        rows = [
            [f"{number:>2} {label}", *(str(count or ".") for count in row)]
            for number, label, row in zip(numbers, labels, counts, strict=True)
        ]
        print_table(title, ["true \\ predicted", *numbers], rows)
        return
    mistakes = [
        (count, f"{labels[actual]} -> {labels[predicted]}")
        for actual, row in enumerate(counts)
        for predicted, count in enumerate(row)
        if count and actual != predicted
    ]
    mistakes.sort(key=lambda mistake: -mistake[0])
    rows = [[pair, str(count)] for count, pair in mistakes[:_MOST_CONFUSIONS]]
    print_table(title, ["commonest mistakes (true -> predicted)", "items"], rows)


def _gap(summary: Measures) -> str:
    if not (gap := summary.get("gap")):
        return "-"
    if gap["is_best"]:
        return "best  "
    if gap["interval"] is None:
        return f"{gap['difference']:+.4f}  "
    low, high = gap["interval"]
    return f"{gap['difference']:+.4f} [{low:+.4f}, {high:+.4f}] {'*' if high < 0 else ' '}"


def figure(value: float | None, form: str) -> str:
    return "-" if value is None else format(value, form)


def _plain(text: str) -> Text:
    """Spell out control characters, which could otherwise drive the terminal."""
    return Text("".join(c if c.isprintable() else ascii(c)[1:-1] for c in text))
