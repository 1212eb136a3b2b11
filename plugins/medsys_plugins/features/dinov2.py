"""Appearance, as a self-supervised vision transformer sees it."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from annotated_types import Interval, MultipleOf

from medsys.contracts.features import Descriptors, FrameNeed, Frames
from medsys.contracts.parameters import NonNegative, Positive
from medsys_plugins.networks.catalogue import DINOV2
from medsys_plugins.networks.feature import NetworkFeature
from medsys_plugins.networks.store import Network

_PATCH = 14


@dataclass
class Dinov2Feature(NetworkFeature[Frames]):
    """Class token and mean patch token of DINOv2-small (Oquab et al. 2024).

    Frames are squeezed to `size` x `size`. A frame takes the descriptor of the last one that was
    run in its chunk if no patch differs from it by more than `still_levels` of 255 on average.
    """

    keep = True

    every_s: Positive = 1.0
    size: Annotated[int, Interval(ge=28, le=1036), MultipleOf(_PATCH)] = 224
    still_levels: NonNegative = 3.0
    int8: bool = True

    @property
    def need(self) -> FrameNeed:
        return FrameNeed(self.every_s, self.size, fit="square")

    @property
    def network(self) -> Network:
        return Network(DINOV2, "dinov2", (self.size,), self.int8)

    def describe(self, chunk: Frames) -> Descriptors:
        rows = []
        last_run = None
        for frame in chunk.pixels:
            if last_run is None or _largest_change(frame, last_run) > self.still_levels:
                tokens = self.network.run(pixels=frame[None])[0]
                row, last_run = np.concatenate([tokens[0], tokens[1:].mean(axis=0)]), frame
            rows.append(row)
        return Descriptors(np.stack(rows), chunk.times_s)


def _largest_change(first: np.ndarray, second: np.ndarray) -> float:
    """Compare patch by patch, since a small intruder hardly moves the whole frame's mean."""
    grid = len(first) // _PATCH
    change = np.maximum(first, second) - np.minimum(first, second)
    strips = change.reshape(grid, _PATCH, grid, -1).sum(axis=1, dtype=np.uint16)
    return strips.mean(axis=2).max() / _PATCH
