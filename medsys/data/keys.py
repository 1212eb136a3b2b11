"""Which items and events the rows of a table are about."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import islice
from typing import Self

import numpy as np

from medsys.data import cells
from medsys.data.tables import Table
from medsys.errors import MedsysError

ONLY_EVENT = "event"
"""The event's name in a table that names none."""

_ALWAYS_AFFORDABLE = 20_000_000
_MOST_PAIRS_PER_ROW = 100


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
    def same(cls, name: str, count: int) -> Self:
        return cls([name], np.zeros(count, int))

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


def read_events(table: Table, items: Keys, column: str | None = "event") -> Keys:
    """Return each row's event in `column`, or ONLY_EVENT if the table has no such column."""
    if not (column and table.has(column)):
        return Keys.same(ONLY_EVENT, len(table))
    return merge_cases(Keys.read(table, column), items)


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
        name = events.names[events.places[row]]
        event = "" if name == ONLY_EVENT else f" with event {name!r}"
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


def _first_repeat(items: Keys, events: Keys) -> tuple[int, int] | None:
    pairs = items.places * len(events.names) + events.places
    _, firsts, members = np.unique(pairs, return_index=True, return_inverse=True)
    repeats = np.flatnonzero(firsts[members] != np.arange(len(pairs)))
    return (int(firsts[members[repeats[0]]]), int(repeats[0])) if len(repeats) else None
