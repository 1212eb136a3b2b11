"""Measures descriptions alone, beside examples, and in search. A class's name is its text."""

import argparse
import logging
import re
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import average_precision_score, roc_auc_score

import medsys

DRAWS = 5


def main(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("sets", nargs="+", choices=["flowers17", "ucf9", "fights", "room"])
    parser.add_argument("--split", default="test", help="of room")
    options = parser.parse_args()
    logging.disable(logging.WARNING)
    for name in options.sets:
        with tempfile.TemporaryDirectory() as work:
            if name == "room":
                falls(options.data / "timed/room" / f"{options.split}.csv", Path(work, "index"))
            else:
                {"flowers17": flowers, "ucf9": actions, "fights": fights}[name](
                    options.data / name, Path(work, "index")
                )


def read(manifest: Path) -> pd.DataFrame:
    table = pd.read_csv(manifest)
    return table.assign(path=[str((manifest.parent / path).resolve()) for path in table.path])


def names(table: pd.DataFrame) -> dict[str, str]:
    return {one: re.sub(r"-|(?<=[a-z])(?=[A-Z])", " ", one).lower() for one in set(table.label)}


def scores(model: medsys.Model, table: pd.DataFrame) -> pd.DataFrame:
    rows = model.detect(list(table.path)).to_frame()
    return rows.pivot(index="path", columns="event", values="score").loc[table.path]


def accuracy(model: medsys.Model, table: pd.DataFrame) -> float:
    return (scores(model, table).idxmax(axis=1).to_numpy() == table.label.to_numpy()).mean()


def flowers(folder: Path, _: Path) -> None:
    test = read(folder / "split1.csv").query("split == 'test'")
    print(f"flowers17, no examples: {accuracy(medsys.train(describe=names(test)), test):.1%}")


def actions(folder: Path, index: Path) -> None:
    table = read(folder / "clips.csv")
    train, test, texts = table[table.split == "train"], table[table.split == "test"], names(table)
    print(f"ucf9, no examples: {accuracy(medsys.train(describe=texts), table):.1%}")
    medsys.index(list(table.path), index, config="text")
    precisions = []
    for label, text in texts.items():
        found = {hit.path: hit.score for hit in medsys.search(index, text=text, top=len(table))}
        precisions.append(average_precision_score(table.label == label, table.path.map(found)))
    print(f"ucf9, search by text: mAP {np.mean(precisions):.3f}")
    draws = [train.groupby("label").sample(1, random_state=seed) for seed in range(DRAWS)]
    for config, describe in (("default", None), ("text", texts)):
        few = [accuracy(medsys.train(one, config, describe=describe), test) for one in draws]
        full = accuracy(medsys.train(train, config, describe=describe), test)
        print(f"ucf9, {config}: one example {np.mean(few):.1%}, all {full:.1%}", flush=True)


def fights(folder: Path, _: Path) -> None:
    table = read(folder / "clips.csv")
    table["label"] = table.label.where(table.label == "fight")

    def auc(model: medsys.Model, test: pd.DataFrame) -> float:
        return roc_auc_score(test.label == "fight", scores(model, test)["fight"])

    for text in ("fight", "people fighting"):
        print(f"fights, {text!r}: AUC {auc(medsys.train(describe={'fight': text}), table):.3f}")
    for config, describe in (("default", None), ("text", {"fight": "people fighting"})):
        few, full = [], []
        for fold, test in table.groupby("fold"):
            train = table[table.fold != fold].drop(columns="fold")
            drawn = train.groupby("label", dropna=False).sample(5, random_state=fold)
            few.append(auc(medsys.train(drawn, config, describe=describe), test))
            full.append(auc(medsys.train(train, config, describe=describe), test))
        print(
            f"fights, {config}: five examples {np.mean(few):.3f}, all {np.mean(full):.3f}",
            flush=True,
        )


def falls(manifest: Path, index: Path) -> None:
    """Each fall in turn is the example. Hits on that very fall do not count."""
    table = read(manifest)
    medsys.index(sorted(set(table.path)), index)
    falls, on_a_fall, at_home = list(table[table.label.str.contains("fall")].itertuples()), [], []

    def touches(hit: medsys.Hit, fall) -> bool:
        return hit.path == fall.path and hit.start < fall.end and fall.start < hit.end

    for example in falls:
        hits = medsys.search(index, f"{example.path}@{example.start}-{example.end}", top=12)
        hits = [hit for hit in hits if not touches(hit, example)][:10]
        on_a_fall += [any(touches(hit, fall) for fall in falls) for hit in hits]
        at_home += [hit.path == example.path for hit in hits]
    print(f"room: {np.mean(on_a_fall):.2f} on a fall, {np.mean(at_home):.2f} in the example's file")
