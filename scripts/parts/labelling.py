"""Simulates labelling from five examples: the stretches that the page offers against random ones.

A manifest's labels stand in for the user, who checks whole stretches. After each round a draft is
trained, and its segment AP on the test files is printed beside the minutes checked so far.
"""

import argparse
import logging
from collections import defaultdict
from pathlib import Path

import numpy as np
import pandas as pd

import medsys
from medsys.data.checked import union
from medsys.execution.run import Run
from medsys.extraction.sources import identify
from medsys.review.suggestions import suggest, unchecked_time

EXAMPLES = 5
GROWTH = 1.6  # of the checked time, from round to round


def main(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("set", help="a folder of timed/, such as cough")
    parser.add_argument("--seeds", type=int, default=2)
    options = parser.parse_args()
    folder = options.data / "timed" / options.set
    logging.disable(logging.WARNING)
    truth = pd.read_csv(folder / "train.csv")
    truth["path"] = [str(folder.absolute() / path) for path in truth.path]
    test = folder / "test.csv"
    full = average_precision(medsys.train(truth, settings={"draft": True}, complete=True), test)
    print(f"All the data: AP {full:.3f}")
    for seed in range(options.seeds):
        for offered in (True, False):
            curve = simulate(truth, test, seed, offered, enough=0.9 * full)
            points = ", ".join(f"{minutes:.1f} min {ap:.2f}" for minutes, ap in curve)
            print(f"seed {seed}, {'offered' if offered else 'random'}: {points}", flush=True)


def average_precision(model: medsys.Model | None, test: Path) -> float:
    if model is None:
        return 0.0
    found = medsys.locate(model, sorted({test.parent / path for path in pd.read_csv(test).path}))
    return medsys.score_detections(found, test)["segments"]["temporal_map"]["0.5"]


def simulate(
    truth: pd.DataFrame, test: Path, seed: int, offered: bool, enough: float
) -> list[tuple[float, float]]:
    """Return the minutes checked and the AP, round by round, until that is `enough`."""
    events, groups = truth.dropna(subset="label"), dict(zip(truth.path, truth.group, strict=True))
    with Run() as run:
        sources = identify(run, map(Path, groups))
    checked: dict[str, list] = defaultdict(list)
    for path in np.random.default_rng(seed).permutation(events.path.unique()):
        if events.path.isin(checked).sum() < EXAMPLES or len(checked) < 2:
            checked[path].append((0, sources[Path(path)].declared_s))
    curve = []
    while True:
        stretches = [(path, *one) for path, parts in checked.items() for one in union(parts)]
        rows = pd.DataFrame(stretches, columns=["path", "start", "end"]).assign(checked=1)
        seen = [
            any(
                start <= (row.start + row.end) / 2 < end for start, end in checked.get(row.path, [])
            )
            for row in events.itertuples()
        ]
        manifest = pd.concat([events[seen], rows.assign(group=rows.path.map(groups))])
        try:
            model = medsys.train(manifest, settings={"draft": True})
        except medsys.MedsysError:
            model = None
        checked_s = (rows.end - rows.start).sum()
        curve.append((checked_s / 60, average_precision(model, test)))
        unchecked = {
            source: unchecked_time(source.declared_s, union(checked.get(str(path), [])))
            for path, source in sources.items()
        }
        if curve[-1][1] >= enough or not any(unchecked.values()):
            return curve
        with Run(seed=100 * seed + len(curve)) as run:
            following = suggest(run, model if offered else None, unchecked, 10**6)
        lengths_s = np.cumsum([np.ptp(one.interval) for one in following])
        for source, interval, _ in following[
            : lengths_s.searchsorted((GROWTH - 1) * checked_s) + 1
        ]:
            checked[str(source.path)].append(interval)
