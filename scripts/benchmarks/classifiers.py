"""Kernels, the choice of C and out-of-fold SVM scores, beside scikit-learn's grid search."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
from sklearn.metrics.pairwise import additive_chi2_kernel, rbf_kernel
from sklearn.model_selection import GridSearchCV, PredefinedSplit, cross_val_predict
from sklearn.multiclass import OneVsRestClassifier
from sklearn.preprocessing import normalize, scale
from sklearn.svm import SVC

from medsys.data.folds import make_folds
from medsys.registry import create

Case = tuple[str, str, Callable[[], object], Callable[[], object]]
PEER = "scikit-learn grid search, precomputed kernel, 4 values of C"


def cases(data: Path, large: bool) -> Iterator[Case]:
    """Yield a name, the peer's name, and a call of ours and of the peer's."""
    with np.load(data / "views" / ("ccv.npz" if large else "mfeat.npz")) as views:
        rows = slice(None, None, 3)
        real = views["view1"][rows], views["labels"][rows, None] == np.unique(views["labels"])
    long = histograms(680, 17, 32_768 if large else 4096, share=1 / 17, strength=0.3)
    short = histograms(2000 if large else 400, 10, 1024, share=0.1, strength=0.3)
    for kernel, (vectors, truth) in {"rbf": real, "ngd": long, "chi2": short}.items():
        folds = make_folds(truth)
        yield (
            f"svm, {kernel}: {len(truth):,} x {vectors.shape[1]:,}, {truth.shape[1]} events",
            PEER,
            partial(_ours, kernel, vectors, truth, folds),
            partial(_grid_search, kernel, vectors, truth, folds),
        )


def histograms(
    items: int, events: int, words: int, share: float = 0.02, strength: float = 0.08
) -> tuple[np.ndarray, np.ndarray]:
    """Return word counts drawn from mixtures of topics, and their truth.

    Each event has `share` of the items and three topics, which also occur faintly elsewhere.
    """
    random = np.random.default_rng(0)
    topics = random.dirichlet(np.full(words, 0.1), 3 * events + 100).astype(np.float32)
    labels = random.choice(events + 1, items, p=[share] * events + [max(0, 1 - share * events)])
    mixtures = np.hstack(
        [random.exponential(0.01, (items, 3 * events)), random.dirichlet(np.full(100, 0.1), items)]
    ).astype(np.float32)
    rows = np.flatnonzero(labels < events)
    own_topics = 3 * labels[rows] + random.integers(3, size=len(rows))
    mixtures[rows, own_topics] += random.exponential(strength, len(rows))
    counts = np.empty((items, words), np.float32)
    for start in range(0, items, 256):
        counts[start : start + 256] = random.poisson(3000 * mixtures[start : start + 256] @ topics)
    return counts, (labels[:, None] == np.arange(events)).astype(np.int8)


def _ours(kernel: str, vectors: np.ndarray, truth: np.ndarray, folds: np.ndarray) -> np.ndarray:
    return create("classifier", "svm", kernel=kernel).fit_held_out(vectors, truth, folds)


def _grid_search(
    kernel: str, vectors: np.ndarray, truth: np.ndarray, folds: np.ndarray
) -> np.ndarray:
    gram = _plain_gram(kernel, vectors)
    search = GridSearchCV(
        OneVsRestClassifier(SVC(kernel="precomputed")),
        {"estimator__C": [0.1, 1, 10, 100]},
        scoring="average_precision",
        cv=PredefinedSplit(folds),
    ).fit(gram, truth)
    return cross_val_predict(
        search.best_estimator_, gram, truth, cv=PredefinedSplit(folds), method="decision_function"
    )


def _plain_gram(kernel: str, vectors: np.ndarray) -> np.ndarray:
    if kernel == "rbf":
        return rbf_kernel(scale(vectors.astype(float)), gamma=0.5 / vectors.shape[1])
    shares = normalize(vectors.astype(float), "l1")
    if kernel == "chi2":
        distances = -additive_chi2_kernel(shares)
        return np.exp(-distances / distances.mean())
    roots = np.sqrt(shares)
    return 1 - 2 / np.pi * np.arccos(np.minimum(roots @ roots.T, 1))
