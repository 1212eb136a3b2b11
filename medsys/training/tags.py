"""Finds where an event is in long files that are labelled only as a whole.

This is multiple-instance learning: a tagged file has the event somewhere, and any other nowhere.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.ndimage import uniform_filter1d

from medsys.config import Config
from medsys.contracts.tracks import ACTIVITY, runs
from medsys.data.folds import N_FOLDS, make_folds
from medsys.execution.run import Run
from medsys.extraction.steps import round_step_s
from medsys.scoring.measures import Quality
from medsys.scoring.metrics import placements, summarise
from medsys.training.corpus import LONG, LONGEST_TRIMMED_S, Corpus
from medsys.training.frames import fit_frame_detectors, learns_from_tags
from medsys.training.items import bundles_of_equal_length
from medsys.training.quality import beats_chance
from medsys.training.recordings import read_recordings

_STEPS_IN_A_SECOND_OF_FILE = 60  # a longer file gets more steps, and longer ones, by equal factors
_SMOOTHING_STEPS = 3
_NO_SCORE = -30.0
_LEAST_SKILL = 0.8  # of the best detector's gain over guessing, which earns a detector a say


@dataclass(frozen=True)
class TagFit:
    corpus: Corpus
    """The tags have given way to the intervals that were found."""
    tags: np.ndarray
    quality: Quality | None
    """Of telling the tagged files from as much untagged time, out of fold."""
    why_useless: str


def find_tags(corpus: Corpus) -> np.ndarray:
    """Return the labels (items, events) that say only that the event is somewhere in a file."""
    lengths_s, timed = corpus.lengths_s, corpus.timed
    tags = np.zeros(corpus.truth.shape, bool)
    for event, shown in enumerate((corpus.truth == 1).T):
        if (shown & timed).any():
            tags[:, event] = shown & ~timed & (lengths_s > LONG * lengths_s[shown & timed].max())
        elif shown.any() and np.median(lengths_s[shown]) > LONGEST_TRIMMED_S:
            tags[:, event] = shown
    return tags


def only_tagged(corpus: Corpus, tags: np.ndarray) -> np.ndarray:
    """Say which events have no label but tags."""
    return ~((corpus.truth == 1) & ~tags).any(axis=0)


def locate_tags(run: Run, config: Config, corpus: Corpus, tags: np.ndarray) -> TagFit | None:
    """Give times to the events that have only tags; None if no detector here learns from tags."""
    events = np.flatnonzero(only_tagged(corpus, tags))
    usual_s = np.median(corpus.lengths_s[tags[:, events].any(axis=1)])
    step_s = round_step_s(np.sqrt(usual_s) / _STEPS_IN_A_SECOND_OF_FILE)
    features, layout = read_recordings(run, config, learns_from_tags(config), corpus, tags, step_s)
    folds = make_folds(corpus.truth, corpus.groups, N_FOLDS, run.seed)
    fitted = fit_frame_detectors(run, config, features, layout, folds, with_tags=True)
    if not fitted:
        return None
    item_steps = list(map(layout.steps_of, layout.intervals_s))
    bundles = bundles_of_equal_length(corpus.truth, corpus.lengths_s)
    truth = corpus.truth[[rows[0] for rows in bundles]][:, events]

    def best_scores(track: np.ndarray) -> np.ndarray:
        by_item = np.array([track[steps].max(axis=0, initial=-np.inf) for steps in item_steps])
        return np.array([by_item[rows].max(axis=0) for rows in bundles])

    tracks = np.stack([_smoothed(scores[:, events, ACTIVITY]) for _, scores in fitted.values()])
    track = _agreed(tracks, np.array([_aucs(best_scores(one), truth) for one in tracks]))

    rows, intervals_s, shown = [], [], []
    for row, column in np.argwhere(tags[:, events]):
        if len(scores := track[item_steps[row], column]) and scores.max() > _NO_SCORE:
            # A tag promises an occurrence, so the likeliest place counts even if it is unlikely.
            found_s = runs(scores > min(0, scores.max() - 1)) * layout.step_s
            rows += [row] * len(found_s)
            intervals_s += found_s.round(6).tolist()
            shown += [events[column]] * len(found_s)
    located = np.zeros(tags.shape, bool)
    located[:, events] = tags[:, events]
    untagged = replace(corpus.dataset, truth=np.where(located, np.int8(0), corpus.truth))
    labels = np.eye(tags.shape[1], dtype=np.int8)[shown]
    found = corpus.parts(np.array(rows, int), np.reshape(intervals_s, (-1, 2)), labels)
    left = np.r_[tags & ~located, np.zeros(labels.shape, bool)]
    judged = np.array([len(set(folds[tags[:, event]])) > 1 for event in events])
    names = [corpus.dataset.events[event] for event in events[judged]]
    scores, truth = best_scores(track)[:, judged], truth[:, judged]
    quality = summarise(scores, truth, names) if names else None
    return TagFit(
        replace(corpus, dataset=untagged) + found, left, quality, _why_useless(scores, truth)
    )


def _smoothed(scores: np.ndarray) -> np.ndarray:
    smooth = uniform_filter1d(np.nan_to_num(scores), _SMOOTHING_STEPS, axis=0)
    return np.where(np.isnan(scores), _NO_SCORE, smooth)


def _agreed(tracks: np.ndarray, aucs: np.ndarray) -> np.ndarray:
    """Return the lowest score of the skilled detectors, from (detectors, steps, events).

    Each alone also takes some of the event's surroundings for it, but each a different part.
    """
    gains = np.maximum(np.nan_to_num(aucs - 0.5), 0)
    heard = (gains >= _LEAST_SKILL * gains.max(axis=0))[:, None] & (tracks > _NO_SCORE)
    return np.where(heard.any(axis=0), tracks.min(axis=0, where=heard, initial=np.inf), _NO_SCORE)


def _aucs(scores: np.ndarray, truth: np.ndarray) -> np.ndarray:
    return np.array(
        [
            placements(column[y == 1], column[y == 0]).mean() if {0, 1} <= set(y) else np.nan
            for column, y in zip(scores.T, truth.T, strict=True)
        ]
    )


def _why_useless(scores: np.ndarray, truth: np.ndarray) -> str:
    """Say why the tagged files score no better than a constant would; nothing if they do."""
    aucs = _aucs(scores, truth)
    if not (known := ~np.isnan(aucs)).any():
        return ""
    for auc, y in zip(aucs[known], truth.T[known], strict=True):
        # The two classes' sizes make this many independent ranks.
        count = max(1, round(1 / (1 / (y == 1).sum() + 1 / (y == 0).sum())))
        if auc == 1 or beats_chance(np.full(count, auc), len(aucs)):
            return ""
    return (
        "held-out files score no higher with a tag than as much time without one "
        f"(AUC {aucs[known].max():.2f}, where guessing gives 0.5)"
    )
