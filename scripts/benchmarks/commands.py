"""Whole commands, from the command line and from Python, each with a cold feature cache.

Needs the ffmpeg program, which joins real clips into H.264 footage with AAC sound.
"""

import subprocess
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import av
import numpy as np
import psutil
import soundfile
from benchmarks.measuring import run_medsys, run_python

import medsys
from medsys.data.tables import read_table, write_table

Case = tuple[str, str, Callable[[], object], Callable[[], object]]

WORK = Path(tempfile.gettempdir(), "medsys-bench")
DECODE = """
import av, sys
with av.open(sys.argv[1]) as file:
    file.streams.video[0].codec_context.thread_type = "AUTO"
    for frame in file.decode(video=0, audio=0):
        pass
"""
_JOINED_CLIPS = 15
_CACHES = tempfile.TemporaryDirectory()  # deleted at the end, so that deleting is not timed


def cases(data: Path, large: bool) -> Iterator[Case]:
    WORK.mkdir(exist_ok=True)
    if not large:
        peer = partial(run_python, "-c", "import sklearn.svm")
        yield "`--help`", "importing sklearn.svm", partial(run_medsys, "--help"), peer
    clips = manifest(data, 1 if large else 5)
    yield (
        f"`train --config paper`, {300 if large else 60} clips",
        "a plain script",
        partial(cold, "train", clips, "--config", "paper", "-o", WORK / "trained.medsys"),
        partial(run_python, "-m", "benchmarks.plain_paper", clips),
    )
    minutes = 5 if large else 0.5
    for preset in ("paper", "default"):
        for height in (360, 720, 1080) if large else (720,):
            film = footage(data, height, minutes)
            name = f"`detect` with `{preset}`, {minutes:g} min of {height}p"
            peer = partial(run_python, "-c", DECODE, film)
            yield name, "decoding", partial(cold, "detect", model(data, preset), film), peer
            if height == 720:
                ours = partial(_detect_here, medsys.load(model(data, preset)), film)
                yield f"{name}, from Python", "decoding", ours, partial(_decode_here, film)
    if large:
        for name, media in (
            ("5 min of 720p", footage(data, 720, minutes)),
            ("300 short clips", data / "fights"),
            ("2,000 small sounds", small_files(data)),
        ):
            detect = partial(cold, "detect", model(data, "default"), media)
            yield f"`detect` on two cores, {name}", "one core", detect, partial(_one_core, detect)


def cold(*arguments: object) -> None:
    run_medsys(*arguments, "--cache", tempfile.mkdtemp(dir=_CACHES.name), "--quiet")


def manifest(data: Path, every: int) -> Path:
    table = read_table(data / "fights" / "clips.csv", known=["path"])
    paths = [str(data / "fights" / path) for path in table.texts("path")]
    rows = list(zip(paths, table.texts("label"), table.texts("group"), strict=True))
    write_table(path := WORK / f"every-{every}.csv", ["path", "label", "group"], rows[::every])
    return path


def model(data: Path, preset: str) -> Path:
    """Return a model that computes every detector of the preset, which is its dearest case."""
    if not (path := WORK / f"{preset}.medsys").exists():
        medsys.train(manifest(data, 1), preset, settings=["fusion=mean"]).save(path)
    return path


def footage(data: Path, height: int, minutes: float) -> Path:
    """Join clips that were recorded at this height, and repeat them up to the length."""
    joined, path = WORK / f"{height}p.mp4", WORK / f"{height}p-{minutes:g}.mp4"
    if not joined.exists():
        clips = [clip for clip in sorted(data.glob("fights/*/*.mp4")) if _height(clip) == height]
        clips = [clips[at] for at in np.linspace(0, len(clips) - 1, _JOINED_CLIPS).astype(int)]
        sounds = sorted(data.glob("esc10/*/*.ogg"))[::50]
        size = f"scale={height * 16 // 9}:{height},setsar=1,fps=30"
        graph = "".join(f"[{n}:v]{size}[v{n}];" for n in range(len(clips)))
        graph += "".join(f"[v{n}]" for n in range(len(clips))) + f"concat={len(clips)}[v];"
        graph += "".join(f"[{len(clips) + n}:a]" for n in range(len(sounds)))
        graph += f"concat={len(sounds)}:v=0:a=1[a]"
        inputs = [word for file in clips + sounds for word in ("-i", file)]
        outputs = ["-map", "[v]", "-map", "[a]", "-t", 30, "-preset", "veryfast", "-crf", 21]
        _ffmpeg(*inputs, "-filter_complex", graph, *outputs, joined)
    if not path.exists():
        _ffmpeg("-stream_loop", -1, "-i", joined, "-t", 60 * minutes, "-c", "copy", path)
    return path


def small_files(data: Path) -> Path:
    """Cut the sounds into WAV files of one second."""
    if not (folder := WORK / "small").exists():
        folder.mkdir()
        for path in data.glob("esc10/*/*.ogg"):
            samples, rate_hz = soundfile.read(path)
            for number, piece in enumerate(np.array_split(samples, 5)):
                noise = np.random.default_rng(number).normal(0, 1e-4, piece.shape)  # no two alike
                soundfile.write(folder / f"{path.stem}-{number}.wav", piece + noise, rate_hz)
    return folder


def _height(path: Path) -> int:
    with av.open(str(path)) as file:
        return file.streams.video[0].codec_context.height


def _ffmpeg(*arguments: object) -> None:
    subprocess.run(["ffmpeg", "-v", "error", *map(str, arguments)], check=True)


def _detect_here(loaded: medsys.Model, film: Path) -> None:
    loaded.detect(film, cache=tempfile.mkdtemp(dir=_CACHES.name))


def _decode_here(film: Path) -> None:
    exec(DECODE.replace("sys.argv[1]", "film"), {"film": str(film)})


def _one_core(call: Callable[[], object]) -> None:
    process = psutil.Process()
    cores = process.cpu_affinity()
    process.cpu_affinity(cores[:1])
    try:
        call()
    finally:
        process.cpu_affinity(cores)
