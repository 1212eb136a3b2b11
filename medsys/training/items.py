"""Items by which a model of whole recordings is also measured, as a classifier would be."""

import numpy as np

from medsys.contracts.truth import UNKNOWN
from medsys.scoring.matching import overlapping
from medsys.training.corpus import LONG, Corpus, tile

_MOST_BACKGROUND = 1500
_PIECE_S = 1.0  # where no event tells a length


def with_background(corpus: Corpus) -> Corpus:
    """Return the labelled items, and pieces as long as an event of the time that shows none."""
    lengths_s, shown = corpus.lengths_s, (corpus.truth == 1).any(axis=1)
    usual_s = float(np.median(lengths_s[shown])) if shown.any() else _PIECE_S
    usual_s = usual_s or _PIECE_S
    long_empty = (corpus.truth == 0).all(axis=1) & (lengths_s > LONG * usual_s)
    items_s = np.array([interval for _, interval in corpus.excerpts])
    ends_s = [source.declared_s or 0 for source in corpus.sources]
    territories_s = np.minimum(corpus.territories_s, np.array(ends_s)[:, None])
    sparseness = max(np.diff(territories_s).sum() / usual_s / _MOST_BACKGROUND, 1)
    rows, pieces_s = tile(
        territories_s + sparseness * usual_s * np.array([0, 0.5]), sparseness * usual_s
    )
    pieces_s[:, 1] = pieces_s[:, 0] + usual_s
    # Files are laid far apart, so that one search finds every piece that touches an item.
    contents = np.unique([source.digest for source in corpus.sources], return_inverse=True)[1]
    apart_s = (contents * (max(ends_s) + 1))[:, None]
    taken_s = (np.minimum(items_s, max(ends_s)) + apart_s)[~long_empty]
    free = pieces_s[:, 1] <= territories_s[rows, 1]
    free[overlapping(pieces_s + apart_s[rows], taken_s)[0]] = False
    truth = np.zeros((free.sum(), corpus.truth.shape[1]), np.int8)
    return corpus.select(~long_empty) + corpus.parts(rows[free], pieces_s[free].round(6), truth)


def bundles_of_equal_length(truth: np.ndarray, lengths_s: np.ndarray) -> list[np.ndarray]:
    """Bundle short items of the same labels until each bundle is as long as the longest class's.

    A longer file has a higher best score by chance alone, which would pass for skill.
    """
    classes = np.unique(truth, axis=0, return_inverse=True)[1].ravel()
    members = [np.flatnonzero(classes == number) for number in range(classes.max() + 1)]
    longest_s = max(
        np.median(lengths_s[rows]) for rows in members if (truth[rows] != UNKNOWN).any()
    )
    bundles = []
    for rows in members:
        count = round(lengths_s[rows].sum() / longest_s) if longest_s else len(rows)
        bundles += np.array_split(rows, np.clip(count, 1, len(rows)))
    return bundles
