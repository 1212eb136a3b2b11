"""Prints models and evaluations for people."""

from medsys.cli.summaries import (
    figure,
    print_comparison,
    print_segments,
    print_summary,
    print_table,
)
from medsys.model.inspection import describe, shares
from medsys.model.model import Model
from medsys.scoring.metrics import Summary

_WORTH_NAMING = 0.05


def print_evaluation(summary: Summary) -> None:
    print_summary(summary, f"Events ({summary['protocol']})")
    if segments := summary.get("segments"):
        print_segments(segments, f"Occurrences in {60 * segments['hours']:.0f} minutes of footage")
        if not segments["complete"]:
            print("Without --complete, some of these false alarms may be unlabelled events.\n")
    fused = {"fused": {key: summary[key] for key in summary if key != "configs"}}
    print_comparison(summary["detectors"] | fused, "Each detector alone", "detector")
    if len(summary["fusions"]) > 1:
        print_comparison(summary["fusions"], "Fusions", "fusion")
    if "configs" in summary:
        print_comparison(summary["configs"], "Configurations", "config")
        configs = summary["configs"].values()
        rows = [
            [event, *(figure(one["events"][event]["auc"], ".3f") for one in configs)]
            for event in summary["events"]
        ]
        print_table("AUC by configuration", ["event", *summary["configs"]], rows)


def print_model(model: Model) -> None:
    """Print the model's quality and what it relies on."""
    if model.quality:
        print_summary(model.quality, "Quality, cross-validated on the training data")
    else:
        print("Quality could not be estimated: that takes at least two examples of an event.\n")
    own_shares = shares(model)
    rows = []
    for number, event in enumerate(model.events):
        relied_on = ", ".join(model.detectors)
        if own_shares is not None:
            ranked = sorted(zip(own_shares[number], model.detectors, strict=True), reverse=True)
            relied_on = ", ".join(
                f"{name} {part:.0%}" for part, name in ranked if part >= _WORTH_NAMING
            )
        limits = (model.fuser.thresholds[number], model.experience.thresholds[number])
        rows.append([event, *(f"{limit:.2f}" for limit in limits), relied_on])
    unused = ", ".join(name for name in model.detectors if name not in model.needed)
    note = f"No weight, so never computed: {unused}" if unused else None
    headings = ["event", "threshold", "for segments", "detectors"]
    print_table("What the model relies on", headings, rows, note=note)


def print_parts(model: Model) -> None:
    facts = describe(model)
    rows = [
        [
            name,
            ", ".join(view["feature"]["name"] for view in own["views"]),
            ", ".join(view["encoder"]["name"] for view in own["views"]),
            str(sum(view["length"] for view in own["views"])),
            own["classifier"]["name"],
        ]
        for name, own in facts["detectors"].items()
    ]
    note = (
        f"Config {facts['config']}, fusion {facts['fusion']}, {facts['training_files']} training "
        "files. --json gives every parameter."
    )
    headings = ["detector", "feature", "encoder", "length", "classifier"]
    print_table("Detectors", headings, rows, note=note)
