"""Measure the presets on the real data sets, and print Markdown tables.

`presets` runs `medsys evaluate` from a cold cache, with its time and the peak memory of all its
processes together. `few` trains on a few examples per event, beside logistic regression on the
same network. `shuffled` checks that nothing is learned from random labels. `double` adds a
combined-kernel detector to each preset.
"""

import argparse
import json
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from benchmarks.measuring import run_medsys, table
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

import medsys
from medsys.config import load_config
from medsys.data.dataset import Dataset, load_dataset
from medsys.data.folds import splits
from medsys.data.tables import write_table

MANIFESTS = {
    "flowers17": [f"flowers17/split{number}.csv" for number in (1, 2, 3)],
    "fights": ["fights/clips.csv"],
    "esc10": ["esc10/clips.csv"],
}
NETWORKS = {"flowers17": "dinov2", "fights": "dinov2", "esc10": "whisper"}
SHOTS = (1, 5, 10, None)


def preset_row(data: Path, name: str, preset: str) -> dict[str, str]:
    """Return the means over a set's manifests, and the cost of the first."""
    with tempfile.TemporaryDirectory() as cache:
        runs = [
            run_medsys("evaluate", data / manifest, "--config", preset, "--json", "--cache", cache)
            for manifest in MANIFESTS[name]
        ]
    results = [json.loads(run.output) for run in runs]

    def mean(key: str) -> float:
        return np.mean([result[key] for result in results])

    alone = {
        detector: np.mean([result["detectors"][detector]["mean_auc"] for result in results])
        for detector in results[0]["detectors"]
    }
    best = max(alone, key=alone.get)
    return {
        "AUC": f"{mean('mean_auc'):.4f}",
        "mAP": f"{mean('map'):.3f}",
        "accuracy": f"{mean('accuracy'):.1%}",
        "calibration error": f"{mean('ece'):.3f}",
        "best detector's AUC": f"{alone[best]:.4f} ({best})",
        "time": f"{runs[0].seconds:.0f} s",
        "memory": f"{runs[0].peak_bytes / 2**30:.2f} GB",
    }


def rounds(data: Path, name: str) -> Iterator[tuple[Dataset, np.ndarray, np.ndarray]]:
    for manifest in MANIFESTS[name]:
        dataset = load_dataset(data / manifest)
        if "test" in (split := dataset.column("split")):
            yield dataset, np.flatnonzero(split == "train"), np.flatnonzero(split == "test")
        else:
            yield from ((dataset, *pair) for pair in splits(dataset.column("fold")))


def labels_of(dataset: Dataset) -> np.ndarray:
    return np.array([*dataset.events, ""])[
        np.where(dataset.truth.any(1), dataset.truth.argmax(1), -1)
    ]


def few_shot_scores(data: Path, name: str, shots: int | None, draws: int) -> tuple[float, float]:
    """Return medsys's figure and the baseline's: AUC on fights, and otherwise accuracy."""
    ours, peers = [], []
    random = np.random.default_rng(0)
    view = {"feature": NETWORKS[name], "encoder": {"name": "pool", "statistics": ["mean"]}}
    if view["feature"] == "dinov2":
        view["feature"] = {"name": "dinov2", "every_s": 0.5}
    for dataset, pool, test in rounds(data, name):
        paths, labels = dataset.column("path"), labels_of(dataset)
        used = np.concatenate([pool, test])
        found = medsys.features(paths[used], config={"detectors": {"network": view}})
        vectors = dict(zip(used, found.views["network"], strict=True))
        for _ in range(draws if shots else 1):
            train = np.concatenate(
                [random.permutation(pool[labels[pool] == one])[:shots] for one in np.unique(labels)]
            )
            with tempfile.TemporaryDirectory() as folder:
                for side, rows in (("train", train), ("test", test)):
                    cells = zip(
                        map(str, paths[rows]),
                        labels[rows],
                        dataset.column("group")[rows],
                        strict=True,
                    )
                    write_table(Path(folder, f"{side}.csv"), ["path", "label", "group"], cells)
                model = medsys.train(Path(folder, "train.csv"))
                result = medsys.evaluate(Path(folder, "test.csv"), model=model)
            ours.append(result["mean_auc" if name == "fights" else "accuracy"])
            X, new = ([vectors[row] for row in rows] for rows in (train, test))
            peers.append([_baseline(name, X, labels[train], new, labels[test], s) for s in (0, 1)])
    return np.mean(ours), np.mean(peers, axis=0).max()


def _baseline(name: str, X: list, y: np.ndarray, new: list, truth: np.ndarray, scale: int) -> float:
    peer = make_pipeline(*[StandardScaler()][:scale], LogisticRegression(max_iter=1000))
    with threadpool_limits(1):  # threads only slow so small a fit
        peer.fit(X, y)
    if name == "fights":
        return roc_auc_score(truth == peer.classes_[1], peer.decision_function(new))
    return peer.score(new, truth)


def shuffled_auc(data: Path, name: str, preset: str) -> float:
    dataset = load_dataset(data / MANIFESTS[name][0])
    labels = np.random.default_rng(0).permutation(labels_of(dataset))
    columns = [dataset.column(field).astype(str) for field in ("path", "group", "split", "fold")]
    with tempfile.TemporaryDirectory() as folder:
        manifest = Path(folder, "shuffled.csv")
        write_table(
            manifest,
            ["path", "group", "split", "fold", "label"],
            zip(*columns, labels, strict=True),
        )
        return medsys.evaluate(manifest, preset)["mean_auc"]


def double_fusion_cell(data: Path, name: str, preset: str) -> str:
    """Return the AUC without and with a detector on all views' combined kernel."""
    together = {"together": {"views": list(load_config(preset).detectors)}}
    configs = [preset, {"extends": preset, "detectors": together}]
    plain, double = medsys.evaluate(data / MANIFESTS[name][0], configs)["configs"].values()
    low, high = min((plain, double), key=lambda one: one["gap"]["is_best"])["gap"]["interval"]
    verdict = "within noise" if low <= 0 <= high else "beyond noise"
    return f"{plain['mean_auc']:.4f}, {double['mean_auc']:.4f} ({verdict})"


def main(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("measure", choices=["presets", "few", "shuffled", "double"])
    parser.add_argument("--sets", nargs="+", default=list(MANIFESTS))
    parser.add_argument("--presets", nargs="+", default=["default", "offline", "paper"])
    parser.add_argument("--draws", type=int, default=2, help="random choices of examples per fold")
    options = parser.parse_args()
    data, rows = options.data.absolute(), {}
    for name in options.sets:
        if options.measure == "few":
            pairs = {f"{k or 'all'}": few_shot_scores(data, name, k, options.draws) for k in SHOTS}
            for side, who in enumerate(("medsys", f"logistic regression on {NETWORKS[name]}")):
                rows[f"{name}, {who}"] = {k: f"{pair[side]:.3f}" for k, pair in pairs.items()}
        elif options.measure == "shuffled":
            rows[name] = {one: f"{shuffled_auc(data, name, one):.3f}" for one in options.presets}
        elif options.measure == "double":
            rows[name] = {one: double_fusion_cell(data, name, one) for one in options.presets}
        else:
            rows |= {f"{name}, `{one}`": preset_row(data, name, one) for one in options.presets}
    print(table(rows))
