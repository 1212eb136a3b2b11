"""Scores anyone's detections against the truth."""

import logging
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from medsys.contracts.truth import UNKNOWN
from medsys.data.cells import fold_name
from medsys.data.tables import Table, read_table
from medsys.errors import MedsysError, UsageError
from medsys.scoring import labels
from medsys.scoring.intervals import Segment, summarise_segments
from medsys.scoring.labels import Keys
from medsys.scoring.metrics import Summary, missing_last, summarise
from medsys.scoring.nist import write_nist
from medsys.scoring.truth import Truth, read_truth

_COLUMNS = {"path", "id", "event", "score", "probability", "detected", "start", "end"}

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Detections:
    """The rows of a table that the truth speaks of, with their items and events there."""

    table: Table
    rows: np.ndarray
    items: np.ndarray
    events: np.ndarray
    scores: np.ndarray

    def spread(self, values: np.ndarray, truth: Truth) -> np.ndarray:
        """Return the highest value of each item and event; NaN where there is none."""
        matrix = np.full(truth.matrix.shape, np.nan)
        np.fmax.at(matrix, (self.items, self.events), values[self.rows].astype(float))
        return matrix


def score_detections(
    detections: str | Path,
    truth: str | Path,
    *,
    label: str | None = None,
    id: str | None = None,
    write_nist_to: str | Path | None = None,
) -> Summary:
    """Measure a table of detections against a folder, a manifest or a table of labels.

    Detections and truth that both have `start` and `end` also get a summary of `segments`.
    """
    table = read_table(detections, known={*_COLUMNS, fold_name(id or "id")})
    if table.has("trialid") and not table.has("event"):
        raise UsageError(
            f"{detections} is a NIST file: give --nist-ref, --nist-index, --nist-thresh"
        )
    found, known = _join(table, Path(truth), label, id)
    timed = table.has("start") or table.has("end")
    scores = found.spread(found.scores, known)
    matrix = _without_absent_splits(known, found, timed)
    unscored = np.isnan(scores) & (matrix != UNKNOWN)
    if not timed and unscored.any():
        item, event = np.argwhere(unscored)[0]
        log.warning(
            "%s: no score for %d pairs of item and event, such as %r and %r; they rank last",
            detections, unscored.sum(), known.items[item], known.events[event],
        )  # fmt: skip

    probabilities = detected = None
    if table.has("probability"):
        probabilities = found.spread(_probabilities(table), known)
    if table.has("detected"):
        detected = found.spread(table.flags("detected"), known) == 1
    elif timed:
        detected = ~np.isnan(scores)
    summary = summarise(
        scores,
        matrix,
        known.events,
        detected=detected,
        probabilities=None if timed else probabilities,
        choice=_choose(scores if probabilities is None else probabilities, detected, matrix),
    )
    if timed and known.segments:
        summary["segments"] = _summarise_segments(found, known, matrix)
    if write_nist_to:
        if detected is None:
            raise MedsysError(f"{detections}: NIST's files need a threshold; add a detected column")
        rankings = [scores] if probabilities is None else [scores, probabilities]
        write_nist(write_nist_to, known.items, known.events, rankings, matrix, detected)
    return summary


def _join(
    table: Table, truth_path: Path, label: str | None, id: str | None
) -> tuple[_Detections, Truth]:
    key = next((name for name in (id, "path", "id") if name and table.has(name)), "path")
    items = Keys.read(table, key)
    events = labels.read_events(table, items)
    score = "probability" if table.has("probability") and not table.has("score") else "score"
    scores = table.numbers(score)
    if not (table.has("start") or table.has("end")):
        if not len(table):
            raise MedsysError(f"{table.path}: there are no rows under the header")
        labels.check_pairs(table, key, items, events)
    truth = read_truth(truth_path, events.names, label=label, id=id)
    labels.check_density(table, len(items.names), len(truth.events))

    item_places = np.array(truth.find_items(items.names, table.path.parent), int)
    event_places = np.array(labels.find_names(events.names, truth.events), int)
    if len(truth.events) == len(events.names) == 1 and labels.ONLY_EVENT in (
        truth.events + events.names
    ):
        event_places[:] = 0
    for kind, own, places, theirs in [
        ("items", items.names, item_places, truth.items),
        ("events", events.names, event_places, truth.events),
    ]:
        strangers = [name for name, place in zip(own, places, strict=True) if place < 0]
        if strangers and len(strangers) == len(own):
            raise MedsysError(
                f"{table.path}: none of its {kind} ({labels.list_some(own, 2)}) is in "
                f"{truth_path}, which has {labels.list_some(theirs, 2)}"
            )
        if strangers:
            log.warning(
                "%s: %d %s are not in the truth and are left out: %s",
                table.path, len(strangers), kind, labels.list_some(strangers, 3),
            )  # fmt: skip
    row_items, row_events = item_places[items.places], event_places[events.places]
    rows = np.flatnonzero((row_items >= 0) & (row_events >= 0))
    return _Detections(table, rows, row_items[rows], row_events[rows], scores), truth


def _without_absent_splits(truth: Truth, found: _Detections, timed: bool) -> np.ndarray:
    """Mark as unknown the splits that the detector was not run on."""
    matrix = truth.matrix.copy()
    splits = np.array(truth.splits)
    if len(splits):
        present = [*splits[found.items], *(["test"] if timed else [])]
        if (absent := ~np.isin(splits, present)).any() and not absent.all():
            names = labels.list_some(np.unique(splits[absent]).tolist())
            log.info("leaving out the splits that have no detection: %s", names)
            matrix[absent] = UNKNOWN
    return matrix


def _probabilities(table: Table) -> np.ndarray:
    values = table.numbers("probability")
    if (outside := (values < 0) | (values > 1)).any():
        raise table.error(int(outside.argmax()), "probability", "it must lie from 0 to 1")
    return values


def _choose(
    ranking: np.ndarray, detected: np.ndarray | None, truth: np.ndarray
) -> np.ndarray | None:
    """Pick each item's top event. Background can be told only from the `detected` column."""
    choice = missing_last(ranking).argmax(axis=1)
    if not (truth == 0).all(axis=1).any():
        return np.where(np.isnan(ranking).all(axis=1), -1, choice)
    return None if detected is None else np.where(detected.any(axis=1), choice, -1)


def _summarise_segments(found: _Detections, truth: Truth, matrix: np.ndarray) -> Summary:
    table = found.table
    starts, ends = table.seconds("start"), table.seconds("end")
    if not (sound := (starts >= 0) & (ends > starts) & np.isfinite(ends)).all():
        row = int(sound.argmin())
        column = "end" if 0 <= starts[row] < np.inf else "start"
        raise table.error(row, column, "a detection needs 0 <= start < end")
    scores = missing_last(found.scores)
    detected = table.flags("detected") if table.has("detected") else np.ones(len(table), bool)
    segments = [
        Segment(item, truth.events[event], starts[row], ends[row], scores[row])
        for row, item, event in zip(found.rows, found.items.tolist(), found.events, strict=True)
        if detected[row]
    ]
    counted = set(np.flatnonzero((matrix != UNKNOWN).any(axis=1)).tolist())
    occurrences = [segment for segment in truth.segments if segment.path in counted]
    segments = [segment for segment in segments if segment.path in counted]
    durations_s = truth.durations_s(counted, [*segments, *occurrences])
    occurrences = [
        own._replace(end=durations_s[own.path]) if own.end == np.inf else own for own in occurrences
    ]
    return summarise_segments(segments, occurrences, sum(durations_s.values()), truth.events)
