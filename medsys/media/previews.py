"""Media that a browser can play: the file itself where that is sure to work, else a short copy."""

import io
import math
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from PIL import Image

from medsys.contracts.features import CHUNK_S, FrameNeed, SoundNeed
from medsys.errors import MediaError
from medsys.media.container import Container
from medsys.media.pictures import open_picture
from medsys.media.reader import check_file, fill_samples, read_stretch
from medsys.storage.files import replacing

LONGEST_S = 20.0

_FRAMES = FrameNeed(every_s=1 / 15, size=480, fit="long")
_PHOTO = FrameNeed(every_s=1.0, size=1024, fit="long")
_SOUND = SoundNeed(48000)
_MILLISECOND = Fraction(1, 1000)
# By the file's ending: its type, FFmpeg's name for the container, and the codecs that play in it.
_PLAYABLE = {
    ".mp4": ("video/mp4", "mov", {"h264", "aac", "mp3"}),
    ".m4a": ("audio/mp4", "mov", {"aac"}),
    ".webm": ("video/webm", "matroska", {"vp8", "vp9", "opus", "vorbis"}),
    ".ogg": ("audio/ogg", "ogg", {"opus", "vorbis"}),
    ".flac": ("audio/flac", "flac", {"flac"}),
    ".mp3": ("audio/mpeg", "mp3", {"mp3"}),
    ".wav": ("audio/wav", "wav", {"pcm_s16le", "pcm_s24le"}),
}


def playable_type(path: Path) -> str | None:
    """Return the media type of a video or a sound that browsers play as it is, on our clock."""
    check_file(path)
    if path.suffix.lower() not in _PLAYABLE:
        return None
    if picture := open_picture(path):
        picture.close()
        return None
    media_type, name, codecs = _PLAYABLE[path.suffix.lower()]
    with Container(path) as container:
        tracks = [track for track in (container.video, container.sound) if track]
        plays = (
            container.file.format.name.startswith(name)
            and abs(container.origin_s) < 0.1
            and not (container.header.patches or container.clock_offsets_s)
            and all(track.codec_context.codec.canonical_name in codecs for track in tracks)
            and (not container.video or container.video.codec_context.pix_fmt == "yuv420p")
        )
    return media_type if plays else None


def photo_preview(path: Path) -> bytes:
    """Return a JPEG of a photo, upright and of a size for the screen."""
    if not (chunks := read_stretch(path, _PHOTO, 0.0, CHUNK_S)):
        raise MediaError("it has no picture")
    jpeg = io.BytesIO()
    Image.fromarray(chunks[0].pixels[0]).save(jpeg, "JPEG", quality=85)
    return jpeg.getvalue()


def write_preview(path: Path, start_s: float, end_s: float, output: Path, slowing: int = 1) -> None:
    """Write WebM of up to LONGEST_S, whose time 0 is `start_s`.

    `slowing` stretches time and lowers the pitch, which makes ultrasound audible.
    """
    end_s = min(end_s, start_s + LONGEST_S / slowing)
    frames = [(time_ms * slowing, pixels) for time_ms, pixels in _frames(path, start_s, end_s)]
    samples = _samples(path, start_s, end_s, _SOUND.rate_hz * slowing)
    if not frames and not len(samples):
        raise MediaError(f"nothing decodes from {start_s:.1f} to {end_s:.1f} s")
    with replacing(output, durable=False) as draft, av.open(str(draft), "w", "webm") as file:
        if frames:
            options = {"deadline": "realtime", "cpu-used": "8"}
            video = file.add_stream("libvpx", rate=15, options=options, bit_rate=1_500_000)
            codec = video.codec_context
            (codec.height, codec.width), codec.time_base = frames[0][1].shape[:2], _MILLISECOND
        if len(samples):
            audio = file.add_stream("libopus", rate=_SOUND.rate_hz, layout="mono")
            sound = av.AudioFrame.from_ndarray(samples[None], "flt", "mono")
            sound.sample_rate, sound.pts = _SOUND.rate_hz, 0
            file.mux([*audio.encode(sound), *audio.encode()])
        for time_ms, pixels in frames:
            frame = av.VideoFrame.from_ndarray(pixels, format="rgb24")
            frame.pts, frame.time_base = time_ms, _MILLISECOND
            file.mux(video.encode(frame))
        if frames:
            file.mux(video.encode())


def _frames(path: Path, start_s: float, end_s: float) -> list[tuple[int, np.ndarray]]:
    by_time_ms = {
        max(0, round(1000 * (time_s - start_s))): pixels
        for chunk in read_stretch(path, _FRAMES, start_s, end_s)
        for time_s, pixels in zip(chunk.times_s.tolist(), chunk.pixels, strict=True)
        if time_s < end_s
    }
    return sorted(by_time_ms.items())


def _samples(path: Path, start_s: float, end_s: float, rate_hz: int) -> np.ndarray:
    """Return the stretch's sound, with silence for any gap, or nothing if it has none."""
    first = round(start_s * rate_hz)
    samples = np.zeros(math.ceil((end_s - start_s) * rate_hz), np.float32)
    chunks = read_stretch(path, SoundNeed(rate_hz), start_s // CHUNK_S * CHUNK_S, end_s)
    return samples[: fill_samples(samples, first, chunks)]
