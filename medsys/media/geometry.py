"""The size at which a feature gets its frames, and the limit on pictures."""

import math

from medsys.contracts.features import FrameNeed
from medsys.errors import MediaError

MAX_PIXELS = 256_000_000
_MAX_ASPECT = 4.0  # wider pictures are squeezed, so that no side is tiny or huge


def check_size(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise MediaError(
            f"{width} x {height} is past the limit of {MAX_PIXELS // 10**6} megapixels"
        )


def target_size(need: FrameNeed, aspect: float) -> tuple[int, int]:
    """Return the width and height for an upright picture whose width / height is `aspect`."""
    aspect = 1.0 if need.fit == "square" else min(max(aspect, 1 / _MAX_ASPECT), _MAX_ASPECT)
    reference = {"long": max(aspect, 1), "short": min(aspect, 1)}.get(need.fit, math.sqrt(aspect))
    size = max(1, round(need.size * aspect / reference)), max(1, round(need.size / reference))
    check_size(*size)
    return size
