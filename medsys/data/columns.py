"""The usual spellings of the columns that name a file, a label or a score."""

import re
from typing import NamedTuple

from medsys.data.cells import fold_name
from medsys.data.tables import Table
from medsys.errors import MedsysError


class Column(NamedTuple):
    """A column's name in the manual, and its other spellings in ranks from the likeliest down.

    Each rank is a regular expression for the name as `squeeze` gives it.
    """

    name: str
    ranks: tuple[str, ...] = ()

    def matches(self, name: str) -> bool:
        return any(re.fullmatch(rank, squeeze(name)) for rank in (self.name, *self.ranks))


_MEDIA = "(audio|sound|wav|video|image|photo|media|recording|clip)"
_LABELS = (
    "labels|labelname|event(labels?|class|name|type)",
    "events?|class(es|name|label)?|category|species|commonname|annotation|tags?|behaviou?r",
    "scientificname|scenelabel",
)

PATH = Column(
    "path",
    (f"({_MEDIA}|rel|relative|full)?(file)?path", f"({_MEDIA}|in)?file(name)?|fname", _MEDIA),
)
LABEL = Column("label", _LABELS)
EVENT = Column("event", (_LABELS[0], f"label|{_LABELS[1]}", _LABELS[2]))
SCORE = Column("score", ("confidence|conf",))
PROBABILITY = Column("probability", ("prob",))


def squeeze(name: str) -> str:
    """Return a name's letters and digits alone, so that `File name` and `file_name` are one."""
    return re.sub(r"[\W_]+", "", fold_name(name))


def find_column(table: Table, column: Column) -> str | None:
    """Return what `table` calls `column`, or None if it lacks it.

    Raises:
        MedsysError: Two columns of the same rank hold different cells.
    """
    if table.has(column.name):
        return column.name
    squeezed = {name: squeeze(name) for name in table.columns}
    for rank in (column.name, *column.ranks):
        found = [name for name in table.columns if re.fullmatch(rank, squeezed[name])]
        filled = [name for name in found if any(table.texts(name))]
        for other in filled[1:]:
            if table.texts(other) != table.texts(filled[0]):
                raise MedsysError(
                    f"{table.path}: the {column.name} could be in column {filled[0]!r} or "
                    f"{other!r}; name the right one {column.name!r}"
                )
        if found:
            return (filled or found)[0]
    return None


def require_column(table: Table, column: Column) -> str:
    """Return what `table` calls `column`, or raise MedsysError with the columns that it has."""
    name = find_column(table, column) or column.name
    table.position(name)
    return name
