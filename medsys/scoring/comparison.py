"""Bootstrap intervals that tell a win from noise.

A round is one fold or split, with its test scores and truth (items, events). Whole groups are
resampled, the same way for every method, and a group met in several rounds is drawn as one.

AUC is a mean of placements: for a positive, the share of negatives that it beats, and the reverse
for a negative (DeLong et al. 1988). Resampling those needs no sort per draw, and still sees the
spread between positives when each fold has only one.
"""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from scipy.sparse import coo_array

from medsys.scoring.measures import Quality
from medsys.scoring.metrics import Sweep, missing_last, placements

Rounds = Sequence[np.ndarray]
RoundGroups = Sequence[np.ndarray | None] | None

DRAWS = 1000
_MOST_UNITS = 1000  # more groups than this are bundled at random, which keeps their variance
_FEWEST_UNITS = 5
_MOST_PRECISION_STEPS = 500


def add_intervals(
    summaries: Mapping[str, Quality],
    scores: Mapping[str, Rounds],
    truths: Rounds,
    groups: RoundGroups = None,
    seed: int = 0,
) -> dict[str, Quality]:
    """Return the summaries, each with a `mean_auc_interval` and its `gap` to the best of them.

    A gap holds `best` (a name), `is_best`, the `difference` in mean AUC and its 95% `interval`.
    An interval is None when there are too few groups to resample.
    """
    means = {name: s["mean_auc"] for name, s in summaries.items() if s["mean_auc"] is not None}
    result = dict(summaries)
    if not means:
        return result
    bootstrap = _Bootstrap(truths, groups, seed)
    shifts = {name: bootstrap.auc_shifts(scores[name]).mean(axis=1) for name in means}
    best = max(means, key=means.__getitem__)
    for name, mean in means.items():
        difference = mean - means[best]
        result[name] = summaries[name] | {
            "mean_auc_interval": bootstrap.interval(mean + shifts[name]),
            "gap": {
                "best": best,
                "is_best": name == best,
                "difference": difference,
                "interval": bootstrap.interval(difference + shifts[name] - shifts[best], low=-1),
            },
        }
    return result


def add_event_intervals(
    summary: Quality, scores: Rounds, truths: Rounds, groups: RoundGroups = None, seed: int = 0
) -> Quality:
    """Return the summary with a 95% `auc_interval` and `ap_interval` (or None) for each event."""
    bootstrap = _Bootstrap(truths, groups, seed)
    per_event = [
        measures | {"auc_interval": None, "ap_interval": None}
        for measures in summary["events"].values()
    ]
    for event, shifts in zip(bootstrap.events, bootstrap.auc_shifts(scores).T, strict=True):
        measures, ap_shifts = per_event[event], bootstrap.ap_shifts(scores, event)
        measures["auc_interval"] = bootstrap.interval(shifts + (measures["auc"] or 0))
        measures["ap_interval"] = bootstrap.interval(ap_shifts + (measures["ap"] or 0))
    return summary | {"events": dict(zip(summary["events"], per_event, strict=True))}


class _Bootstrap:
    def __init__(self, truths: Rounds, groups: RoundGroups, seed: int) -> None:
        random = np.random.default_rng(seed)
        sizes = [len(truth) for truth in truths]
        given = [one for one in groups or [] if one is not None]
        names = np.concatenate(given) if len(given) == len(truths) else np.arange(sum(sizes))
        distinct, members = np.unique(names, return_inverse=True)
        self.size = min(len(distinct), _MOST_UNITS)
        bundles = random.permutation(len(distinct)) % self.size
        self.units = np.split(bundles[members], np.cumsum(sizes)[:-1])
        self.draws = random.multinomial(self.size, [1 / self.size] * self.size, DRAWS).astype("f4")
        self.truths = truths
        self.measurable = np.array([(t == 1).any(axis=0) & (t == 0).any(axis=0) for t in truths])
        self.events = np.flatnonzero(self.measurable.any(axis=0)).tolist()

    def interval(self, values: np.ndarray, low: float = 0) -> list[float] | None:
        if self.size < _FEWEST_UNITS:
            return None
        return np.clip(np.quantile(values, [0.025, 0.975]), low, 1).tolist()

    def auc_shifts(self, scores: Rounds) -> np.ndarray:
        """Return how far each draw moves the AUC of each measurable event (draws, events)."""
        sums, weights = np.zeros((2, 2, len(self.events), self.size))
        for place, event in enumerate(self.events):
            for column, y, units in self._rounds(scores, event):
                for side, (label, sign) in enumerate([(1, 1), (0, -1)]):
                    shares = placements(sign * column[y == label], sign * column[y == 1 - label])
                    members = units[y == label]
                    sums[side, place] += np.bincount(members, shares, self.size) / len(members)
                    weights[side, place] += np.bincount(members, None, self.size) / len(members)
        sums -= weights * sums.sum(axis=2, keepdims=True) / weights.sum(axis=2, keepdims=True)
        drawn_sums, drawn_weights = (part.astype("f4") @ self.draws.T for part in (sums, weights))
        return _ratio(drawn_sums, drawn_weights).sum(axis=0, dtype=float).T

    def ap_shifts(self, scores: Rounds, event: int) -> np.ndarray:
        """Return how far each draw moves an event's average precision."""
        draws = np.vstack([np.ones(self.size, "f4"), self.draws]).T  # the first is the data itself
        sums, weights = np.zeros((2, DRAWS + 1))
        for column, y, units in self._rounds(scores, event):
            sweep = Sweep.of(column, y)
            steps = sweep.thresholds[np.diff(sweep.hits, prepend=0) > 0][::-1]
            steps = steps[:: -(-len(steps) // _MOST_PRECISION_STEPS)]
            ranks = len(steps) - np.searchsorted(steps, column, "right")
            hits, false_alarms = (
                coo_array(
                    (np.ones(np.sum(rows), "f4"), (ranks[rows], units[rows])),
                    shape=(len(steps) + 1, self.size),
                ).tocsr()
                @ draws
                for rows in (y == 1, y == 0)
            )
            precisions = _ratio(hits.cumsum(axis=0), (hits + false_alarms).cumsum(axis=0))
            sums += (hits * precisions).sum(axis=0) / np.sum(y == 1)
            weights += hits.sum(axis=0) / np.sum(y == 1)
        return _ratio(sums - weights * sums[0] / weights[0], weights)[1:]

    def _rounds(self, scores: Rounds, event: int) -> Iterator[tuple[np.ndarray, ...]]:
        for index in np.flatnonzero(self.measurable[:, event]).tolist():
            column = missing_last(scores[index][:, event])
            yield column, self.truths[index][:, event], self.units[index]


def _ratio(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    return np.divide(top, bottom, out=np.zeros_like(top), where=bottom > 0)
