"""What moves in each frame: how much, how fast, where, and which way."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import cv2
import numpy as np

from medsys.contracts.features import DatasetStatistics, Descriptors, Feature, FrameNeed, Frames
from medsys.contracts.parameters import Positive
from medsys.contracts.tracks import runs
from medsys_plugins.features import flow
from medsys_plugins.features.patches import Size, at_least
from medsys_plugins.features.shots import shots

_FRAMES_PER_STEP = 2.5
_SHORTEST_PERIOD_S, _DEFAULT_PERIOD_S, _LONGEST_PERIOD_S = 0.02, 0.1, 0.2  # flow needs near frames
_LAGS = (5, 15)  # in frames; a slow change shows only over these
_SURROUND = (15, 15)
# Changes are in log brightness, and speeds in picture sizes per second.
_CHANGES = (0.04, 0.08, 0.16, 0.32)
_SPEEDS = (0.03, 0.06, 0.12, 0.25, 0.5, 1.0)
_NOISE = 0.03
_LEAST_AREA = 2e-3  # in a still picture, what moves has no place or shape


@dataclass
class MotionFramesFeature(Feature[Frames]):
    """Area, speed, place, shape and expansion of what moves, for a frame detector (no weights).

    Change is measured in local contrast, so neither the light nor the furniture shows. Signed
    flow and the gain or loss of texture tell an action from its reverse. The events' lengths
    decide `every_s` unless it is given.
    """

    size: Size = 160
    every_s: Positive | None = None

    @property
    def need(self) -> FrameNeed:
        every_s = self.every_s or _DEFAULT_PERIOD_S
        return FrameNeed(every_s, self.size, color="gray", context_s=(_LAGS[-1] + 1) * every_s)

    def adapt(self, statistics: DatasetStatistics) -> Self:
        if self.every_s or not statistics.step_s:
            return self
        every_s = np.clip(
            statistics.step_s / _FRAMES_PER_STEP, _SHORTEST_PERIOD_S, _LONGEST_PERIOD_S
        )
        return replace(self, every_s=round(float(every_s), 6))

    def describe(self, chunk: Frames) -> Descriptors | None:
        described = [_describe_shot(shot) for shot in shots(chunk) if len(shot.pixels) > 1]
        if not described:
            return None
        return Descriptors(*map(np.concatenate, zip(*described, strict=True)))


def _describe_shot(shot: Frames) -> tuple[np.ndarray, np.ndarray]:
    video = at_least(shot.pixels, flow.LEAST_SIDE, axes=(1, 2))
    count = int(np.searchsorted(shot.times_s, shot.end_s).clip(1, len(video) - 1))
    height, width = ((side + 1) // 2 for side in video.shape[1:])
    contrast = np.stack([_local_contrast(frame, (width, height)) for frame in video])
    change, texture = _compare(contrast, count, lag=1)
    moving = _Region(change)

    # Flow counts only where something has changed, so a still frame needs none.
    shifts = np.zeros((count, height, width, 2), np.float32)
    for first, end in runs(moving.weights.any(axis=(1, 2))):
        shifts[first:end] = flow.half_size_flows(video[first : end + 1])
    shifts -= np.median(shifts[:, ::4, ::4], axis=(1, 2), keepdims=True)  # the camera's pan
    gaps_s = np.diff(shot.times_s[: count + 1]).astype(np.float32)
    velocities = np.moveaxis(shifts, 3, 0) / (gaps_s[:, None, None] * (height * width) ** 0.5)
    columns = [
        *(np.sqrt(_mean(change > least)) for least in _CHANGES),
        np.log(moving.area),
        *moving.place_and_shape(),
        *_flow_statistics(moving, *velocities),
        _root(moving.total(texture)),
    ]
    for lag in _LAGS:
        change, texture = _compare(contrast, count, lag)
        changed = _Region(change)
        _, _, distance, _, _, size, _ = changed.place_and_shape()
        columns += [np.sqrt(changed.area), distance, size, _root(changed.total(texture))]
    return np.column_stack(columns).astype(np.float32), shot.times_s[:count]


def _local_contrast(frame: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    small = cv2.resize(frame, size, interpolation=cv2.INTER_AREA).astype(np.float32)
    brightness = np.log(small + (0.1 * small.mean() + 4))  # the offset quiets dark pixels
    return brightness - cv2.blur(brightness, _SURROUND)


def _compare(contrast: np.ndarray, count: int, lag: int) -> tuple[np.ndarray, np.ndarray]:
    """Return how much each pixel has changed so many frames later, and its gain in texture."""
    now, later = contrast[:count], contrast[np.minimum(np.arange(count) + lag, len(contrast) - 1)]
    change = np.stack([cv2.blur(frame, (3, 3)) for frame in np.abs(later - now)])
    return change, np.abs(later) - np.abs(now)


class _Region:
    """The pixels of each frame that changed by more than noise. Places count from the centre."""

    def __init__(self, change: np.ndarray) -> None:
        self.weights = np.clip((change - _NOISE) / (2 * _NOISE), 0, 1)
        self.area = _mean(self.weights) + _LEAST_AREA
        y, x = ((np.arange(side, dtype=np.float32) + 0.5) / side - 0.5 for side in change.shape[1:])
        self.x, self.y = x[None, None, :], y[None, :, None]
        self.centre = [self.total(axis) / self.area for axis in (self.x, self.y)]
        self.dx = self.x - self.centre[0][:, None, None]
        self.dy = self.y - self.centre[1][:, None, None]

    def total(self, values: np.ndarray) -> np.ndarray:
        """Return each frame's sum over the region, per pixel of the frame."""
        return np.einsum("tyx,tyx->t", self.weights, values) / self.weights[0].size

    def place_and_shape(self) -> list[np.ndarray]:
        """Return x, y, distance from the centre, width, height, size and elongation."""
        products = (self.dx * self.dx, self.dy * self.dy, self.dx * self.dy)
        xx, yy, xy = (self.total(product) / self.area for product in products)
        spreads = np.sqrt([xx, yy, xx + yy, np.hypot(xx - yy, 2 * xy)])
        return [*self.centre, np.hypot(*self.centre), *spreads]


def _flow_statistics(moving: _Region, vx: np.ndarray, vy: np.ndarray) -> Iterator[np.ndarray]:
    speeds = np.sqrt(vx * vx + vy * vy)
    travel = moving.total(speeds)
    yield from (np.sqrt(moving.total(speeds > least)) for least in _SPEEDS)
    yield np.log(travel / moving.area + _SPEEDS[0])
    yield from (np.sqrt(moving.total(np.maximum(one, 0))) for one in (vx, -vx, vy, -vy))
    widening, lengthening = moving.total(vx * moving.dx), moving.total(vy * moving.dy)
    outwards = moving.total(vx * moving.x + vy * moving.y)
    yield from map(_root, (widening, lengthening, widening + lengthening, outwards))
    yield np.sqrt(np.abs(moving.total(vx * moving.dy - vy * moving.dx)))  # rotation
    yield np.hypot(moving.total(vx), moving.total(vy)) / (travel + _LEAST_AREA * _SPEEDS[0])


def _mean(frames: np.ndarray) -> np.ndarray:
    return frames.mean(axis=(1, 2), dtype=np.float32)


def _root(values: np.ndarray) -> np.ndarray:
    return np.sign(values) * np.sqrt(np.abs(values))
