import librosa
import numpy as np
import pytest
from sound.chunks import describe_in_chunks, noise

import medsys
from medsys.contracts.features import Sound
from medsys.errors import UsageError


@pytest.mark.parametrize(
    ("rate_hz", "window", "hop", "bands"),
    [(22050, 2048, 512, 128), (22050, 256, 128, 40), (8000, 255, 80, 24)],
)
def test_coefficients_and_deltas_equal_librosas(rate_hz, window, hop, bands):
    samples = noise(1.3, rate_hz)
    samples[len(samples) // 2 :] = 0
    feature = medsys.create(
        "feature", "mfcc", rate_hz=rate_hz, window_samples=window, hop_samples=hop, bands=bands,
        delta_weight=2, level_weight=1,
    )  # fmt: skip
    mel = librosa.feature.melspectrogram(
        y=samples, sr=rate_hz, n_fft=window, hop_length=hop, n_mels=bands
    )
    cepstra = librosa.feature.mfcc(S=librosa.power_to_db(mel, top_db=None))
    deltas = [2**n * librosa.feature.delta(cepstra, order=n, mode="nearest") for n in (1, 2)]

    found = describe_in_chunks(feature, samples)

    assert found.values.dtype == np.float32
    np.testing.assert_allclose(found.values, np.vstack([cepstra, *deltas]).T, atol=2e-3)
    np.testing.assert_allclose(found.times_s, librosa.times_like(mel, sr=rate_hz, hop_length=hop))


@pytest.mark.parametrize("settings", [{}, {"deltas": 0}, {"hop_samples": 2205}])
def test_chunking_changes_nothing(settings):
    feature = medsys.create("feature", "mfcc", **settings)
    samples = noise(21.3, feature.rate_hz)
    whole, cut = (describe_in_chunks(feature, samples, chunk_s) for chunk_s in (100, 10))
    np.testing.assert_array_equal(cut.times_s, whole.times_s)
    np.testing.assert_allclose(cut.values, whole.values, atol=1e-3)


def test_a_sound_between_two_hops_gets_a_frame():
    found = medsys.create("feature", "mfcc").describe(Sound(noise(0.002, 22050), 22050, 1, 0, 10))
    assert found.values.shape == (1, 60)


def test_more_coefficients_than_bands_are_refused():
    with pytest.raises(UsageError, match="bands"):
        _ = medsys.create("feature", "mfcc", bands=10).need
