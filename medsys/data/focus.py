"""Reads a zone, a channel and a band as users give them."""

import math
import os
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from medsys.contracts.focus import EVERYTHING, Focus, Zone
from medsys.errors import MediaError, UsageError, check_whole

ZoneSource = str | Path | Sequence[float]
"""Left, top, width and height, as numbers or as text with commas; a mask picture; or "all"."""
BandSource = str | Sequence[float]
"""The lowest and the highest frequency in Hz, as numbers or as "2000-8000"; or "all"."""

_ALL = "all"
_NUMBER = r"\s*(\d+\.?\d*|\.\d+)\s*"


def read_focus(
    zone: ZoneSource | None = None,
    channel: int | None = None,
    band: BandSource | None = None,
    otherwise: Focus = EVERYTHING,
) -> Focus:
    """Return `otherwise` with the `zone`, `channel` and `band` that are given; channel 0 mixes."""
    focus = otherwise if zone is None else replace(otherwise, zone=_zone(zone))
    if channel is not None:
        check_whole("channel", channel, 0)
        focus = replace(focus, channel=int(channel) or None)
    return focus if band is None else replace(focus, band_hz=_band(band))


def _zone(zone: ZoneSource) -> Zone | None:
    if isinstance(zone, str | Path) and os.path.isfile(zone):  # noqa: PTH113 - it never raises
        from medsys.media.zones import read_mask

        try:
            return read_mask(Path(zone))
        except (MediaError, OSError) as error:
            raise UsageError(f"{zone} cannot serve as a mask: {error}") from None
    if isinstance(zone, str) and zone == _ALL:
        return None
    numbers = _numbers(zone, ",".join([_NUMBER] * 4))
    if len(numbers) != 4 or min(numbers[2:]) <= 0:
        raise UsageError(
            f"a zone is LEFT,TOP,WIDTH,HEIGHT or a mask picture, and {zone} is neither"
        )
    left, top, width, height = numbers
    return Zone(left, top, width, height)


def _band(band: BandSource) -> tuple[float, float] | None:
    if isinstance(band, str) and band == _ALL:
        return None
    numbers = _numbers(band, f"{_NUMBER}-{_NUMBER}")
    if len(numbers) != 2 or numbers[0] >= numbers[1]:
        raise UsageError(f"a band is LOW-HIGH in Hz, such as 2000-8000, not {band}")
    return numbers[0], numbers[1]


def _numbers(given: ZoneSource, pattern: str) -> list[float]:
    if isinstance(given, str | Path):
        return (
            list(map(float, match.groups())) if (match := re.fullmatch(pattern, str(given))) else []
        )
    return [float(one) for one in given] if all(0 <= one < math.inf for one in given) else []
