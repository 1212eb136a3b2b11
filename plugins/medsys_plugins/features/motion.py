"""Local motion along short trajectories, with the camera's motion removed."""

from dataclasses import dataclass

import cv2
import numpy as np

from medsys.contracts.features import Descriptors, Feature, FrameNeed, Frames
from medsys_plugins.features import flow
from medsys_plugins.features.orientations import BINS, direction_histograms, gradients
from medsys_plugins.features.patches import Size, at_least, in_order
from medsys_plugins.features.shots import shots
from medsys_plugins.features.spans import TICK_S, TICKS, Period, span_need, spans

# Lengths are pixels of the flow; speeds are picture sizes per second.
SEED_STEP = 3
CELL = 4
MARGIN = 2  # the flow is unreliable where the scene leaves the picture
LEAST_SPEED = 0.02
SPEED_UNIT = 0.03  # speeds well above this are compared by ratio, and below it by difference
HISTOGRAM_FLOOR = 0.05
HISTOGRAM_WEIGHT = (
    0.125  # so that words follow the kinematics, which carry over best between scenes
)

KINEMATICS = 3 * TICKS
LENGTH = KINEMATICS + 4 * 3 * BINS


@dataclass
class MotionFeature(Feature[Frames]):
    """Speed, acceleration, flow and motion-boundary histograms along half-second trajectories.

    After the improved dense trajectories of Wang and Schmid (2013). Points on a grid are followed
    through the optical flow from every multiple of `every_s`, and those that move against the
    background are described. A span in which nothing moves gives one descriptor of zeros.
    No trajectory crosses a cut.
    """

    size: Size = 160
    every_s: Period = 0.25

    @property
    def need(self) -> FrameNeed:
        return span_need(self.size)

    def describe(self, chunk: Frames) -> Descriptors | None:
        times_s, described = [], []
        for shot in shots(chunk):
            if len(shot.pixels) > 1:
                starts_s, pairs = spans(shot, self.every_s)
                video = at_least(shot.pixels[: pairs.max() + 2], flow.LEAST_SIDE, axes=(1, 2))
                motion = _Motion(flow.half_size_flows(video), np.diff(shot.times_s[: len(video)]))
                times_s.append(starts_s)
                described += [motion.trajectories(span) for span in pairs]
        return in_order(np.concatenate(times_s), described) if described else None


class _Motion:
    """The fields of each pair of frames, which overlapping spans share."""

    def __init__(self, flows: np.ndarray, gaps_s: np.ndarray) -> None:
        height, width = flows.shape[1:3]
        places = flow.pixel_places(height, width)
        self.extent = np.array([width, height], np.float32)
        self.seeds = np.ascontiguousarray(places[1::SEED_STEP, 1::SEED_STEP])
        self.shifts, self.velocities = [], []
        for shift, gap_s in zip(flows, gaps_s.tolist(), strict=True):
            self.shifts.append(shift * (TICK_S / gap_s))
            relative = flow.without_camera(shift, places)
            self.velocities.append(relative / (gap_s * (height * width) ** 0.5))
        self.histograms = np.stack([_histograms(velocity) for velocity in self.velocities])

    def trajectories(self, pairs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the descriptors and starting positions of one span's moving points."""
        points, path, steps = self.seeds, [], []
        for pair in pairs:
            path.append(points.reshape(-1, 2))
            steps.append(flow.sample(self.velocities[pair], points).reshape(-1, 2))
            points = points + flow.sample(self.shifts[pair], points)
        velocities = np.stack(steps).view(np.complex64)[..., 0]
        moving = np.abs(velocities).mean(axis=0) >= LEAST_SPEED
        ends = points.reshape(-1, 2)
        moving &= ((ends >= MARGIN) & (ends <= self.extent - 1 - MARGIN)).all(axis=1)
        if not moving.any():
            return np.zeros((1, LENGTH), np.float32), np.full((1, 2), 0.5, np.float32)
        paths = np.stack(path)[:, moving]
        values = np.hstack([_kinematics(velocities[:, moving]), self._around(pairs, paths)])
        return values, (paths[0] + 0.5) / self.extent

    def _around(self, pairs: np.ndarray, paths: np.ndarray) -> np.ndarray:
        """Sum the 2 x 2 cells around each path, and take roots of each field's shares."""
        _, rows, columns, _ = self.histograms.shape
        x, y = (np.clip(paths, 0, self.extent - 1).astype(np.intp) // CELL).transpose(2, 0, 1)
        corners = (pairs[:, None] * rows + y) * columns + x
        nodes = corners[..., None] + [0, 1, columns, columns + 1]
        sums = self.histograms.reshape(-1, 3, BINS).take(nodes, axis=0).sum(axis=0)
        totals = np.einsum("ncfb->nf", sums)[:, None, :, None] + HISTOGRAM_FLOOR
        return HISTOGRAM_WEIGHT * np.sqrt(sums / totals).reshape(len(sums), -1)


def _histograms(velocity: np.ndarray) -> np.ndarray:
    """Return histograms of the flow and of the gradients (per cell) of its two components."""
    components = cv2.split(velocity)
    boundaries = [CELL * direction_histograms(*gradients(part), CELL) for part in components]
    return np.dstack([direction_histograms(components[0], components[1], CELL), *boundaries])


def _kinematics(velocities: np.ndarray) -> np.ndarray:
    """Describe complex velocities (TICKS, n). Sorting ignores when in the span a thing happens."""
    speeds = np.abs(velocities)
    changes = np.abs(np.diff(velocities, axis=0))
    agreement = (velocities[1:] * velocities[:-1].conj()).real
    turn_cosines = agreement / (speeds[1:] * speeds[:-1] + (LEAST_SPEED / 2) ** 2)
    distance = speeds.sum(axis=0)
    rows = [
        np.log1p(np.sort(speeds, axis=0) / SPEED_UNIT),
        np.log1p(np.sort(changes, axis=0) / SPEED_UNIT),
        np.sort(turn_cosines, axis=0),
        2 * np.abs(velocities.sum(axis=0)) / distance,  # straightness, on a cosine's scale
        2 * np.abs(velocities.imag).sum(axis=0) / distance,  # steepness
    ]
    return np.vstack(rows).T
