"""Measures how models of `esc10` clips fare with data as users bring it."""

import argparse
import csv
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import soundfile
import soxr
from benchmarks.measuring import table

import medsys
from medsys.data.tables import write_table

RATE_HZ = 44_100
Clip = dict[str, str]
Results = Iterator[tuple[str, dict[str, str]]]


class Bench:
    """Each method yields the rows of one table."""

    def __init__(self, data: Path, config: str, folder: Path) -> None:
        self.config, self.folder = config, folder
        with (data / "clips.csv").open(encoding="utf-8") as file:
            self.clips = [row | {"path": str(data / row["path"])} for row in csv.DictReader(file)]
        self.events = sorted({clip["label"] for clip in self.clips})

    def novelty(self) -> Results:
        """Learn some events without background; the other events' clips are unrelated."""
        random = np.random.default_rng(0)
        blanks = [
            self._write(f"blank-{level}", random.normal(0, level, 5 * RATE_HZ))
            for level in (0, 1e-3, 1e-2, 1e-1)
        ]
        for count in (2, 5):
            shares = []
            for fold in "12345":
                known = random.permutation(self.events)[:count].tolist()
                model = self._train(self._of(known, set("12345") - {fold}))
                true, others = self._of(known, fold), self._of(set(self.events) - {*known}, fold)
                found = _detected(model, [*_paths(true), *_paths(others), *blanks])
                flagged = {path for path, _ in found}
                shares.append(
                    [
                        np.mean([(clip["path"], clip["label"]) in found for clip in true]),
                        np.mean([path in flagged for path in _paths(others)]),
                        np.mean([path in flagged for path in blanks]),
                    ]
                )
            cells = (f"{share:.0%}" for share in np.mean(shares, axis=0))
            yield f"{count} events", dict(zip(["true", "unrelated", "blank"], cells, strict=True))

    def rates(self) -> Results:
        """Give a model files at lower sample rates, with and without their band filled."""
        model, tested = self._train(self._of(self.events, "1234")), self._of(self.events, "5")
        for rate_hz in (RATE_HZ, 22_050, 16_000, 8000):
            paths = [
                self._write(f"{rate_hz}-{number}", _read(clip, rate_hz), rate_hz)
                for number, clip in enumerate(tested)
            ]
            cells = {}
            for name, one in {"filled": model, "not filled": replace(model, band=None)}.items():
                scores = np.reshape([row.score for row in one.detect(paths)], (len(paths), -1))
                best = np.array(one.events)[scores.argmax(axis=1)]
                cells[name] = f"{np.mean(best == [clip['label'] for clip in tested]):.0%}"
            yield f"{rate_hz} Hz", cells

    def background(self) -> Results:
        """Give the same background as clips, and joined into long recordings."""
        events = ["dog-bark", "rooster"]
        others = set(self.events) - {*events}
        cut = [clip | {"label": ""} for clip in self._of(others, "123")]
        joined = [
            {"path": self._write(f"long-{n}", np.concatenate(list(map(_read, cut[n::8]))))}
            | {"label": "", "group": ""}
            for n in range(8)
        ]
        true, false = self._of(events, "45"), _paths(self._of(others, "45"))
        for name, background in {"cut": cut, "uncut": joined}.items():
            model = self._train(self._of(events, "123") + background)
            found = _detected(model, _paths(true) + false)
            hits = sum((clip["path"], clip["label"]) in found for clip in true)
            flagged = len({path for path, _ in found} & {*false})
            yield name, {"found": f"{hits} of {len(true)}", "false": f"{flagged} of {len(false)}"}

    def related(self) -> Results:
        """Cut clips into seconds, and label each source by the toss of a coin."""
        random = np.random.default_rng(0)
        sources = {clip["group"]: clip for clip in self._of(["rain", "chainsaw"], "12345")}
        rows = [
            {"path": self._write(f"rec{n:02}_{part}", samples), "label": label, "group": ""}
            for n, clip in enumerate(sources.values())
            for label in [random.choice(["heads", "tails"])]
            for part, samples in enumerate(np.array_split(_read(clip), 5))
        ]
        for name, group_by in {"found by medsys": None, "none": ".*"}.items():
            auc = self._train(rows, group_by).quality["mean_auc"]
            yield f"groups: {name}", {"AUC": f"{auc:.2f}"}

    def _of(self, events: Iterable[str], folds: Iterable[str]) -> list[Clip]:
        return [clip for clip in self.clips if clip["label"] in events and clip["fold"] in folds]

    def _train(self, clips: Sequence[Clip], group_by: str | None = None) -> medsys.Model:
        manifest, columns = self.folder / "train.csv", ["path", "label", "group"]
        write_table(manifest, columns, [[clip[column] for column in columns] for clip in clips])
        return medsys.train(manifest, self.config, group_by=group_by)

    def _write(self, name: str, samples: np.ndarray, rate_hz: int = RATE_HZ) -> str:
        soundfile.write(path := self.folder / f"{name}.wav", samples.clip(-1, 1), rate_hz)
        return str(path)


def _read(clip: Clip, rate_hz: int = RATE_HZ) -> np.ndarray:
    return soxr.resample(*soundfile.read(clip["path"]), rate_hz)


def _paths(clips: Iterable[Clip]) -> list[str]:
    return [clip["path"] for clip in clips]


def _detected(model: medsys.Model, paths: Sequence[str]) -> set[tuple[str, str]]:
    return {(row.path, row.event) for row in model.detect(paths) if row.detected}


def main(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("parts", nargs="+", choices=["novelty", "rates", "background", "related"])
    parser.add_argument("--config", default="default")
    asked = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(asked.data.resolve() / "esc10", asked.config, Path(folder))
        for part in asked.parts:
            print(f"{part}\n\n{table(dict(getattr(bench, part)()))}\n", flush=True)
