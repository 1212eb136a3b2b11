"""Times the command line on footage with a cold cache, beside decoding and another version."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import av
import pandas as pd
from benchmarks.videos import write_720p


def main(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("set", help="a folder of timed/, such as room or wheeze")
    parser.add_argument("--against", type=Path, help="a checkout of another version")
    options = parser.parse_args()
    folder = options.data / "timed" / options.set
    files = sorted({folder / path for path in pd.read_csv(folder / "test.csv").path})
    with tempfile.TemporaryDirectory() as name:
        work = Path(name)
        inputs = {"the test files": files}
        for version in [*filter(None, [options.against]), None]:
            model, label = work / f"{bool(version)}.medsys", version or "this version"
            seconds = timed(version, "train", folder / "train.csv", "--complete", "-o", model)
            print(f"{label}: train {seconds:.1f} s", flush=True)
            if version is None and files[0].suffix == ".mp4":
                for title, length_s, busy in (
                    ("busy", 120, 1),
                    ("still", 300, 0.05),
                    ("clip", 30, 1),
                ):
                    write_720p(path := work / f"{title}.mp4", files[0], length_s, busy)
                    inputs[f"{length_s} s of 720p, {title}"] = [path]
            for title, media in inputs.items():
                seconds = timed(version, "detect", model, *media, "--segments")
                ratio = seconds / decoding_s(media)
                print(f"{label}: {title} {seconds:.1f} s, {ratio:.1f} times decoding", flush=True)


def timed(checkout: Path | None, *words: object) -> float:
    with tempfile.TemporaryDirectory() as cache, tempfile.TemporaryDirectory() as presets:
        paths = {}
        if checkout:
            Path(presets, "medsys_presets").symlink_to(checkout.absolute() / "configs")
            paths["PYTHONPATH"] = os.pathsep.join([presets, str(checkout), f"{checkout}/plugins"])
        command = [sys.executable, "-P", "-m", "medsys", *map(str, words), "-q", "--cache", cache]
        began_s = time.perf_counter()
        subprocess.run(command, env=os.environ | paths, stdout=subprocess.DEVNULL, check=True)
        return time.perf_counter() - began_s


def decoding_s(files: list[Path]) -> float:
    """Decode every frame, with as many threads as FFmpeg likes."""
    began_s = time.perf_counter()
    for path in files:
        with av.open(str(path)) as file:
            file.streams[0].thread_type = "AUTO"
            for _ in file.decode(file.streams[0]):
                pass
    return time.perf_counter() - began_s
