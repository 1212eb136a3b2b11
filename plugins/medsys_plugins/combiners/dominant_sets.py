"""Kernel weights from how well each kernel's clusters agree with the labels."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from medsys.contracts.kernels import Combiner, GramSource
from medsys.contracts.parameters import NonNegative
from medsys.contracts.truth import UNKNOWN
from medsys_plugins.combiners.clustering import peel_off

_TOLERANCE = 1e-2  # who belongs to a cluster settles long before the shares do


@dataclass
class DominantSetsCombiner(Combiner):
    """Weighs each kernel by how well its dominant sets agree with the labels (a reconstruction).

    The idea is from Hou and Pelillo, "A Simple Feature Combination Method Based on Dominant
    Sets" (2013). Their formula was not available, so this one is ours: the correlation between
    the labels of an item and of the others in its cluster, raised to `power`. It is near 0 for
    clusters of any size that ignore the labels. No classifier is trained.
    """

    power: NonNegative = 1.0

    def weigh(self, grams: Sequence[GramSource], truth: np.ndarray) -> np.ndarray:
        merits = np.array([max(0, _merit(*gram(), truth)) for gram in grams])
        # One item's worth of credit each: few examples say little, and give nearly the average.
        return (merits + 1 / len(truth)) ** self.power


def _merit(gram: np.ndarray, rows: np.ndarray, truth: np.ndarray) -> float:
    return agreement(clusters_of(gram), truth[rows])


def clusters_of(gram: np.ndarray) -> np.ndarray:
    """Label the dominant sets of a kernel matrix, which is overwritten.

    Similarity is a constant less the squared distance in feature space. With a constant diagonal
    that is the kernel itself, shifted; otherwise it stops long vectors from attracting all others.
    """
    halves = gram.diagonal() / 2
    gram -= halves
    gram -= halves[:, None]
    gram -= gram.min()
    return peel_off(gram, "infection", "vertex", _TOLERANCE)[0]


def agreement(clusters: np.ndarray, truth: np.ndarray) -> float:
    """Return the covariance of labels within clusters as a share of their variance.

    Where each item has one label, this is Cohen's kappa between an item and a cluster mate.
    """
    known = truth != UNKNOWN
    priors = (truth == 1).sum(axis=0) / np.maximum(known.sum(axis=0), 1)
    deviations = np.where(known, truth - priors, 0)
    order = np.argsort(clusters, kind="stable")
    starts = np.flatnonzero(np.diff(clusters[order], prepend=-1))
    sums, squares, sizes = (
        np.add.reduceat(values[order], starts) for values in (deviations, deviations**2, 1 * known)
    )
    covariance = ((sums**2 - squares) / np.maximum(sizes - 1, 1)).sum()
    return float(covariance / (squares.sum() or 1))
