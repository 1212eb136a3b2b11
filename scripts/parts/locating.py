"""Measures `detect --segments` on real, unbroken recordings."""

import argparse
import csv
import json
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import soundfile
from benchmarks.measuring import Measured, run_medsys, run_python, table

from medsys.data.tables import write_table
from medsys.media.cutting import cut

SOUNDS = ["finch", "cough", "drums", "piha", "wheeze"]
COLUMNS = ["path", "label", "start", "end", "group"]

Row = dict[str, str]
Results = Iterator[tuple[str, Row]]


class Bench:
    """Each method yields the rows of one table. Everything runs through the command line."""

    def __init__(self, asked: argparse.Namespace, folder: Path) -> None:
        self.data, self.config, self.sets = asked.data.resolve(), asked.config, asked.sets
        self.with_baseline, self.folder = asked.baseline, folder
        self.model, self.found = folder / "model.medsys", folder / "found.csv"

    def intervals(self) -> Results:
        for name in self._chosen(*SOUNDS, "room"):
            manifest, truth = (self.data / name / f"{side}.csv" for side in ("train", "test"))
            with tempfile.TemporaryDirectory() as cold:
                cost = self._train(manifest, "--complete", "--cache", cold)
            printed = _json("inspect", self.model)["quality"]["segments"]
            measures = self._test(truth)
            row = _cells(measures) | {
                "files without events that fire": self._firing(truth),
                "printed AP 0.5": "{:.2f} ({:.2f} to {:.2f})".format(
                    printed["temporal_map"]["0.5"], *printed["map_interval"]
                ),
                "training": f"{cost.seconds:.0f} s, {cost.peak_bytes / 1e6:.0f} MB",
            }
            at_rate = self._test(truth, "--false-alarms-per-hour", 60)
            row["false alarms an hour for 60"] = f"{at_rate['false_alarms_per_hour']:.0f}"
            yield name, row | (self._baseline(manifest, truth) if name in SOUNDS else {})
            if name == "room":
                yield "room, falls", _cells(measures["events"]["fall"])

    def five(self) -> Results:
        for name in self._chosen(*SOUNDS[:4]):
            manifest = self.data / name / "five.csv"
            [event] = {row["label"] for row in _read(manifest)}
            rows = [
                row if row["label"] == event else row | {"label": "", "start": "", "end": ""}
                for row in _read(self.data / name / "test.csv")
            ]
            with_event = {row["path"] for row in rows if row["label"]}
            truth = self._write([r for r in rows if r["label"] or r["path"] not in with_event])
            self._train(manifest, "--complete")
            yield name, _cells(self._test(truth)) | self._baseline(manifest, truth)

    def tags(self) -> Results:
        for name in self._chosen("cough", "wheeze"):
            rows = _read(self.data / name / "train.csv")
            by_file = {row["path"]: row | {"start": "", "end": ""} for row in rows}
            self._train(self._write(list(by_file.values())))
            yield name, _cells(self._test(self.data / name / "test.csv"))

    def room_folds(self) -> Results:
        for ending, name in (("", "actions"), ("-states", "states")):
            sides = (self.data / "room" / f"{side}{ending}.csv" for side in ("train", "test"))
            manifest = self._write([row for side in sides for row in _read(side)])
            summary = _json("evaluate", manifest, "--complete", "--config", self.config)
            yield name, _cells(summary["segments"])
            if not ending:
                yield "falls", _cells(summary["segments"]["events"]["fall"])

    def clips(self) -> Results:
        """Train on the intervals cut out as clips, and on the gaps between them as background."""
        for name in self._chosen("cough", "piha", "wheeze", "room"):
            rows, ends_s = [], dict[str, float]()
            labelled = [row for row in _read(self.data / name / "train.csv") if row["label"]]
            usual_s = np.median([float(row["end"]) - float(row["start"]) for row in labelled])
            for row in sorted(labelled, key=lambda row: float(row["start"])):
                start_s, end_s = float(row["start"]), float(row["end"])
                rows.append(self._clip(row, row["label"], start_s, end_s))
                if start_s - (gap_s := ends_s.get(row["path"], 0)) > usual_s:
                    rows.append(self._clip(row, "", gap_s, start_s))
                ends_s[row["path"]] = max(end_s, gap_s)
            empty = [row for row in _read(self.data / name / "train.csv") if not row["label"]]
            self._train(self._write(rows + empty))
            yield name, _cells(self._test(self.data / name / "test.csv"))

    def memory(self) -> Results:
        self._train(self.data / "piha" / "train.csv", "--complete")
        samples, rate_hz = soundfile.read(_read(self.data / "piha" / "test.csv")[0]["path"])
        for minutes in (6, 60):
            path = self.folder / "long.flac"
            soundfile.write(
                path, np.resize(samples, (60 * minutes * rate_hz, *samples.shape[1:])), rate_hz
            )
            with tempfile.TemporaryDirectory() as cold:
                cost = run_medsys("detect", self.model, path, "--segments", "-q", "--cache", cold)
            yield (
                f"{minutes} minutes",
                {"cost": f"{cost.seconds:.1f} s, {cost.peak_bytes / 1e6:.0f} MB"},
            )

    def _chosen(self, *names: str) -> list[str]:
        return [name for name in names if not self.sets or name in self.sets]

    def _train(self, manifest: Path, *options: object) -> Measured:
        self.model.unlink(missing_ok=True)
        return run_medsys(
            "train", manifest, "-o", self.model, "--config", self.config, "--quiet", *options
        )

    def _test(self, truth: Path, *options: object) -> dict:
        files = dict.fromkeys(row["path"] for row in _read(truth))
        run_medsys(
            "detect", self.model, *files, "--segments", "-o", self.found, "--quiet", *options
        )
        return _json("score", self.found, "--truth", truth)["segments"]

    def _baseline(self, manifest: Path, truth: Path) -> Row:
        if not self.with_baseline:
            return {}
        run_python(self.data / "baseline.py", manifest, truth, self.found)
        measures = _json("score", self.found, "--truth", truth)["segments"]
        return {"baseline's AP 0.5": _cells(measures)["AP 0.5"]}

    def _firing(self, truth: Path) -> str:
        empty = {row["path"] for row in _read(truth) if not row["label"]}
        return f"{len(empty & {row['path'] for row in _read(self.found)})} of {len(empty)}"

    def _clip(self, row: Row, label: str, start_s: float, end_s: float) -> Row:
        source = Path(row["path"])
        path = (
            self.folder / f"{source.stem}-{start_s}{'.mp4' if source.suffix == '.mp4' else '.wav'}"
        )
        cut(source, start_s, end_s, path, lambda: None)
        return row | {"path": str(path), "label": label, "start": "", "end": ""}

    def _write(self, rows: Sequence[Row]) -> Path:
        path = self.folder / "manifest.csv"
        write_table(path, COLUMNS, [[row[column] for column in COLUMNS] for row in rows])
        return path


