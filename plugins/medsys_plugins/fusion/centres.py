"""k-means for the hundreds of tiny problems in one fit, where a library's set-up would dominate."""

import numpy as np
from scipy.spatial.distance import cdist


def find_centres(
    points: np.ndarray, count: int, sample_size: int, generator: np.random.Generator
) -> np.ndarray:
    """Return up to `count` centres, by Lloyd's steps on a random sample of the points."""
    points = points[generator.choice(len(points), min(sample_size, len(points)), replace=False)]
    centres = points[:count]
    for _ in range(5):
        nearest = cdist(points, centres, "sqeuclidean").argmin(axis=1)
        members = nearest == np.arange(len(centres))[:, None]
        sizes = members.sum(axis=1, keepdims=True)
        centres = np.where(sizes > 0, members @ points / np.maximum(sizes, 1), centres)
    return centres
