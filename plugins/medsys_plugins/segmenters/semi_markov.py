"""The default segmenter."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.ndimage import maximum_filter1d
from scipy.special import log_expit, logit

from medsys.contracts.segmenters import Segmenter
from medsys.contracts.tracks import ScoreTrack, runs
from medsys.scoring.intervals import HIT_OVERLAP
from medsys.scoring.matching import overlapping, ranges, suppress
from medsys_plugins.segmenters.lattice import Lattice

# The weights of boundaries, mean activity, summed activity, length prior, length and a bias, as
# far as they are known before any track is seen.
_PRIOR_WEIGHTS = np.array([0.7, 0.3, 0.4, 1.0, 0.3, 1.0])
_PRIOR_PRECISION = 4.0
_LEAST_ACTIVITY = -6.0  # mean log odds, below which a candidate is not worth weighing
_LEAST_PROBABILITY = 1e-5
_REACH = 4.0  # spreads of the log length, beyond which only a whole run is a candidate
# These two bound the work where a track shows nothing clear.
_LONGEST = 20  # usual lengths
_ENDS_PER_START = 8
_LEAST_SPREAD, _SPREAD_OF_ONE = 0.1, 0.3
_DEGREES_OF_FREEDOM = 4  # the length prior's heavy tails let clear evidence overrule it
_PEAK_DISTANCE = 0.05  # of the usual length
_TOLERANCE = 0.1  # of its length or the usual one, by which a candidate may reach into a neighbour
_LEAST_TRUE_OVERLAP = 0.4


@dataclass(eq=False)
class SemiMarkovSegmenter(Segmenter):
    """Weighs whole segments by their onset, offset, activity and length; parts touching events.

    A semi-Markov conditional random field (Sarawagi and Cohen 2004), whose candidates run from
    a peak of onsets to a peak of offsets. Six weights, shared by the events, are fitted by
    likelihood. A segment's score is the probability that a true one overlaps it by half.
    """

    def fit(self, track: ScoreTrack, occurrences: Sequence[np.ndarray]) -> Self:
        from scipy.optimize import minimize

        self.lengths_s_, self.spreads_ = np.array(list(map(_length_prior, occurrences))).T.copy()
        problems = []
        for event, true_s in enumerate(occurrences):
            candidates, evidence = self._candidates(track, event)
            cores = _cores(candidates, self._usual_steps(track, event))
            chosen = _nearest(candidates, cores, (true_s - track.start_s) / track.step_s)
            problems.append((Lattice(cores), evidence, evidence[chosen].sum(axis=0)))

        def loss_and_gradient(weights: np.ndarray) -> tuple[float, np.ndarray]:
            gradient = _PRIOR_PRECISION * (weights - _PRIOR_WEIGHTS)
            loss = gradient @ (weights - _PRIOR_WEIGHTS) / 2
            for lattice, evidence, true_evidence in problems:
                probabilities, log_total = lattice.marginals(evidence @ weights)
                loss += log_total - true_evidence @ weights
                gradient += probabilities @ evidence - true_evidence
            return loss, gradient

        bounds = [(0, None)] * 4 + [(None, None)] * 2
        fit = minimize(loss_and_gradient, _PRIOR_WEIGHTS, jac=True, bounds=bounds, tol=1e-5)
        self.weights_ = fit.x
        return self

    def predict(self, track: ScoreTrack, event: int) -> np.ndarray:
        candidates, evidence = self._candidates(track, event)
        cores = _cores(candidates, self._usual_steps(track, event))
        probabilities, _ = Lattice(cores).marginals(evidence @ self.weights_)
        likely = _likeliest(candidates[:, 0], probabilities)
        candidates, cores, evidence, probabilities = (
            one[likely] for one in (candidates, cores, evidence, probabilities)
        )
        rows, others, overlaps = overlapping(candidates, candidates)
        # The best placed of rival candidates is taken, and the others speak for it.
        closeness = np.maximum(overlaps - HIT_OVERLAP, 0)
        placing = np.bincount(rows, probabilities[others] * closeness, len(candidates))
        support = np.bincount(rows, probabilities[others] * (closeness > 0), len(candidates))
        chosen = suppress(cores, placing)
        segments = candidates[chosen].astype(float)
        shared = np.maximum(segments[:-1, 1] - segments[1:, 0], 0)
        segments[:-1, 1] -= shared / 2
        segments[1:, 0] += shared / 2
        # Certainty saturates, so the activity keeps the surest segments in order.
        doubt = np.exp(log_expit(-evidence[chosen, 1])) * 1e-3
        scores = logit(np.clip(support[chosen], 0, 1) * (1 - 1e-9 - doubt))
        found = np.column_stack([track.start_s + segments * track.step_s, scores])
        return found[found[:, 1] > found[:, 0]]

    def _usual_steps(self, track: ScoreTrack, event: int) -> float:
        return max(self.lengths_s_[event] / track.step_s, 1)

    def _candidates(self, track: ScoreTrack, event: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the starts and ends (n, 2) in steps, and the evidence that the weights weigh."""
        activity = track.scores[:, event]
        usual, spread = self._usual_steps(track, event), self.spreads_[event]
        onsets, offsets = _boundary_scores(track, event, usual)
        known, active = runs(~np.isnan(activity)), runs(activity > 0)
        # An event may be cut off by the end of its recording.
        onsets[known[:, 0]] = np.fmax(onsets[known[:, 0]], 0)
        offsets[known[:, 1]] = np.fmax(offsets[known[:, 1]], 0)

        distance = max(1, round(_PEAK_DISTANCE * usual))
        starts = np.union1d(_peaks(onsets, distance), active[:, 0])
        ends = np.union1d(_peaks(offsets, distance), active[:, 1])
        longest = usual * min(np.exp(_REACH * spread), _LONGEST) + 2
        rows, columns = ranges(
            ends.searchsorted(starts, "right"), ends.searchsorted(starts + longest)
        )
        candidates = np.vstack(
            [
                np.column_stack([starts[rows], ends[columns]]),
                active[np.diff(active)[:, 0] >= longest],
            ]
        )
        sums, gaps = (
            np.diff(np.r_[0, np.cumsum(values, dtype=float)][candidates])[:, 0]
            for values in (np.nan_to_num(activity), np.isnan(activity))
        )
        lengths = np.diff(candidates)[:, 0]
        kept = (gaps == 0) & (sums > _LEAST_ACTIVITY * lengths)
        candidates, sums, lengths = candidates[kept], sums[kept], lengths[kept]
        misfits = (np.log(lengths / usual) / spread) ** 2
        evidence = [
            log_expit(onsets[candidates[:, 0]]) + log_expit(offsets[candidates[:, 1]]),
            sums / lengths,
            sums / usual,
            -(_DEGREES_OF_FREEDOM + 1) / 2 * np.log1p(misfits / _DEGREES_OF_FREEDOM),
            lengths / usual,
            np.ones(len(lengths)),
        ]
        return candidates, np.column_stack(evidence)


