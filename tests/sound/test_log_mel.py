import numpy as np
import pytest
from sound.chunks import describe_in_chunks, noise

import medsys
from medsys.contracts.features import DatasetStatistics


def pooled(feature, samples):
    mean = describe_in_chunks(feature, samples).values.mean(axis=0)
    return mean / np.linalg.norm(mean)


@pytest.mark.parametrize("name", ["mfcc", "log-mel"])
@pytest.mark.parametrize("length_s", [0, 0.01, 0.03, 0.51])
@pytest.mark.parametrize("gain", [0, 1e-20, 1, 32768])
def test_any_sound_has_finite_descriptors_of_one_length(name, length_s, gain):
    feature = medsys.create("feature", name)
    usual = describe_in_chunks(feature, noise(1, feature.need.rate_hz))
    found = describe_in_chunks(feature, gain * noise(length_s, feature.need.rate_hz))
    assert len(found) >= 1
    assert found.values.shape[1] == usual.values.shape[1]
    assert found.values.dtype == np.float32
    assert np.isfinite(found.values).all()


@pytest.mark.parametrize("rate_hz", [8000, 22050])
def test_chunking_changes_nothing_and_each_half_second_is_described(rate_hz):
    feature = medsys.create("feature", "log-mel", rate_hz=rate_hz)
    samples = noise(20.1, rate_hz)
    whole, cut = (describe_in_chunks(feature, samples, chunk_s) for chunk_s in (100, 10))
    np.testing.assert_array_equal(cut.times_s // 0.5, np.arange(41))
    np.testing.assert_allclose(cut.values, whole.values, atol=1e-4)


def test_gain_and_silent_padding_leave_the_pooled_direction():
    feature = medsys.create("feature", "log-mel", rate_hz=16000)
    samples = np.pad(noise(1.9, 16000), 800)
    expected = pooled(feature, samples)
    np.testing.assert_allclose(pooled(feature, samples / 300), expected, atol=1e-4)
    np.testing.assert_allclose(pooled(feature, np.pad(samples, 32000)), expected, atol=1e-4)


@pytest.mark.parametrize(
    ("rates_hz", "expected_hz"),
    [
        ((), 44100),
        ((8000,) * 30, 8000),
        ((4000,), 8000),
        ((44100,) * 30 + (256_000,), 44100),
        ((44100,) * 90 + (256_000,) * 10, 256_000),
        ((44100, 256_000), 256_000),
    ],
)
def test_the_rate_follows_the_training_files_but_not_strays(rates_hz, expected_hz):
    assert (
        medsys.create("feature", "log-mel").adapt(DatasetStatistics(rates_hz)).need.rate_hz
        == expected_hz
    )


def test_a_given_rate_is_kept():
    feature = medsys.create("feature", "log-mel", rate_hz=16000)
    assert feature.adapt(DatasetStatistics((96000,))).need.rate_hz == 16000


@pytest.mark.parametrize(
    ("rate_hz", "call_s", "first_hz", "second_hz"),
    [
        (256_000, 0.005, (42_000, 38_000), (57_000, 53_000)),  # two ultrasonic calls
        (16000, 0.2, (500, 3000), (3000, 500)),  # a rising and a falling sweep
    ],
)
def test_calls_in_noise_lie_nearest_their_own_kind(rate_hz, call_s, first_hz, second_hz):
    feature = medsys.create("feature", "log-mel").adapt(DatasetStatistics((rate_hz,)))
    random = np.random.default_rng(0)
    t = np.arange(round(call_s * rate_hz)) / rate_hz
    vectors = []
    for start_hz, end_hz in [first_hz, second_hz] * 6:
        samples = random.normal(0, 0.02, rate_hz // 2)
        first = random.integers(len(samples) - len(t))
        cycles = start_hz * t + (end_hz - start_hz) * t**2 / (2 * call_s)
        samples[first : first + len(t)] += 0.2 * np.sin(2 * np.pi * cycles)
        vectors.append(pooled(feature, samples))
    standard = (vectors - np.mean(vectors, axis=0)) / np.std(vectors, axis=0)
    likeness = standard[6:] @ (standard[0:6:2].mean(axis=0) - standard[1:6:2].mean(axis=0))
    assert likeness[::2].min() > likeness[1::2].max()
