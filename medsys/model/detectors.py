"""A detector is one or more views and a classifier: the papers' base classifier."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from medsys.config import DetectorConfig
from medsys.data.folds import splits
from medsys.errors import MedsysError
from medsys.extraction.vectors import Vectors
from medsys.extraction.views import View
from medsys.fitting import Fitted, fit_held_out, score_events


@dataclass(frozen=True, eq=False)
class Detector:
    views: list[View]
    widths: list[int]
    fitted: Fitted
    learned: np.ndarray
    """For each event, whether training had items with and without it that these views fit."""

    def score(self, vectors: Vectors) -> np.ndarray:
        """Return scores (rows, events), NaN for a row that has none of the views."""
        scores = np.full((vectors.rows, len(self.learned)), np.nan)
        present, X = self.inputs(vectors)
        if present.any():
            scores[present] = np.where(self.learned, score_events(self.fitted, X), np.nan)
        return scores

    def inputs(self, vectors: Vectors) -> tuple[np.ndarray, np.ndarray]:
        return _join(self.views, self.widths, vectors)

    def to_state(self) -> dict[str, Any]:
        views = [[view.feature, view.encoder, view.fingerprint] for view in self.views]
        return vars(self) | {"views": views}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> "Detector":
        views = [View(feature, encoder) for feature, encoder, _ in state["views"]]
        for view, (*_, fingerprint) in zip(views, state["views"], strict=True):
            if view.fingerprint != fingerprint:
                raise MedsysError(
                    f"it was trained with other weights for {type(view.feature).__name__}; "
                    "restore those weights, or train again"
                )
        return cls(views, state["widths"], state["fitted"], state["learned"])


def fit_detector(
    config: DetectorConfig,
    views: Mapping[str, View],
    vectors: Vectors,
    truth: np.ndarray,
    folds: np.ndarray,
    groups: np.ndarray,
    seed: int,
) -> tuple[Detector, np.ndarray] | None:
    """Return the detector and its out-of-fold scores; None if it can learn no event here."""
    matrices = {name: vectors.get(views[name].key) for name in config.views if name in views}
    widths = {
        name: matrix.shape[1]
        for name, matrix in matrices.items()
        if matrix is not None and _present(matrix).any()
    }
    if not widths:
        return None
    own_views = [views[name] for name in widths]
    present, X = _join(own_views, list(widths.values()), vectors)
    if not (learned := _learnable(truth[present])).any():
        return None
    classifier = config.classifier
    if config.combines:
        kernels = [config.views[name].kernel for name in widths]
        combined = {"combiner": config.combiner, "kernels": kernels, "widths": [*widths.values()]}
        classifier = classifier | {"kernel": {"name": "combined", **combined}}
    own_truth, own_folds = truth[present], folds[present]
    fitted, scores = fit_held_out(
        "classifier", classifier, X, own_truth, own_folds, groups[present], seed
    )
    for train, test in splits(own_folds):
        scores[np.ix_(test, ~_learnable(own_truth[train]))] = np.nan
    held_out = np.full(truth.shape, np.nan)
    held_out[present] = scores
    return Detector(own_views, list(widths.values()), fitted, learned), held_out


def _learnable(truth: np.ndarray) -> np.ndarray:
    return (truth == 1).any(axis=0) & (truth == 0).any(axis=0)


def _present(matrix: np.ndarray) -> np.ndarray:
    return ~np.isnan(matrix[:, 0])


def _join(views: list[View], widths: list[int], vectors: Vectors) -> tuple[np.ndarray, np.ndarray]:
    """Return which rows have any view, and those rows' vectors side by side."""
    blocks = []
    for view, width in zip(views, widths, strict=True):
        block = vectors.get(view.key, np.broadcast_to(np.float32("nan"), (vectors.rows, width)))
        if block.shape[1] != width:
            raise MedsysError(
                f"{type(view.feature).__name__} gives {block.shape[1]} values, and the model was "
                f"trained on {width}"
            )
        blocks.append(block)
    present = np.any([_present(block) for block in blocks], axis=0)
    joined = blocks[0] if len(blocks) == 1 else np.hstack(blocks)
    return present, joined if present.all() else joined[present]
