"""A table of detectors' scores.

The long form has a row per item and event, and a column per detector. The wide form has a row per
item, and a `detector:event` column per pair.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from medsys.contracts.truth import UNKNOWN
from medsys.data import keys
from medsys.data.cells import UNNAMED, compose, fold_name, parse_split
from medsys.data.keys import Keys
from medsys.data.labels import are_flags, read_flag_truth, read_labels, read_named_truth
from medsys.data.tables import TableSource, read_table, write_table
from medsys.errors import MedsysError
from medsys.storage.guard import Inputs

_FIXED_COLUMNS = ("event", "group", "split", "fold")
_NUMBER = re.compile(r"\W*\d[\d\W]*(e\W?\d+)?", re.IGNORECASE)


@dataclass(frozen=True)
class Columns:
    """The user's names for a table's columns. None is the usual name."""

    label: str | None = None
    id: str | None = None
    ignore: Sequence[str] = ()


class ScoreTable:
    """Scores (items, events, detectors) read from a table of either form.

    `items` and `row_events` say what each row is about; the wide form has no `row_events`.
    """

    def __init__(
        self,
        source: TableSource,
        columns: Columns | None = None,
        *,
        detectors: Sequence[str] = (),
        events: Sequence[str] = (),
    ) -> None:
        """Read a table. Given a fusion's `detectors` and `events`, arrange the scores for it."""
        columns = columns or Columns()
        self.label, id_name = columns.label or "label", columns.id or "id"
        listed = [part for names in columns.ignore for part in (names, *names.split(","))]
        reserved = {"label", "id", self.label, id_name, *_FIXED_COLUMNS, *listed}
        reserved = set(map(fold_name, reserved))
        known = {*reserved, *map(fold_name, detectors)}
        known |= {fold_name(f"{detector}:{event}") for detector in detectors for event in events}
        self.table = table = read_table(source, known=known)
        path = table.path
        if not len(table):
            raise MedsysError(f"{path}: there are no rows under the header")
        if not detectors:
            ignored = [name for name in listed if "," not in name]
            for name in filter(None, [self.label, columns.id, *ignored]):
                table.position(name)
        reserved.update(UNNAMED)
        places = [i for i, name in enumerate(table.columns) if fold_name(name) not in reserved]
        names = [table.columns[place] for place in places]
        if not names:
            raise MedsysError(f"{path}: no column holds a detector's scores")

        self.id_column = id_name if table.has(id_name) else None
        self.items = Keys.read(table, id_name) if self.id_column else keys.number_rows(table)
        self.row_events: Keys | None = None
        if self._is_wide(names, detectors):
            places = self._without_notes(places)
            names = [table.columns[place] for place in places]
            column_detectors, column_events = self._split_names(names)
            self.events, self._event_places = self._arrange("event", column_events, events)
        else:
            if len(events) > 1 and not table.has("event"):
                raise MedsysError(f"{path}: the fusion has several events; add an event column")
            self.row_events = keys.read_events(table, self.items)
            if events and not table.has("event"):
                self.row_events = Keys.same(events[0], len(table))
            column_detectors = Keys.of(list(map(compose, names)))
            self.events, self._event_places = self._arrange("event", self.row_events, events)
        self.detectors, detector_places = self._arrange("detector", column_detectors, detectors)
        if absent := sorted(set(range(len(self.detectors))) - set(detector_places)):
            raise MedsysError(
                f"{path}: no column for detector {self.detectors[absent[0]]!r}, which the fusion "
                "was trained on; add one, empty where it has no score"
            )

        shape = (len(self.items.names), len(self.events), len(self.detectors))
        keys.check_density(table, *shape)
        if self.id_column:
            keys.check_pairs(table, id_name, self.items, keys.read_events(table, self.items))
        self.scores = np.full(shape, np.nan)
        filled: dict[tuple[int, int], int] = {}
        for index, (place, detector) in enumerate(zip(places, detector_places, strict=True)):
            event = self._event_places if self.row_events else self._event_places[index]
            twin = filled.setdefault((detector, -1 if self.row_events else int(event)), place)
            if twin != place:
                raise MedsysError(
                    f"{path}: columns {twin + 1} and {place + 1} are both named {names[index]!r}"
                )
            self.scores[self.items.places, event, detector] = self._numbers(place)

    def pairs(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the item and event of everything that the table scores, row by row."""
        if self.row_events:
            return self.items.places, self._event_places
        events = np.unique(self._event_places)
        return np.repeat(self.items.places, len(events)), np.tile(events, len(self.table))

    def truth(self) -> np.ndarray:
        if not self.row_events:
            return read_named_truth(self.table, self.label, self.events)
        truth = np.full(self.scores.shape[:2], UNKNOWN, np.int8)
        truth[self.pairs()] = read_flag_truth(self.table, self.label)
        return truth

    def groups(self) -> np.ndarray | None:
        """Return each item's group number. An item with an empty cell is a group of its own."""
        if not self.table.has("group"):
            return None
        groups = Keys.of(self.table.texts("group")).respelled(fold_name)
        numbers = self._per_item("group", groups.places)
        if "" in groups.names:
            alone = numbers == groups.names.index("")
            numbers[alone] = len(groups.names) + np.arange(alone.sum())
        return numbers

    def splits(self) -> np.ndarray | None:
        """Return each item's "train", "val" or "test"."""
        if not self.table.has("split"):
            return None
        splits = self.table.parsed("split", parse_split, np.dtype("U5"))
        return self._keeping_groups("split", splits)

    def folds(self) -> np.ndarray | None:
        if not self.table.has("fold"):
            return None
        return self._keeping_groups("fold", Keys.read(self.table, "fold").places)

    def _is_wide(self, names: list[str], detectors: Sequence[str]) -> bool:
        paired = [name for name in names if ":" in name]
        if self.table.has("event") or not paired:
            return False
        if detectors:
            return max(keys.find_names(paired, detectors)) < 0
        typed = set(self.table.texts(self.label))
        named = {name.split(":", 1)[1].strip() for name in paired}
        return bool(typed & named) or not are_flags(typed)

    def _without_notes(self, places: list[int]) -> list[int]:
        """Keep the wide form's `detector:event` columns. Any other may hold only words."""
        names = self.table.columns
        for place in places:
            if ":" not in names[place] and any(map(_NUMBER.fullmatch, self.table.texts(place))):
                raise MedsysError(
                    f"{self.table.path}: column {names[place]!r} is not named detector:event like "
                    "the others; rename it, or leave it out with --ignore"
                )
        return [place for place in places if ":" in names[place]]

    def _split_names(self, names: list[str]) -> tuple[Keys, Keys]:
        """Return each wide column's detector, and its event as the labels spell it."""
        pairs = [name.split(":", 1) for name in names]
        detectors, events = (Keys.of([pair[side].strip() for pair in pairs]) for side in (0, 1))
        events = keys.merge_cases(events, detectors)
        labels = (
            read_labels(self.table, self.label, events.names) if self.table.has(self.label) else []
        )
        typed = Keys.of([name for label in labels for name in label]).respelled(compose).names
        places = keys.find_names(events.names, typed)
        for event, place in enumerate(places):
            if place >= 0 and typed[place] not in events.names:
                events.names[event] = typed[place]
        return keys.merge_cases(detectors, events), events

    def _arrange(
        self, kind: str, found: Keys, wanted: Sequence[str]
    ) -> tuple[list[str], np.ndarray]:
        """Return the names along one axis of the scores, and the place there of each `found`."""
        if not wanted:
            # Folds depend on the order of the events, so it must not be that of rows or columns.
            found = found.sorted() if kind == "event" else found
            return found.names, found.places
        places = np.array(keys.find_names(found.names, wanted))[found.places]
        if places.min() < 0:
            index = int(places.argmin())
            cause = (
                f"the fusion was not trained on {kind} {found.names[found.places[index]]!r}; "
                f"it knows {keys.list_some(wanted, 20)}"
            )
            if found is self.row_events:
                raise self.table.error(index, "event", cause)
            raise MedsysError(f"{self.table.path}: {cause}. --ignore leaves a column out")
        return list(wanted), places

    def _numbers(self, place: int) -> np.ndarray:
        try:
            return self.table.numbers(place)
        except MedsysError as error:
            raise MedsysError(f"{error} (--ignore leaves out a column that is no score)") from None

    def _per_item(self, column: str, values: np.ndarray) -> np.ndarray:
        self._check_constant(column, values, self.items.places, "id")
        return values[self.items.first_rows()]

    def _keeping_groups(self, column: str, values: np.ndarray) -> np.ndarray:
        if (groups := self.groups()) is not None:
            self._check_constant(column, values, groups[self.items.places], "group")
        return self._per_item(column, values)

    def _check_constant(self, column: str, values: np.ndarray, sets: np.ndarray, name: str) -> None:
        _, firsts, members = np.unique(sets, return_index=True, return_inverse=True)
        if len(differing := np.flatnonzero(values != values[firsts[members]])):
            row = differing[0]
            line = self.table.lines[firsts[members[row]]]
            cause = f"line {line} has the same {name} but another {column}"
            raise self.table.error(row, column, cause)


def write_score_table(
    path: str | Path | None,
    scores: np.ndarray,
    truth: np.ndarray,
    *,
    ids: Sequence[str],
    events: Sequence[str],
    detectors: Sequence[str],
    groups: Sequence[object] | np.ndarray | None = None,
    folds: Sequence[object] | np.ndarray | None = None,
    splits: Sequence[str] | np.ndarray | None = None,
    inputs: Inputs = (),
) -> None:
    """Write scores (items, events, detectors) in the long form. `ids` must be distinct."""
    optional = {"group": groups, "fold": folds, "split": splits}
    given = {name: values for name, values in optional.items() if values is not None}
    rows = (
        [name, event, None if label == UNKNOWN else label, *extras, *row]
        for name, item_truth, item_scores, *extras in zip(
            ids, truth, scores, *given.values(), strict=True
        )
        for event, label, row in zip(events, item_truth.tolist(), item_scores.tolist(), strict=True)
    )
    write_table(path, ["id", "event", "label", *given, *detectors], rows, inputs)
