"""Made-up media: clips whose events take picture and sound to tell apart, and recordings."""

from pathlib import Path

import av
import numpy as np

from medsys.storage.files import replacing

EVENTS = {
    "bounce-beep": ("bounce", "beep"),
    "bounce-rattle": ("bounce", "rattle"),
    "roll-beep": ("roll", "beep"),
    "roll-rattle": ("roll", "rattle"),
}
"""Each movement and each sound belongs to two events."""

_WIDTH, _HEIGHT, _FRAME_HZ, _SAMPLE_HZ, _DURATION_S = 128, 96, 10, 16000, 2


def write_clip(path: Path, event: str, seed: int) -> None:
    random = np.random.default_rng(seed)
    movement, noise = EVENTS[event]
    with replacing(path, durable=False) as draft, av.open(str(draft), "w") as file:
        video = file.add_stream("mpeg4", rate=_FRAME_HZ)
        codec = video.codec_context
        codec.width, codec.height, codec.bit_rate, codec.thread_count = _WIDTH, _HEIGHT, 400_000, 1
        audio = file.add_stream("aac", rate=_SAMPLE_HZ, layout="mono")
        for pixels in _frames(movement, random):
            file.mux(video.encode(av.VideoFrame.from_ndarray(pixels, format="rgb24")))
        sound = _sound(_samples(noise, random))
        file.mux([*video.encode(), *audio.encode(sound), *audio.encode()])


def write_recording(path: Path, seed: int) -> list[tuple[str, float, float]]:
    """Write a minute of hiss with beeps and rattles in it, and return each with its times."""
    random = np.random.default_rng(seed)
    samples, occurrences = random.normal(0, 0.01, 60 * _SAMPLE_HZ), []
    for number, slot_s in enumerate(range(0, 60, 5)):
        start_s, end_s = (slot_s + np.cumsum(random.uniform([0.5, 1], [2.5, 2]))).round(2).tolist()
        noise, first = ("beep", "rattle")[number % 2], round(start_s * _SAMPLE_HZ)
        voice = _samples(noise, random)[: round((end_s - start_s) * _SAMPLE_HZ)]
        samples[first : first + len(voice)] += voice
        occurrences.append((noise, start_s, end_s))
    with replacing(path, durable=False) as draft, av.open(str(draft), "w") as file:
        audio = file.add_stream("flac", rate=_SAMPLE_HZ, layout="mono")
        file.mux([*audio.encode(_sound(samples)), *audio.encode()])
    return occurrences


def _sound(samples: np.ndarray) -> av.AudioFrame:
    sound = av.AudioFrame.from_ndarray(samples[None].astype(np.float32), "fltp", "mono")
    sound.sample_rate, sound.pts = _SAMPLE_HZ, 0
    return sound


def _frames(movement: str, random: np.random.Generator) -> np.ndarray:
    """A ball of any colour on any tiled floor, so that only its path tells the event."""
    tiles = random.uniform(60, 130, (_HEIGHT // 8, _WIDTH // 8, 1)) + random.uniform(0, 40, 3)
    floor = tiles.repeat(8, axis=0).repeat(8, axis=1)
    times_s = np.arange(_FRAME_HZ * _DURATION_S)[:, None, None] / _FRAME_HZ
    swing = 24 * np.sin(2 * np.pi * (random.uniform(0.6, 1.0) * times_s + random.random()))
    x = _WIDTH * random.uniform(0.35, 0.65) + swing * (movement == "roll")
    y = _HEIGHT * random.uniform(0.4, 0.6) + swing * (movement == "bounce")
    rows, columns = np.mgrid[:_HEIGHT, :_WIDTH]
    distance = np.hypot(columns - x, rows - y)[..., None]
    ball = random.uniform(170, 255, 3) - 6 * distance
    return np.where(distance < random.uniform(12, 16), ball, floor).astype(np.uint8)


def _samples(noise: str, random: np.random.Generator) -> np.ndarray:
    times_s = np.arange(_SAMPLE_HZ * _DURATION_S) / _SAMPLE_HZ
    pulses = np.sin(2 * np.pi * (random.uniform(2, 5) * times_s + random.random())) > 0
    hiss = random.normal(0, 0.3, (2, len(times_s)))
    tone = np.sin(2 * np.pi * random.uniform(400, 1200) * times_s)
    voice = pulses * (tone if noise == "beep" else hiss[0])
    return (random.uniform(0.1, 0.5) * (voice + 0.1 * hiss[1])).astype(np.float32)
