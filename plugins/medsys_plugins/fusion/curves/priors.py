"""How common each event is, kept apart from what the scores say."""

import numpy as np

from medsys_plugins.fusion.curves.likelihood import Relation

_LEAST_ITEMS = 2000
_IMPOSSIBLE = -100.0  # an offset that takes an unknown label out of the likelihood


def prior_logits(truth: np.ndarray, relation: Relation) -> np.ndarray:
    """Return each event's logit before any score is seen."""
    known = (truth >= 0).sum(axis=0)
    shown, other = ((counts.sum(axis=0) + 0.5) / (known + 1) for counts in _sides(truth, relation))
    return np.log(shown / other)


def training_offsets(scores: np.ndarray, truth: np.ndarray, relation: Relation) -> np.ndarray:
    """Return the prior logits among the items that lack the same detectors.

    These absorb whatever the gaps reveal about the labels, so the curves learn none of it.
    """
    offsets = np.tile(prior_logits(truth, relation), (len(truth), 1))
    sides = _sides(truth, relation)
    gaps = np.isnan(scores)
    for event in np.flatnonzero((gaps & (truth >= 0)[..., None]).any(axis=(0, 2))):
        known = truth[:, event] >= 0
        packed = np.ascontiguousarray(np.packbits(gaps[known, event], axis=1))
        pattern = np.unique(packed.view(f"V{packed.shape[1]}").ravel(), return_inverse=True)[1]
        for sign, side in zip((1, -1), sides, strict=True):
            members = side[known, event]
            expected = np.bincount(pattern) * members.mean()
            doubt = 1 / (expected + 1)  # a large stratum's own count is trusted, even if it is 0
            excess = (np.bincount(pattern, members) + doubt) / (expected + doubt)
            offsets[known, event] += sign * np.log(excess)[pattern]
    return np.where(truth >= 0, offsets, _IMPOSSIBLE)


def balanced_sample(truth: np.ndarray, n_labels: int, rng: np.random.Generator) -> np.ndarray:
    """Return rows that hold about `n_labels` labels, thinning the commonest kinds of item first."""
    most = max(n_labels // truth.shape[1], _LEAST_ITEMS)
    rows = np.flatnonzero((truth >= 0).any(axis=1))
    if len(rows) <= most:
        return rows
    rows = rng.permutation(rows)
    positive = truth[rows] == 1
    rarity = np.where(positive, positive.sum(axis=0), len(rows)).argmin(axis=1)
    kinds = np.where(positive.any(axis=1), rarity + 1, 0)
    order = np.argsort(kinds, kind="stable")
    turn = np.arange(len(rows)) - np.searchsorted(kinds[order], kinds[order])
    return np.sort(rows[order[np.argsort(turn, kind="stable")[:most]]])


def _sides(truth: np.ndarray, relation: Relation) -> tuple[np.ndarray, np.ndarray]:
    """Return the items that show each event, and those that its logit is measured against."""
    if relation == "exactly-one":
        return truth == 1, truth >= 0
    if relation == "at-most-one":
        return truth == 1, (truth == 0) & ~(truth == 1).any(axis=1, keepdims=True)
    return truth == 1, truth == 0
