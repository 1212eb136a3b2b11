"""The one parser of labels, for folders, manifests, score tables and truth.

A label either names events ("dog", "dog;owl", or nothing for background) or is a yes or a no.
"""

import logging
import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress

import numpy as np

from medsys.contracts.truth import BACKGROUND, UNKNOWN
from medsys.data.cells import compose, fold_name, parse_flag
from medsys.data.columns import LABEL, PROBABILITY, SCORE, find_column, require_column, squeeze
from medsys.data.keys import Keys, check_density, find_names, list_some
from medsys.data.tables import Table
from medsys.data.times import is_time_column
from medsys.errors import MedsysError

Label = tuple[str, ...]
"""The events that a label names, as typed. Background names none."""

_MINUS_ONE = ("-1", "-1.0", "-1,0")
_LISTS = ("labels", "eventlabels", "events", "classes", "tags")
_VERDICTS = ("detected", "presence", "target", "truth", "correct", "y")

log = logging.getLogger(__name__)


def without_background(names: Iterable[str]) -> Label:
    """Return those of `names` that are events."""
    return tuple(name.strip() for name in names if fold_name(name) not in ("", BACKGROUND))


def read_labels(table: Table, column: str, events: Sequence[str] = ()) -> list[Label]:
    """Return the events that each row names.

    Args:
        table: Its cells list events with `;` or `|` between them.
        column: Under a plural name such as `event_labels`, commas part events too.
        events: Names that are kept whole, whatever marks they hold.
    """
    separators = "[;|,]" if squeeze(column) in _LISTS else "[;|]"
    typed = Keys.of(table.texts(column))
    labels = [
        (text,) if place >= 0 else without_background(re.split(separators, text))
        for text, place in zip(typed.names, find_names(typed.names, events), strict=True)
    ]
    return [labels[place] for place in typed.places]


def name_events(labels: Iterable[Label]) -> list[str]:
    """Return the events in `labels`, sorted. Of spellings in several cases, the commonest wins."""
    spellings: dict[str, str] = {}
    for name, _ in Counter(name for label in labels for name in label).most_common():
        spellings.setdefault(fold_name(name), " ".join(compose(name).split()))
    return sorted(spellings.values())


def mark_events(labels: Sequence[Label], events: Sequence[str]) -> np.ndarray:
    """Return whether each of `labels` names each of `events`, as (labels, events)."""
    names = Keys.of([name for label in labels for name in label])
    columns = np.array(find_names(names.names, events), int)[names.places]
    rows = np.repeat(np.arange(len(labels)), list(map(len, labels)))
    marks = np.zeros((len(labels), len(events)), bool)
    marks[rows[columns >= 0], columns[columns >= 0]] = True
    return marks


def find_label_column(table: Table) -> str:
    """Return the column of labels of `table`, by its usual spellings.

    Raises:
        MedsysError: There is none, or another column says which of the named events are there.
    """
    column = require_column(table, LABEL)
    if column == LABEL.name:
        return column
    verdicts = [n for n in table.columns if squeeze(n) in _VERDICTS and are_flags(table.texts(n))]
    if squeeze(column) == "event" and not any(map(is_time_column, table.columns)):
        verdicts += filter(None, (find_column(table, SCORE), find_column(table, PROBABILITY)))
    if verdicts:
        raise MedsysError(
            f"{table.path}: beside column {verdicts[0]!r}, not every event in {column!r} need be "
            f"there; name {column!r} 'label', with a column 'present' of 1 or 0 if some are not"
        )
    return column


def are_flags(texts: Collection[str]) -> bool:
    """Say whether each of `texts` is a yes, a no or empty, and so names no event."""
    with suppress(ValueError):
        for text in set(texts) - {"", *_MINUS_ONE}:
            parse_flag(text)
        return True
    return False


def read_flag_truth(table: Table, column: str) -> np.ndarray:
    """Return each row's 1 or 0 in `column`, or UNKNOWN if empty. Beside 1 alone, -1 is 0."""
    minus_one = 2

    def parse(text: str) -> int:
        if text in _MINUS_ONE:
            return minus_one
        return parse_flag(text) if text else UNKNOWN

    labels = table.parsed(column, parse, np.int8)
    if (labels == minus_one).any() and (labels == 0).any():
        cause = "-1 beside 0 and 1 is unclear; use 0 for no, and an empty cell for unknown"
        raise table.error(int(np.argmax(labels == minus_one)), column, cause)
    if len(empty := np.flatnonzero(labels == UNKNOWN)):
        log.warning(
            "%s: %d rows with no label are left out, the first on line %d",
            table.path, len(empty), table.lines[empty[0]],
        )  # fmt: skip
    return np.where(labels == minus_one, 0, labels)


def read_named_truth(table: Table, column: str, events: Sequence[str]) -> np.ndarray:
    """Return truth (rows, events) from the names in `column`. Other names count as background."""
    check_density(table, len(table), len(events))
    labels = read_labels(table, column, events)
    names = list(dict.fromkeys(name for label in labels for name in label))
    strangers = [n for n, place in zip(names, find_names(names, events), strict=True) if place < 0]
    bare_events = {_bare(event): event for event in events}
    for name in strangers:
        if meant := bare_events.get(_bare(name)):
            row = next(row for row, label in enumerate(labels) if name in label)
            raise table.error(row, column, f"{name!r} is not an event; did you mean {meant!r}?")
    if strangers:
        shown = list_some(strangers)
        log.warning("%s: labels with no scores count as background: %s", table.path, shown)
    return mark_events(labels, events).astype(np.int8)


def _bare(name: str) -> str:
    return fold_name(name).rstrip(".,:!?")
