"""Compare the kernel combiners on data sets of several precomputed views.

`accuracy` prints test accuracy, also with as many noise views added as there are real ones.
`memory` prints the peak while weighting, and `time` the time to find the weights, beside
MKLpy's EasyMKL if it is installed. The functions take any views, kernels and labels.
"""

import argparse
import time
import tracemalloc
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from benchmarks.measuring import table
from sklearn.model_selection import StratifiedShuffleSplit

from medsys.contracts.kernels import Kernel
from medsys.registry import Spec, create

COMBINERS = ("average", "kernel-product", "cross-validated", "mkl", "dominant-sets")
NOISY_COMBINERS = ("average", "cross-validated", "dominant-sets")
TRAINING_ITEMS = 1000  # at most, and at most half of a set

Split = tuple[np.ndarray, np.ndarray]
Views = Sequence[np.ndarray]


def accuracies(
    views: Views, kernels: Sequence[Spec], labels: np.ndarray, splits: Sequence[Split]
) -> dict[str, np.ndarray]:
    """Return each method's test accuracy per split, with an SVM whose C is chosen in training.

    The best single kernel is the one with the best mean test accuracy, which flatters it.
    """

    def run(vectors: np.ndarray, kernel: Spec) -> np.ndarray:
        return np.array([_accuracy(vectors, kernel, labels, *split) for split in splits])

    results = {"best single": max(map(run, views, kernels), key=np.mean)}
    for name in COMBINERS:
        results[name] = run(np.hstack(views), _combined(views, kernels, name))
    noisy = [*views, *noise_views(views)]
    for name in NOISY_COMBINERS:
        results[f"{name} + noise"] = run(np.hstack(noisy), _combined(noisy, [*kernels] * 2, name))
    return results


def noise_views(views: Views) -> list[np.ndarray]:
    """Shuffle each view's items, which keeps all its structure and none of its meaning."""
    random = np.random.default_rng(0)
    return [random.permutation(view) for view in views]


def peak_megabytes(views: Views, kernels: Sequence[Spec], labels: np.ndarray) -> dict[str, float]:
    """Return the peak memory of weighting by dominant sets, as the views are repeated."""
    peaks = {}
    for copies in (1, 2, 4):
        weigh = partial(
            create("combiner", "dominant-sets").weigh,
            _sources(views, kernels) * copies,
            _truth(labels),
        )
        weigh()  # loads the compiled code
        tracemalloc.start()
        weigh()
        peaks[f"{copies} x kernels"] = tracemalloc.get_traced_memory()[1] / 1e6
        tracemalloc.stop()
    return peaks


def weighting_seconds(
    views: Views, kernels: Sequence[Spec], labels: np.ndarray
) -> dict[str, float]:
    """Return the best of three times to find the weights, from kernel matrices at hand."""
    grams = [source() for source in _sources(views, kernels)]
    sources = [lambda gram=gram, rows=rows: (gram.copy(), rows) for gram, rows in grams]
    jobs: dict[str, Callable[[], object]] = {
        name: partial(create("combiner", name).weigh, sources, _truth(labels))
        for name in ("dominant-sets", "cross-validated", "mkl")
    }
    seconds = {name: min(_seconds(job) for _ in range(3)) for name, job in jobs.items()}
    if find_spec("MKLpy"):
        import torch
        from MKLpy.algorithms import EasyMKL

        matrices = [torch.from_numpy(gram) for gram, _ in grams]
        # One event against the rest, without the SVM that EasyMKL would go on to train.
        seconds["EasyMKL"] = sum(
            _seconds(partial(EasyMKL().combine_kernels, matrices, torch.from_numpy(2 * y - 1)))
            for y in _truth(labels).T
        )
    return seconds


def _truth(labels: np.ndarray) -> np.ndarray:
    return (labels[:, None] == np.unique(labels)).astype(int)


def _combined(views: Views, kernels: Sequence[Spec], combiner: str) -> Spec:
    widths = [view.shape[1] for view in views]
    return {"name": "combined", "combiner": combiner, "kernels": list(kernels), "widths": widths}


def _accuracy(
    vectors: np.ndarray, kernel: Spec, labels: np.ndarray, train: np.ndarray, test: np.ndarray
) -> float:
    truth = _truth(labels)
    svm = create("classifier", "svm", kernel=kernel).fit(vectors[train], truth[train])
    guesses = svm.decision_function(vectors[test]).argmax(axis=1)
    return float(truth[test, guesses].mean())


def _sources(views: Views, kernels: Sequence[Spec]) -> list[Callable[[], Split]]:
    def gram(kernel: Kernel, view: np.ndarray) -> Split:
        matrix = kernel(view, view)
        matrix /= matrix.diagonal().mean() - matrix.mean()
        return matrix, np.arange(len(view))

    pairs = zip(kernels, views, strict=True)
    return [partial(gram, create("kernel", spec).fit(view), view) for spec, view in pairs]


def _seconds(job: Callable[[], object]) -> float:
    started = time.perf_counter()
    job()
    return time.perf_counter() - started


def _data_sets(data: Path, names: Sequence[str]) -> Iterator[tuple[str, Views, np.ndarray]]:
    for name in names or sorted(path.stem for path in (data / "views").glob("*.npz")):
        with np.load(data / "views" / f"{name}.npz") as file:
            yield name, [file[f"view{number}"] for number in range(1, len(file))], file["labels"]


def main(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("measure", choices=["accuracy", "memory", "time"])
    parser.add_argument("sets", nargs="*", help="default: all in DATA/views")
    parser.add_argument("--splits", type=int, default=5)
    options = parser.parse_args()
    rows: dict[str, dict[str, str]] = {}
    for name, views, labels in _data_sets(options.data, options.sets):
        kernels = ["rbf"] * len(views)
        size = min(TRAINING_ITEMS, len(labels) // 2)
        splitter = StratifiedShuffleSplit(options.splits, train_size=size, random_state=0)
        splits = list(splitter.split(labels, labels))
        if options.measure == "accuracy":
            results = accuracies(views, kernels, labels, splits).items()
            cells = {row: f"{100 * a.mean():.1f} ± {100 * a.std():.1f}" for row, a in results}
        else:
            train = splits[0][0]
            measure, unit = {
                "memory": (peak_megabytes, "MB"),
                "time": (weighting_seconds, "s"),
            }[options.measure]
            figures = measure([view[train] for view in views], kernels, labels[train])
            cells = {row: f"{figure:.3g} {unit}" for row, figure in figures.items()}
        for row, cell in cells.items():
            rows.setdefault(row, {})[name] = cell
    print(table(rows))
