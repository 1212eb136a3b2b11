"""Short spans of video on a fixed time grid, whatever the frame rate."""

from typing import Annotated

import numpy as np
from annotated_types import Ge

from medsys.contracts.features import FrameNeed, Frames

TICK_S = 0.1
TICKS = 5
"""A span lasts this many ticks."""

Period = Annotated[float, Ge(TICK_S)]
"""The time between spans' starts. Spans closer than a tick would repeat each other."""


def span_need(size: int) -> FrameNeed:
    return FrameNeed(TICK_S, size, color="gray", context_s=(TICKS + 1) * TICK_S)


def spans(chunk: Frames, every_s: float) -> tuple[np.ndarray, np.ndarray]:
    """Return the spans' starts and, for each tick, the frame from which the next is reached.

    The second array is (spans, TICKS). A span needs frames up to its middle, and repeats the last
    pair after that; a clip shorter than half a span gets one all the same. Needs two frames.
    """
    first_s = max(chunk.start_s, chunk.times_s[0])
    numbers = np.arange(np.floor(first_s / every_s + 1e-6), np.ceil(chunk.end_s / every_s - 1e-6))
    starts_s = np.maximum(np.round(numbers * every_s, 6), first_s)
    covered = starts_s + TICKS * TICK_S / 2 < chunk.times_s[-1]
    starts_s = starts_s[covered] if covered.any() else np.array([first_s])
    ticks_s = starts_s[:, None] + (np.arange(TICKS) + 0.5) * TICK_S
    return starts_s, np.clip(np.searchsorted(chunk.times_s, ticks_s) - 1, 0, len(chunk.times_s) - 2)
