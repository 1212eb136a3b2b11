"""A spectrogram whose resolution follows the events."""

from dataclasses import dataclass, replace
from math import ceil, floor
from typing import Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.fft import next_fast_len

from medsys.contracts.features import DatasetStatistics, Descriptors, Feature, Sound, SoundNeed
from medsys.contracts.parameters import Count, Positive
from medsys_plugins.features.rates import DEFAULT_RATE_HZ, SPEECH_HOP_S, Rate, usual_rate_hz
from medsys_plugins.features.spectra import POWER_FLOOR, mel_filters, power_of_frames, spans

_HOPS_PER_WINDOW = 3.2
_LEAST_WINDOW_SAMPLES = 32
_BINS_PER_BAND = 4  # a short window is padded, or the narrowest bands would hold no bin


@dataclass
class MelFramesFeature(Feature[Sound]):
    """The level of each mel band at every step, for a frame detector (no weights).

    A step below 10 ms shortens the window and raises the mel scale's knee in proportion, which
    suits ultrasound. A longer one averages the power of several frames. The training data decides
    `step_s` and `rate_hz` unless they are given.
    """

    bands: Count = 64
    step_s: Positive | None = None
    rate_hz: Rate | None = None

    @property
    def need(self) -> SoundNeed:
        context_s = self.period_s + _HOPS_PER_WINDOW * SPEECH_HOP_S
        return SoundNeed(self.rate_hz or DEFAULT_RATE_HZ, context_s)

    @property
    def period_s(self) -> float:
        return self.step_s or SPEECH_HOP_S

    def adapt(self, statistics: DatasetStatistics) -> Self:
        rate_hz = self.rate_hz or usual_rate_hz(statistics)
        return replace(self, step_s=self.step_s or statistics.step_s, rate_hz=rate_hz)

    def describe(self, chunk: Sound) -> Descriptors:
        step_s, rate_hz = self.period_s, chunk.rate_hz
        [(start_s, end_s)] = spans(chunk, chunk.end_s - chunk.start_s)
        first = floor(start_s / step_s + 1e-6)
        steps = np.arange(first, max(ceil(end_s / step_s - 1e-6), first + 1))
        hops = max(1, round(step_s / SPEECH_HOP_S))
        centres_s = (steps[:, None] + (np.arange(hops) + 0.5) / hops).ravel() * step_s

        window = round(_HOPS_PER_WINDOW * min(step_s, SPEECH_HOP_S) * rate_hz)
        window = max(window, _LEAST_WINDOW_SAMPLES)
        padded_to = 2 * next_fast_len(max(ceil(window / 2), _BINS_PER_BAND * self.bands), True)
        frames = sliding_window_view(np.pad(chunk.samples, window // 2, "reflect"), window)
        rows = np.rint(centres_s * rate_hz).astype(int) - chunk.first_sample
        power = power_of_frames(frames[rows.clip(0, len(frames) - 1)], padded_to)

        slowed_hz = round(window / (_HOPS_PER_WINDOW * SPEECH_HOP_S))
        mel = power @ mel_filters(slowed_hz, padded_to, self.bands)
        levels = np.log(mel.reshape(len(steps), hops, -1).mean(axis=1) + POWER_FLOOR)
        return Descriptors(levels, np.clip((steps + 0.5) * step_s, start_s, end_s - 1e-9))
