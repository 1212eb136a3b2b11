"""What the public functions return: rows, or measures. All can be written, framed and shown."""

import json
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self, overload

from medsys.data.tables import write_table
from medsys.errors import Problem, counted, unknown_name
from medsys.storage.guard import Inputs, as_output, writing

if TYPE_CHECKING:
    import pandas


class Tabular:
    """A result that can be laid out as a table."""

    columns: Sequence[str]
    inputs: Inputs
    """The files that it was made from, which it never replaces."""

    def records(self) -> Iterable[Sequence[Any]]:
        """Yield the table's rows."""
        raise NotImplementedError

    def to_frame(self) -> "pandas.DataFrame":
        """Return the table as a DataFrame."""
        import pandas

        return pandas.DataFrame(list(self.records()), columns=list(self.columns))

    def write(self, path: str | Path | None = None, format: str | None = None) -> None:
        """Write the result atomically.

        Args:
            path: The file; None is standard output.
            format: "csv" or "json". By default, JSON if the path ends in .json.
        """
        if (format := format or ("json" if ends_with(path, ".json") else "csv")) == "csv":
            self.write_csv(path)
        elif format != "json":
            raise unknown_name("format", format, ("csv", "json"))
        elif path is None:
            sys.stdout.write(as_json(self._json()))
        else:
            with writing(as_output(path), self.inputs) as draft:
                draft.write_text(as_json(self._json()), encoding="utf-8")

    def write_csv(self, path: str | Path | None = None) -> None:
        """Write the table as CSV, whatever the ending of `path`."""
        write_table(path, self.columns, self.records(), self.inputs)

    def _json(self) -> Any:
        return [dict(zip(self.columns, row, strict=True)) for row in self.records()]

    def _repr_html_(self) -> str:
        return self.to_frame().to_html(max_rows=20, index=False)


@dataclass(frozen=True, repr=False)
class Rows[Row: tuple](Tabular, Sequence[Row]):
    """A sequence of named tuples.

    Attributes:
        rows: The tuples.
        problems: The files that were skipped or only partly read.
    """

    rows: list[Row]
    _: KW_ONLY
    problems: list[Problem] = field(default_factory=list)
    inputs: Inputs = ()

    fields: ClassVar[tuple[str, ...]]

    @property
    def columns(self) -> Sequence[str]:  # type: ignore[override]
        """The names of a row's fields."""
        return self.fields

    def records(self) -> Iterable[Sequence[Any]]:
        return self.rows

    @overload
    def __getitem__(self, key: int) -> Row: ...
    @overload
    def __getitem__(self, key: slice) -> Self: ...
    def __getitem__(self, key: int | slice) -> Row | Self:
        return replace(self, rows=self.rows[key]) if isinstance(key, slice) else self.rows[key]

    def __iter__(self) -> Iterator[Row]:
        return iter(self.rows)

    def __len__(self) -> int:
        return len(self.rows)

    def __repr__(self) -> str:
        return short_repr(self, counted(len(self), "row"), self.problems)


class Scorecard(Tabular, dict[str, Any]):
    """Measures as `--json` prints them. Its table has a row for each event or method."""

    def __init__(self, measures: Mapping[str, Any], inputs: Inputs = ()) -> None:
        super().__init__(measures)
        self.inputs = inputs

    @property
    def columns(self) -> Sequence[str]:  # type: ignore[override]
        """The name of each row, and its measures."""
        return list(dict.fromkeys(key for row in self._rows() for key in row))

    def records(self) -> Iterable[Sequence[Any]]:
        columns = self.columns
        return ([row.get(key) for key in columns] for row in self._rows())

    def _rows(self) -> list[dict[str, Any]]:
        """Where there are segments, the table is about them."""
        if "events" in self:
            by_event = self.get("segments", self)["events"]
            return [{"event": name, **_numbers(one)} for name, one in by_event.items()]
        return [
            {"kind": kind.removesuffix("s"), "name": name, **_numbers(one)}
            for kind, methods in self.items()
            for name, one in methods.items()
        ]

    def _json(self) -> Any:
        return self

    def __repr__(self) -> str:
        figures = _numbers(self.get("segments", self))
        shown = [
            f"{key}={figures[key]:.3f}"
            for key in ("temporal_map_0.5", "f1", "mean_auc", "map", "accuracy")
            if figures.get(key) is not None
        ]
        return short_repr(self, ", ".join([*shown, counted(len(self._rows()), "row")]), ())


def short_repr(result: object, contents: str, problems: Sequence[Problem]) -> str:
    trouble = f", {counted(len(problems), 'problem')}" if problems else ""
    return f"<{type(result).__name__}: {contents}{trouble}>"


def ends_with(path: str | Path | None, ending: str) -> bool:
    return str(path or "").lower().endswith(ending)


def as_json(value: Any) -> str:
    def plain(other: Any) -> Any:
        return other.tolist() if hasattr(other, "tolist") else str(other)

    return json.dumps(value, indent=2, allow_nan=False, default=plain) + "\n"


def _numbers(measures: Mapping[str, Any]) -> dict[str, Any]:
    """Return the plain figures, with a key of its own for the AP at each overlap."""
    by_overlap = {
        f"{key}_{overlap}": value
        for key in ("temporal_ap", "temporal_map")
        for overlap, value in measures.get(key, {}).items()
    }
    return by_overlap | {k: v for k, v in measures.items() if isinstance(v, int | float | None)}
