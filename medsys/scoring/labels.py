"""Which items and events the rows of a table are about, and what its labels say of them."""

import logging
import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from itertools import islice
from typing import Self

import numpy as np

from medsys.contracts.truth import BACKGROUND, UNKNOWN
from medsys.data import cells
from medsys.data.tables import Table
from medsys.errors import MedsysError

ONLY_EVENT = "event"
"""The event's name in a table that names none."""

_MINUS_ONE = ("-1", "-1.0", "-1,0")
_ALWAYS_AFFORDABLE = 20_000_000
_MOST_PAIRS_PER_ROW = 100

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Keys:
    """Distinct names in order of appearance, and each row's place among them."""

    names: list[str]
    places: np.ndarray

    @classmethod
    def of(cls, texts: Sequence[str]) -> Self:
        seen: dict[str, int] = {}
        places = np.array([seen.setdefault(text, len(seen)) for text in texts], int)
        return cls(list(seen), places)

    @classmethod
    def read(cls, table: Table, column: str | int) -> Self:
        texts = table.texts(column)
        if "" in texts:
            raise table.error(texts.index(""), column, "this cell may not be empty")
        return cls.of(texts)

    def respelled(self, spell: Callable[[str], str]) -> Self:
        """Spell each name anew; those that come out alike become one."""
        new = self.of(list(map(spell, self.names)))
        return replace(new, places=new.places[self.places])

    def sorted(self) -> Self:
        order = sorted(range(len(self.names)), key=self.names.__getitem__)
        return type(self)([self.names[place] for place in order], np.argsort(order)[self.places])

    def first_rows(self) -> np.ndarray:
        return np.unique(self.places, return_index=True)[1]


def number_rows(table: Table) -> Keys:
    """Name each row by an unnamed first column of distinct values, or else by its number."""
    if cells.fold_name(table.columns[0]) in cells.UNNAMED:
        index = Keys.of(table.texts(0))
        if len(index.names) == len(table):
            return index
    return Keys([str(number) for number in range(1, len(table) + 1)], np.arange(len(table)))


def read_events(table: Table, items: Keys, only: str = ONLY_EVENT) -> Keys:
    if not table.has("event"):
        return Keys([only], np.zeros(len(table), int))
    return merge_cases(Keys.read(table, "event"), items)


def merge_cases(typed: Keys, partners: Keys) -> Keys:
    """Join spellings that differ only in letter case, unless that would repeat a pair."""
    typed = typed.respelled(cells.compose)
    folded = Keys.of([cells.fold_name(name) for name in typed.names])
    if len(folded.names) == len(typed.names):
        return typed
    merged = Keys(folded.names, folded.places[typed.places])
    for spelling in np.argsort(-np.bincount(typed.places), kind="stable")[::-1]:  # commonest last
        merged.names[folded.places[spelling]] = typed.names[spelling]
    return typed if _first_repeat(partners, merged) else merged


def check_pairs(table: Table, column: str | int, items: Keys, events: Keys) -> None:
    """Refuse a repeated item and event, and rows too scattered for an (items, events) array."""
    if repeat := _first_repeat(items, events):
        first, row = repeat
        event = f" with event {events.names[events.places[row]]!r}" if table.has("event") else ""
        cause = f"{items.names[items.places[row]]!r}{event} is also on line {table.lines[first]}"
        raise table.error(row, column, cause)
    check_density(table, len(items.names), len(events.names))


def check_density(table: Table, items: int, events: int, depth: int = 1) -> None:
    filled = len(table) * len(table.columns)
    if items * events * depth > max(_ALWAYS_AFFORDABLE, _MOST_PAIRS_PER_ROW * filled):
        raise MedsysError(
            f"{table.path}: {len(table):,} rows are too few for {items:,} items and {events:,} "
            "events; give the rows of one item the same id"
        )


def find_names(names: Iterable[str], among: Sequence[str]) -> list[int]:
    """Return each name's place, by its exact spelling or else in any letter case; -1 if absent."""
    exact = {name: place for place, name in enumerate(among)}

    @cache
    def folded() -> dict[str, int]:
        places: dict[str, int] = {}
        for place, name in enumerate(map(cells.fold_name, among)):
            places[name] = -1 if name in places else place
        return places

    return [
        exact[name] if name in exact else folded().get(cells.fold_name(name), -1) for name in names
    ]


def list_some(names: Iterable[str], most: int = 5) -> str:
    shown = [repr(name) for name in islice(names, most + 1)]
    return ", ".join(shown[:most] + ["..."] * (len(shown) > most)) or "none"


def is_flag(text: str) -> bool:
    with suppress(ValueError):
        cells.parse_flag(text)
        return True
    return text in ("", *_MINUS_ONE)


def read_flag_labels(table: Table, column: str) -> np.ndarray:
    """Return each row's 1 or 0, or UNKNOWN where it is empty. Beside 1 alone, -1 is 0."""
    minus_one = 2

    def parse(text: str) -> int:
        if text in _MINUS_ONE:
            return minus_one
        return cells.parse_flag(text) if text else UNKNOWN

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


def read_named_labels(table: Table, column: str, events: Sequence[str]) -> np.ndarray:
    """Return truth (rows, events) from labels that name an event, several ("a;b") or none."""
    labels = Keys.of(table.texts(column))
    check_density(table, len(table), len(events))
    parts = [
        (row, part.strip())
        for row, (label, place) in enumerate(
            zip(labels.names, find_names(labels.names, events), strict=True)
        )
        for part in ([label] if place >= 0 else re.split("[;|]", label))
    ]
    truth = np.zeros((len(labels.names), len(events)), np.int8)
    strangers: dict[str, None] = {}
    bare_events = {_bare(event): event for event in events}
    for (row, name), place in zip(parts, find_names((p for _, p in parts), events), strict=True):
        if place >= 0:
            truth[row, place] = 1
        elif name.lower() not in ("", BACKGROUND):
            if meant := bare_events.get(_bare(name)):
                cause = f"{name!r} is not an event; did you mean {meant!r}?"
                raise table.error(labels.first_rows()[row], column, cause)
            strangers[name] = None
    if strangers:
        shown = list_some(strangers)
        log.warning("%s: labels with no scores count as background: %s", table.path, shown)
    return truth[labels.places]


def _bare(name: str) -> str:
    return cells.fold_name(name).rstrip(".,:!?")


def _first_repeat(items: Keys, events: Keys) -> tuple[int, int] | None:
    pairs = items.places * len(events.names) + events.places
    _, firsts, members = np.unique(pairs, return_index=True, return_inverse=True)
    repeats = np.flatnonzero(firsts[members] != np.arange(len(pairs)))
    return (int(firsts[members[repeats[0]]]), int(repeats[0])) if len(repeats) else None
