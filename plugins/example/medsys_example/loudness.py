from dataclasses import dataclass

import numpy as np

import medsys
from medsys.contracts.parameters import Count


@dataclass
class Loudness(medsys.Feature[medsys.Sound]):
    """The level of each short window of sound, and of its high pitches."""

    window_samples: Count = 400
    need = medsys.SoundNeed(rate_hz=16000)

    def describe(self, chunk: medsys.Sound) -> medsys.Descriptors:
        size = self.window_samples
        windows = np.pad(chunk.samples, (0, -len(chunk.samples) % size)).reshape(-1, size)
        power = np.column_stack([windows.var(axis=1), np.diff(windows).var(axis=1)])
        times_s = (chunk.first_sample + size * np.arange(len(windows))) / chunk.rate_hz
        return medsys.Descriptors(np.log10(power + 1e-10), times_s)
