"""Builds long recordings with known intervals, by joining held-out clips.

    python scripts/joined.py esc10 --fold 2 -o long/

writes a recording, `joined.csv` (its intervals) and `train.csv` (the other folds' clips).
"""

import argparse
import csv
import io
import wave
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cache
from pathlib import Path

import av
import numpy as np
from measuring import DATA

from medsys.data.tables import write_table

COLUMNS = ("path", "label", "start", "end")

_EVENT_SHARE = 0.18
_RATE_HZ = 44100
_WIDTH, _HEIGHT = 384, 256
_TICK_S = Fraction(1, 12000)
_RUN_CLIPS = 4


@dataclass(frozen=True)
class Clip:
    path: Path
    event: str  # empty for background
    group: str
    fold: int


@dataclass(frozen=True)
class Joined:
    recording: Path
    truth: Path
    duration_s: float


def read_clips(data: Path, name: str, *, other_half: bool = False) -> list[Clip]:
    """Read `fights`, or `esc10` with every second class in alphabetical order as an event."""
    with (data / name / "clips.csv").open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    classes = sorted({row["label"] for row in rows})
    events = ["fight"] if name == "fights" else classes[other_half::2]
    return [
        Clip(
            (data / name / row["path"]).resolve(),
            row["label"] if row["label"] in events else "",
            row["group"],
            int(row["fold"]),
        )
        for row in rows
    ]


def write_manifest(path: Path, clips: Sequence[Clip]) -> Path:
    write_table(path, ["path", "label", "group"], [(c.path, c.event, c.group) for c in clips])
    return path


def join(
    clips: Sequence[Clip],
    stem: Path,
    *,
    seed: int = 0,
    repeats: int = 1,
    varied: bool = False,
    crop: bool = False,
) -> Joined:
    """Place each event clip `repeats` times among background clips, which recur as needed.

    Events take under a fifth of the time. With `varied`, some occurrences are several clips long
    and some lie a single background clip apart. Video is joined without its sound, and squeezed to
    one size unless `crop` keeps its shapes.
    """
    random = np.random.default_rng(seed)
    stem.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(clips[0].path)) as first:
        writer = _VideoWriter(stem, crop) if first.streams.video else _SoundWriter(stem, random)
    occurrences = _occurrences([clip for clip in clips if clip.event], varied) * repeats
    background = [clip for clip in clips if not clip.event]
    queue: list[Clip] = []

    def fill(until_s: float) -> None:
        while True:
            queue[:] = queue or [background[at] for at in random.permutation(len(background))]
            writer.add(queue.pop())
            if writer.time_s >= until_s:
                return

    rows, event_s = [], 0.0
    for number in random.permutation(len(occurrences)):
        close = varied and random.random() < 1 / 3
        fill(0 if close else event_s / _EVENT_SHARE - random.uniform(-5, 10))
        start_s = writer.time_s
        for clip in occurrences[number]:
            writer.add(clip)
        rows.append((writer.path.name, clip.event, round(start_s, 3), round(writer.time_s, 3)))
        event_s += writer.time_s - start_s
    fill(event_s / _EVENT_SHARE)
    writer.close()
    write_table(truth := stem.with_suffix(".csv"), COLUMNS, rows)
    return Joined(writer.path, truth, writer.time_s)


def _occurrences(clips: Sequence[Clip], varied: bool) -> list[list[Clip]]:
    found = []
    for event in sorted({clip.event for clip in clips}):
        own = [clip for clip in clips if clip.event == event]
        in_runs = len(own) // 2 if varied else 0
        found += [own[at : min(at + _RUN_CLIPS, in_runs)] for at in range(0, in_runs, _RUN_CLIPS)]
        found += [[clip] for clip in own[in_runs:]]
    return found


