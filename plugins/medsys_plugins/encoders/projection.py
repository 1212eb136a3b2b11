"""Principal components, which make descriptors short before they are compared with words."""

import numpy as np

_ROWS_FOR_COVARIANCE = 8192


def principal_axes(sample: np.ndarray, dimensions: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the sample's mean and its leading axes (length, dimensions), at most `length`."""
    rows = sample[:: -(-len(sample) // _ROWS_FOR_COVARIANCE)]
    mean = rows.mean(axis=0, dtype=np.float64).astype(np.float32)
    centred = rows - mean
    if len(rows) < rows.shape[1]:
        axes = np.linalg.svd(centred, full_matrices=False).Vh.T
    else:
        axes = np.linalg.eigh(centred.T @ centred).eigenvectors[:, ::-1]
    return mean, np.ascontiguousarray(axes[:, :dimensions], dtype=np.float32)


def project(values: np.ndarray, mean: np.ndarray, axes: np.ndarray) -> np.ndarray:
    """Return float32 coordinates, centring after the product to spare a copy of the input."""
    points = np.asarray(values, dtype=np.float32) @ axes
    points -= mean @ axes
    return points
