import numpy as np
import pandas as pd
import pytest
from PIL import Image
from scipy.io import wavfile

import medsys
from medsys.contracts.features import FrameNeed, SoundNeed
from medsys.data.focus import read_focus
from medsys.media.reader import Media


def chunk(path, need, **focus):
    with Media(path, focus=read_focus(**focus)) as media:
        return next(media.chunks([need]))[1]


@pytest.mark.parametrize("kind", ["video", "photo"])
def test_a_zone_is_cropped_before_scaling(tmp_path, kind):
    pixels = np.random.default_rng(0).integers(256, size=(240, 320, 1), dtype=np.uint8).repeat(3, 2)
    media = (
        medsys.Video(np.stack([pixels] * 3), fps=5) if kind == "video" else medsys.Picture(pixels)
    )
    path, need = media.write_in(tmp_path), FrameNeed(1, 32, "square")
    mask = np.zeros((120, 160), np.uint8)
    mask[30:46, 40:56] = 255
    Image.fromarray(mask).save(tmp_path / "mask.png")
    for zone in ("80,60,32,32", (0.25, 0.25, 0.1, 32 / 240), tmp_path / "mask.png"):
        np.testing.assert_allclose(
            chunk(path, need, zone=zone).pixels[0], pixels[60:92, 80:112], atol=3
        )
    mask[30:38, 40:48] = 0
    Image.fromarray(mask).save(tmp_path / "mask.png")
    assert (chunk(path, need, zone=tmp_path / "mask.png").pixels[0, :14, :14] == 128).all()
    with pytest.raises(medsys.MedsysError, match="does not fit in its picture of 320 x 240"):
        chunk(path, need, zone="300,0,100,100")


def test_a_channel_and_a_band_leave_out_the_rest(tmp_path):
    low, high, other = (
        np.sin(2 * np.pi * hz * np.arange(16000) / 16000) / 4 for hz in (300, 3000, 2500)
    )
    wavfile.write(path := tmp_path / "a.wav", 16000, np.c_[other, low + high].astype(np.float32))
    heard = chunk(path, SoundNeed(16000), channel=2, band="2000-4000").samples
    np.testing.assert_allclose(heard[1000:-1000], high[1000:-1000], atol=1e-5)
    with pytest.raises(medsys.MedsysError, match="2 channels, so no channel 3"):
        chunk(path, SoundNeed(16000), channel=3)


def test_bounds_set_the_band_and_the_channel_can_change(folder, expected, tmp_path):
    labels = pd.read_csv(folder / "labels.csv").assign(low_hz=800, high_hz=1000)
    labels["path"] = [str(folder / path) for path in labels.path]
    medsys.train(
        labels, "offline", settings={"draft": True}, complete=True, channel=1, jobs=1
    ).save(tmp_path / "m")
    model = medsys.load(tmp_path / "m")
    assert (model.focus.channel, model.focus.band_hz) == (1, (667, 1200))

    rate_hz, samples = wavfile.read(folder / "0.wav")
    samples = samples / (32768 if samples.dtype == np.int16 else 1)
    seconds = np.arange(len(samples)) / rate_hz
    whistle = 0.4 * np.sin(2 * np.pi * 2500 * seconds) * np.sin(seconds) ** 8
    quiet = np.resize(samples[: 2 * rate_hz], len(samples))
    wavfile.write(
        path := tmp_path / "two.wav", rate_hz, np.c_[quiet, samples + whistle].astype(np.float32)
    )
    assert not model.locate(path, jobs=1)
    found = model.locate(path, channel=2, jobs=1)
    np.testing.assert_allclose([row[2:4] for row in found], expected, atol=0.11)
    found.write(tmp_path / "a.selections.txt")
    assert "\t800.0\t1000.0\t" in (tmp_path / "a.selections.txt").read_text()
