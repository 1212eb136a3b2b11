"""Scores anyone's detections against the truth."""

import logging
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from medsys.contracts.tracks import Segment
from medsys.contracts.truth import UNKNOWN
from medsys.data import keys
from medsys.data.cells import fold_name
from medsys.data.columns import EVENT, PATH, PROBABILITY, SCORE, find_column, require_column
from medsys.data.keys import Keys
from medsys.data.labels import are_flags
from medsys.data.outputs import check_outputs
from medsys.data.results import Scorecard
from medsys.data.tables import Table, TableSource, name_of_table, read_table
from medsys.data.times import Times, is_time_column, read_times
from medsys.errors import MedsysError, UsageError
from medsys.scoring.intervals import summarise_segments
from medsys.scoring.measures import SegmentQuality
from medsys.scoring.metrics import missing_last, summarise
from medsys.scoring.nist import nist_outputs, write_nist
from medsys.scoring.truth import Truth, read_truth

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Detections:
    """The rows of a table that the truth speaks of, with their items and events there."""

    table: Table
    rows: np.ndarray
    items: np.ndarray
    events: np.ndarray
    scores: np.ndarray
    times: Times | None

    def spread(self, values: np.ndarray, truth: Truth) -> np.ndarray:
        """Return the highest value of each item and event; NaN where there is none."""
        matrix = np.full(truth.matrix.shape, np.nan)
        np.fmax.at(matrix, (self.items, self.events), values[self.rows].astype(float))
        return matrix


def score_detections(
    detections: TableSource,
    truth: TableSource,
    *,
    label: str | None = None,
    id: str | None = None,
    collar_s: float | None = None,
    segment_length_s: float | None = None,
    write_nist_to: str | Path | None = None,
) -> Scorecard:
    """Measure a table of detections against a folder, a manifest or a table of labels.

    Args:
        detections: A file, a DataFrame or a result, with a row per item and event or per
            detected interval.
        truth: If it has intervals too, the summary gains `segments`.
        label: The truth's column of labels, if it has none of the usual names.
        id: The column that names the items in both, likewise.
        collar_s: How far an onset may be off, for `onset_f1`. By default it follows the lengths of
            each event's occurrences.
        segment_length_s: The length of the segments of `segment_f1`, with the same default.
        write_nist_to: A folder in which to write NIST's MED files.

    Returns:
        The measures that `medsys score --json` prints.

    Raises:
        MedsysError: A table is wrong or ambiguous, or the two have no item or event in common.
        UsageError: A collar or a segment length is not positive, or is given without intervals.

    Examples:
        >>> truth = pd.DataFrame({"id": [1, 2, 3], "label": [1, 0, 0]})
        >>> found = pd.DataFrame({"id": [1, 2, 3], "score": [0.7, 0.9, 0.1]})
        >>> medsys.score_detections(found, truth)["mean_auc"]
        0.5
    """
    source, truth_name = inputs = [name_of_table(detections), name_of_table(truth)]
    if write_nist_to:
        check_outputs(nist_outputs(write_nist_to), inputs)
    named = {"id", "detected", fold_name(id or "id")}
    table = read_table(detections, known=lambda name: name in named or _is_spelled_column(name))
    if table.has("trialid") and not table.has("event"):
        raise UsageError(f"{source} is a NIST file: give --nist-ref, --nist-index, --nist-thresh")
    found, known = _join(table, truth, label, id)
    if searched := getattr(detections, "recordings", None):
        lengths_s = {one.path: one.duration_s for one in searched if not Path(one.path).exists()}
        known = replace(known, known_durations_s={**lengths_s, **known.known_durations_s})
    table, timed = found.table, found.times is not None
    scores = found.spread(found.scores, known)
    matrix = _without_absent_splits(known, found, timed)
    unscored = np.isnan(scores) & (matrix != UNKNOWN)
    if not timed and unscored.any():
        item, event = np.argwhere(unscored)[0]
        log.warning(
            "%s: no score for %d pairs of item and event, such as %r and %r; they rank last",
            source, unscored.sum(), known.items[item], known.events[event],
        )  # fmt: skip

    probabilities = detected = None
    if column := find_column(table, PROBABILITY):
        probabilities = found.spread(_probabilities(table, column), known)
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
    if timed and known.locates_events:
        summary["segments"] = _summarise_segments(found, known, matrix, collar_s, segment_length_s)
    elif collar_s is not None or segment_length_s is not None:
        raise UsageError(
            f"a collar or a segment length needs start and end in {truth_name if timed else source}"
        )
    if write_nist_to:
        if detected is None:
            raise MedsysError(f"{source}: NIST's files need a threshold; add a detected column")
        rankings = [scores] if probabilities is None else [scores, probabilities]
        write_nist(write_nist_to, known.items, known.events, rankings, matrix, detected)
    return Scorecard(summary, inputs)


