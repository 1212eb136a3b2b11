"""Writes small media files whose right reading is known."""

import heapq
from fractions import Fraction

import av
import numpy as np
from PIL import Image

from medsys.contracts.features import FrameNeed, SoundNeed
from medsys.media.reader import Media

WIDTH, HEIGHT = 64, 48
EVERY_FRAME = FrameNeed(0.01, WIDTH, "long")
SOUND = SoundNeed(16000)
SMALL_FILES = (
    "a.mp4", "a.mkv", "a.avi", "a.ts", "a.flac", "a.wav", "a.mp3", "a.jpg", "a.png", "a.gif",
    "a.tiff", "a.webp", "a.heic",
)  # fmt: skip
X264 = {"x264-params": "keyint=20:bframes=3:b-adapt=0:scenecut=0", "crf": "12"}


def picture(number=0):
    """Four unlike corners, with the frame's number as a bar code across the middle."""
    pixels = np.zeros((HEIGHT, WIDTH, 3), np.uint8)
    pixels[:24, :32], pixels[:24, 32:] = (200, 40, 40), (40, 180, 40)
    pixels[24:, :32], pixels[24:, 32:] = (40, 40, 200), (220, 220, 220)
    bits = (number >> np.arange(16)) & 1
    pixels[16:32] = (30 + 190 * bits.repeat(4))[:, None]
    return pixels


def number_of(pixels):
    return int((pixels[24, 2::4, 1] > 125) @ (1 << np.arange(16)))


def tone(times_s):
    """A sound that never repeats, so that a shift in time shows."""
    return 0.4 * np.sin(2 * np.pi * (200 + 3 * times_s) * times_s)


def write(
    path,
    *,
    video=None,
    times_s=(),
    fps=10,
    options=None,
    prepare=lambda stream: None,
    draw=picture,
    audio=None,
    sound_s=(),
    rate_hz=16000,
    layout="mono",
    muxing=None,
):
    """Write frames at `times_s`, and the tone during each (start, end) of `sound_s`."""
    with av.open(f"file:{path}", "w", options=muxing or {}) as file:
        feeds = []
        if video:
            stream = file.add_stream(video, rate=fps, options=options or {})
            stream.cctx.width, stream.cctx.height, stream.cctx.thread_count = WIDTH, HEIGHT, 1
            stream.cctx.bit_rate = 0 if "crf" in (options or {}) else 400_000
            prepare(stream)
            feeds.append(_frames(stream, times_s, fps, draw))
        if audio:
            stream = file.add_stream(audio, rate_hz, {"strict": "experimental"}, layout=layout)
            stream.cctx.bit_rate = 64_000
            if audio == "aac":  # its noise substitution is random, and so differs after a seek
                stream.cctx.options |= {"aac_pns": "0", "aac_coder": "fast"}
            feeds.append(_sounds(stream, sound_s, rate_hz, layout))
        for _, stream, frame in heapq.merge(*feeds, key=lambda entry: entry[0]):
            file.mux(stream.encode(frame))
    return path


def _frames(stream, times_s, fps, draw):
    for number, time_s in enumerate(times_s):
        pixels = draw(number)
        frame = av.VideoFrame.from_ndarray(pixels, "rgba" if pixels.shape[2] == 4 else "rgb24")
        frame.pts, frame.time_base = round(time_s * fps), 1 / Fraction(fps)
        yield time_s, stream, frame
    yield times_s[-1], stream, None


def _sounds(stream, spans_s, rate_hz, layout):
    channels = av.AudioLayout(layout).nb_channels
    for start_s, end_s in spans_s:
        for first in range(round(start_s * rate_hz), round(end_s * rate_hz), rate_hz // 4):
            samples = tone(np.arange(first, first + rate_hz // 4) / rate_hz).astype(np.float32)
            frame = av.AudioFrame.from_ndarray(samples.repeat(channels)[None], "flt", layout)
            frame.sample_rate, frame.pts, frame.time_base = rate_hz, first, Fraction(1, rate_hz)
            yield first / rate_hz, stream, frame
    yield end_s, stream, None


def steady(duration_s, fps=10, start_s=0):
    return start_s + np.arange(round(duration_s * fps)) / float(fps)


class Reading:
    """All that the reader gives for some needs."""

    def __init__(
        self, path, needs=(EVERY_FRAME, SOUND), start_s=0.0, end_s=np.inf, run_up_s=np.inf
    ):
        self.chunks = {need: [] for need in needs}
        self.packets = 0
        with Media(path) as media:
            for need, chunk in media.chunks(needs, start_s, end_s, self._count, run_up_s):
                self.chunks[need].append(chunk)
            self.problems, self.duration_s = media.problems, media.duration_s

    def _count(self):
        self.packets += 1

    @property
    def frames(self):
        return [frame for chunk in self.chunks[EVERY_FRAME] for frame in chunk.pixels]

    @property
    def times_s(self):
        return [time_s for chunk in self.chunks[EVERY_FRAME] for time_s in chunk.times_s]

    @property
    def samples(self):
        """From the start of the file, with zeros where no chunk came."""
        last = self.chunks[SOUND][-1]
        samples = np.zeros(last.first_sample + len(last.samples))
        for chunk in self.chunks[SOUND]:
            samples[chunk.first_sample :][: len(chunk.samples)] = chunk.samples
        return samples


def distance(first, second):
    assert np.shape(first) == np.shape(second)
    return np.abs(np.asarray(first, float) - second).mean()


def small_file(path):
    codec = {".flac": "flac", ".wav": "pcm_s16le", ".aiff": "pcm_s16be", ".mp3": "libmp3lame"}
    if path.suffix in codec:
        return write(path, audio=codec[path.suffix], sound_s=[(0, 4)])
    if path.suffix in (".mp4", ".mkv", ".avi", ".ts"):
        muxing = {"movflags": "faststart"} if path.suffix == ".mp4" else {}
        sound = {"audio": "libmp3lame", "sound_s": [(0, 4)]}
        return write(path, video="mpeg4", times_s=steady(4), muxing=muxing, **sound)
    noise = np.random.default_rng(0).integers(0, 256, (3, 48, 64, 3), np.uint8)
    first, *rest = map(Image.fromarray, noise)
    exif = Image.Exif()
    exif[0x0112], exif[0x010F] = 6, "maker"
    animation = (
        {"save_all": True, "append_images": rest} if path.suffix in (".gif", ".webp") else {}
    )
    first.save(path, exif=exif, **animation)
    return path


def damaged(data, random):
    """Cut the bytes short, or overwrite a few; most often near the start, where headers are."""
    data = bytearray(data)
    if random.random() < 0.25:
        return bytes(data[: int(len(data) * random.random() ** 3)])
    for _ in range(random.integers(1, 6)):
        data[int(len(data) * random.random() ** 5)] = random.choice([0, 255, random.integers(256)])
    return bytes(data)
