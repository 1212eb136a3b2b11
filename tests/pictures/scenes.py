"""Small synthetic pictures and clips."""

import cv2
import numpy as np

from medsys.contracts.features import Frames


def texture(*shape, seed=0, blur=1.5):
    noise = np.random.default_rng(seed).random(shape, dtype=np.float32)
    smooth = cv2.GaussianBlur(noise, (0, 0), blur)
    return cv2.normalize(smooth, None, 0, 255, cv2.NORM_MINMAX).astype(np.uint8)


def photo(rgb):
    return Frames(rgb[None], np.zeros(1), 0.0, 10.0)


def clip(times_s, thing=lambda t: (0, 0), camera=lambda t: (0, 0), size=160):
    """Film a square on a background; both paths give x and y in picture sizes."""
    background, square = texture(320, 320, blur=2), texture(56, 56, seed=1, blur=2)
    frames = []
    for time_s in times_s:
        seen = -160 * np.array(camera(time_s))
        frame = cv2.warpAffine(background, np.c_[np.eye(2), seen - 80], (160, 160))
        place = np.c_[np.eye(2), seen + 160 * np.array(thing(time_s)) + 45]
        cv2.warpAffine(square, place, (160, 160), frame, borderMode=cv2.BORDER_TRANSPARENT)
        frames.append(cv2.resize(frame, (size, size), interpolation=cv2.INTER_AREA))
    return Frames(np.stack(frames), np.asarray(times_s, float), 0.0, 10.0)
