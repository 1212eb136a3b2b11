"""Train and detect on a synthetic archive of precomputed word counts, with time and memory.

The defaults are the size of the MED11 archive: 34,000 items, 10 events and six features.
"""

import argparse
import json
import tempfile
from pathlib import Path

import numpy as np
from benchmarks.classifiers import histograms
from benchmarks.measuring import run_medsys, table

from medsys.data.tables import write_table

EVENTS, FEATURES, WORDS, TEST_ITEMS = 10, 6, 4096, 2000


def write_archive(folder: Path, items: int) -> None:
    vectors, truth = histograms(items + TEST_ITEMS, EVENTS, WORDS)
    labels = np.where(truth.any(axis=1), truth.argmax(axis=1), -1)
    paths = np.array([f"clip{row}.mp4" for row in range(len(labels))])
    names = [f"event{label}" if label >= 0 else "" for label in labels]
    splits = ["train"] * items + ["test"] * TEST_ITEMS
    rows = zip(paths.tolist(), names, splits, strict=True)
    write_table(folder / "clips.csv", ["path", "label", "split"], rows)
    random, config = np.random.default_rng(0), ""
    for feature in range(FEATURES):
        # Shuffling within each class makes the features independent given the label.
        order = np.arange(len(labels))
        for label in np.unique(labels):
            order[labels == label] = random.permutation(order[labels == label])
        np.savez(folder / f"{feature}.npz", paths=paths, vectors=vectors[order])
        config += f"""
[detectors.words{feature}]
feature = {{ name = "precomputed", file = "{feature}.npz" }}
classifier = {{ name = "svm", kernel = "ngd" }}
"""
    (folder / "config.toml").write_text(config)


def main(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--items", type=int, default=34_000)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_archive(folder, parser.parse_args().items)
        data, model = folder / "clips.csv", folder / "model.medsys"
        runs = {
            "train": run_medsys("train", data, "--config", folder / "config.toml", "-o", model),
            "evaluate --model": run_medsys("evaluate", data, "--model", model, "--json"),
        }
        size_mb = model.stat().st_size / 2**20
    cells = {
        name: {"time": f"{run.seconds:.0f} s", "memory": f"{run.peak_bytes / 2**30:.2f} GB"}
        for name, run in runs.items()
    }
    auc = json.loads(runs["evaluate --model"].output)["mean_auc"]
    print(f"{table(cells)}\n\nThe model takes {size_mb:.0f} MB; its mean AUC is {auc:.4f}.")
