"""The part of `bench.py search` that looks for events in unbroken recordings.

One split of a set is indexed. Some occurrences of an event are the examples, and the hits are
scored against its other occurrences; a hit on an example counts neither way.
"""

import csv
from collections import defaultdict
from functools import partial
from pathlib import Path

import numpy as np
from benchmarks.measuring import table
from numpy.lib.stride_tricks import sliding_window_view

import medsys
from medsys.config import ViewConfig
from medsys.contracts.tracks import Interval
from medsys.execution.run import Run
from medsys.extraction.plan import Grid
from medsys.extraction.sources import identify
from medsys.extraction.views import View
from medsys.retrieval.chunks import chunks_in, read_chunks
from medsys.retrieval.finder import Finder, Query
from medsys.retrieval.querying import describe
from medsys.retrieval.store import Store
from medsys.scoring.intervals import average_precision
from medsys.scoring.matching import match, overlapping, suppress
from medsys.training.encoding import statistics_of

SETS = ["finch", "drums", "cough", "piha", "wheeze", "room"]
TOP = 500
_FILES_APART_S = 10_000  # all files lie on one axis of time


def timed_sets(args, work):
    rows = defaultdict(dict)
    for name in args.sets or SETS:
        paths, occurrences = read_set(args.data / "timed" / name / f"{args.split}.csv")
        output = work / f"{name}.index"
        medsys.index(paths, output, config=args.config, jobs=args.jobs)
        methods = {
            "search": partial(by_search, output, args.jobs),
            "windows alone": partial(by_windows, output, args.jobs),
            "correlation": Correlation(paths, args.jobs, is_video=name == "room"),
        }
        overlap = 0.3 if name == "room" else 0.5
        for count in (1, 5):
            queries = list(draw(occurrences, count, args.examples))
            for method, find in methods.items():
                results = [
                    score(find(like), like, others, paths, overlap) for like, others in queries
                ]
                rows[name][f"{method}, {count}"] = f"{np.mean(results):.2f}"
        print(name, rows[name], flush=True)
    print(table(rows))


def read_set(manifest):
    """Return the recordings, and each event's occurrences as (path, start, end)."""
    paths, occurrences = {}, defaultdict(list)
    with manifest.open(encoding="utf-8") as file:
        for row in csv.DictReader(file):
            paths[path := str((manifest.parent / row["path"]).resolve())] = None
            if row["label"]:
                occurrences[row["label"]].append((path, float(row["start"]), float(row["end"])))
    return list(paths), occurrences


def draw(occurrences, count, queries):
    """Yield examples with the other occurrences, taking in turn the events that have enough."""
    random = np.random.default_rng(0)
    events = [found for _, found in sorted(occurrences.items()) if len(found) > count + 1]
    for number in range(queries):
        found = events[number % len(events)]
        shuffled = [found[row] for row in random.permutation(len(found))]
        yield shuffled[:count], shuffled[count:]


def score(hits, like, others, paths, overlap):
    def on_one_axis(rows):
        shifts_s = [_FILES_APART_S * paths.index(row[0]) for row in rows]
        return np.array(
            [(row[1] + s, row[2] + s, *row[3:]) for row, s in zip(rows, shifts_s, strict=True)]
        )

    found = on_one_axis(hits)
    rows, _, overlaps = overlapping(found, on_one_axis(like))
    found = np.delete(found, rows[overlaps >= overlap], axis=0)
    return average_precision(found[:, 2], match(found, on_one_axis(others), overlap), len(others))


def by_search(output, jobs, like, top=TOP):
    examples = [f"{path}@{start_s}-{end_s}" for path, start_s, end_s in like]
    return medsys.search(output, examples, top=top, jobs=jobs).rows


def by_windows(output, jobs, like):
    """Rank the index's windows with no regard to the examples' length."""
    with Store(output) as store, Run(jobs=jobs) as run:
        examples = describe(run, store.layout, [(Path(p), Interval(*span)) for p, *span in like])
        query = Query(np.stack([one.vector for one in examples]), np.ones(len(like), bool))
        paths = {file.digest: str(file.path) for file in store.files()}
        return [(paths[m.digest], *m[1:], score) for m, score in Finder(store).rank(query, TOP)]


class Correlation:
    """The baseline: the best correlation with any example's log-mel, or motion, frames."""

    def __init__(self, paths, jobs, is_video):
        name, self.step_s = ("motion-frames", 0.25) if is_video else ("mel-frames", 0.01)
        with Run(jobs=jobs) as run:
            sources = list(identify(run, map(Path, paths)).values())
            view = View.of(ViewConfig(name, "pool", ""), 0, statistics_of(sources, self.step_s))
            grid, parts = Grid(view.feature_key, self.step_s), defaultdict(list)
            wanted = {source: chunks_in(0, source.declared_s) for source in sources}
            for source, _, frames in read_chunks(run, {grid: view}, wanted):
                parts[str(source.path)] += [steps.values for steps in frames.values()]
        self.frames = {path: np.concatenate(values) for path, values in parts.items()}
        # Otherwise the average spectrum, which everything shares, is most of the correlation.
        mean = np.concatenate(list(self.frames.values())).mean(axis=0)
        self.frames = {path: values - mean for path, values in self.frames.items()}

    def __call__(self, like):
        templates = [
            self.frames[path][round(start_s / self.step_s) : round(end_s / self.step_s)]
            for path, start_s, end_s in like
        ]
        hits = []
        for path, frames in self.frames.items():
            found = [self._correlate(frames, one) for one in templates if len(one) <= len(frames)]
            rows = np.concatenate([np.empty((0, 3)), *found])
            hits += [(path, *row) for row in rows[suppress(rows, rows[:, 2])].tolist()]
        return sorted(hits, key=lambda hit: -hit[3])[:TOP]

    def _correlate(self, frames, template):
        steps, centred = len(template), template - template.mean()
        products = np.einsum("tss->t", sliding_window_view(frames @ centred.T, steps, axis=0))
        totals, squares = (
            np.convolve(values.sum(axis=1, dtype=float), np.ones(steps), "valid")
            for values in (frames, frames**2)
        )
        spreads = np.sqrt((squares - totals**2 / template.size).clip(1e-9))
        starts_s = np.arange(len(products)) * self.step_s
        likeness = products / spreads / np.linalg.norm(centred)
        return np.column_stack([starts_s, starts_s + steps * self.step_s, likeness])