def _is_spelled_column(name: str) -> bool:
    columns = (PATH, EVENT, SCORE, PROBABILITY)
    return is_time_column(name) or any(column.matches(name) for column in columns)


def _join(
    table: Table, truth_source: TableSource, label: str | None, id: str | None
) -> tuple[_Detections, Truth]:
    named = (name for name in (id, "path", "id") if name and table.has(name))
    key = next(named, None) or require_column(table, PATH)
    event_column = _find_events(table, label)
    table, times = _read_intervals(table, key, event_column)
    items = Keys.read(table, key)
    events = keys.read_events(table, items, event_column)
    scores = _read_scores(table, times)
    if not times:
        if not len(table):
            raise MedsysError(f"{table.path}: there are no rows under the header")
        keys.check_pairs(table, key, items, events)
    truth = read_truth(
        truth_source,
        events.names,
        label=label,
        id=id,
        by_path=key not in (id, "id"),
        timed=bool(times),
    )
    keys.check_density(table, len(items.names), len(truth.events))

    item_places = np.array(truth.find_items(items.names, table.path.parent), int)
    event_places = np.array(keys.find_names(events.names, truth.events), int)
    if len(truth.events) == len(events.names) == 1 and keys.ONLY_EVENT in (
        truth.events + events.names
    ):
        event_places[:] = 0
    is_spelled = event_column not in (None, EVENT.name)
    if is_spelled and not times and len(truth.events) == 1 and (event_places < 0).any():
        raise MedsysError(
            f"{table.path}: column {event_column!r} could be the event that is scored, or the "
            "item's true label; name it 'event', or remove it"
        )
    for kind, names, places, true_names in [
        ("items", items.names, item_places, truth.items),
        ("events", events.names, event_places, truth.events),
    ]:
        strangers = [name for name, place in zip(names, places, strict=True) if place < 0]
        if strangers and len(strangers) == len(names):
            raise MedsysError(
                f"{table.path}: none of its {kind} ({keys.list_some(names, 2)}) is in "
                f"{name_of_table(truth_source)}, which has {keys.list_some(true_names, 2)}"
            )
        if strangers:
            log.warning(
                "%s: %d %s are not in the truth and are left out: %s",
                table.path, len(strangers), kind, keys.list_some(strangers, 3),
            )  # fmt: skip
    row_items, row_events = item_places[items.places], event_places[events.places]
    rows = np.flatnonzero((row_items >= 0) & (row_events >= 0))
    return _Detections(table, rows, row_items[rows], row_events[rows], scores, times), truth


def _find_events(table: Table, label: str | None) -> str | None:
    """Return the column of events. A table that is its own truth has labels, which are none."""
    column = find_column(table, EVENT)
    if column is None or column == EVENT.name:
        return column
    texts = table.texts(column)
    is_truth = fold_name(column) == fold_name(label or "") or (any(texts) and are_flags(texts))
    return None if is_truth else column


