import logging
from dataclasses import dataclass
from functools import cache
from typing import Self

import numpy as np

from medsys.contracts.parameters import Count, Positive
from medsys.errors import UnsupportedInputError
from medsys.registry import Spec
from medsys_plugins.fusion.normalised import NormalisedFusion
from medsys_plugins.fusion.rank_consensus import consensus

log = logging.getLogger(__name__)

_SOLVER_ERROR = 0.02  # of the largest singular value; smaller ones would vanish with more steps


@dataclass(eq=False, repr=False)
class ConsensusFusion(NormalisedFusion):
    """What RLF and GRLF share: a low-rank consensus on the order of a set of items."""

    fidelity: Positive = 2.0
    max_items: Count = 1000
    normaliser: Spec | None = "platt"

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        self._fit_scale(X, y)
        return self

    def _check_size(self, X: np.ndarray) -> None:
        if len(X) > self.max_items:
            raise UnsupportedInputError(
                f"it compares every pair of items, so it scores at most {self.max_items:,} "
                f"at once (max_items), not {len(X):,}"
            )

    def _rank(self, X: np.ndarray, laplacian: np.ndarray | None) -> np.ndarray:
        if len(scores := self._votable(self._normalise(X))) < 2:
            return np.zeros(len(scores))
        return consensus(_without_ties(scores), self.fidelity, laplacian).mean(axis=1, dtype=float)

    def _votable(self, scores: np.ndarray) -> np.ndarray:
        return np.where(np.isnan(scores).all(axis=1)[:, None], self.scale_["neutral"], scores)


@dataclass(eq=False, repr=False)
class RlfFusion(ConsensusFusion):
    """Robust late fusion: a low-rank consensus of rankings (Ye, Liu, Jhuo and Chang 2012).

    The consensus is found among `references` training items. A new item is compared with them by
    the detectors' majority, and its row of comparisons is projected on the consensus. With
    `transductive`, each batch is ranked as a whole, as in the paper, so a score depends on the
    items scored with it.
    """

    version = 2

    references: Count = 200
    transductive: bool = False
    random_state: int = 0

    @classmethod
    def migrate(cls, version: int, settings: dict, state: dict) -> tuple[dict, dict]:
        """Version 1 kept no training items, so it can only go on ranking batches."""
        _warn_of_batches()
        return settings | {"transductive": True}, state

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        scores, positive = self._fit_scale(X, y)
        if not self.transductive:
            self.references_ = _without_ties(self._votable(scores[self._draw(positive)]))
            _, strengths, basis = np.linalg.svd(consensus(self.references_, self.fidelity))
            basis = basis[strengths > _SOLVER_ERROR * strengths[0]].astype(float)
            self.weights_ = basis.T @ basis.mean(axis=1)  # the mean of a projected row
        return self

    def decision_function(self, X: np.ndarray) -> np.ndarray:
        if self.transductive:
            self._check_size(X)
            return self._rank(X, None)
        scores = self._votable(self._normalise(X))
        fused, margins = np.zeros((2, len(scores)))
        for reference, weight in zip(self.references_, self.weights_, strict=True):
            margin = np.nansum(np.sign(scores - reference), axis=1)
            fused += weight * np.sign(margin)
            margins += margin
        # The margins are worth one reference in all, and part items with the same majorities.
        return fused + margins / (self.references_.size * len(self.references_))

    def _draw(self, positive: np.ndarray) -> np.ndarray:
        """Draw from each class in turn, so that a rare event's scores are not all at the top."""
        generator = np.random.default_rng(self.random_state)
        turns = np.empty(len(positive))
        for members in (positive, ~positive):
            turns[members] = generator.permutation(members.sum())
        return np.argsort(turns, kind="stable")[: self.references]


def _without_ties(scores: np.ndarray) -> np.ndarray:
    """Silence a detector that ties everything, since it would outvote the others."""
    return np.where(np.fmax.reduce(scores) == np.fmin.reduce(scores), np.nan, scores)


@cache
def _warn_of_batches() -> None:
    log.warning(
        "this rlf fusion ranks each batch as a whole, so a score depends on the items scored "
        "with it; train it again to score each item alone"
    )
