"""Finds near-duplicates on both sides of a split, which make a model look better than it is."""

import logging

import numpy as np

from medsys.extraction.vectors import Vectors
from medsys.training.corpus import Corpus

log = logging.getLogger(__name__)

_MOST_COMPARED = 3000
_NEAR = 0.02  # squared distance, as a share of that between two items taken at random


def warn_of_near_duplicates(corpus: Corpus, vectors: Vectors, sides: np.ndarray) -> None:
    """Warn of like-labelled items on different `sides` that are close in every view."""
    rows = np.linspace(0, len(corpus) - 1, min(len(corpus), _MOST_COMPARED)).astype(int)
    distances = np.full((len(rows), len(rows)), np.nan, np.float32)
    for matrix in vectors.values():
        # Roots keep one large value, such as the count of silence, from hiding all the others.
        own = np.sign(matrix[rows]) * np.sqrt(np.abs(matrix[rows]))
        if (present := ~np.isnan(own[:, 0])).sum() > 2:
            own -= own[present].mean(axis=0)
            lengths = np.einsum("ij,ij->i", own, own)
            if (typical := 2 * lengths[present].mean()) > 0:
                squared = lengths[:, None] + lengths - 2 * own @ own.T
                distances = np.fmax(distances, squared / typical)
    labels = np.unique(corpus.truth[rows], axis=0, return_inverse=True)[1].ravel()
    flattering = (sides[rows, None] != sides[rows]) & (labels[:, None] == labels)
    near = np.triu((distances < _NEAR) & flattering)
    if len(pairs := rows[np.argwhere(near)]):
        first, second = (corpus.dataset.items[row] for row in pairs[0])
        log.warning(
            "near-duplicates lie on both sides of a split (%d pairs, such as %s and %s), so "
            "quality may look better than it is; give them one group (see --group-by)",
            len(pairs),
            first,
            second,
        )
