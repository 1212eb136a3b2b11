"""Sound, token by token, as an early layer of Whisper's encoder hears it."""

from dataclasses import dataclass, replace
from itertools import pairwise
from math import ceil
from typing import Annotated, Literal, Self

import numpy as np
from annotated_types import Interval

from medsys.contracts.features import DatasetStatistics, Descriptors, Sound, SoundNeed
from medsys.contracts.parameters import Count
from medsys_plugins.features.rates import SPEECH_HOP_S, usual_rate_hz
from medsys_plugins.features.whisper import RATE_HZ, TOKEN_S, spectrogram
from medsys_plugins.networks.catalogue import WHISPER
from medsys_plugins.networks.feature import NetworkFeature
from medsys_plugins.networks.store import Network

_TOKEN_SAMPLES = round(TOKEN_S * RATE_HZ)
_WINDOW_TOKENS, _CONTEXT_TOKENS = 250, 10


@dataclass
class WhisperFramesFeature(NetworkFeature[Sound]):
    """Whisper's unpooled tokens, 20 ms apart, for a frame detector (Radford et al. 2023).

    The first layer tells sounds apart best; later ones turn to speech. Sound is heard `slowdown`
    times slower, which gives finer tokens and brings high pitches within Whisper's 8 kHz. Unless
    it is given, the events' lengths and the files' rate decide it.
    """

    model: Literal["tiny", "base"] = "tiny"
    layer: Annotated[int, Interval(ge=1, le=4)] = 1
    slowdown: Count | None = None
    int8: bool = True

    @property
    def need(self) -> SoundNeed:
        return SoundNeed(RATE_HZ * (self.slowdown or 1), _CONTEXT_TOKENS * self.period_s)

    @property
    def period_s(self) -> float:
        return TOKEN_S / (self.slowdown or 1)

    @property
    def network(self) -> Network:
        return Network(WHISPER[self.model], "whisper", (self.layer,), self.int8)

    def adapt(self, statistics: DatasetStatistics) -> Self:
        if self.slowdown or not statistics.step_s:
            return self
        most = ceil((usual_rate_hz(statistics) or RATE_HZ) / RATE_HZ)
        return replace(self, slowdown=min(max(round(SPEECH_HOP_S / statistics.step_s), 1), most))

    def describe(self, chunk: Sound) -> Descriptors:
        # Sound that starts late is padded, so that tokens lie on the file's own grid.
        origin, late = divmod(chunk.first_sample, _TOKEN_SAMPLES)
        samples = np.pad(chunk.samples, (late, 0))
        first = max(round(chunk.start_s / self.period_s) - origin, 0)
        end = min(round(chunk.end_s / self.period_s) - origin, ceil(len(samples) / _TOKEN_SAMPLES))
        borders = np.linspace(first, end, ceil((end - first) / _WINDOW_TOKENS) + 1).astype(int)
        tokens = np.vstack([self._encode(samples, *window) for window in pairwise(borders)])
        return Descriptors(tokens, (origin + np.arange(first, end) + 0.5) * self.period_s)

    def _encode(self, samples: np.ndarray, first: int, end: int) -> np.ndarray:
        low = max(first - _CONTEXT_TOKENS, 0)
        heard = samples[low * _TOKEN_SAMPLES : (end + _CONTEXT_TOKENS) * _TOKEN_SAMPLES]
        heard = np.pad(heard, (0, -len(heard) % _TOKEN_SAMPLES), "symmetric")
        return self.network.run(mel=spectrogram(heard)[None])[0, first - low : end - low]
