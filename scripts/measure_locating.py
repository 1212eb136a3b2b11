"""Measures `detect --segments` on recordings joined from held-out clips; see docs/locate.md.

    python scripts/measure_locating.py sounds fights sound-memory

Folds 1 and 2 are where the method was developed, so they are left out by default.
"""

import argparse
import logging
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from joined import COLUMNS, Clip, Joined, join, read_clips, write_manifest
from measuring import DATA, run_medsys

import medsys
from medsys.data.tables import read_table, write_table

RULES = {
    "default": {},
    "--threshold 0": {"thresholds": 0.0},
    "--false-alarms-per-hour 10": {"false_alarms_per_hour": 10},
    "--false-alarms-per-hour 60": {"false_alarms_per_hour": 60},
    "--false-alarms-per-hour 120": {"false_alarms_per_hour": 120},
}
_HEADING = "| Recordings | Rule | AP 0.3 | AP 0.5 | AP 0.7 | Recall | False/hour | AP 0.5 of each |"

Case = tuple[str, medsys.Model, Joined]


class Bench:
    def __init__(self, data: Path, folder: Path, config: str, jobs: int | None) -> None:
        self.data, self.folder, self.config, self.jobs = data, folder, config, jobs

    def train(self, clips: Sequence[Clip]) -> medsys.Model:
        manifest = write_manifest(self.folder / "train.csv", clips)
        return medsys.train(manifest, self.config, jobs=self.jobs)

    def sounds(self, fold: int) -> Iterator[Case]:
        for other_half in (False, True):  # so that each class is an event once
            seen, unseen = _split(read_clips(self.data, "esc10", other_half=other_half), fold)
            yield "sounds", self.train(seen), join(unseen, self.folder / "plain", seed=fold)

    def harder(self, fold: int) -> Iterator[Case]:
        seen, unseen = _split(read_clips(self.data, "esc10"), fold)
        varied = join(unseen, self.folder / "varied", seed=fold, varied=True)
        yield "sounds, long and close", self.train(seen), varied
        plain = join(unseen, self.folder / "plain", seed=fold)
        yield "sounds, no background taught", self.train([c for c in seen if c.event]), plain

    def intervals(self, fold: int) -> Iterator[Case]:
        seen, unseen = _split(read_clips(self.data, "esc10"), fold)
        folds = [_split(seen, other)[1] for other in sorted({clip.fold for clip in seen})]
        # Four files are cross-validated by blocks of time, across which their clips recur.
        four = self._annotated("fold", folds)
        eight = self._annotated("half", [half for own in folds for half in _halves(own)])
        plain = join(unseen, self.folder / "plain", seed=fold)
        for name, rows, complete in (
            ("--complete, eight files", eight, True),
            ("--complete, four files", four, True),
            ("half labelled, four files", four[::2], False),
        ):
            write_table(manifest := self.folder / "intervals.csv", COLUMNS, rows)
            model = medsys.train(manifest, self.config, complete=complete, jobs=self.jobs)
            yield f"sounds, intervals, {name}", model, plain

    def _annotated(self, stem: str, parts: Sequence[Sequence[Clip]]) -> list[tuple[str, ...]]:
        rows = []
        for number, clips in enumerate(parts):
            truth = join(clips, self.folder / f"{stem}{number}", seed=clips[0].fold).truth
            rows += zip(*map(read_table(truth, known=["path"]).texts, COLUMNS), strict=True)
        return rows

    def fights(self, fold: int) -> Iterator[Case]:
        seen, unseen = _split(read_clips(self.data, "fights"), fold)
        yield "fights", self.train(seen), join(unseen, self.folder / "fights", seed=fold)

    def other_fights(self, fold: int) -> Iterator[Case]:
        seen, unseen = _split(read_clips(self.data, "fights"), fold)
        model, stem = self.train(seen), self.folder / "fights"
        yield "fights, cropped", model, join(unseen, stem, seed=fold, crop=True)
        yield "fights, long and close", model, join(unseen, stem, seed=fold, varied=True)

    def measure(self, model: medsys.Model, joined: Joined, rules: dict) -> list[float]:
        found = self.folder / "found.csv"
        model.locate(joined.recording, jobs=self.jobs, **rules).write(found)
        summary = medsys.score_detections(found, joined.truth)["segments"]
        measures = (summary["recall"], summary["false_alarms_per_hour"])
        return [*summary["temporal_map"].values(), *measures]

    def memory(self, name: str) -> None:
        seen, unseen = _split(read_clips(self.data, name), 2)
        self.train(seen).save(model := self.folder / "memory.medsys")
        events = [clip for clip in unseen if clip.event]
        few = [clip for clip in unseen if not clip.event] + events[:: 3 if name == "esc10" else 6]
        for repeats in (1, 10):
            joined = join(few, self.folder / "memory", repeats=repeats)
            with tempfile.TemporaryDirectory() as cache:
                how = ("--segments", "--quiet", "--jobs", 1, "--cache", cache)
                peak_bytes = run_medsys("detect", model, joined.recording, *how).peak_bytes
            print(f"{name}, {joined.duration_s:.0f} s: {peak_bytes / 1e6:.0f} MB", flush=True)


def _split(clips: Sequence[Clip], fold: int) -> tuple[list[Clip], list[Clip]]:
    return [c for c in clips if c.fold != fold], [c for c in clips if c.fold == fold]


def _halves(clips: Sequence[Clip]) -> list[list[Clip]]:
    groups = sorted({clip.group for clip in clips})
    return [[clip for clip in clips if clip.group in groups[first::2]] for first in (0, 1)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parts = ["sounds", "harder", "intervals", "fights", "other-fights"]
    parser.add_argument("parts", nargs="+", choices=[*parts, "sound-memory", "video-memory"])
    parser.add_argument("--folds", type=int, nargs="+", default=[3, 4, 5])
    parser.add_argument("--config", default="default")
    parser.add_argument("--jobs", type=int)
    parser.add_argument("--data", type=Path, default=DATA)
    asked = parser.parse_args()
    logging.getLogger("medsys").setLevel(logging.ERROR)
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(asked.data, Path(folder), asked.config, asked.jobs)
        for part in asked.parts:
            if part.endswith("memory"):
                bench.memory("esc10" if part == "sound-memory" else "fights")
                continue
            results: dict[tuple[str, str], list[list[float]]] = {}
            for fold in asked.folds:
                for name, model, joined in getattr(bench, part.replace("-", "_"))(fold):
                    for rule, how in RULES.items():
                        measured = bench.measure(model, joined, how)
                        results.setdefault((name, rule), []).append(measured)
                        print(fold, name, rule, np.round(measured, 3), file=sys.stderr)
            print(_HEADING)
            for (name, rule), rows in results.items():
                *rates, per_hour = np.mean(rows, axis=0)
                cells = [name, rule, *(f"{rate:.2f}" for rate in rates), f"{per_hour:.0f}"]
                each = " ".join(f"{row[1]:.2f}" for row in rows)
                print(f"| {' | '.join(cells)} | {each} |", flush=True)


if __name__ == "__main__":
    main()
