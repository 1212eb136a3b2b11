"""The files and measures of NIST's TRECVID Multimedia Event Detection (MED) evaluations."""

import csv
from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path

import numpy as np
from scipy.special import expit

from medsys.data.cells import protect
from medsys.data.keys import ONLY_EVENT, Keys, check_pairs, find_names, merge_cases
from medsys.data.outputs import write_each
from medsys.data.results import Scorecard
from medsys.data.tables import Table, read_table
from medsys.errors import MedsysError
from medsys.scoring.measures import EventQuality
from medsys.scoring.metrics import Sweep, measure_event, over_events
from medsys.storage.files import as_path
from medsys.storage.guard import Output, writing

R0_WEIGHT = 12.5

_COLUMNS = {"trialid", "eventid", "clipid", "targ", "score", "detectionthreshold"}


def score_nist(
    detect: str | Path, *, ref: str | Path, index: str | Path, thresh: str | Path
) -> Scorecard:
    """Score a MED submission by NIST's rules; the index says which trials count.

    A score must be above the threshold to count as detected, and in average precision a
    non-target ranks above a target that it ties with. Given a `RankThreshold`, as in MED14,
    ranks take the place of scores, and the lower is the better.

    Args:
        detect: Each trial's score.
        ref: Each trial's truth.
        index: Each trial's event.
        thresh: Each event's threshold.

    Returns:
        The measures that `medsys score --json` prints.

    Raises:
        MedsysError: A trial is missing from a file, or none is a target.

    Examples:
        >>> files = {name: f"{name}.csv" for name in ("ref", "index", "thresh")}
        >>> medsys.score_nist("detect.csv", **files)["events"]["dog-bark"]["misses"]
        0
    """
    trials, reference, system, thresholds = (
        read_table(path, known=_COLUMNS) for path in (index, ref, detect, thresh)
    )
    events = merge_cases(Keys.read(trials, "EventID"), _distinct(trials, "TrialID"))
    targets = reference.flags("Targ")[_join(trials, reference, "TrialID")]
    by_rank = thresholds.has("RankThreshold")
    sign, score, limit = (
        (-1, "Rank", "RankThreshold") if by_rank else (1, "Score", "DetectionThreshold")
    )
    scores = sign * _complete_numbers(system, score)[_join(trials, system, "TrialID")]
    limits = sign * _complete_numbers(thresholds, limit)
    detected = scores > limits[_join(trials, thresholds, "EventID")]
    order = np.argsort(events.places, kind="stable")
    members = np.split(order, np.bincount(events.places).cumsum())[:-1]
    per_event = {
        event: _measure(scores[rows], targets[rows], detected[rows], sign)
        for event, rows in sorted(zip(events.names, members, strict=True))
    }
    if not any(measures["positives"] for measures in per_event.values()):
        raise MedsysError(f"{ref}: none of the trials in {index} is a target")
    return Scorecard(over_events(per_event), [detect, ref, index, thresh])


def nist_outputs(folder: str | Path) -> list[Output]:
    """Return the files of a submission, in the order in which `write_nist` takes them."""
    names = ("index", "ref", "detect", "thresh")
    return [Output(as_path(folder) / f"{name}.csv", origin="score") for name in names]


