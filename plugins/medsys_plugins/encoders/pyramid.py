"""Spatial pyramids (Lazebnik, Schmid and Ponce, 2006). Summaries hold only the finest level."""

from typing import Annotated

import numpy as np
from annotated_types import Ge, Le

from medsys.contracts.features import Descriptors
from medsys.errors import UsageError
from medsys_plugins.encoders.norms import unit_length

Levels = Annotated[int, Ge(0), Le(3)]
"""How many times the picture is halved each way: 0 is one cell, and 2 is 1 + 4 + 16."""


def positions_of(descriptors: Descriptors) -> np.ndarray:
    if descriptors.positions is None:
        raise UsageError(
            "an encoder's `pyramid` and `position` need a feature whose descriptors have places "
            "in the picture, such as color-sift"
        )
    return descriptors.positions


def finest_cells(descriptors: Descriptors, levels: int) -> np.ndarray:
    """Return each descriptor's cell, numbered row by row."""
    if levels == 0:
        return np.zeros(len(descriptors), dtype=np.intp)
    side = 2**levels
    column, row = np.clip((positions_of(descriptors) * side).astype(np.intp), 0, side - 1).T
    return row * side + column


def all_levels(finest: np.ndarray, levels: int) -> list[np.ndarray]:
    """Sum the finest cells (cells, ...) into each level's cells, coarsest level first."""
    pyramid = []
    for level in range(levels + 1):
        side, span = 2**level, 2 ** (levels - level)
        cells = finest.reshape(side, span, side, span, -1).sum(axis=(1, 3), dtype=np.float64)
        pyramid.append(cells.reshape(side * side, *finest.shape[1:]))
    return pyramid


def join_evenly(pyramid: list[np.ndarray]) -> np.ndarray:
    """Join the levels into one unit vector in which each level has the same length."""
    levels = np.concatenate([unit_length(level.ravel()) for level in pyramid])
    return unit_length(levels).astype(np.float32)
