"""Measures search by example: hits in recordings, ranking of clips, size, memory and speed."""

import argparse
import csv
import tempfile
import time
from pathlib import Path

import numpy as np
from benchmarks.measuring import run_medsys
from benchmarks.search_timed import timed_sets

from medsys.contracts.tracks import Interval
from medsys.extraction.sources import Source
from medsys.inference.features import choose_views
from medsys.retrieval.finder import Finder, Moment, Query
from medsys.retrieval.indexing import index
from medsys.retrieval.layout import WINDOW_S, WINDOWING, Layout
from medsys.retrieval.simhash import refresh
from medsys.retrieval.store import Store

SETS = {
    "flowers17 test": ("flowers17/split1.csv", "split", {"test"}),
    "esc10 folds 4-5": ("esc10/clips.csv", "fold", {"4", "5"}),
    "flowers17 all": ("flowers17/split1.csv", "split", None),
    "esc10 all": ("esc10/clips.csv", "fold", None),
}
ROUNDS, MARKS_PER_ROUND = 3, 10


def average_precision(hits):
    hits = np.array(hits, bool)
    return (hits.cumsum() / np.arange(1, len(hits) + 1))[hits].mean() if hits.any() else np.nan


def clips(args, work):
    """Each example is an indexed file, and is left out of its own results."""
    print("| Index | Files | Examples | mAP | After marking | Unmarked only: before | after |")
    for name, (manifest, column, values) in SETS.items():
        with (args.data / manifest).open() as file:
            rows = [row for row in csv.DictReader(file) if not values or row[column] in values]
        labels = {((args.data / manifest).parent / r["path"]).resolve(): r["label"] for r in rows}
        index(labels, work / name, config=args.config, jobs=args.jobs)
        with Store(work / name) as store:
            finder, files = Finder(store), store.files()
            label_of = {file.digest: labels[file.path] for file in files}
            chosen = np.random.default_rng(0).permutation(len(files))[: args.examples]
            results = [simulate(finder, label_of, files[number].digest) for number in chosen]
        means = np.ma.masked_invalid(results).mean(axis=0)  # marking may leave none to find
        figures = " | ".join("-" if mean is np.ma.masked else f"{mean:.3f}" for mean in means)
        print(f"| {name} | {len(files)} | {len(results)} | {figures} |", flush=True)


def simulate(finder, label_of, example):
    """Mark the ten best unmarked hits from their labels, three times over."""
    marks, rankings = [Moment(example, Interval(0, 10))], []

    def right(moments):
        return [label_of[moment.digest] == label_of[example] for moment in moments]

    for _ in range(ROUNDS + 1):
        marks += rankings[-1][:MARKS_PER_ROUND] if rankings else []
        ranked = finder.rank(Query(finder.vectors(marks), np.array(right(marks))), len(label_of))
        marked = {moment.digest for moment in marks}
        rankings.append([moment for moment, _ in ranked if moment.digest not in marked])
    first, last = right(rankings[0]), right(rankings[-1])
    found = [True] * sum(right(marks[1:]))
    unmarked = right(moment for moment in rankings[0] if moment.digest not in marked)
    return [average_precision(hits) for hits in (first, found + last, unmarked, last)]


def footage(args, work):
    """Index the videos of `room` with an empty cache."""
    output, videos = work / "room.index", args.data / "timed/room/media"
    options = ["--config", args.config, "--cache", work / "cache", "--jobs", 1, "-q"]
    peak_bytes = run_medsys("index", videos, "-o", output, *options).peak_bytes
    with Store(output) as store:
        hours = sum(file.duration_s for file in store.files()) / 3600
    print(f"{output.stat().st_size / hours / 1e6:.1f} MB an hour; peak {peak_bytes / 1e6:.0f} MB")


def speed(args, work):
    """Rank a real index file of random vectors, with every view present."""
    layout = Layout.of(choose_views(None, args.config, ()))
    random = np.random.default_rng(0)
    starts_s = np.arange(0, 3600, WINDOWING.step_s)
    spans_s = np.column_stack([starts_s, starts_s + WINDOW_S])
    with Store(work / "synthetic.index", lambda: layout) as store:
        for hour in range(stored := min(args.hours, args.stored_hours or args.hours)):
            path = work / f"{hour}.mp4"
            vectors = random.random((len(spans_s), len(layout.views), layout.width), np.float32)
            source = Source(path, path, f"{hour:064x}", 3600, True, 16000)
            store.add(source, 3600, map(layout.pack, spans_s, vectors), read_whole=True)
        refresh(store)
        print(f"{stored} hours: {store.database.path.stat().st_size / 1e6:.0f} MB")
        finder = timed("opening", lambda: Finder(store))
        if stored < args.hours:
            pad(finder._sketches, args.hours // stored, random)
        for count, length_s in ((1, 0), (30, 0), (1, WINDOW_S), (1, 60)):
            starts = zip(random.integers(stored, size=count), 60.0 * np.arange(count), strict=True)
            marks = [
                Moment(f"{hour:064x}", Interval(start_s, start_s + 3)) for hour, start_s in starts
            ]

            def rank(marks=marks, length_s=length_s):
                query = Query(finder.vectors(marks), np.arange(len(marks)) % 3 < 2, length_s)
                return finder.rank(query, 20, marks)

            for _ in range(3):
                timed(f"ranking from {count} marks, for {length_s or 'any'} s", rank)


def pad(sketches, times, random):
    """Add random sketches that lead to the stored windows: as much to scan, with less to write."""
    sketches.ids, sketches.contents = (
        np.tile(sketches.ids, times),
        np.tile(sketches.contents, times),
    )
    sketches.spans_s = np.tile(sketches.spans_s, (times, 1))
    sketches._has = np.tile(sketches._has, times)
    shape = (*sketches._words.shape[:2], len(sketches.ids))
    sketches._words = random.integers(2**64, size=shape, dtype=np.uint64)
    print(f"padded in memory to {len(sketches.ids):,} windows")


def timed(what, function):
    wall_s, cpu_s = time.perf_counter(), time.process_time()
    result = function()
    wall_s, cpu_s = time.perf_counter() - wall_s, time.process_time() - cpu_s
    print(f"{what}: {wall_s:.3f} s ({cpu_s:.3f} s of CPU)", flush=True)
    return result


def main(parser: argparse.ArgumentParser) -> None:
    parts = {"timed": timed_sets, "clips": clips, "footage": footage, "speed": speed}
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--config", default="default")
    parser.add_argument("--jobs", type=int)
    parser.add_argument("--examples", type=int, default=60, help="searches per index")
    parser.add_argument("--sets", nargs="+", help="of the timed ones; by default, all")
    parser.add_argument("--split", choices=["train", "test"], default="train")
    parser.add_argument("--hours", type=int, default=1000, help="each takes 15 MB of disk")
    parser.add_argument("--stored-hours", type=int, help="write only these, and pad in memory")
    parser.add_argument("--work", type=Path, help="where to make the temporary indexes")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=args.work) as work:
        for part in args.parts:
            parts[part](args, Path(work))