def _length_prior(true_s: np.ndarray) -> tuple[float, float]:
    """Return the usual length, and the spread of the lengths' logarithms."""
    logs = np.log(np.diff(true_s)[:, 0]) if len(true_s) else np.zeros(1)
    doubt = _LEAST_SPREAD + _SPREAD_OF_ONE / np.sqrt(len(logs))
    return np.exp(logs.mean()), np.hypot(logs.std(), doubt)


def _boundary_scores(track: ScoreTrack, event: int, usual: float) -> tuple[np.ndarray, np.ndarray]:
    """Return the log odds of an onset and of an offset at each border between steps."""
    activity = track.scores[:, event]
    if track.onsets is None or track.offsets is None:
        # Without them, an event starts where it is absent just before and present just after.
        lag = max(1, round(usual / 4))
        padded = np.pad(activity, lag, "edge")
        before, after = padded[: -2 * lag], padded[2 * lag :]
        by_step = [np.fmin(-before, after), np.fmin(before, -after)]
    else:
        by_step = [track.onsets[:, event], track.offsets[:, event]]
    onsets, offsets = (
        np.pad(np.where(np.isnan(activity), np.nan, np.nan_to_num(scores)), 1, "edge")
        for scores in by_step
    )
    return (onsets[:-1] + onsets[1:]) / 2, (offsets[:-1] + offsets[1:]) / 2


def _peaks(scores: np.ndarray, distance: int) -> np.ndarray:
    scores = np.nan_to_num(scores, nan=-np.inf)
    rising = scores > np.r_[-np.inf, scores[:-1]]
    return np.flatnonzero(rising & (scores == maximum_filter1d(scores, 2 * distance + 1)))


def _likeliest(starts: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    """Return the rows of the few candidates from each start that hold most of its probability."""
    rows = np.flatnonzero(probabilities > _LEAST_PROBABILITY)
    rows = rows[np.lexsort((-probabilities[rows], starts[rows]))]
    ranks = np.arange(len(rows)) - starts[rows].searchsorted(starts[rows])
    return np.sort(rows[ranks < _ENDS_PER_START])


def _cores(candidates: np.ndarray, usual: float) -> np.ndarray:
    """Return the part of each that no other may share. Touching events blur their border."""
    return candidates + _TOLERANCE * np.minimum(np.diff(candidates), usual) * [1, -1]


def _nearest(candidates: np.ndarray, cores: np.ndarray, true: np.ndarray) -> np.ndarray:
    """Return the candidates that stand for the truth: the best fits that do not overlap."""
    rows, _, overlaps = overlapping(candidates, true)
    rows, overlaps = (one[overlaps >= _LEAST_TRUE_OVERLAP] for one in (rows, overlaps))
    return rows[suppress(cores[rows], overlaps)]
