"""Measures `watch`: its rows against `detect`'s, how many sources it keeps up with, and memory.

Files stand in for streams and are read as fast as they can be, so their speed is the capacity.
"""

import argparse
import logging
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
from benchmarks.videos import frame_rate, frames_of, write_720p, write_video

import medsys
from medsys.media.reader import read_stretch
from medsys.watching.live import look_ahead_s


def main(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("measure", choices=["rows", "cameras", "memory", "zone"])
    parser.add_argument("set", help="a folder of timed/, such as cough or room")
    parser.add_argument("model", type=Path, help="trained on that set's train.csv")
    parser.add_argument("--hours", type=float, default=24, help="for memory")
    options = parser.parse_args()
    logging.disable(logging.INFO)
    truth = options.data / "timed" / options.set / "test.csv"
    files = sorted({truth.parent / path for path in pd.read_csv(truth).path})
    with tempfile.TemporaryDirectory() as name:
        if options.measure == "rows":
            rows(medsys.load(options.model), files)
        elif options.measure == "cameras":
            cameras(medsys.load(options.model), files[0], Path(name))
        elif options.measure == "memory":
            memory(options.model, files, options.hours)
        else:
            zone(medsys.load(options.model), files, truth, Path(name))


def rows(model: medsys.Model, files: list[Path]) -> None:
    began_s = time.perf_counter()
    live = list(model.watch(files))
    seconds = time.perf_counter() - began_s
    found, step_s = model.locate(files), model.locator.step_s + 1e-6
    same = sum(
        any(one[:2] == row[:2] and np.allclose(one[2:4], row[2:4], 0, step_s) for one in live)
        for row in found
    )
    speed = sum(one.duration_s for one in found.recordings) / seconds
    print(f"{same} of detect's {len(found)} rows are among watch's {len(live)}")
    print(f"{speed:.1f} times real time; look-ahead {look_ahead_s(model)} s")


def cameras(model: medsys.Model, recording: Path, folder: Path) -> None:
    """A recording's first minute, enlarged to 720p at 25 frames a second, four times at once."""
    write_720p(folder / "0.mp4", recording, 60)
    for number in range(1, 4):
        (folder / f"{number}.mp4").hardlink_to(folder / "0.mp4")
    began_s = time.perf_counter()
    list(model.watch(sorted(folder.iterdir())))
    print(f"It keeps up with {4 * 60 / (time.perf_counter() - began_s):.1f} cameras")


def memory(model: Path, files: list[Path], hours: float) -> None:
    chunks = (one for file in files for one in read_stretch(file, medsys.SoundNeed(16000), 0, 1e6))
    sound = (32767 * np.hstack([one.samples for one in chunks]).clip(-1, 1)).astype(">i2").tobytes()
    command = [sys.executable, "-m", "medsys", "watch", model, "-", "-q"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL) as process:
        # Sun's AU format has a value for "no end".
        process.stdin.write(b".snd" + np.array([24, 2**32 - 1, 3, 16000, 1], ">u4").tobytes())
        sent_h, due_h = 0.0, 1.0
        while sent_h < hours:
            process.stdin.write(sound)
            if (sent_h := sent_h + len(sound) / 32000 / 3600) >= min(due_h, hours):
                megabytes = psutil.Process(process.pid).memory_info().rss / 1e6
                print(f"{sent_h:.1f} hours: {megabytes:.0f} MB", flush=True)
                due_h *= 2
        process.stdin.close()


def zone(model: medsys.Model, files: list[Path], truth: Path, folder: Path) -> None:
    """Each recording has another beside it, whose actions must not count."""
    for file, other in zip(files, files[1:] + files[:1], strict=True):
        frames, beside = frames_of(file), frames_of(other)
        height, width, _ = frames[0].shape
        both = (np.hstack([one, beside[at % len(beside)]]) for at, one in enumerate(frames))
        write_video(folder / file.name, both, frame_rate(file), (2 * width, height), 0)
    labels = pd.read_csv(truth)
    pasted = labels.assign(path=[str(folder / Path(path).name) for path in labels.path])
    for name, media, true, area in [
        ("alone", files, truth, None),
        ("with other motion", folder, pasted, None),
        ("with other motion, and a zone", folder, pasted, (0, 0, width, height)),
    ]:
        measures = medsys.score_detections(model.locate(media, zone=area), true)["segments"]
        print(f"{name}: AP at overlap 0.3 is {measures['temporal_map']['0.3']:.3f}")
