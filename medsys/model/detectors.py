"""The two kinds of fitted detector: of whole windows, and of each step."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from medsys.config import DetectorConfig
from medsys.contracts.features import TextFeature
from medsys.contracts.frame_detectors import FrameDetector
from medsys.contracts.truth import learnable
from medsys.data.keys import find_names
from medsys.errors import MedsysError, UsageError, unknown_name
from medsys.extraction.plan import Grid
from medsys.extraction.vectors import Vectors
from medsys.extraction.views import View
from medsys.fitting.events import Fitted, TrainingSet, fit_held_out, score_events
from medsys.model.descriptions import Descriptions
from medsys.registry import role
from medsys.storage.archive import using


@dataclass(frozen=True, eq=False)
class WindowDetector:
    """One or more views and a classifier: the papers' base classifier."""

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


@dataclass(frozen=True, eq=False)
class FrameEnsemble:
    """A frame detector's copies, one from each fold, whose scores are averaged."""

    view: View
    """Its encoder serves only to export or index the feature."""
    width: int
    step_s: float
    members: list[FrameDetector]
    learned: np.ndarray
    """(members, events): whether a member's training had steps with and without the event."""

    @property
    def views(self) -> list[View]:
        return [self.view]

    @property
    def widths(self) -> list[int]:
        return [self.width]

    @property
    def grid(self) -> Grid:
        return Grid(self.view.feature_key, self.step_s)

    @property
    def context_steps(self) -> int:
        return max(member.context_steps for member in self.members)

    @using("a frame detector")
    def score(self, descriptors: np.ndarray) -> np.ndarray:
        """Return scores (steps, events, 3); NaN for an event that no member has learned."""
        counts = self.learned.sum(axis=0)
        shares = (self.learned / np.where(counts, counts, np.nan)).astype(np.float32)
        scores = np.zeros((len(descriptors), len(counts), 3), np.float32)
        for member, share in zip(self.members, shares, strict=True):
            scores += share[:, None] * member.decision_function(descriptors)
        return scores


Detector = WindowDetector | FrameEnsemble


def hears(detector: Detector) -> bool:
    """Say whether a detector goes by sound alone."""
    return all(view.hears for view in detector.views)


def fit_detector(
    config: DetectorConfig,
    views: Mapping[str, View],
    vectors: Vectors,
    truth: np.ndarray,
    folds: np.ndarray,
    groups: np.ndarray,
    seed: int,
    events: Sequence[str] = (),
) -> tuple[WindowDetector, np.ndarray] | None:
    """Return the detector and its out-of-fold scores; None if it can learn no event here."""
    matrices = {name: vectors.get(views[name].key) for name in config.views if name in views}
    widths = {
        name: matrix.shape[1]
        for name, matrix in matrices.items()
        if matrix is not None and _present(matrix).any()
    }
    if not widths:
        return None
    used = [views[name] for name in widths]
    present, X = _join(used, list(widths.values()), vectors)
    if config.descriptions:
        detector = described_detector(used[0], config.descriptions, events)
        return detector, detector.score(vectors)  # it has seen no label, so all are held out
    if not (learned := learnable(truth[present])).any():
        return None
    classifier = config.classifier
    if config.combines:
        kernels = [config.views[name].kernel for name in widths]
        combined = {"combiner": config.combiner, "kernels": kernels, "widths": [*widths.values()]}
        classifier = classifier | {"kernel": role("combined kernel") | combined}
    data = TrainingSet(X, truth[present], groups[present])
    fitted, scores = fit_held_out("classifier", classifier, data, folds[present], seed)
    held_out = np.full(truth.shape, np.nan)
    held_out[present] = scores
    return WindowDetector(used, list(widths.values()), fitted, learned), held_out


def described_detector(
    view: View, descriptions: Mapping[str, Sequence[str]], events: Sequence[str]
) -> WindowDetector:
    """Return the detector that knows some of the `events` by their `descriptions` alone."""
    assert isinstance(view.feature, TextFeature)
    texts: list[list[str]] = [[] for _ in events]
    for name, place in zip(descriptions, find_names(list(descriptions), events), strict=True):
        if place < 0:
            raise UsageError(
                f"{unknown_name('event', name, events)}. With data, a described event needs "
                "examples too"
            )
        texts[place] += descriptions[name]
    fitted = Descriptions.of(view.feature, texts)
    return WindowDetector([view], [view.feature.length], fitted, fitted.described)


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
