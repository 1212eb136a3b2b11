"""Measures search by example: ranking, marking, size, memory and speed.

python scripts/measure_search.py [--data DIR] [--parts ranking footage speed]
"""

import argparse
import csv
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import av
import numpy as np
from measuring import DATA

from medsys.extraction.sources import Source
from medsys.inference.features import choose_views
from medsys.retrieval.finder import Finder, Moment
from medsys.retrieval.indexing import WINDOWING, index
from medsys.retrieval.layout import Layout
from medsys.retrieval.sketches import refresh
from medsys.retrieval.store import Store

SETS = {
    "flowers17 test": ("flowers17/split1.csv", "split", {"test"}),
    "esc10 folds 4-5": ("esc10/clips.csv", "fold", {"4", "5"}),
    "flowers17 all": ("flowers17/split1.csv", "split", None),
    "esc10 all": ("esc10/clips.csv", "fold", None),
}
ROUNDS, MARKS_PER_ROUND = 3, 10

_PEAK = (
    "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True); "
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)


def average_precision(hits):
    hits = np.array(hits, bool)
    return (hits.cumsum() / np.arange(1, len(hits) + 1))[hits].mean() if hits.any() else np.nan


def ranking(args, work):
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
    marks, rankings = [Moment(example, 0, 10)], []

    def right(moments):
        return [label_of[moment.digest] == label_of[example] for moment in moments]

    for _ in range(ROUNDS + 1):
        marks += rankings[-1][:MARKS_PER_ROUND] if rankings else []
        vectors = np.stack([finder.vector(moment) for moment in marks])
        ranked = finder.rank(vectors, np.array(right(marks)), len(label_of))
        marked = {moment.digest for moment in marks}
        rankings.append([moment for moment, _ in ranked if moment.digest not in marked])
    first, last = right(rankings[0]), right(rankings[-1])
    found = [True] * sum(right(marks[1:]))
    unmarked = right(moment for moment in rankings[0] if moment.digest not in marked)
    return [average_precision(hits) for hits in (first, found + last, unmarked, last)]


def join(clips, path, duration_s):
    """Write one video of the clips' frames, end to end, with noise for its sound."""
    random = np.random.default_rng(0)
    with av.open(str(path), "w") as file:
        video = file.add_stream("libx264", rate=10, options={"preset": "ultrafast"})
        video.codec_context.width, video.codec_context.height = 320, 240
        audio = file.add_stream("aac", rate=16000, layout="mono")
        frames = (frame for clip in clips for frame in every_third_frame(clip))
        for number, frame in zip(range(10 * duration_s), frames, strict=False):
            pixels = frame.to_ndarray(width=320, height=240, format="rgb24")
            noise = random.normal(0, 0.05, (1, 1600)).astype(np.float32)
            sound = av.AudioFrame.from_ndarray(noise, "fltp", "mono")
            sound.sample_rate, sound.pts = 16000, 1600 * number
            file.mux([*video.encode(av.VideoFrame.from_ndarray(pixels)), *audio.encode(sound)])
        file.mux([*video.encode(), *audio.encode()])
    return (number + 1) / 10


def every_third_frame(clip):
    with av.open(str(clip)) as file:
        yield from (frame for number, frame in enumerate(file.decode(video=0)) if number % 3 == 0)


def footage(args, work):
    """Index joined fights, and ten times as much, with an empty cache."""
    clips = sorted((args.data / "fights").glob("*/*.mp4")) * 100
    measured = []
    for length_s in (args.seconds, 10 * args.seconds):
        video, output = work / f"{length_s}.mp4", work / f"{length_s}.index"
        duration_s = join(clips, video, length_s)
        command = [
            sys.executable,
            "-m",
            "medsys",
            "index",
            video,
            "-o",
            output,
            "-q",
            "--jobs",
            "1",
        ]
        command += ["--config", args.config, "--cache", work / f"cache{length_s}"]
        peak_kb = int(subprocess.check_output([sys.executable, "-c", _PEAK, *command]))
        measured.append((duration_s, size := output.stat().st_size))
        print(
            f"{duration_s:g} s: largest process {peak_kb / 1e3:.0f} MB, index {size / 1e6:.2f} MB"
        )
    more_s, more_bytes = np.subtract(*measured[::-1])
    print(f"each further hour: {more_bytes / more_s * 3600 / 1e6:.1f} MB")


def speed(args, work):
    """Rank a real index file of random vectors, with every view present."""
    layout = Layout.of(choose_views(None, args.config, ()))
    random = np.random.default_rng(0)
    starts_s = np.arange(0, 3600, WINDOWING.step_s)
    spans_s = np.column_stack([starts_s, starts_s + WINDOWING.step_s * WINDOWING.lengths[0]])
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
        for count in (1, 30):
            starts = zip(random.integers(stored, size=count), 60.0 * np.arange(count), strict=True)
            marks = [Moment(f"{hour:064x}", start_s, start_s + 3) for hour, start_s in starts]

            def rank(marks=marks):
                examples = np.stack([finder.vector(moment) for moment in marks])
                return finder.rank(examples, np.arange(len(marks)) % 3 < 2, 20, marks)

            for _ in range(3):
                timed(f"ranking from {count} marks", rank)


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


def main():
    parts = {"ranking": ranking, "footage": footage, "speed": speed}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path, default=DATA)
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--config", default="default")
    parser.add_argument("--jobs", type=int)
    parser.add_argument("--examples", type=int, default=100, help="searches per index")
    parser.add_argument("--seconds", type=int, default=60, help="of the shorter joined video")
    parser.add_argument("--hours", type=int, default=1000, help="each takes 15 MB of disk")
    parser.add_argument("--stored-hours", type=int, help="write only these, and pad in memory")
    parser.add_argument("--work", type=Path, help="where to make the temporary indexes")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=args.work) as work:
        for part in args.parts:
            parts[part](args, Path(work))


if __name__ == "__main__":
    main()
