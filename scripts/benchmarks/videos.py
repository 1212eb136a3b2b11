"""Makes footage of other sizes and layouts from real recordings."""

from collections.abc import Iterable
from fractions import Fraction
from pathlib import Path

import av
import numpy as np


def frames_of(path: Path) -> list[np.ndarray]:
    with av.open(str(path)) as file:
        return [frame.to_ndarray(format="rgb24") for frame in file.decode(video=0)]


def frame_rate(path: Path) -> Fraction:
    with av.open(str(path)) as file:
        return file.streams.video[0].average_rate


def write_video(
    path: Path, frames: Iterable[np.ndarray], rate: Fraction, size: tuple[int, int], quality: int
) -> None:
    with av.open(str(path), "w") as file:
        stream = file.add_stream("h264", rate, {"crf": str(quality), "preset": "superfast"})
        stream.width, stream.height = size
        for pixels in frames:
            file.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, format="rgb24")))
        file.mux(stream.encode())


def write_720p(path: Path, recording: Path, seconds: int, busy: float = 1.0) -> None:
    """Enlarge a recording to 25 frames a second. After a `busy` share, the picture stands still."""
    frames, times_s = frames_of(recording), np.minimum(np.arange(25 * seconds) / 25, busy * seconds)
    steps = (times_s * float(frame_rate(recording))).astype(int) % len(frames)
    write_video(path, (frames[step] for step in steps), Fraction(25), (1280, 720), 23)
