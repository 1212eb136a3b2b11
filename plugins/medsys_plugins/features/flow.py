"""Dense optical flow between neighbouring frames, and the camera's part in it."""

from itertools import pairwise

import cv2
import numpy as np

LEAST_SIDE = 32
"""DIS needs room for its patches at the coarser scales."""

_CAMERA_STEP = 6  # pixels between the vectors that the camera is fitted to


def half_size_flows(video: np.ndarray) -> np.ndarray:
    """Return each frame's shift to the next by DIS (Kroeger et al., 2016), (n - 1, h, w, 2).

    The flow is found at half the frames' size, and is given in those larger pixels.
    """
    estimator = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)
    estimator.setFinestScale(1)
    # OpenCV's type stubs lack the call with no first guess.
    flows = (estimator.calc(*pair, None) for pair in pairwise(video))  # type: ignore[call-overload]
    return np.stack([flow[::2, ::2] / 2 for flow in flows])


def pixel_places(height: int, width: int) -> np.ndarray:
    """Return each pixel's own x and y, (height, width, 2)."""
    return np.dstack(np.meshgrid(np.arange(width), np.arange(height))).astype(np.float32)


def without_camera(flow: np.ndarray, places: np.ndarray) -> np.ndarray:
    """Subtract the pan, zoom and roll that most of the picture shares."""
    grid = np.s_[_CAMERA_STEP // 2 :: _CAMERA_STEP, _CAMERA_STEP // 2 :: _CAMERA_STEP]
    before = places[grid].reshape(-1, 2)
    after = before + flow[grid].reshape(-1, 2)
    camera, _ = cv2.estimateAffinePartial2D(before, after, method=cv2.LMEDS, refineIters=1)
    return flow - cv2.transform(places, camera - np.eye(2, 3))


def sample(field: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Interpolate a field at (rows, columns, 2) points; those outside take the border's value."""
    return cv2.remap(field, points, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
