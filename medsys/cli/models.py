"""Prints models and evaluations for people."""

from medsys.cli.summaries import (
    figure,
    print_comparison,
    print_segments,
    print_summary,
    print_table,
)
from medsys.model.detectors import FrameEnsemble
from medsys.model.inspection import describe, shares
from medsys.model.model import Model
from medsys.scoring.measures import Quality, SegmentQuality

_WORTH_NAMING = 0.05


def print_evaluation(summary: Quality) -> None:
    if segments := summary.get("segments"):
        _print_segments(segments, summary["protocol"])
        print("Below, intervals that are already cut out are classified, which is easier.\n")
    else:
        print_summary(summary, f"Events ({summary['protocol']})")
    fused = {"fused": summary}
    print_comparison(summary["detectors"] | fused, "Each detector alone", "detector")
    if len(summary["fusions"]) > 1:
        print_comparison(summary["fusions"], "Fusions", "fusion")
    if "configs" in summary:
        print_comparison(summary["configs"], "Configurations", "config")
        configs = summary["configs"].values()
        title = "Segment AP 0.5 by configuration" if segments else "AUC by configuration"
        rows = [[event, *(_lead(one, event) for one in configs)] for event in summary["events"]]
        print_table(title, ["event", *summary["configs"]], rows)


def print_model(model: Model) -> None:
    """Print the model's quality and what it relies on."""
    if not model.training_files:
        print("Its quality is unmeasured, as it was made from descriptions alone.")
        print("`medsys evaluate DATA --model MODEL` measures it on labelled files.\n")
    elif not model.quality:
        print("Quality could not be estimated: that takes at least two examples of an event.\n")
    elif segments := model.quality.get("segments"):
        _print_segments(segments, "cross-validated on the training data")
    else:
        print_summary(model.quality, "Quality, cross-validated on the training data")
        if any(isinstance(one, FrameEnsemble) for one in model.detectors.values()):
            print("This is for whole files. The labels have no times to measure segments by.\n")
    facts, by_event = describe(model), shares(model.fuser)
    limits = {"threshold": facts["thresholds"]}
    if model.clip_fuser:
        limits["for segments"] = facts["segment_thresholds"]
    rows = []
    for number, event in enumerate(model.events):
        relied_on = ", ".join(model.fuser.detectors)
        if by_event is not None:
            ranked = sorted(zip(by_event[number], model.fuser.detectors, strict=True), reverse=True)
            relied_on = ", ".join(
                f"{name} {part:.0%}" for part, name in ranked if part >= _WORTH_NAMING
            )
        rows.append([event, *(f"{limit[event]:.2f}" for limit in limits.values()), relied_on])
    unused = ", ".join(name for name, one in facts["detectors"].items() if not one["computed"])
    note = f"No weight, so never computed: {unused}" if unused else None
    print_table("What the model relies on", ["event", *limits, "detectors"], rows, note=note)


def _print_segments(segments: SegmentQuality, protocol: str) -> None:
    minutes = 60 * segments["hours"]
    print_segments(
        segments, f"Segments in {minutes:.{0 if minutes > 9.5 else 1}f} minutes, {protocol}"
    )
    if interval := segments.get("map_interval"):
        if segments["recordings"] < 2:
            print("One recording cannot tell how others will fare: their AP may be anything.\n")
        else:
            print(
                "On as many new recordings, expect an AP 0.5 of {:.2f} to {:.2f}.\n".format(
                    *interval
                )
            )
    if not segments["complete"]:
        print("Without --complete, some of these false alarms may be unlabelled events.\n")


def _lead(summary: Quality, event: str) -> str:
    if segments := summary.get("segments"):
        return figure(segments["events"][event]["temporal_ap"]["0.5"], ".3f")
    return figure(summary["events"][event]["auc"], ".3f")


def print_parts(model: Model) -> None:
    facts = describe(model)
    rows = [
        [
            name,
            ", ".join(view["feature"]["name"] for view in parts["views"]),
            "-"
            if "step_s" in parts
            else ", ".join(view["encoder"]["name"] for view in parts["views"]),
            str(sum(view["length"] for view in parts["views"])),
            parts["classifier"]["name"],
        ]
        for name, parts in facts["detectors"].items()
    ]
    note = (
        f"Config {facts['config']}, fusion {facts['fusion']}, "
        f"segmenter {facts['segmenter']['name']} on steps of {facts['step_s']:g} s, "
        f"{facts['training_files']} training files. --json gives every parameter."
    )
    note += "".join(
        f" {key}: {facts[key]}." for key in ("zone", "channel", "band_hz") if facts[key]
    )
    headings = ["detector", "feature", "encoder", "length", "classifier"]
    print_table("Detectors", headings, rows, note=note)
