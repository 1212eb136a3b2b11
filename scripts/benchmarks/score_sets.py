"""The score sets of the fusion comparison, and their splits."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from sklearn.metrics.pairwise import euclidean_distances
from sklearn.model_selection import StratifiedKFold
from sklearn.preprocessing import scale
from sklearn.svm import SVC

from medsys.data.folds import make_folds
from medsys.storage.files import replacing

DEVELOPMENT = ("hmdb51", "med-small", "protein-fold", "mfeat", "sasv-dev")
CONFIRMATION = ("ccv", "leaves100", "bssr1", "sasv")
SETS = DEVELOPMENT + CONFIRMATION

Split = tuple[np.ndarray, np.ndarray]


@dataclass
class ScoreSet:
    scores: np.ndarray  # (items, events, detectors)
    truth: np.ndarray  # (items, events)
    groups: np.ndarray
    second_groups: np.ndarray | None = None  # a trial compares two people; both stay on one side
    given_split: Split | None = None

    def splits(self, repeats: int) -> Iterator[Split]:
        """Yield grouped, stratified halves, each trained on and tested on once per repeat."""
        if self.given_split:
            yield self.given_split
            return
        for seed in range(repeats):
            half = make_folds(self.truth, self.groups, n_folds=2, seed=seed)
            if self.second_groups is not None:
                half_of_group = np.empty(self.groups.max() + 1, int)
                half_of_group[self.groups] = half
                half = np.where(half_of_group[self.second_groups] == half, half, -1)
            first, second = np.flatnonzero(half == 0), np.flatnonzero(half == 1)
            yield first, second
            yield second, first


def load(name: str, data: Path, cache: Path) -> ScoreSet:
    if name == "sasv":
        dev, test = load("sasv-dev", data, cache), load("sasv-eval", data, cache)
        rows = np.arange(len(dev.truth) + len(test.truth))
        return ScoreSet(
            np.concatenate([dev.scores, test.scores]),
            np.concatenate([dev.truth, test.truth]),
            np.concatenate([dev.groups, test.groups + dev.groups.max() + 1]),
            given_split=(rows[: len(dev.truth)], rows[len(dev.truth) :]),
        )
    views = data / "views" / f"{name}.npz"
    arrays = np.load(_view_scores(views, cache) if views.exists() else data / f"scores/{name}.npz")
    scores, labels = arrays["scores"].astype(float), arrays["labels"]
    if scores.ndim == 2:
        scores, truth = scores[:, None], labels[:, None]
    else:
        truth = labels[:, None] == np.arange(scores.shape[1])
    groups = np.unique(arrays.get("groups", np.arange(len(labels))), return_inverse=True)[1]
    return ScoreSet(scores, truth.astype(np.int8), groups, arrays.get("column_subject"))


def _view_scores(path: Path, cache: Path) -> Path:
    """Cache the out-of-fold margins of one RBF SVM per view and class."""
    cached = cache / path.name
    if not cached.exists():
        arrays = np.load(path)
        labels = np.unique(arrays["labels"], return_inverse=True)[1]
        views = [arrays[f"view{number}"] for number in range(1, len(arrays))]
        scores = np.stack([_margins(view, labels) for view in views], axis=-1)
        with replacing(cached) as draft:
            np.savez(draft, scores=scores, labels=labels)
    return cached


def _margins(view: np.ndarray, labels: np.ndarray) -> np.ndarray:
    distances = euclidean_distances(scale(view.astype(float)), squared=True)
    kernel = np.exp(-2 * distances / distances.mean())
    margins = np.empty((len(labels), labels.max() + 1))
    folds = StratifiedKFold(5 if len(labels) <= 2000 else 3, shuffle=True, random_state=0)
    for train, test in folds.split(view, labels):
        within, across = kernel[np.ix_(train, train)], kernel[np.ix_(test, train)]
        for label in range(margins.shape[1]):
            svm = SVC(kernel="precomputed").fit(within, labels[train] == label)
            margins[test, label] = across[:, svm.support_] @ svm.dual_coef_[0] + svm.intercept_
    return margins
