"""The sample rate at which a feature listens, and how far it slows brief sounds down."""

import logging
from functools import cache
from math import ceil
from typing import Annotated

from annotated_types import Interval

from medsys.contracts.features import DatasetStatistics

log = logging.getLogger(__name__)

_LOWEST_RATE_HZ, DEFAULT_RATE_HZ, _HIGHEST_RATE_HZ = 8000, 44100, 768_000

Rate = Annotated[int, Interval(ge=_LOWEST_RATE_HZ, le=_HIGHEST_RATE_HZ)]

SPEECH_HOP_S = 0.01
"""The usual hop of a spectrogram. For finer steps, sound is analysed as if played slower."""


def usual_rate_hz(statistics: DatasetStatistics) -> int | None:
    """Return the highest rate of the training files, leaving out a stray twentieth of them."""
    rates_hz = sorted(statistics.sample_rates_hz, reverse=True)
    if not rates_hz:
        return None
    strays = ceil(len(rates_hz) / 20) if len(rates_hz) >= 10 else 0
    rate_hz = min(max(rates_hz[strays], _LOWEST_RATE_HZ), _HIGHEST_RATE_HZ)
    if rates_hz[0] > 1.5 * rate_hz:
        _say_once(rate_hz, rates_hz[0])
    return rate_hz


@cache
def _say_once(rate_hz: int, highest_hz: int) -> None:
    log.info(
        "Listening up to %d Hz, as few files go higher; a feature's rate_hz=%d would cover all.",
        rate_hz // 2,
        highest_hz,
    )