class _SoundWriter:
    def __init__(self, stem: Path, random: np.random.Generator) -> None:
        self.path, self.random = stem.with_suffix(".wav"), random
        self.file = wave.open(str(self.path), "wb")  # noqa: SIM115 - closed by `close`
        self.file.setparams((1, 2, _RATE_HZ, 0, "NONE", ""))
        self.close = self.file.close

    @property
    def time_s(self) -> float:
        return self.file.getnframes() / _RATE_HZ

    def add(self, clip: Clip) -> None:
        samples = _samples(clip.path)
        if not clip.event:  # or every event would start on the windows' own grid
            samples = samples[: round(len(samples) * self.random.uniform(0.7, 1))]
        self.file.writeframes(samples.tobytes())


@cache
def _samples(path: Path) -> np.ndarray:
    resampler = av.AudioResampler("s16", "mono", _RATE_HZ)
    with av.open(str(path)) as file:
        frames = [own for frame in file.decode(audio=0) for own in resampler.resample(frame)]
    return np.concatenate([frame.to_ndarray()[0] for frame in frames + resampler.resample(None)])


class _VideoWriter:
    """Each clip is encoded once, at one size and its own frame rate; its packets are copied."""

    def __init__(self, stem: Path, crop: bool) -> None:
        self.path, self.crop, self.time_s = stem.with_suffix(".mp4"), crop, 0.0
        self.file = av.open(str(self.path), "w")
        self.close = self.file.close

    def add(self, clip: Clip) -> None:
        encoded, duration_s = _encoded(clip.path, self.crop)
        with av.open(io.BytesIO(encoded)) as source:
            if not self.file.streams:
                self.file.add_stream_from_template(source.streams.video[0])
            for packet in source.demux():
                if packet.pts is not None:
                    packet.pts = packet.dts = packet.pts + round(self.time_s / packet.time_base)
                    packet.stream = self.file.streams[0]
                    self.file.mux(packet)
        self.time_s += duration_s


@cache
def _encoded(path: Path, crop: bool) -> tuple[bytes, float]:
    buffer = io.BytesIO()
    with av.open(str(path)) as source, av.open(buffer, "w", "mp4") as file:
        options = {"preset": "ultrafast", "crf": "20", "x264-params": "stitchable=1"}
        video = file.add_stream("libx264", rate=30, options=options, time_base=_TICK_S)
        video.width, video.height, video.thread_count = _WIDTH, _HEIGHT, 1
        period_s = 1 / source.streams.video[0].average_rate
        for number, frame in enumerate(source.decode(video=0)):
            scaled = (_cropped(frame) if crop else frame).reformat(_WIDTH, _HEIGHT, "yuv420p")
            scaled.pts, scaled.time_base = round(number * period_s / _TICK_S), _TICK_S
            file.mux(video.encode(scaled))
        file.mux(video.encode())
    return buffer.getvalue(), float((number + 1) * period_s)


def _cropped(frame: av.VideoFrame) -> av.VideoFrame:
    scale = max(_WIDTH / frame.width, _HEIGHT / frame.height)
    width, height = (2 * round(side * scale / 2) for side in (frame.width, frame.height))
    left, top = (width - _WIDTH) // 2, (height - _HEIGHT) // 2
    pixels = frame.reformat(width, height, "rgb24").to_ndarray()[top:, left:][:_HEIGHT, :_WIDTH]
    return av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels), "rgb24")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("set", choices=["esc10", "fights"])
    parser.add_argument("--fold", type=int, choices=range(1, 6), default=1)
    parser.add_argument("--repeats", type=int, default=1, help="times to use each event clip")
    parser.add_argument("--varied", action="store_true", help="add long and close occurrences")
    parser.add_argument("--data", type=Path, default=DATA)
    parser.add_argument("--output", "-o", type=Path, required=True)
    asked = parser.parse_args()
    clips = read_clips(asked.data, asked.set)
    held_out = [clip for clip in clips if clip.fold == asked.fold]
    joined = join(held_out, asked.output / "joined", repeats=asked.repeats, varied=asked.varied)
    write_manifest(asked.output / "train.csv", [c for c in clips if c.fold != asked.fold])
    print(f"{joined.recording}: {joined.duration_s:.0f} s; intervals in {joined.truth}")


if __name__ == "__main__":
    main()
