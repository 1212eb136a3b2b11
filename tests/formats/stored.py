"""The inputs of the stored model and fusion. Running this writes those of a new format version."""

import json
import tempfile
import wave
from pathlib import Path

import numpy as np
from PIL import Image

import medsys
from medsys.fusing.fuser import Fuser
from medsys.storage.archive import FORMAT_VERSION

HERE = Path(__file__).parent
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
    fuser = Fuser.fit("calibration", *score_table(0), events=["a", "b"], detectors=["x", "y", "z"])
    results["fusion"] = fusion_results(fuser)
    with (HERE / f"format-{FORMAT_VERSION}.json").open("x") as file:  # never replaced
        json.dump(results, file)
    model.save(HERE / f"format-{FORMAT_VERSION}.medsys")
    fuser.save(HERE / f"format-{FORMAT_VERSION}.fusion")
