"""Responses of a thousand object classifiers over a spatial pyramid."""

from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
from annotated_types import Interval

from medsys.contracts.features import Descriptors, FrameNeed, Frames
from medsys.contracts.parameters import Positive
from medsys_plugins.networks.catalogue import MOBILENET
from medsys_plugins.networks.feature import NetworkFeature
from medsys_plugins.networks.store import Network


@dataclass
class ObjectBankFeature(NetworkFeature[Frames]):
    """Strongest response of 1,000 ImageNet objects in each pyramid cell (Li et al. 2010).

    MobileNetV3 (Howard et al. 2019) stands in for the paper's part-based detectors. Its classifier
    slides over the picture, which is scaled to the area of a square of side `size`, and looks at
    `window` x `window` cells of 32 pixels. `pyramid=2` gives 1 + 4 + 16 regions.
    """

    every_s: Positive = 2.0
    size: Annotated[int, Interval(ge=32, le=2048)] = 320
    window: Literal[1, 3, 5, 7] = 5
    pyramid: Literal[0, 1, 2] = 2
    int8: bool = True

    @property
    def need(self) -> FrameNeed:
        return FrameNeed(self.every_s, self.size)

    @property
    def network(self) -> Network:
        return Network(MOBILENET, "mobilenet", (self.window,), self.int8)

    def describe(self, chunk: Frames) -> Descriptors:
        maps = (self.network.run(pixels=frame[None])[0] for frame in chunk.pixels)
        return Descriptors(np.stack([self._pool(logits) for logits in maps]), chunk.times_s)

    def _pool(self, responses: np.ndarray) -> np.ndarray:
        height, width, _ = responses.shape
        return np.concatenate(
            [
                responses[rows, columns].max(axis=(0, 1)) / 2**level
                for level in range(self.pyramid + 1)
                for rows in _parts(height, 2**level)
                for columns in _parts(width, 2**level)
            ]
        )


def _parts(length: int, count: int) -> list[slice]:
    """Cut into parts that are never empty: a cell on a border belongs to both sides."""
    return [slice(n * length // count, -(-(n + 1) * length // count)) for n in range(count)]