def write_nist(
    folder: str | Path,
    clips: Sequence[str],
    events: Sequence[str],
    rankings: Sequence[np.ndarray],
    truth: np.ndarray,
    detected: np.ndarray,
) -> None:
    """Write ref.csv, index.csv, detect.csv and thresh.csv for the pairs whose truth is known.

    `rankings` are scores (clips, events). Each event takes the first of them in which a threshold
    gives the decisions in `detected`.
    """
    scores: np.ndarray = np.zeros(truth.shape)
    limits = []
    for place, (event, known) in enumerate(zip(events, truth.T >= 0, strict=True)):
        for ranking in rankings:
            scores[known, place] = _into_unit_range(ranking[known, place])
            if (limit := _threshold(scores[known, place], detected[known, place])) is not None:
                limits.append(limit)
                break
        else:
            raise MedsysError(
                f"the decisions for {event!r} follow no single threshold on its score or "
                "probability, which NIST's files need"
            )
    pairs = np.argwhere(truth >= 0).tolist()
    trials = [(f"T{number:09}", clip, event) for number, (clip, event) in enumerate(pairs, 1)]
    tables = {
        ("TrialID", "EventID", "ClipID"): (
            [trial, protect(events[event]), protect(clips[clip])] for trial, clip, event in trials
        ),
        ("TrialID", "Targ"): ([trial, "ny"[truth[clip, event]]] for trial, clip, event in trials),
        ("TrialID", "Score"): (
            [trial, _fixed_point(scores[clip, event])] for trial, clip, event in trials
        ),
        ("EventID", "DetectionThreshold", "DetectionTPT"): (
            [protect(e), _fixed_point(limit), "0"] for e, limit in zip(events, limits, strict=True)
        ),
    }
    write_each(
        partial(_write_quoted, output, header, rows)
        for output, (header, rows) in zip(nist_outputs(folder), tables.items(), strict=True)
    )


def _measure(
    scores: np.ndarray, targets: np.ndarray, detected: np.ndarray, sign: int
) -> EventQuality:
    measures = measure_event(scores, targets, detected)
    measures |= {"min_ndc_threshold": None, "r0": None, "max_r0": None}
    measures["misses"] = int(np.sum(targets & ~detected))
    measures["false_alarms"] = int(np.sum(~targets & detected))
    if not targets.any():
        return measures
    sweep = Sweep.of(scores, targets)
    accepted = (sweep.hits + sweep.false_alarms) / len(scores)
    ranks = np.flatnonzero(targets[np.lexsort((targets, -scores))]) + 1
    measures["ap"] = float(np.mean(np.arange(1, len(ranks) + 1) / ranks))
    measures["r0"] = float(detected[targets].mean() - R0_WEIGHT * detected.mean())
    measures["max_r0"] = float(np.max(sweep.recall - R0_WEIGHT * accepted))
    if not targets.all():
        measures["min_ndc_threshold"] = sign * float(sweep.thresholds[sweep.costs().argmin()])
    return measures


def _distinct(table: Table, column: str) -> Keys:
    keys = Keys.read(table, column)
    if len(keys.names) < len(table):
        check_pairs(table, column, keys, Keys.same(ONLY_EVENT, len(table)))
    return keys


def _join(trials: Table, other: Table, column: str) -> np.ndarray:
    """Return, for each trial, the row of `other` that has the same value in `column`."""
    names = trials.texts(column)
    found = np.array(find_names(names, _distinct(other, column).names), int)
    if (found < 0).any():
        row = int(found.argmin())
        raise trials.error(row, column, f"{names[row]!r} is not in {other.path}")
    return found


def _complete_numbers(table: Table, column: str) -> np.ndarray:
    numbers = table.numbers(column)
    if not np.isfinite(numbers).all():
        raise table.error(int(np.isfinite(numbers).argmin()), column, "a finite number is needed")
    return numbers


def _into_unit_range(scores: np.ndarray) -> np.ndarray:
    """Keep the order of scores, with 0 for a missing one."""
    if ((scores < 0) | (scores > 1)).any():
        scores = expit(np.arcsinh(scores))  # a plain sigmoid would round large scores into ties
    return np.nan_to_num(scores)


def _threshold(scores: np.ndarray, detected: np.ndarray) -> float | None:
    """Return a threshold that gives these decisions under NIST's rule, score > threshold."""
    rejected, accepted = scores[~detected].max(initial=0), scores[detected].min(initial=1)
    if detected.any() and rejected >= accepted:
        return None
    middle = (rejected + accepted) / 2
    return float(middle if middle < accepted else rejected)


def _fixed_point(value: float) -> str:
    """NIST's scorer sorts scores as text, which an exponent would upset."""
    return np.format_float_positional(value, trim="0")


def _write_quoted(output: Output, header: Sequence[str], rows: Iterable[list[str]]) -> None:
    with writing(output) as draft, draft.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, quoting=csv.QUOTE_ALL, lineterminator="\n")
        writer.writerow(header)
        writer.writerows(rows)
