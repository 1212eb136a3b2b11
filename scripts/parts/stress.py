"""The long runs of kills and of fuzzing, of which the tests hold short ones. Prints counts.

It works on clips that it makes in a temporary folder, and exits with 1 if anything failed.
"""

import argparse
import logging
import os
import signal
import subprocess
import sys
import tempfile
import time
import traceback
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

import medsys
from medsys.config import load_config, presets
from medsys.fitting.events import TrainingSet
from medsys.fusing.fuser import Fuser
from medsys.retrieval.indexing import index
from medsys.retrieval.querying import search
from medsys.storage.cache import Cache

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "tests"))
from media import making
from running import harness
from storage import fuzzing

Trials = Iterator[tuple[str, Callable[[], str]]]
"""Each trial's heading, and the function that returns its outcome or raises."""

# Every kind of learned state: vocabularies, mixtures, kernels, machines and curves.
LEARNING = """
[detectors.sound]
feature = "mfcc"
encoder = { name = "fisher", components = 2 }
classifier = { name = "svm", kernel = "rbf" }
[detectors.colour]
feature = { name = "hsv", size = 48, scales = 1 }
encoder = { name = "bag-of-words", words = 16, dimensions = 8 }
classifier = { name = "kernel-ridge", kernel = "chi2" }
[detectors.both]
views = ["sound", "colour"]
"""


