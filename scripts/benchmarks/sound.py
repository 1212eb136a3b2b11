"""MFCC from a file, against librosa with the same settings."""

import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import librosa
import numpy as np
import soundfile
from benchmarks.reading import read_chunks

from medsys.contracts.features import Sound
from medsys_plugins.features.mfcc import MfccFeature

Case = tuple[str, str, Callable[[], object], Callable[[], object]]


def cases(data: Path, large: bool) -> Iterator[Case]:
    feature = MfccFeature()
    clips = sorted((data / "esc10").glob("*/*.ogg"))[:: 4 if large else 40]

    def case(name: str, paths: list[Path]) -> Case:
        return name, "librosa", partial(_ours, feature, paths), partial(_peer, feature, paths)

    yield case(f"MFCC, {len(clips)} Vorbis files of 5 s", clips)
    with tempfile.TemporaryDirectory() as folder:
        joined = Path(folder, "joined.wav")
        samples = np.concatenate([librosa.load(clip, sr=44100)[0] for clip in clips])
        soundfile.write(joined, samples, 44100)
        yield case(f"MFCC, one WAV file of {len(samples) / 44100:.0f} s", [joined])

    sound = Sound(librosa.resample(samples, orig_sr=44100, target_sr=22050), 22050, 0, 0, np.inf)
    ours, peer = partial(feature.describe, sound), partial(_librosa, feature, sound.samples)
    yield f"MFCC, {len(samples) / 44100:.0f} s already decoded", "librosa", ours, peer


def _ours(feature: MfccFeature, paths: list[Path]) -> None:
    for path in paths:
        for chunks in read_chunks(path, [feature.need]):
            feature.describe(chunks[feature.need])


def _peer(feature: MfccFeature, paths: list[Path]) -> None:
    for path in paths:
        _librosa(feature, librosa.load(path, sr=feature.rate_hz)[0])


def _librosa(feature: MfccFeature, samples: np.ndarray) -> None:
    cepstra = librosa.feature.mfcc(
        y=samples,
        sr=feature.rate_hz,
        n_mfcc=feature.coefficients,
        n_fft=feature.window_samples,
        hop_length=feature.hop_samples,
        n_mels=feature.bands,
    )
    for order in range(1, feature.deltas + 1):
        librosa.feature.delta(cepstra, order=order)
