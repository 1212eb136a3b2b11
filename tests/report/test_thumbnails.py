import io

import av
import numpy as np
import pytest
from PIL import Image
from scipy.io import wavfile

from medsys.errors import MediaError
from medsys.media.thumbnails import thumbnail
from medsys.media.tracks import Track


def pixels(*stretch):
    picture = Image.open(io.BytesIO(thumbnail(*stretch)))
    assert picture.format == "JPEG" and max(picture.size) == 240
    return np.asarray(picture.convert("L"), float)


def write_clock(path, seconds, rate=5):
    """Write a video whose gray level is the time in seconds."""
    with av.open(str(path), "w") as file:
        video = file.add_stream("mpeg4", rate=rate, width=32, height=32, options={"qmax": "2"})
        for number in range(seconds * rate):
            frame = np.full((32, 32, 3), number // rate, np.uint8)
            file.mux(video.encode(av.VideoFrame.from_ndarray(frame, format="rgb24")))
        file.mux(video.encode())


@pytest.mark.parametrize("suffix", ["mp4", "mkv", "avi", "ts"])
def test_a_late_frame_is_found_without_decoding_what_comes_before(tmp_path, suffix, monkeypatch):
    write_clock(path := tmp_path / f"clock.{suffix}", 240)
    fed, feed = [], Track.feed
    monkeypatch.setattr(Track, "feed", lambda *given: (fed.append(1), feed(*given))[1])
    assert pixels(path, 190, 210).mean() == pytest.approx(200, abs=4)
    assert 0 < len(fed) < 100
    assert pixels(path).mean() == pytest.approx(120, abs=4)


def test_a_spectrogram_shows_when_and_how_high(tmp_path):
    times_s = np.arange(30 * 8000) / 8000
    tone = np.sin(2 * np.pi * np.where(times_s < 20, 200, 2000) * times_s)
    wavfile.write(tmp_path / "tones.wav", 8000, tone.astype(np.float32) / 2)
    loudest_rows = pixels(tmp_path / "tones.wav", 19, 23).argmax(axis=0)
    low, high = 135 * (1 - np.sqrt(np.array([200, 2000]) / 4000)) - 1
    np.testing.assert_allclose(loudest_rows[5:50], low, atol=3)
    np.testing.assert_allclose(loudest_rows[70:235], high, atol=3)


def test_a_photo_is_shown_whatever_the_stretch_and_text_is_refused(tmp_path):
    Image.new("L", (20, 40), 200).save(tmp_path / "photo.png")
    assert pixels(tmp_path / "photo.png", 3, 4).shape == (240, 120)
    (tmp_path / "text.mp4").write_text("no video")
    with pytest.raises(MediaError):
        thumbnail(tmp_path / "text.mp4")