def media_trials(folder: Path, rounds: int, random: np.random.Generator) -> Trials:
    for name in making.SMALL_FILES:
        path = making.small_file(folder / name)
        whole = path.read_bytes()
        for _ in range(rounds // len(making.SMALL_FILES)):
            path.write_bytes(making.damaged(whole, random))
            yield "media", partial(fuzzing.outcome, partial(making.Reading, path))


def config_trials(folder: Path, rounds: int, random: np.random.Generator) -> Trials:
    texts = [LEARNING, *(file.read_text(encoding="utf-8") for file in presets().values())]
    path = folder / "damaged.toml"
    for number in range(rounds):
        path.write_bytes(fuzzing.damaged_config(texts[number % len(texts)], random))
        yield "config", partial(fuzzing.outcome, partial(load_config, path))


def model_trials(folder: Path, rounds: int, random: np.random.Generator) -> Trials:
    (folder / "learning.toml").write_text(LEARNING)
    model = medsys.train(folder / "clips", folder / "learning.toml", jobs=1)
    model.save(path := folder / "damaged.medsys")
    whole = path.read_bytes()
    clip = folder / "clips/bounce-beep/0.mp4"
    for _ in range(rounds):
        path.write_bytes(fuzzing.damaged_archive(whole, random))
        yield "model", partial(fuzzing.outcome, partial(medsys.detect, path, clip, jobs=1))


def fusion_trials(folder: Path, rounds: int, random: np.random.Generator) -> Trials:
    truth = np.eye(2, dtype=int)[np.arange(60) % 2]
    scores = truth[..., None] + random.normal(size=(60, 2, 3))
    rows = [f"{n},{'ab'[e]},{x},{y},{z}" for n in range(9) for e, (x, y, z) in enumerate(scores[n])]
    (table := folder / "scores.csv").write_text("\n".join(["id,event,x,y,z", *rows]))
    path, methods = folder / "damaged.fusion", ("calibration", "logistic", "mfom", "rlf")
    for method in methods:
        Fuser.fit(method, TrainingSet(scores, truth), events="ab", detectors="xyz").save(path)
        whole = path.read_bytes()
        medsys.apply_fusion(path, table)
        for _ in range(rounds // len(methods)):
            path.write_bytes(fuzzing.damaged_archive(whole, random))
            yield "fusion", partial(fuzzing.outcome, partial(medsys.apply_fusion, path, table))


def kill_trials(folder: Path, rounds: int, random: np.random.Generator) -> Trials:
    """Stop each command at random moments of a cold run, then let a rerun finish."""
    clips, config = folder / "clips", folder / "config.toml"
    index(clips / "bounce-beep", folder / "older.index", config=config, jobs=1)

    def hits(path: Path) -> list:
        return list(search(path, clips / "bounce-beep/0.mp4", top=100, jobs=1))

    commands = (
        Command(("train", clips, "--config", config), folder / "train"),
        Command(("detect", folder / "train", clips), folder / "detect"),
        Command(("index", clips), folder / "index", (folder / "older.index").read_bytes(), hits),
    )
    for command in commands:
        started = time.monotonic()
        assert harness.finish(command.start_afresh())[0] == 0
        length_s, right = time.monotonic() - started, command.read(command.output)
        for number in range(rounds):
            stop = (signal.SIGINT, signal.SIGKILL, signal.SIGINT, signal.SIGTERM)[number % 4]
            delay_s = random.uniform(0.1, 0.95) * length_s
            yield f"{command.words[0]}, {stop.name}", partial(command.stop, stop, delay_s, right)


@dataclass
class Command:
    words: tuple
    output: Path
    older: bytes = b"older"
    read: Callable[[Path], object] = Path.read_bytes

    @property
    def cache(self) -> Cache:
        return Cache(self.output.with_suffix(".cache"))

    def start(self) -> subprocess.Popen:
        options = ("-o", self.output, "--cache", self.cache.folder, "--jobs", 2, "--quiet")
        return harness.start(*self.words, *options)

    def start_afresh(self) -> subprocess.Popen:
        self.cache.clear()
        self.output.write_bytes(self.older)
        return self.start()

    def stop(self, how: signal.Signals, delay_s: float, right: object) -> str:
        process = self.start_afresh()
        time.sleep(delay_s)
        if process.poll() is not None:
            assert harness.finish(process)[0] == 0
            return "had finished"
        workers, stopped = harness.family(process), time.monotonic()
        (os.killpg if how == signal.SIGINT else os.kill)(process.pid, how)
        harness.finish(process)
        harness.wait_until(lambda: not harness.alive(workers))
        late = how == signal.SIGINT and time.monotonic() - stopped > 2
        left = self.read(self.output)
        # An index grows file by file, so it need only be searchable.
        assert left in (self.older, right) or (self.words[0] == "index" and left), "corrupt output"
        assert all(self.cache.get(path.stem) for path in self.cache.files() if path.name[0] != ".")
        assert harness.finish(self.start())[0] == 0
        assert self.read(self.output) == right, "the rerun gave another result"
        return "survived, but took over 2 s" if late else "survived"


def main(parser: argparse.ArgumentParser) -> int:
    suites = {
        "media": media_trials, "configs": config_trials, "fusions": fusion_trials,
        "models": model_trials, "kills": kill_trials,
    }  # fmt: skip
    parser.add_argument("--only", nargs="+", choices=suites, default=list(suites))
    parser.add_argument("--inputs", type=int, default=2000, help="fuzzed inputs of each kind")
    parser.add_argument("--kills", type=int, default=12, help="kills of each command")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    logging.disable(logging.WARNING)
    counts: dict[str, Counter[str]] = {}
    failures: Counter[str] = Counter()
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["MEDSYS_CACHE"] = scratch
        folder = harness.make_data(Path(scratch), 10)
        for name in options.only:
            rounds = options.kills if name == "kills" else options.inputs
            for heading, trial in suites[name](folder, rounds, np.random.default_rng(options.seed)):
                try:
                    result = trial()
                except Exception as error:
                    result, place = "FAILED", traceback.extract_tb(error.__traceback__)[-1]
                    failures[f"{heading}: {place.name}: {error!r:.600}"] += 1
                counts.setdefault(heading, Counter())[result] += 1
    for heading, own in counts.items():
        print(f"{heading}: {own.total()} tried;", ", ".join(f"{n} {r}" for r, n in own.items()))
    for failure, count in failures.most_common():
        print(f"{count} x {failure}")
    return bool(failures)
