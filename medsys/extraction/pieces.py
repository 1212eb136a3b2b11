"""Describes pieces of a long recording as if each were a file of its own."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from medsys.contracts.features import Descriptors, Feature, FrameNeed, Sound, SoundNeed
from medsys.contracts.tracks import Interval
from medsys.extraction.decoding import describe


@dataclass
class InPieces(Feature[Sound]):
    """A feature that hears nothing around a piece.

    A network's view of a sound shows whether anything surrounds it, so a classifier could
    otherwise tell brief clips from pieces of a recording whatever they hold.
    """

    feature: Feature
    pieces: Sequence[Interval]

    @property
    def need(self) -> FrameNeed | SoundNeed:
        return self.feature.need

    def describe(self, chunk: Sound) -> Descriptors | None:
        values, times_s, rate_hz = [], [], chunk.rate_hz
        for start_s, end_s in sorted(self.pieces):
            start_s, end_s = max(start_s, chunk.start_s), min(end_s, chunk.end_s)
            first, end = (max(round(t * rate_hz) - chunk.first_sample, 0) for t in (start_s, end_s))
            if len(samples := chunk.samples[first:end]):
                alone = Sound(samples, rate_hz, 0, 0.0, len(samples) / rate_hz)
                if found := describe(self.feature, alone):
                    values.append(found.values)
                    times_s.append(start_s + found.times_s)
        return Descriptors(np.concatenate(values), np.concatenate(times_s)) if values else None
