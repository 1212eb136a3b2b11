"""The ways in which files' names may say that they were cut from one recording."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

_NUMBER = re.compile(r"\d+(?:\.\d+)?")
_LAST_COUNTER = re.compile(r"(\d+(\.\d+)?\D*|(?<![a-z])[a-z])$")
_MOST_NUMBERS = 4


class Families(NamedTuple):
    """One reading of the names. Arrays have a number per file."""

    family: np.ndarray
    """The same for files whose names begin alike, such as rec07_0 and rec07_1."""
    series: np.ndarray
    """The same for families that differ only in numbers, such as rec07 and rec08; else 0."""


def name_families(paths: Sequence[Path]) -> Iterator[Families]:
    """Yield each reading of the names, from the longest shared beginning to the folder alone."""
    stems = [path.stem.lower() for path in paths]
    ends = [[match.end() for match in _NUMBER.finditer(stem)] for stem in stems]
    readings = [[_LAST_COUNTER.sub("", stem) for stem in stems]]
    for count in reversed(range(_MOST_NUMBERS)):
        if any(len(numbers) > count for numbers in ends):
            pairs = zip(stems, ends, strict=True)
            readings.append([stem[: at[count]] if count < len(at) else stem for stem, at in pairs])
    for prefixes in readings:
        yield _families([f"{p.parent}/{one}" for p, one in zip(paths, prefixes, strict=True)])
        yield _families(prefixes)
    yield _families([str(path.parent) for path in paths])


def _families(keys: list[str]) -> Families:
    names, family = np.unique(keys, return_inverse=True)
    shapes = [_NUMBER.sub("#", name) for name in names]
    counts = Counter(shapes)
    series = np.unique(["", *(s if counts[s] > 1 else "" for s in shapes)], return_inverse=True)[1]
    return Families(family, series[1:][family])
