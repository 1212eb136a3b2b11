"""Sound, as the encoder of a speech recogniser hears it."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from medsys.contracts.features import CHUNK_S, SLICE_S, Descriptors, Sound, SoundNeed
from medsys_plugins.features.spectra import (
    POWER_FLOOR,
    mel_filters,
    power_of_frames,
    rows_ending_at,
    spans,
)
from medsys_plugins.networks.catalogue import WHISPER
from medsys_plugins.networks.feature import NetworkFeature
from medsys_plugins.networks.store import Network

RATE_HZ, _FRAME_SAMPLES, _HOP_SAMPLES, _BANDS = 16000, 400, 160, 80
TOKEN_S = 0.02
_WINDOW_S = CHUNK_S / 2
_LEAST_WINDOW_S = 2.0  # a shorter last window joins the one before, or reaches into the context


@dataclass
class WhisperFeature(NetworkFeature[Sound]):
    """Every layer of Whisper's encoder, averaged over each half second (Radford et al. 2023).

    The encoder hears windows of 5 s at their true length, not padded to 30 s.
    """

    keep = True

    model: Literal["tiny", "base"] = "tiny"
    int8: bool = True

    @property
    def need(self) -> SoundNeed:
        return SoundNeed(RATE_HZ, context_s=_LEAST_WINDOW_S + SLICE_S)

    @property
    def network(self) -> Network:
        return Network(WHISPER[self.model], "whisper", int8=self.int8)

    def describe(self, chunk: Sound) -> Descriptors:
        slices = np.array(spans(chunk))
        windows = spans(chunk, _WINDOW_S)
        if windows[-1][1] - windows[-1][0] < _LEAST_WINDOW_S:
            windows[-2:] = [(windows[0][0], windows[-1][1])]
        rows = []
        for start_s, end_s in windows:
            ends_s = slices[(slices[:, 1] > start_s) & (slices[:, 1] <= end_s), 1]
            rows.append(self._encode(chunk, min(start_s, end_s - _LEAST_WINDOW_S), ends_s))
        return Descriptors(np.vstack(rows), slices.mean(axis=1))

    def _encode(self, chunk: Sound, start_s: float, ends_s: np.ndarray) -> np.ndarray:
        first = max(round(start_s * RATE_HZ) - chunk.first_sample, 0)
        mel = spectrogram(chunk.samples[first : round(ends_s[-1] * RATE_HZ) - chunk.first_sample])
        tokens = np.arange((mel.shape[1] + 1) // 2)
        times_s = (chunk.first_sample + first) / RATE_HZ + (tokens + 0.5) * TOKEN_S
        pooling = np.zeros((len(ends_s), len(tokens)), np.float32)
        for row, end_s in zip(pooling, ends_s, strict=True):
            row[rows_ending_at(times_s, end_s, round(SLICE_S / TOKEN_S))] = 1
        layers = self.network.run(mel=mel[None], pooling=pooling / pooling.sum(1, keepdims=True))
        return np.hstack(list(layers))


def spectrogram(samples: np.ndarray) -> np.ndarray:
    """Return the (bands, frames) input that Whisper was trained on, with at least one frame."""
    padded = np.pad(samples, _FRAME_SAMPLES // 2, mode="reflect")
    frames = sliding_window_view(padded, _FRAME_SAMPLES)[::_HOP_SAMPLES]
    power = power_of_frames(frames[: max(len(samples) // _HOP_SAMPLES, 1)])
    mel = mel_filters(RATE_HZ, _FRAME_SAMPLES, _BANDS).T @ power.T
    bels = np.log10(np.maximum(mel, POWER_FLOOR))
    return np.maximum(bels, bels.max() - 8) / 4 + 1