def _read_intervals(table: Table, key: str, event: str | None) -> tuple[Table, Times | None]:
    """Return the rows that are detections, and their times if they have any."""
    if not (times := read_times(table, table.texts(key))):
        return table, None
    is_timed = ~(np.isnan(times.starts_s) & np.isnan(times.ends_s))
    # A DCASE list names a file with no event by a row that is otherwise empty.
    kept = is_timed | (np.array(table.texts(event), object) != "" if event else True)
    if kept.any() and not is_timed.any():
        return table, None
    if kept.all():
        return table, times
    return table.select(kept), replace(
        times, starts_s=times.starts_s[kept], ends_s=times.ends_s[kept]
    )


def _read_scores(table: Table, times: Times | None) -> np.ndarray:
    if table.has(PROBABILITY.name) and not table.has(SCORE.name):
        return table.numbers(PROBABILITY.name)
    column = find_column(table, SCORE) or find_column(table, PROBABILITY)
    if not column and times and all(map(_is_spelled_column, filter(None, table.columns))):
        return np.ones(len(table))  # a plain list of events, in which all tie
    return table.numbers(column or SCORE.name)


def _without_absent_splits(truth: Truth, found: _Detections, timed: bool) -> np.ndarray:
    """Mark as unknown the splits that the detector was not run on."""
    matrix = truth.matrix.copy()
    splits = np.array(truth.splits)
    if len(splits):
        # A list of intervals may be empty, and then names no split.
        present = ["test"] if timed and not len(found.items) else splits[found.items]
        if (absent := ~np.isin(splits, present)).any() and not absent.all():
            names = keys.list_some(np.unique(splits[absent]).tolist())
            log.info("leaving out the splits that have no detection: %s", names)
            matrix[absent] = UNKNOWN
    return matrix


def _probabilities(table: Table, column: str) -> np.ndarray:
    values = table.numbers(column)
    if (outside := (values < 0) | (values > 1)).any():
        raise table.error(int(outside.argmax()), column, "it must lie from 0 to 1")
    return values


def _choose(
    ranking: np.ndarray, detected: np.ndarray | None, truth: np.ndarray
) -> np.ndarray | None:
    """Pick each item's top event. Background can be told only from the `detected` column."""
    choice = missing_last(ranking).argmax(axis=1)
    if not (truth == 0).all(axis=1).any():
        return np.where(np.isnan(ranking).all(axis=1), -1, choice)
    return None if detected is None else np.where(detected.any(axis=1), choice, -1)


def _summarise_segments(
    found: _Detections,
    truth: Truth,
    matrix: np.ndarray,
    collar_s: float | None,
    segment_length_s: float | None,
) -> SegmentQuality:
    table, times = found.table, found.times
    assert times is not None
    starts, ends = times.starts_s, times.ends_s
    if not (sound := (starts >= 0) & (ends > starts) & np.isfinite(ends)).all():
        row = int(sound.argmin())
        column = times.end_column if 0 <= starts[row] < np.inf else times.start_column
        raise table.error(row, column, "a detection needs 0 <= start < end")
    scores = missing_last(found.scores)
    detected = table.flags("detected") if table.has("detected") else np.ones(len(table), bool)
    segments = [
        Segment(truth.items[item], truth.events[event], starts[row], ends[row], scores[row])
        for row, item, event in zip(found.rows, found.items.tolist(), found.events, strict=True)
        if detected[row]
    ]
    paths, is_unknown = np.array(truth.items, object), matrix == UNKNOWN
    is_counted = ~is_unknown.all(axis=1)
    durations_s = truth.durations_s(paths[is_counted].tolist(), segments)
    return summarise_segments(
        [segment for segment in segments if segment.path in durations_s],
        truth.occurrences_within(durations_s),
        durations_s,
        truth.events,
        collar_s=collar_s,
        segment_length_s=segment_length_s,
        unknown={
            event: paths[is_counted & is_unknown[:, index]].tolist()
            for index, event in enumerate(truth.events)
        },
    )
