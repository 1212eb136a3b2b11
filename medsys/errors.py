"""Problems that the user can mend. The command line prints them without a traceback."""

from collections.abc import Iterable
from dataclasses import dataclass
from difflib import get_close_matches
from numbers import Integral
from pathlib import Path


class MedsysError(Exception):
    """A run cannot go on; the message names the file or setting and the cause."""


class UsageError(MedsysError):
    """An option, plugin name or parameter is wrong."""


class KeptResultError(MedsysError, OSError):
    """A finished result could not take its place; the message says where it lies instead."""


class MediaError(MedsysError):
    """Nothing can be read from one media file; the message is the cause alone."""


class UnreadableError(MedsysError):
    """None of the files could be read. Each has been reported with its cause."""


class UnsupportedInputError(MedsysError):
    """A method cannot take this input. A comparison goes on without the method."""


@dataclass(frozen=True)
class Problem:
    """A file that was skipped, or only partly read, and why."""

    path: Path
    cause: str
    skipped: bool

    def __str__(self) -> str:
        return f"{self.path}: {'skipped' if self.skipped else 'partly read'}: {self.cause}"


def counted(count: int, noun: str) -> str:
    """Return such as "1 file" or "1,200 files"."""
    return f"{count:,} {noun}{'s' * (count != 1)}"


def unknown_name(what: str, name: str, valid: Iterable[str]) -> UsageError:
    """Return the error for a misspelt name, with the nearest valid ones."""
    choices = sorted(valid)
    if nearest := get_close_matches(name.lower(), choices, cutoff=0.5):
        return UsageError(f"unknown {what} {name!r}; did you mean {' or '.join(nearest)}?")
    return UsageError(f"unknown {what} {name!r}; valid: {', '.join(choices) or 'none'}")


def check_whole(name: str, value: object, least: int) -> None:
    """Refuse a count or a seed that is below `least`, or is no whole number."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise UsageError(f"{name} must be a whole number from {least}, not {value!r}")


def check_top(top: int | None) -> None:
    """Refuse a number of best rows that would drop them all, or count from the wrong end."""
    if top is not None:
        check_whole("top", top, 1)
