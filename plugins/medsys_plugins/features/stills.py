"""Spares a network the frames in which nothing has changed."""

from collections.abc import Iterator

import numpy as np

from medsys_plugins.networks.store import Network


def run_frames(
    pixels: np.ndarray, network: Network, still_levels: float, patch: int
) -> Iterator[np.ndarray]:
    """Yield each frame's output, which is the last one's if no patch differs by `still_levels`."""
    last_run = None
    for frame in pixels:
        if last_run is None or patch_changes(frame, last_run, patch).max() > still_levels:
            output, last_run = network.run(pixels=frame[None])[0], frame
        yield output


def patch_changes(first: np.ndarray, second: np.ndarray, patch: int) -> np.ndarray:
    """Compare patch by patch, since a small intruder hardly moves the whole frame's mean."""
    grid = len(first) // patch
    change = np.maximum(first, second) - np.minimum(first, second)
    strips = change.reshape(grid, patch, grid, -1).sum(axis=1, dtype=np.uint16)
    return strips.mean(axis=2).ravel() / patch