def _read(manifest: Path) -> list[Row]:
    with manifest.open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    return [row | {"path": str((manifest.parent / row["path"]).resolve())} for row in rows]


def _json(*arguments: object) -> dict:
    return json.loads(run_medsys(*arguments, "--json").output)


def _cells(measures: dict) -> Row:
    precisions = measures.get("temporal_map") or measures["temporal_ap"]
    rates = {f"AP {overlap}": precisions[overlap] for overlap in ("0.3", "0.5")}
    rates |= {key: measures[key] or 0 for key in ("precision", "recall", "segment_f1")}
    per_hour = {"false alarms an hour": f"{measures['false_alarms_per_hour']:.0f}"}
    return {key: f"{rate:.2f}" for key, rate in rates.items()} | per_hour


def main(parser: argparse.ArgumentParser) -> None:
    parts = ["intervals", "five", "tags", "room-folds", "clips", "memory"]
    parser.add_argument("parts", nargs="+", choices=parts)
    parser.add_argument("--sets", nargs="+", choices=[*SOUNDS, "room"], default=[])
    parser.add_argument("--config", default="default")
    parser.add_argument("--baseline", action="store_true", help="Also run the data's baseline.py.")
    asked = parser.parse_args()
    asked.data /= "timed"
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(asked, Path(folder))
        for part in asked.parts:
            rows = {}
            for name, cells in getattr(bench, part.replace("-", "_"))():
                print(name, cells, file=sys.stderr)
                rows[name] = cells
            print(f"{part}\n\n{table(rows)}\n", flush=True)
