"""A plugin that never changes, so that the saved index of format 1 depends on no built-in part."""

from dataclasses import dataclass

import numpy as np

import medsys


@dataclass
class Bands(medsys.Feature):
    """Log energy in 20 bands of each half second."""

    @property
    def need(self):
        return medsys.SoundNeed(8000)

    def describe(self, chunk):
        frames = chunk.samples[: len(chunk.samples) // 4000 * 4000].reshape(-1, 4000)
        power = np.abs(np.fft.rfft(frames)[:, 1:]) ** 2
        values = np.log1p(power.reshape(len(frames), 20, 100).mean(axis=2))
        times_s = chunk.start_s + 0.25 + 0.5 * np.arange(len(frames))
        return medsys.Descriptors(values.astype(np.float32), times_s)


@dataclass
class Average(medsys.Encoder):
    """The mean descriptor."""

    def summarise(self, descriptors):
        return np.append(descriptors.values.sum(axis=0), len(descriptors))

    def finish(self, summary):
        return (summary[:-1] / summary[-1]).astype(np.float32)


@medsys.hookimpl
def medsys_register(registry):
    registry.add("feature", "test-bands", Bands)
    registry.add("encoder", "test-average", Average)
