"""Compare `calibration` with its rivals."""

import argparse
import sys
import timeit
import tracemalloc
import zlib
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path

import numpy as np
from benchmarks.fusion_methods import ABLATION, OURS, Method, all_methods
from benchmarks.measuring import table
from benchmarks.score_sets import CONFIRMATION, SETS, ScoreSet, load
from scipy.stats import gmean
from threadpoolctl import threadpool_limits

from medsys import create
from medsys.errors import UnsupportedInputError
from medsys.scoring.comparison import add_intervals
from medsys.scoring.metrics import auc, measure_event
from medsys.storage.files import default_cache_folder, replacing

TIMED = (OURS, "lightgbm", "lightgbm additive")


def ranking_error(fused: Sequence[np.ndarray], truths: Sequence[np.ndarray]) -> float:
    """Return 100 (1 - AUC), averaged over splits and events."""
    pairs = zip(fused, truths, strict=True)
    aucs = [auc(f[:, e], truth[:, e]) for f, truth in pairs for e in range(truth.shape[1])]
    return 100 * (1 - float(np.nanmean(aucs)))


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Each row starts with its name, which has no place in the header."""
    cells = ([f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in r] for r in rows)
    named = {name: dict(zip(header, own, strict=True)) for name, *own in cells}
    print(f"\n{title}\n\n{table(named)}", flush=True)


def accuracy(options: argparse.Namespace) -> None:
    methods = _chosen_methods(options, all_methods())
    errors: dict[str, dict[str, float]] = {name: {} for name in methods}
    verdicts, equal_errors = [], []
    for set_name in options.sets:
        data = load(set_name, options.data, options.cache)
        splits = list(data.splits(options.repeats))
        truths = [data.truth[test] for _, test in splits]
        fused = {}
        for name, method in methods.items():
            folder = options.cache / set_name / name
            try:
                fused[name] = [_fused(method, data, s, folder, options.resume) for s in splits]
            except UnsupportedInputError as error:
                print(f"{set_name}: no {name}: {error}", file=sys.stderr)
                continue
            errors[name][set_name] = ranking_error(fused[name], truths)
            print(f"{set_name}: {name}: {errors[name][set_name]:.3g}", file=sys.stderr)
            if set_name == "sasv":
                rate = measure_event(fused[name][0][:, 0], truths[0][:, 0], None)["eer"]
                equal_errors.append((name, 100 * rate))
        rivals = [name for name in fused if name not in (OURS, ABLATION)]
        if rivals and OURS in fused:
            best = min(rivals, key=lambda name: errors[name][set_name])
            pair = {name: {"mean_auc": 1 - errors[name][set_name] / 100} for name in (OURS, best)}
            groups = [data.groups[test] for _, test in splits]
            verdicts.append([set_name, best, *_verdict(add_intervals(pair, fused, truths, groups))])

    spans = {"all": options.sets, "confirmation": [s for s in options.sets if s in CONFIRMATION]}
    spans = {title: names for title, names in spans.items() if names}
    rows = [
        [name]
        + [own.get(set_name, "-") for set_name in options.sets]
        + [
            gmean([own[s] for s in names]) if own.keys() >= set(names) else "-"
            for names in spans.values()
        ]
        for name, own in errors.items()
    ]
    rows.sort(key=lambda row: np.inf if (mean := row[-len(spans)]) == "-" else mean)
    title = "Ranking error, 100 (1 - AUC); the last columns are geometric means"
    print_table(title, [*options.sets, *spans], rows)
    if verdicts:
        header = ["Best rival", "Our error less theirs", "95% interval", "Verdict"]
        print_table("Against the best rival on each set", header, verdicts)
    if equal_errors:
        rates = sorted(equal_errors, key=lambda row: row[1])
        print_table("SASV, fitted on dev", ["Equal error rate on eval, %"], rates)


def _fused(
    method: Method, data: ScoreSet, split: Sequence[np.ndarray], folder: Path, resume: bool
) -> np.ndarray:
    train, test = split
    path = folder / f"{zlib.crc32(test.tobytes()):08x}.npy"
    if resume and path.exists():
        return np.load(path)
    fused = method(data.scores[train], data.truth[train], data.groups[train])(data.scores[test])
    with replacing(path, durable=False) as draft:
        np.save(draft, fused)
    return fused


def _verdict(summaries: dict) -> list[object]:
    gap = next(own["gap"] for own in summaries.values() if not own["gap"]["is_best"])
    sign = 100 if gap["best"] == OURS else -100
    low, high = sorted(sign * end for end in gap["interval"])
    verdict = "ahead" if high < 0 else "behind" if low > 0 else "within noise"
    return [sign * gap["difference"], f"{low:.2g} to {high:.2g}", verdict]


def robustness(options: argparse.Namespace) -> None:
    """Give the same detectors in other forms, each fitted on the training half alone."""
    forms: dict[str, Callable[[ScoreSet, np.ndarray], np.ndarray]] = {
        "as given": lambda data, train: data.scores,
        "probabilities": lambda data, train: _normalised("platt", data, train),
        "ranks": lambda data, train: _normalised("rank", data, train),
        "five noise detectors": lambda data, train: _with_noise(data.scores),
    }
    for name, method in _chosen_methods(options, [OURS]).items():
        errors = np.empty((len(options.sets), len(forms)))
        for row, set_name in zip(errors, options.sets, strict=True):
            data = load(set_name, options.data, options.cache)
            splits = list(data.splits(options.repeats))
            for column, form in enumerate(forms.values()):
                fused = []
                for train, test in splits:
                    scores = form(data, train)
                    scorer = method(scores[train], data.truth[train], data.groups[train])
                    fused.append(scorer(scores[test]))
                row[column] = ranking_error(fused, [data.truth[test] for _, test in splits])
        aucs = 1 - np.vstack([errors, errors.mean(axis=0)]) / 100
        rows = [
            [set_name, *(f"{value:.4f}" for value in (*row, np.ptp(row[:3]), row[0] - row[3]))]
            for set_name, row in zip([*options.sets, "mean"], aucs, strict=True)
        ]
        header = [*forms, "spread of the first three", "fall with noise"]
        print_table(f"Mean AUC of {name}", header, rows)


def _normalised(normaliser: str, data: ScoreSet, train: np.ndarray) -> np.ndarray:
    events = [
        create("normaliser", normaliser).fit(scores[train], y[train]).transform(scores)
        for scores, y in zip(data.scores.transpose(1, 0, 2), data.truth.T, strict=True)
    ]
    return np.stack(events, axis=1)


def _with_noise(scores: np.ndarray) -> np.ndarray:
    noise = np.random.default_rng(0).normal(size=(*scores.shape[:2], 5))
    return np.concatenate([scores, noise], axis=2)


def timing(options: argparse.Namespace) -> None:
    """Fit one event with 5% positives and six correlated detectors, tuning included."""
    methods = _chosen_methods(options, TIMED)
    for method in methods.values():
        method(*_synthetic(300))  # imports are not timed
    rows = []
    for size in options.rows:
        problem = _synthetic(size)
        runs = 5 if size <= 100_000 else 1
        seconds = [
            min(timeit.repeat(partial(method, *problem), number=1, repeat=runs))
            for method in methods.values()
        ]
        tracemalloc.start()
        all_methods()[OURS](*problem)
        rows.append([f"{size:,}", *seconds, round(tracemalloc.get_traced_memory()[1] / 2**20)])
        tracemalloc.stop()
    print_table("Seconds to fit, one thread", [*methods, f"peak MB of {OURS}"], rows)


def _synthetic(size: int) -> tuple[np.ndarray, np.ndarray, None]:
    rng = np.random.default_rng(0)
    truth = (rng.random((size, 1)) < 0.05).astype(np.int8)
    scores = 0.8 * rng.normal(size=(size, 1, 6)) + 0.6 * rng.normal(size=(size, 1, 1))
    scores += truth[..., None] * np.linspace(1, 2, 6)
    scores[..., ::2] = np.exp(scores[..., ::2])
    return scores, truth, None


def _chosen_methods(options: argparse.Namespace, default: Iterable[str]) -> dict[str, Method]:
    methods = all_methods()
    return {name: methods[name] for name in options.methods or default}


def main(parser: argparse.ArgumentParser) -> None:
    parts = {"accuracy": accuracy, "robustness": robustness, "timing": timing}
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--sets", nargs="+", choices=SETS, default=SETS)
    parser.add_argument("--methods", nargs="+", choices=all_methods(), metavar="NAME")
    parser.add_argument("--repeats", type=int, default=2, help="halvings, each used both ways")
    parser.add_argument("--rows", nargs="+", type=int, default=[2000, 34_000, 1_000_000])
    parser.add_argument("--cache", type=Path, default=default_cache_folder() / "compare-fusion")
    parser.add_argument("--resume", action="store_true", help="reuse an earlier run's fused scores")
    options = parser.parse_args()
    with threadpool_limits(1):
        for part in options.parts:
            parts[part](options)
