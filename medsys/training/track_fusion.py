"""Fits the fusion of the detectors' out-of-fold tracks."""

from functools import partial

import numpy as np

from medsys.contracts.truth import UNKNOWN, learnable
from medsys.execution.run import Run
from medsys.fitting.events import TrainingSet
from medsys.fusing.fuser import Fuser
from medsys.model.locator import TrackFusion
from medsys.registry import Spec

_MOST_LABELS, _LEAST_STEPS = 20_000, 2000  # neighbouring steps tell much the same
_BLOCK_STEPS = 2**14


def fit_track_fusion(
    run: Run,
    spec: Spec,
    scores: np.ndarray,
    labels: np.ndarray,
    groups: np.ndarray,
    events: list[str],
    names: list[str],
) -> TrackFusion:
    """Fit to scores (steps, events, 3, detectors) and their labels (steps, events, 3)."""

    def fit(channel: int) -> tuple[Fuser, np.ndarray] | None:
        spoke = ~np.isnan(scores[:, :, channel])
        used = np.flatnonzero(spoke.any(axis=(0, 1)))
        truth = np.where(spoke.any(axis=2), labels[..., channel], UNKNOWN)
        if not learnable(truth).any():
            return None
        rows = _sample(truth, np.random.default_rng(run.seed))
        data = TrainingSet(scores[rows, :, channel][..., used], truth[rows], groups[rows])
        fuser = Fuser.fit(spec, data, events, [names[column] for column in used], run.seed)
        return fuser, _prior_log_odds(truth) - _prior_log_odds(truth[rows])

    fitted = run.compute("Fusing", [partial(fit, channel) for channel in range(3)])
    kept = list(filter(None, fitted if all(fitted) else fitted[:1]))
    return TrackFusion([fuser for fuser, _ in kept], np.array([shift for _, shift in kept]))


def fuse_tracks(fusion: TrackFusion, scores: np.ndarray, names: list[str]) -> np.ndarray:
    blocks = np.split(scores, range(_BLOCK_STEPS, len(scores), _BLOCK_STEPS))
    return np.concatenate([fusion.log_odds(block, names) for block in blocks])


def _sample(truth: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Return rows, of which up to a third show an event. Each event gets an equal part of those."""
    most = max(_MOST_LABELS // truth.shape[1], _LEAST_STEPS)
    shown = truth == 1
    each = most // 3 // truth.shape[1] + 1
    parts = [random.permutation(np.flatnonzero(steps))[:each] for steps in shown.T]
    empty = np.flatnonzero(~shown.any(axis=1) & (truth == 0).any(axis=1))
    return np.unique(np.concatenate([*parts, random.permutation(empty)[: 2 * most // 3]]))


def _prior_log_odds(truth: np.ndarray) -> np.ndarray:
    return np.log(((truth == 1).sum(axis=0) + 0.5) / ((truth == 0).sum(axis=0) + 0.5))
