"""Turns the log odds of sliding windows into one stretch of time per occurrence.

No threshold is involved, so changing one never moves a boundary.
"""

from bisect import bisect, insort
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

# Heights, from the usual background (0) to the usual example or to the peak (1).
_LOWEST_PEAK = 0.2
_FLANK = 0.6
_SUMMIT = 0.85

_WIDEST_SINGLE = 2.0  # windows: even a brief event lifts every window that touches it
_BLURRING = 2.0  # times the finest window's length

_LEAST_FRAMING = 0.1
_FRAMING_WEIGHT = 0.7  # against a window's height
_LONGEST_FRAMED = 3.0  # usual lengths: a longer occurrence may well have cuts within it
_MOST_SHARED = 0.25  # of a window, as its ends are rounded to steps


class Stretch(NamedTuple):
    start_s: float
    end_s: float
    log_odds: float


def find_stretches(
    spans_s: np.ndarray,
    log_odds: np.ndarray,
    step_s: float,
    durations_s: np.ndarray,
    levels: np.ndarray,
    framing: np.ndarray,
) -> list[Stretch]:
    """Return one event's occurrences in order, none overlapping.

    `durations_s` and `levels` are the event's rows of an `Experience`, and `framing` says how
    well each window fits between two sudden changes.
    """
    steps = np.ceil(np.diff(spans_s)[:, 0] / step_s - 1e-6)
    scales = _scales(np.unique(steps) * step_s, durations_s)
    fine = scales[scales <= _BLURRING * scales[0]]
    centres_s = spans_s[:, 0] + steps * step_s / 2
    rows = [np.flatnonzero(steps == round(scale_s / step_s)) for scale_s in fine]
    times_s = centres_s[rows[0]]
    profile = np.max([np.interp(times_s, centres_s[own], log_odds[own]) for own in rows], axis=0)
    window_s = float(fine.mean())
    brief_s = np.clip(window_s, durations_s[0], durations_s[2]) if durations_s[2] else window_s
    rise = max(levels[1] - levels[0], 1e-6)
    floor = levels[0] + _LOWEST_PEAK * rise

    found = []
    breaks = np.flatnonzero(np.diff(times_s) > 1.5 * step_s) + 1
    for part in np.split(np.arange(len(times_s)), breaks):
        first_s, last_s = spans_s[rows[0][part[0]], 0], spans_s[rows[0][part[-1]], 1]
        for hill in _hills(profile[part], levels[0], floor):
            own = part[hill]
            if len(own) * step_s <= _WIDEST_SINGLE * window_s:
                start_s, end_s = _around_summit(times_s[own], profile[own], levels[0], brief_s)
            else:
                # No window is centred near the ends, so a hill that gets there runs to the end.
                start_s = first_s if own[0] == part[0] else times_s[own[0]] - step_s / 2
                end_s = last_s if own[-1] == part[-1] else times_s[own[-1]] + step_s / 2
            found.append(Stretch(max(start_s, first_s), min(end_s, last_s), profile[own].max()))
    own = np.concatenate(rows)
    own = own[(framing[own] > _LEAST_FRAMING) & (log_odds[own] >= floor)]
    own = own[np.argsort(-log_odds[own] / rise - _FRAMING_WEIGHT * framing[own], kind="stable")]
    framed = [Stretch(spans_s[row, 0], spans_s[row, 1], log_odds[row]) for row in own]
    found = _reframed(found, framed, _LONGEST_FRAMED * max(durations_s[1], scales[0]), levels[1])
    coarse = np.isin(steps, np.round(scales[len(fine) :] / step_s))
    return _backed(_apart(found), centres_s[coarse], steps[coarse] * step_s, log_odds[coarse])


def _scales(lengths_s: np.ndarray, durations_s: np.ndarray) -> np.ndarray:
    """Return the window lengths nearest to the event's own, shortest first."""
    misfits = np.abs(np.log(np.maximum(lengths_s, 1e-3) / np.maximum(durations_s, 1e-3)[:, None]))
    return np.unique(lengths_s[misfits.argmin(axis=1)])


