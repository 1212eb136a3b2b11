"""Appearance, as a self-supervised vision transformer sees it."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain, pairwise
from typing import Annotated, Literal

import numpy as np
from annotated_types import Interval, MultipleOf

from medsys.contracts.features import Descriptors, FrameNeed, Frames
from medsys.contracts.parameters import Count, NonNegative, Positive
from medsys_plugins.features.shots import shots
from medsys_plugins.features.stills import patch_changes, run_frames
from medsys_plugins.networks.catalogue import DINOV2
from medsys_plugins.networks.feature import NetworkFeature
from medsys_plugins.networks.store import Network

_PATCH, _WIDTH = 14, 384
_LEAST_CHANGE = 1e-3  # in a still scene, all patches weigh the same

_ByTime = dict[float, np.ndarray]


@dataclass
class Dinov2Feature(NetworkFeature[Frames]):
    """DINOv2-small's view of each frame, or of what changes in it (Oquab et al. 2024).

    Frames are squeezed to `size` x `size`. With `tokens="whole"`, a descriptor is the class token
    and the mean patch token. With "changing", it is the mean patch token weighted by each patch's
    squared change from the frames before and after in its shot: what moves, without the scene
    behind it. "moving" gets much the same several times faster, by showing the network only the
    `patches` whose pixels change most.

    A frame takes the tokens of the last one that was run in its chunk if no patch differs from it
    by more than `still_levels` of 255 on average.
    """

    keep = True

    tokens: Literal["whole", "changing", "moving"] = "whole"
    every_s: Positive = 1.0
    size: Annotated[int, Interval(ge=28, le=1036), MultipleOf(_PATCH)] = 224
    still_levels: NonNegative = 3.0
    int8: bool = True
    patches: Count = 32

    @property
    def need(self) -> FrameNeed:
        return FrameNeed(self.every_s, self.size, fit="square")

    @property
    def network(self) -> Network:
        options = (self.size, True) if self.tokens == "moving" else (self.size,)
        return Network(DINOV2, "dinov2", options, self.int8)

    def describe(self, chunk: Frames) -> Descriptors | None:
        if self.tokens != "whole" and len(chunk.pixels) < 2:
            return None
        if self.tokens == "moving":
            rows = dict(row for shot in shots(chunk) for row in self._moving(shot))
        else:
            rows = _describe(_Same(chunk), self.network, self.still_levels)[self.tokens]
        return Descriptors(np.stack(list(rows.values())), np.array(list(rows))) if rows else None

    def _moving(self, shot: Frames) -> Iterator[tuple[float, np.ndarray]]:
        """A frame in which nothing moves gets zeros, so the scene behind never shows."""
        between = [patch_changes(*pair, _PATCH) for pair in pairwise(shot.pixels)]
        for number, frame in enumerate(shot.pixels if between else ()):
            changes = np.mean(between[max(number - 1, 0) : number + 1], axis=0)
            row = np.zeros(_WIDTH, np.float32)
            if changes.max() > self.still_levels:
                moved = np.argsort(-changes, kind="stable")[: self.patches]
                tokens = self.network.run(pixels=frame[None], kept=np.r_[0, 1 + moved])[0, 1:]
                row[:] = np.average(tokens, axis=0, weights=changes[moved] ** 2)
            yield float(shot.times_s[number]), row


@dataclass(frozen=True, eq=False)
class _Same:
    """A key that equals only those of the very same chunk."""

    chunk: Frames

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Same) and other.chunk is self.chunk

    def __hash__(self) -> int:
        return id(self.chunk)


@lru_cache(maxsize=1)
def _describe(key: _Same, network: Network, still_levels: float) -> dict[str, _ByTime]:
    """Return both kinds of descriptor, so that two detectors share one run of the network."""
    whole, changing = {}, {}
    for shot in shots(key.chunk):
        pairs = pairwise(chain(run_frames(shot.pixels, network, still_levels, _PATCH), [None]))
        before = 0.0
        for time_s, (tokens, following) in zip(shot.times_s.tolist(), pairs, strict=True):
            assert tokens is not None
            patches = tokens[1:]
            change = (tokens if following is None else following)[1:] - patches
            after = np.square(change).mean(axis=1)
            weights, before = before + after + _LEAST_CHANGE, after
            whole[time_s] = np.concatenate([tokens[0], patches.mean(axis=0)])
            if len(shot.pixels) > 1:
                changing[time_s] = weights @ patches / weights.sum()
    return {"whole": whole, "changing": changing}
