"""The inputs of the stored models and fusion. Running this writes the models of a new format."""

import json
import tempfile
import wave
from pathlib import Path

import numpy as np
from PIL import Image

import medsys
from medsys.model.files import MIGRATIONS

HERE = Path(__file__).parent
MODEL_FORMAT = len(MIGRATIONS) + 1
CONFIG = {
    "detectors": {
        "mfcc": {
            "feature": {"name": "mfcc", "coefficients": 6, "deltas": 0},
            "encoder": {"name": "fisher", "components": 2, "dimensions": 3},
        },
        "hsv": {
            "feature": "hsv",
            "encoder": {"name": "bag-of-words", "words": 8, "dimensions": 4},
            "classifier": {"name": "svm", "kernel": "ngd"},
        },
    }
}

TIMED_CONFIG = {
    "detectors": {
        "frames": {
            "feature": {"name": "mel-frames", "bands": 16},
            "frame-detector": {"name": "spectral-tcn", "channels": 8},
        },
        "windows": {"feature": "log-mel", "classifier": "logistic"},
    }
}


def write_media(folder, count, seed):
    """Write tones and tinted pictures of two events, in lossless formats."""
    random = np.random.RandomState(seed)  # unlike Generator, its stream is frozen
    for shade, event in enumerate(("low", "high")):
        (folder / event).mkdir(parents=True)
        for number in range(count):
            pitch_hz = 600 + 500 * shade + random.uniform(-300, 300)
            samples = np.sin(np.arange(22050) * 2 * np.pi * pitch_hz / 22050)
            with wave.open(str(folder / event / f"{number}.wav"), "wb") as file:
                file.setparams((1, 2, 22050, 0, "NONE", ""))
                file.writeframes((4000 * (samples + random.normal(0, 0.5, 22050))).astype("<i2"))
            tint = np.array([40 + 60 * shade, 80, 100 - 60 * shade]) + random.uniform(0, 60, 3)
            tiles = (tint + random.uniform(0, 90, (8, 8, 3))).astype(np.uint8)
            Image.fromarray(tiles.repeat(8, 0).repeat(8, 1)).save(folder / event / f"{number}.png")
    return folder


def write_recording(path, pitches_hz, seed):
    """Write a second of each pitch, after two of noise. Return the rows of its manifest."""
    random, rate_hz = np.random.RandomState(seed), 22050
    tones = np.sin(np.outer(pitches_hz, np.arange(rate_hz)) * 2 * np.pi / rate_hz)
    samples = np.pad(np.pad(tones, [(0, 0), (2 * rate_hz, 0)]).ravel(), (0, rate_hz))
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, rate_hz, 0, "NONE", ""))
        file.writeframes((4000 * (samples + random.normal(0, 0.5, len(samples)))).astype("<i2"))
    events = ["low" if pitch_hz < 850 else "high" for pitch_hz in pitches_hz]
    return [f"{path.name},{e},{3 * at + 2},{3 * at + 3}" for at, e in enumerate(events)]


def located(model, folder):
    write_recording(folder / "new.wav", [600, 1100, 620], seed=1)
    return [[*row[1:4], row.probability] for row in model.locate(folder / "new.wav")]


def score_table(seed):
    random = np.random.RandomState(seed)
    truth = np.eye(3, dtype=np.int8)[np.arange(90) % 3, :2]
    scores = random.normal(truth[..., None] * [2, 1, 0], 1)
    scores[::7, :, 0] = np.nan
    return scores, truth


def model_results(model, folder):
    return [[row.score, row.probability] for row in model.detect(write_media(folder, 2, seed=1))]


def fusion_results(fuser):
    fused = fuser.score(score_table(seed=1)[0][:8])
    return np.hstack([fused, fuser.probability(fused)]).tolist()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        model = medsys.train(write_media(Path(scratch, "train"), 10, seed=0), CONFIG)
        results = {"model": model_results(model, Path(scratch, "new"))}
        rows = write_recording(Path(scratch, "day.wav"), [580, 1080, 630, 1130] * 3, seed=0)
        (manifest := Path(scratch, "day.csv")).write_text(
            "\n".join(["path,label,start,end", *rows])
        )
        timed = medsys.train(manifest, TIMED_CONFIG, complete=True)
        results["timed"] = located(timed, Path(scratch))
    with (HERE / f"format-{MODEL_FORMAT}.json").open("x") as file:  # never replaced
        json.dump(results, file)
    model.save(HERE / f"format-{MODEL_FORMAT}.medsys")
    timed.save(HERE / f"format-{MODEL_FORMAT}-timed.medsys")