def _hills(profile: np.ndarray, ground: float, floor: float) -> Iterator[slice]:
    """Yield each peak's extent, highest first, except those on the flank of a higher one."""
    taken = np.zeros(len(profile) + 1, bool)
    heights = np.r_[profile, -np.inf]  # the last entry also stands before the first
    peaks = np.flatnonzero(profile >= floor)
    for peak in peaks[np.argsort(-profile[peaks], kind="stable")].tolist():
        if taken[peak]:
            continue
        level = ground + _FLANK * (heights[peak] - ground)
        low, high = peak - 1, peak + 1
        while heights[low] >= level and not taken[low]:
            low -= 1
        while heights[high] >= level and not taken[high]:
            high += 1
        taken[low + 1 : high] = True
        if not (taken[low] or taken[high]):
            yield slice(low + 1, high)


def _around_summit(
    times_s: np.ndarray, profile: np.ndarray, ground: float, brief_s: float
) -> tuple[float, float]:
    """Centre a stretch of the usual length on a narrow hill; a flat top lengthens it."""
    heights = (profile - ground) / (profile.max() - ground)
    centre_s = np.average(times_s, weights=(heights - _FLANK) ** 3 + 1e-9)
    length_s = brief_s + np.ptp(times_s[heights >= _SUMMIT]) / 2
    return centre_s - length_s / 2, centre_s + length_s / 2


def _reframed(
    hills: list[Stretch], framed: list[Stretch], longest_s: float, usual: float
) -> list[Stretch]:
    """Let the framed windows, best first, take the place of the brief hills that they cover."""
    long = [one for one in hills if one.end_s - one.start_s > longest_s]
    taken = sorted(long)
    for one in framed:
        if _share_taken(one, taken) <= _MOST_SHARED:
            insort(taken, one)
    found = [one for one in hills if _share_taken(one, taken) < 0.5]
    for before, one in zip([None, *taken], taken, strict=False):
        # Shots that both show the event plainly are one occurrence.
        if before and one.start_s <= before.end_s and min(before.log_odds, one.log_odds) >= usual:
            start_s, end_s, log_odds = found.pop()
            one = Stretch(start_s, max(end_s, one.end_s), max(log_odds, one.log_odds))
        found.append(one)
    return found


def _share_taken(one: Stretch, taken: list[Stretch]) -> float:
    """Return how much of a stretch is covered by others, which are in order."""
    near = taken[max(bisect(taken, one) - 1, 0) : bisect(taken, (one.end_s,))]
    shared_s = sum(max(min(one.end_s, b) - max(one.start_s, a), 0) for a, b, _ in near)
    return shared_s / max(one.end_s - one.start_s, 1e-9)


def _apart(stretches: list[Stretch]) -> list[Stretch]:
    """Share out any overlap between neighbours."""
    stretches = sorted(stretches, key=lambda one: one.start_s + one.end_s)
    for at in range(1, len(stretches)):
        before, after = stretches[at - 1 : at + 1]
        if after.start_s < before.end_s:
            low_s, high_s = ((one.start_s + one.end_s) / 2 for one in (before, after))
            border_s = min(max((after.start_s + before.end_s) / 2, low_s), high_s)
            stretches[at - 1] = before._replace(end_s=border_s)
            stretches[at] = after._replace(start_s=border_s)
    return [one for one in stretches if one.end_s - one.start_s > 1e-3]


def _backed(
    stretches: list[Stretch], centres_s: np.ndarray, lengths_s: np.ndarray, log_odds: np.ndarray
) -> list[Stretch]:
    """Let a longer window speak for a stretch that fills most of it."""
    order = np.argsort(centres_s)
    centres_s = centres_s[order]
    backed = []
    for start_s, end_s, own in stretches:
        inside = order[slice(*np.searchsorted(centres_s, [start_s, end_s]))]
        best = log_odds[inside[lengths_s[inside] < 2 * (end_s - start_s)]].max(initial=own)
        backed.append(Stretch(float(start_s), float(end_s), float(best)))
    return backed
