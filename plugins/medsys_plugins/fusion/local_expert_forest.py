from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from medsys.contracts.parameters import Count
from medsys_plugins.fusion.centres import find_centres
from medsys_plugins.fusion.learned import Model, balanced_weights, linear_scores
from medsys_plugins.fusion.least_squares import moments, regress
from medsys_plugins.fusion.mmse import MmseFusion

_FEWEST_PER_CLASS = 5
_SAMPLE_SIZE = 32  # small, so that the trees differ


@dataclass(eq=False, repr=False)
class LocalExpertForestFusion(MmseFusion):
    """Many cuts of the score space, with an MMSE expert on each side (Liu, McCloskey and Liu)."""

    trees: Count = 20

    def _fit_models(
        self, scores: np.ndarray, positive: np.ndarray, settings: Sequence[float]
    ) -> list[Model]:
        generator = np.random.default_rng(self.random_state)
        classes = scores[positive], scores[~positive]
        cuts = np.array([_draw_cut(classes, generator) for _ in range(self.trees)])
        weights = balanced_weights(positive)
        whole = moments(scores, positive, weights)
        shared = [regress(whole, ridge, non_negative=True) for ridge in settings]
        experts = np.tile(shared, (self.trees, 2, 1, 1))
        for tree, cut in enumerate(cuts):
            beyond = linear_scores(scores, cut) > 0
            for side, rows in enumerate((~beyond, beyond)):
                if np.bincount(positive[rows], minlength=2).min() >= _FEWEST_PER_CLASS:
                    sums = moments(scores[rows], positive[rows], weights[rows])
                    experts[tree, side] = [regress(sums, r, non_negative=True) for r in settings]
        return [{"cuts": cuts, "experts": experts[:, :, i]} for i in range(len(settings))]

    def _apply(self, model: Model, scores: np.ndarray) -> np.ndarray:
        sides = np.einsum("ik,tk->it", scores, model["cuts"][:, :-1]) + model["cuts"][:, -1] > 0
        near, far = model["experts"].transpose(1, 0, 2)
        mixed = near.sum(axis=0) + np.einsum("it,tk->ik", sides, far - near)
        return ((mixed[:, :-1] * scores).sum(axis=1) + mixed[:, -1]) / len(near)


def _draw_cut(classes: Sequence[np.ndarray], generator: np.random.Generator) -> np.ndarray:
    """Return the plane between two pairs of clusters, each a positive and a negative one."""
    positives, negatives = (find_centres(c, 2, _SAMPLE_SIZE, generator)[[0, -1]] for c in classes)
    if (positives[1] - positives[0]) @ (negatives[1] - negatives[0]) < 0:
        negatives = negatives[::-1]
    near, far = (positives + negatives) / 2
    return np.append(far - near, (near @ near - far @ far) / 2)
