"""Lays out line charts. The template turns them into SVG, and escapes their text."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import ndtri

_SIDE = 200  # of the plotting area, in the SVG's units
_MOST_POINTS = 150


@dataclass(frozen=True)
class Axis:
    title: str
    low: float
    high: float
    ticks: Sequence[float]
    form: str = ".0%"
    scale: Callable[[np.ndarray], np.ndarray] = np.asarray

    @classmethod
    def of_rates(cls, title: str) -> Self:
        return cls(title, 0, 1, (0, 0.25, 0.5, 0.75, 1))

    @classmethod
    def of_errors(cls, title: str) -> Self:
        """Return the normal-deviate axis of a DET plot (Martin et al. 1997)."""
        return cls(title, 0.002, 0.9, (0.01, 0.05, 0.2, 0.5, 0.8), scale=ndtri)

    @classmethod
    def around(cls, title: str, values: Sequence[np.ndarray]) -> Self:
        """Return a linear axis that holds all the values, with two to five round ticks."""
        joined = np.concatenate(values)
        low, high = float(joined.min()), float(joined.max())
        if math.isclose(low, high, rel_tol=1e-6, abs_tol=1e-12):
            low, high = low - max(1, abs(low)), high + max(1, abs(high))
        power = 10.0 ** math.floor(math.log10((high - low) / 2))
        step = max(
            power * digit for digit in (1, 2, 5) if power * digit <= (high - low) / 2 * 1.001
        )
        ticks = step * np.arange(math.ceil(low / step), math.floor(high / step) + 1)
        return cls(title, low, high, ticks.tolist(), "g")

    def place(self, values: np.ndarray) -> np.ndarray:
        """Return distances along the axis. Values past its ends lie on them."""
        low, high = self.scale(np.array([self.low, self.high]))
        return _SIDE * (self.scale(np.clip(values, self.low, self.high)) - low) / (high - low)

    @property
    def marks(self) -> list[tuple[float, str]]:
        places = self.place(np.array(self.ticks)).round(1).tolist()
        return [(at, format(tick, self.form)) for at, tick in zip(places, self.ticks, strict=True)]


@dataclass(frozen=True)
class Line:
    label: str
    style: str
    """A class in the style sheet."""
    x: np.ndarray
    y: np.ndarray


@dataclass(frozen=True)
class Chart:
    title: str
    note: str
    x: Axis
    y: Axis
    lines: Sequence[Line]

    def points(self, line: Line) -> str:
        kept = np.unique(np.linspace(0, len(line.x) - 1, _MOST_POINTS).round().astype(int))
        points = np.column_stack([self.x.place(line.x[kept]), _SIDE - self.y.place(line.y[kept])])
        points = points.round(1)
        points = points[np.diff(points, axis=0, prepend=np.nan).any(axis=1)]  # no repeats
        needed = np.ones(len(points), bool)
        needed[1:-1] = (points[:-2] != points[2:]).all(axis=1)  # not inside a straight run
        return " ".join(f"{x:g},{y:g}" for x, y in points[needed].tolist())
