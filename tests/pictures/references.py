"""Slow, plain versions of the descriptors, one patch at a time in float64."""

import itertools

import numpy as np
from scipy.ndimage import gaussian_filter


def color_sift(rgb, left, top, cell, space, root, mirror):
    """Describe the patch whose first cell is centred on pixel (left, top)."""
    red, green, blue = np.moveaxis(rgb / 255, 2, 0)
    planes = [
        (red - green) / 2**0.5,
        (red + green - 2 * blue) / 6**0.5,
        (red + green + blue) / 3**0.5,
    ]
    if space == "c":
        planes[:2] = [plane / (planes[2] + 1e-3) for plane in planes[:2]]
    raw = np.array([_sift_cells(plane, left, top, cell) for plane in planes])
    if mirror and (raw[2] * np.cos(np.arange(8) * np.pi / 4)).sum() < 0:
        right = rgb.shape[1] - 1 - (left + 3 * cell)
        return color_sift(rgb[:, ::-1], right, top, cell, space, root, mirror=False)
    offsets = np.arange(4) - 1.5
    window = np.exp(-(offsets[:, None] ** 2 + offsets**2) / (2 * 2**2))
    parts = []
    for histogram in (raw * window[..., None]).reshape(3, 128):
        contrast = np.linalg.norm(histogram)
        capped = np.minimum(histogram / contrast, 0.2)
        unit = np.sqrt(capped / capped.sum()) if root else capped / np.linalg.norm(capped)
        parts.append(unit * min(1, contrast / 0.004))
    return np.concatenate(parts)


def _sift_cells(plane, left, top, cell):
    smooth = np.pad(gaussian_filter(plane, cell / 6, mode="mirror"), 1, mode="reflect")
    cells = np.zeros((4, 4, 8))
    for y, x in np.ndindex(plane.shape):
        down = np.maximum(0, 1 - abs((y - top) / cell - np.arange(4)))
        across = np.maximum(0, 1 - abs((x - left) / cell - np.arange(4)))
        if down.any() and across.any():
            dx = (smooth[y + 1, x + 2] - smooth[y + 1, x]) / 2
            dy = (smooth[y + 2, x + 1] - smooth[y, x + 1]) / 2
            apart = abs((np.arctan2(dy, dx) / (np.pi / 4) - np.arange(8) + 4) % 8 - 4)
            shares = down[:, None, None] * across[:, None] * np.maximum(0, 1 - apart)
            cells += np.hypot(dx, dy) * shares / cell**2
    return cells


def transformed_color(patch):
    histograms = []
    for channel in patch.reshape(-1, 3).T:
        standard = (channel - channel.mean()) / (channel.std() or 1)
        histograms.append(np.histogram(np.clip(standard, -3, 3), 15, (-3, 3))[0])
    return np.concatenate(histograms) / patch.size


def icosahedron():
    """Return the 20 unit face normals."""
    golden = (1 + 5**0.5) / 2
    normals = list(itertools.product([1, -1], repeat=3))
    for a, b in itertools.product([1 / golden, -1 / golden], [golden, -golden]):
        normals += [(0, a, b), (b, 0, a), (a, b, 0)]
    return np.array(normals) / 3**0.5


def hog3d(video, times_s, start_s, left, top, cells, blocks, faces):
    """Describe one box; `faces` only gives the order of the ten bins."""
    video, normals = video / 255, icosahedron()
    neighbour_cosine = np.sort(normals @ normals[0])[-2]
    bin_of_normal = abs(normals @ faces.T).argmax(axis=1)
    box = np.zeros((5, cells, cells, 10))
    for tick, row, column in np.ndindex(5, cells, cells):
        t = min(np.flatnonzero(times_s < start_s + 0.1 * tick + 0.05)[-1], len(video) - 2)
        changes = [
            np.diff(video[t], axis=1),
            np.diff(video[t], axis=0),
            (video[t + 1] - video[t]) * 0.04 / (times_s[t + 1] - times_s[t]),
        ]
        histogram = np.zeros(10)
        for down, across in np.ndindex(blocks, blocks):
            y, x = top + 2 * (row * blocks + down), left + 2 * (column * blocks + across)
            gradient = np.array([change[y : y + 2, x : x + 2].mean() for change in changes])
            if length := np.linalg.norm(gradient):
                votes = np.maximum(0, normals @ gradient / length - neighbour_cosine)
                np.add.at(histogram, bin_of_normal, votes * length / votes.sum())
        box[tick, row, column] = histogram / (np.linalg.norm(histogram) + 0.02 * blocks**2)
    return box.ravel()
