"""Rerun the experiments of Ma et al. and of Hou and Pelillo, beside the published figures.

`flower17` gives Table 3, mAP, accuracy and the kernel combiners, and draws the learned curves.
`halvings` runs the protocol of Tables 1 and 2 on any manifest. With neither named, both run.
"""

import argparse
from pathlib import Path

import numpy as np
from benchmarks.halvings import KINDS, METHODS, run_halvings
from benchmarks.measuring import table
from matplotlib.figure import Figure
from parts import kernels as compare_kernels

import medsys
from medsys.data.dataset import load_dataset
from medsys.model.inspection import shares

CONFIG = Path(__file__).with_name("flower17.toml")
RIVALS = "mean,geometric-mean,linear-svm,rbf-network,mfom,local-expert-forest,rlf,grlf,lcdm,lp-beta"
PUBLISHED = {
    "mean_auc": {
        "colour": 0.931, "shape": 0.955, "texture": 0.918, "hsv": 0.931, "hog": 0.919,
        "sift-internal": 0.956, "mean": 0.983, "geometric-mean": 0.987, "linear-svm": 0.982,
        "rbf-network": 0.978, "mfom": 0.982, "local-expert-forest": 0.981,
        "calibration-paper": 0.988,
    },
    "map": {"calibration-paper": 0.910, "rlf": 0.898, "grlf": 0.917},
    "accuracy": {"calibration-paper": 0.864, "lcdm": 0.863},
}  # fmt: skip
PUBLISHED_MED11 = {  # Table 2; its mean of probabilities is a misprint, so Table 1's is given
    "probability": (0.93573, 0.93653, 0.92827, 0.93464, 0.93496, 0.93488, 0.94055),
    "margin": (0.93531, 0.90515, 0.89859, 0.93333, 0.92791, 0.93253, 0.94142),
    "rank": (0.93846, 0.93353, 0.84365, 0.93647, 0.93177, 0.93038, 0.94193),
}


def flower17(data: Path, plot: Path) -> None:
    manifests = [data / "flowers17" / f"split{number}.csv" for number in (1, 2, 3)]
    compare = [*RIVALS.split(","), "calibration", *compare_kernels.COMBINERS]
    results = [medsys.evaluate(manifest, CONFIG, compare=compare) for manifest in manifests]
    summaries = [result["detectors"] | result["fusions"] for result in results]
    rows: dict[str, dict[str, str]] = {name: {} for name in summaries[0]}
    for key, heading in (("mean_auc", "AUC"), ("map", "mAP"), ("accuracy", "accuracy")):
        for name, cells in rows.items():
            cells[heading] = f"{np.mean([one[name][key] for one in summaries]):.3f}"
            published = PUBLISHED[key].get(name)
            cells[f"published {heading}"] = f"{published:.3f}" if published else ""
    print(f"Flower17, mean of the three splits\n\n{table(rows)}\n", flush=True)
    draw_curves(results[0].trials[0].model, plot)
    flower17_kernels(manifests, [result.trials[0].model for result in results])


def flower17_kernels(manifests: list[Path], models: list[medsys.Model]) -> None:
    """Print what noise kernels cost each combiner, and the time and memory of weighting."""
    accuracies = []
    for manifest, model in zip(manifests, models, strict=True):
        dataset = load_dataset(manifest)
        dataset = dataset.select(dataset.column("split") != "val")
        views = list(medsys.features(dataset.column("path"), model=model).views.values())
        train, test = (np.flatnonzero(dataset.column("split") == one) for one in ("train", "test"))
        kernels, labels = ["ngd"] * len(views), dataset.truth.argmax(axis=1)
        accuracies.append(compare_kernels.accuracies(views, kernels, labels, [(train, test)]))
    means = {name: np.mean([one[name] for one in accuracies]) for name in accuracies[0]}
    rows = {name: {"flowers17": f"{mean:.1%}"} for name, mean in means.items()}
    for measure, unit in (("weighting_seconds", "s"), ("peak_megabytes", "MB")):
        training = ([view[train] for view in views], kernels, labels[train])
        for name, figure in getattr(compare_kernels, measure)(*training).items():
            rows[f"{name}, {unit}"] = {"flowers17": f"{figure:.3g}"}
    print(f"Kernel combiners\n\n{table(rows)}\n", flush=True)


def draw_curves(model: medsys.Model, path: Path) -> None:
    """Draw every detector's curve for the first three events, and all importances."""
    figure = Figure(figsize=(11, 6), layout="constrained")
    panels = figure.subplot_mosaic("abc;ddd")
    weights, bottoms = shares(model), np.zeros(len(model.events))
    for number, name in enumerate(model.detectors):
        for key, event in zip("abc", model.events, strict=False):
            panels[key].plot(*model.fuser.curve(name, event))
            panels[key].set(title=event, xlabel="the detector's score")
        panels["d"].bar(model.events, weights[:, number], bottom=bottoms, label=name)
        bottoms += weights[:, number]
    panels["a"].set_ylabel("contribution to the fused score")
    panels["d"].set_ylabel("share of importance")
    panels["d"].tick_params("x", labelrotation=45, labelrotation_mode="xtick")
    figure.legend(loc="outside right center")
    figure.savefig(path, dpi=80)


def halvings(manifest: Path, config: str, repeats: int) -> None:
    events, aucs = run_halvings(manifest, config, repeats)

    def cells(values: np.ndarray | tuple[float, ...]) -> dict[str, str]:
        return {name: f"{value:.4f}" for name, value in zip(METHODS, values, strict=False)}

    by_event = dict(zip(events, map(cells, aucs[0].T), strict=True))
    print(f"{manifest}: AUC from probabilities (Table 1)\n\n{table(by_event)}\n")
    rows = {kind: cells(own.mean(axis=1)) for kind, own in zip(KINDS, aucs, strict=True)}
    rows |= {f"{kind}, published on MED11": cells(own) for kind, own in PUBLISHED_MED11.items()}
    print(f"{manifest}: mean AUC by kind of score (Table 2)\n\n{table(rows)}\n", flush=True)


def main(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("experiment", nargs="?", choices=["flower17", "halvings"])
    parser.add_argument("manifests", nargs="*", type=Path, help="default: fights and esc10")
    parser.add_argument("--config", default="paper", help="the detectors of the halvings")
    parser.add_argument("--repeats", type=int, default=10)
    parser.add_argument("--plot", type=Path, default=Path("flower17-curves.png"))
    options = parser.parse_args()
    if options.experiment != "halvings":
        flower17(options.data.absolute(), options.plot)
    if options.experiment != "flower17":
        usual = [options.data / name / "clips.csv" for name in ("fights", "esc10")]
        for manifest in options.manifests or usual:
            halvings(manifest, options.config, options.repeats)
