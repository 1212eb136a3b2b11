"""An inverted channel and a DC offset are undone, and any other sound is left exactly as it is."""

import wave

import numpy as np
import pytest
from media.making import SOUND, Reading, tone
from scipy.signal import lfilter

from medsys.contracts.features import SoundNeed

pytestmark = pytest.mark.filterwarnings("error")
RATE_HZ = SOUND.rate_hz
TIMES_S = np.arange(25 * RATE_HZ) / RATE_HZ
TONE = np.rint(20000 * tone(TIMES_S))
CALLS = TONE * (TIMES_S % 10 > 4) * (TIMES_S % 10 < 5)


def hiss(level, seed=0):
    return np.rint(np.random.default_rng(seed).normal(0, level, len(TIMES_S)))


def wind(seed):
    return np.rint(lfilter([1], [1, -1.99, 0.990025], hiss(1000, seed)) / 500)


@pytest.fixture
def save(tmp_path):
    def save(*channels):
        with wave.open(str(tmp_path / "a.wav"), "wb") as file:
            file.setparams((len(channels), 2, RATE_HZ, 0, "NONE", ""))
            file.writeframes(np.column_stack(channels).astype("<i2").tobytes())
        return tmp_path / "a.wav"

    return save


@pytest.mark.parametrize(
    ("channels", "signs"),
    [
        ([TONE, TONE], [1, -1]),
        ([TONE // 8, TONE], [1, -1]),
        ([CALLS // 8 + hiss(100, 1), CALLS // 8 + hiss(100, 2)], [1, -1]),
        ([0 * TONE, TONE, TONE, TONE], [1, 1, -1, 1]),
    ],
    ids=["equal", "unequal", "brief calls in hiss", "four"],
)
def test_an_inverted_channel_does_not_cancel_the_others(save, channels, signs):
    path = save(*(sign * one for sign, one in zip(signs, channels, strict=True)))
    np.testing.assert_array_equal(32768 * Reading(path).samples, np.mean(channels, axis=0))


@pytest.mark.parametrize(
    "channels",
    [
        [hiss(1000, 1), hiss(1000, 2)],
        [hiss(1000, 1), hiss(1000, 2) - hiss(1000, 1) // 2],
        [wind(1) + hiss(3, 3), wind(2) + hiss(3, 4)],
        [TONE, np.where(TIMES_S % 10 < 1, -TONE, TONE)],
        [TONE, 0 * TONE],
        [hiss(100) + 50],
        [CALLS],
        [np.rint(8000 * np.sin(2 * np.pi * 5 * TIMES_S))],
    ],
    ids=["unrelated", "wide", "wind", "passing", "dead", "slight offset", "silence", "infrasound"],
)
def test_any_other_sound_is_exactly_the_mean_of_its_channels(save, channels):
    np.testing.assert_array_equal(32768 * Reading(save(*channels)).samples, np.mean(channels, 0))


@pytest.mark.parametrize("rate_hz", [RATE_HZ, 22050])
@pytest.mark.parametrize(
    ("sound", "offset"),
    [(hiss(10), 5000), (hiss(10) + CALLS, -100), (0 * TONE, 256)],
    ids=["quiet", "loud calls", "silent"],
)
def test_an_offset_is_removed(save, sound, offset, rate_hz):
    need = SoundNeed(rate_hz, context_s=0.5)
    expected = Reading(save(sound), [need]).chunks[need]
    for chunk, twin in zip(
        Reading(save(sound + offset), [need]).chunks[need], expected, strict=True
    ):
        np.testing.assert_allclose(32768 * chunk.samples, 32768 * twin.samples, atol=0.2)


def test_padding_beside_an_offset_stays_silent(save):
    recorded = TIMES_S % 10 < 3
    heard = 32768 * Reading(save((hiss(10) + 5000) * recorded)).samples
    np.testing.assert_allclose(heard, hiss(10) * recorded, atol=0.2)


def test_where_reading_began_changes_no_sample(save):
    path = save(CALLS + hiss(10, 1) + 3000 + 40 * TIMES_S, hiss(10, 2) - CALLS)
    need = SoundNeed(22050, context_s=0.3)
    whole = Reading(path, [need]).chunks[need]
    for expected in whole[1:]:
        [chunk] = Reading(path, [need], expected.start_s, expected.end_s).chunks[need]
        np.testing.assert_array_equal(chunk.samples, expected.samples)
