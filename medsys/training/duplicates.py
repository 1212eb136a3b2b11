"""Finds near-duplicates, and clips of one source, which flatter a model if a split parts them."""

import logging
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from medsys.config import Config
from medsys.data.folds import N_FOLDS
from medsys.data.grouping import join_groups
from medsys.data.name_families import Families, name_families
from medsys.execution.run import Run
from medsys.extraction.distances import Embedding
from medsys.extraction.vectors import Vectors
from medsys.extraction.views import View
from medsys.registry import role
from medsys.training.corpus import Corpus
from medsys.training.encoding import encode

log = logging.getLogger(__name__)

_LENGTH = 256
_BLOCK_PAIRS = 2**22
_NEAR = 0.42  # of the usual distance between two items with the same labels
_FURTHEST_VIEW = 0.6  # the least share of its distance that counts
_TRIALS = 16  # for each item
_ALIKE = 0.65  # how often an item is nearer to a namesake than to a stranger; by chance, 0.5
_CHANCE_SPREAD = 3 / np.sqrt(12)  # so many standard deviations of one uniform rank
_LARGEST_SHARE = 1 / 3  # of a label's items; more alike than that is how the label looks


class _Likeness:
    """Distances between items, averaged over the views that both have."""

    def __init__(self, corpus: Corpus, vectors: Vectors) -> None:
        self.labels = np.unique(corpus.truth, axis=0, return_inverse=True)[1].ravel()
        self._views = []
        for matrix in vectors.values():
            # A single value may be a row number, and cannot tell items apart anyway.
            if matrix.shape[1] > 1 and (present := ~np.isnan(matrix[:, 0])).sum() > 2:
                points = Embedding.fit(matrix, _LENGTH)(matrix)
                points[~present] = np.nan
                classes = (points[present & (self.labels == one)] for one in set(self.labels))
                scatter = sum(len(one) * one.var(axis=0).sum() for one in classes if len(one))
                freedom = present.sum() - len(set(self.labels[present]))
                if freedom and scatter > 0:
                    self._views.append(points / np.float32(np.sqrt(2 * scatter / freedom)))

    def between(self, firsts: np.ndarray, seconds: np.ndarray) -> np.ndarray:
        """Return the distance of each pair; NaN if they share no view."""
        parts = (np.square(points[firsts] - points[seconds]).sum(axis=1) for points in self._views)
        return _combine(parts, firsts.shape)

    def near_duplicates(self) -> Iterator[np.ndarray]:
        """Yield blocks of pairs of rows."""
        count = len(self.labels)
        halves = [np.vecdot(points, points) / 2 for points in self._views]
        for rows in np.array_split(np.arange(count), min(count**2 // _BLOCK_PAIRS + 1, count)):
            end = rows[-1]
            parts = (
                2 * (half[rows, None] + half[:end] - points[rows] @ points[:end].T)
                for points, half in zip(self._views, halves, strict=True)
            )
            near = (_combine(parts, (len(rows), end)) < _NEAR) & (np.arange(end) < rows[:, None])
            yield np.argwhere(near)[:, ::-1] + [0, rows[0]]


def join_related(corpus: Corpus, vectors: Vectors, *, announce: bool = True) -> Corpus:
    """Give one group to near-duplicates, and to files whose names and content show one source.

    Args:
        corpus: Its items that were given a group, or are parts of files, stay as they are.
        vectors: Those of its items.
        announce: Say in one line what was joined.
    """
    if len(rows := _ungrouped(corpus)) < 2:
        return corpus
    free = corpus.select(rows)
    likeness = _Likeness(free, vectors.select(rows, vectors))
    groups = join_groups(free.groups.tolist(), _duplicate_sets(likeness).tolist())
    named = False
    for families in name_families([item.path for item in free.dataset.items]):
        # Once recordings are whole, a wider source is not worth having fewer folds.
        if named and families.family.max() + 1 < N_FOLDS:
            continue
        if (related := _of_one_source(families, groups, likeness)).any():
            sources = np.where(related, families.family, -1 - np.arange(len(rows)))
            groups, named = join_groups(groups.tolist(), sources.tolist()), True
    added = -1 - np.arange(len(corpus))
    added[rows] = groups
    joined = join_groups(corpus.groups.tolist(), added.tolist())
    firsts = np.unique(joined, return_index=True)[1][joined]
    if not len(moved := np.flatnonzero(corpus.groups[firsts] != corpus.groups)):
        return corpus
    if announce:
        log.info(
            "%d files are %s, such as %s and %s, so they stay together in folds as %d groups; "
            "to decide this yourself, give a group.",
            np.isin(joined, joined[moved]).sum(),
            "of one source by their names and content" if named else "near-duplicates",
            corpus.dataset.items[firsts[moved[0]]],
            corpus.dataset.items[moved[0]],
            len(np.unique(joined[moved])),
        )
    return replace(corpus, groups=joined)


def with_related_joined(run: Run, corpus: Corpus, config: Config) -> Corpus:
    """Return a corpus with its related items joined, before any encoder has been fitted."""
    if len(_ungrouped(corpus)) < 2:
        return corpus
    views = {name: View.of(one, run.seed) for name, one in config.views.items()}
    # The vectors of these stay in the cache, for the folds.
    chosen = {
        name: config.views[name]
        for name, view in views.items()
        if not view.learns and any(map(view.fits, corpus.sources))
    }
    chosen = chosen or {
        name: replace(one, encoder=role("encoder")) for name, one in config.views.items()
    }
    return join_related(corpus, encode(run, corpus, [(chosen, np.arange(len(corpus)))]).vectors)


def warn_of_near_duplicates(corpus: Corpus, vectors: Vectors, sides: np.ndarray) -> None:
    """Warn of like-labelled near-duplicates that the user has put on different `sides`."""
    likeness = _Likeness(corpus, vectors)
    sets = _duplicate_sets(likeness) * (likeness.labels.max() + 1) + likeness.labels
    _, firsts, numbers = np.unique(sets, return_index=True, return_inverse=True)
    if len(parted := np.flatnonzero(sides != sides[firsts[numbers]])):
        log.warning(
            "near-duplicates lie on both sides of a split (%d pairs, such as %s and %s), so "
            "quality may look better than it is; give them one group (see --group-by)",
            len(parted),
            corpus.dataset.items[firsts[numbers[parted[0]]]],
            corpus.dataset.items[parted[0]],
        )


def _ungrouped(corpus: Corpus) -> np.ndarray:
    return np.flatnonzero((corpus.dataset.column("group") == "") & ~corpus.timed)


def _duplicate_sets(likeness: _Likeness) -> np.ndarray:
    """Number the items so that near-duplicates share a number."""
    count = len(likeness.labels)
    sets = alone = np.arange(count)
    for pairs in likeness.near_duplicates():
        links = coo_array((np.ones(len(pairs)), tuple(sets[pairs].T)), (count, count))
        sets = connected_components(links)[1][sets]
    return np.where(_fills_a_label(sets, likeness.labels), count + alone, sets)


def _fills_a_label(sets: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Say which items' sets hold too many of one label's items to be anything but that label."""
    cells, counts = np.unique(np.c_[sets, labels], axis=0, return_counts=True)
    totals = np.bincount(labels)[cells[:, 1]]
    return np.isin(sets, cells[(counts > 1) & (counts > _LARGEST_SHARE * totals), 0])


def _of_one_source(families: Families, groups: np.ndarray, likeness: _Likeness) -> np.ndarray:
    """Say which items are in a family whose members are more alike than their labels explain."""
    family, series = families
    eligible = (series > 0) | ~_fills_a_label(family, likeness.labels)
    rows = np.flatnonzero(eligible & (np.bincount(family)[family] > 1))
    peers = series * (likeness.labels.max() + 1) + likeness.labels
    wins, trials = np.zeros((2, len(family)))
    random = np.random.default_rng(0)
    for _ in range(_TRIALS):
        namesakes = _draw_alike(family, rows, random)
        strangers = _draw_alike(peers, namesakes, random)
        gaps = likeness.between(rows, strangers) - likeness.between(rows, namesakes)
        fair = (groups[namesakes] != groups[rows]) & (family[strangers] != family[rows])
        trials[rows] += fair & ~np.isnan(gaps)
        wins[rows] += fair & (gaps > 0)

    def win_rates(sets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return that of each item's set, and how far chance alone could move it."""
        # Two namesakes share their one distance.
        count = np.bincount(sets, (trials > 0) * (1 - 1 / np.bincount(family)[family]))
        rates = np.bincount(sets, wins) / np.maximum(np.bincount(sets, trials), 1)
        return rates[sets], _CHANCE_SPREAD / np.sqrt(np.maximum(count, 1e-9))[sets]

    (alone, alone_doubt), (pooled, doubt) = win_rates(family), win_rates(series)
    proven = alone >= np.maximum(_ALIKE, 0.5 + alone_doubt)
    like_the_rest = (pooled >= np.maximum(_ALIKE, 0.5 + doubt)) & (
        (series > 0) | (alone + alone_doubt / 2 >= _ALIKE)
    )
    return np.isin(np.arange(len(family)), rows) & (proven | like_the_rest)


def _draw_alike(keys: np.ndarray, rows: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Return for each row a random one with the same key, which may be itself."""
    order = np.argsort(keys, kind="stable")
    low, high = (np.searchsorted(keys[order], keys[rows], side) for side in ("left", "right"))
    return order[random.integers(low, high)]


def _combine(parts: Iterator[np.ndarray], shape: tuple[int, ...]) -> np.ndarray:
    """Return one distance from each view's squared one. Two silent tracks make no likeness."""
    total, count, largest = np.zeros((3, *shape), np.float32)
    for part in parts:
        distances, known = np.sqrt(np.abs(part)), ~np.isnan(part)
        np.add(total, distances, out=total, where=known)
        np.fmax(largest, distances, out=largest)
        count += known
    return np.maximum(total / np.where(count, count, np.nan), _FURTHEST_VIEW * largest)
