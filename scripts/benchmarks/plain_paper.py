"""The `paper` recipe as a plain OpenCV, librosa and scikit-learn script, on all cores.

Usage: plain_paper.py MANIFEST. Sizes, rates, sample sizes and folds are those of the preset.
The object bank is medsys's own, so the network costs both sides the same. Each file is decoded
once, and logistic regression does the fusing; both favour this script.
"""

import csv
import sys
from pathlib import Path

import av
import cv2
import librosa
import numpy as np
from benchmarks.pictures import numpy_hog3d
from joblib import Parallel, delayed
from numpy.lib.stride_tricks import sliding_window_view
from sklearn.cluster import MiniBatchKMeans
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, StratifiedGroupKFold, cross_val_predict
from sklearn.preprocessing import normalize
from sklearn.svm import SVC

import medsys

OPPONENT = np.array([[0.5, -0.5, 0, 128], [0.25, 0.25, -0.5, 128], [1 / 3, 1 / 3, 1 / 3, 0]])
WORDS, SAMPLE, DIMENSIONS = 4096, 65_536, 32


def scaled(rgb: np.ndarray, side: float) -> np.ndarray:
    factor = side / np.sqrt(rgb.shape[0] * rgb.shape[1])
    return cv2.resize(rgb, None, fx=factor, fy=factor, interpolation=cv2.INTER_AREA)


def colour_sift(rgb: np.ndarray) -> np.ndarray:
    sift, found = cv2.SIFT_create(), []
    for scale in range(4):
        planes = cv2.split(cv2.transform(scaled(rgb, 256 / 2 ** (scale / 2)), OPPONENT))
        rows, columns = (range(9, side - 9, 6) for side in planes[0].shape)
        points = [cv2.KeyPoint(x, y, 4) for y in rows for x in columns]  # cells of 6 pixels
        found.append(np.hstack([sift.compute(plane, points)[1] for plane in planes]))
    return np.sqrt(normalize(np.vstack(found), "l1"))


def transformed_colour(rgb: np.ndarray) -> np.ndarray:
    patches = sliding_window_view(np.float32(scaled(rgb, 128)), (10, 10), (0, 1))[::4, ::4]
    values = patches.reshape(-1, 100)
    z = (values - values.mean(1, keepdims=True)) / (values.std(1, keepdims=True) + 1e-6)
    bins = np.clip((z + 3) * 2.5, 0, 14).astype(int) + 15 * np.arange(len(z))[:, None]
    return np.float32(np.bincount(bins.ravel(), minlength=15 * len(z)).reshape(-1, 45) / 300)


def mfcc(path: Path) -> np.ndarray | None:
    with av.open(str(path)) as file:
        if not file.streams.audio:
            return None
        rate = file.streams.audio[0].codec_context.sample_rate
        samples = np.concatenate([frame.to_ndarray().mean(0) for frame in file.decode(audio=0)])
    samples = librosa.resample(samples, orig_sr=rate, target_sr=22050)
    cepstra = librosa.feature.mfcc(y=samples, n_fft=256, hop_length=128, n_mels=40)
    return np.vstack([cepstra, *(librosa.feature.delta(cepstra, order=n) for n in (1, 2))]).T


def describe(path: Path) -> dict[str, np.ndarray | None]:
    bank, motion = (medsys.create("feature", name) for name in ("object-bank", "hog3d"))
    video = cv2.VideoCapture(str(path))
    rate, stills, grays, number = video.get(cv2.CAP_PROP_FPS), [], [], 0
    while video.grab():
        if number / rate >= len(grays) * motion.need.every_s:
            rgb = cv2.cvtColor(video.retrieve()[1], cv2.COLOR_BGR2RGB)
            grays.append(cv2.cvtColor(scaled(rgb, motion.size), cv2.COLOR_RGB2GRAY))
            if number / rate >= len(stills):
                stills.append(rgb)
        number += 1
    clip = medsys.Frames(np.stack(grays), np.arange(len(grays)) * motion.need.every_s, 0, 10)
    sparse = np.stack([scaled(rgb, bank.size) for rgb in stills[::2]])
    objects = bank.describe(medsys.Frames(sparse, 2.0 * np.arange(len(sparse)), 0, 10)).values
    return {
        "sift": np.vstack([colour_sift(rgb) for rgb in stills]),
        "colour": np.vstack([transformed_colour(rgb) for rgb in stills]),
        "hog3d": numpy_hog3d(motion, clip),
        "mfcc": mfcc(path),
        "max": objects.max(0),
        "mean": objects.mean(0),
    }


def gram(items: list[np.ndarray]) -> np.ndarray:
    if items[0].ndim == 1:
        return normalize(items) @ normalize(items).T
    random = np.random.default_rng(0)
    sample = np.vstack([random.permutation(one)[: SAMPLE // len(items)] for one in items])
    pca = PCA(min(DIMENSIONS, sample.shape[1])).fit(sample)
    count = min(WORDS, len(sample) // 16)
    words = MiniBatchKMeans(count, init="random", n_init=1, random_state=0)
    words.fit(pca.transform(sample))
    counts = [np.bincount(words.predict(pca.transform(one)), minlength=count) for one in items]
    roots = np.sqrt(normalize(np.array(counts, float), "l1"))
    return -2 * np.arccos(np.minimum(roots @ roots.T, 1))


def main(manifest: Path) -> None:
    rows = list(csv.DictReader(manifest.read_text().splitlines()))
    y, groups = (np.array([row[key] for row in rows]) for key in ("label", "group"))
    described = Parallel(-1)(delayed(describe)(manifest.parent / row["path"]) for row in rows)
    scores = np.zeros((len(rows), len(described[0])))
    for column, name in enumerate(described[0]):
        has = np.array([one[name] is not None for one in described])
        kernel = gram([one[name] for one in described if one[name] is not None])
        folds = list(StratifiedGroupKFold(5).split(kernel, y[has], groups[has]))
        search = GridSearchCV(SVC(kernel="precomputed"), {"C": [0.1, 1, 10, 100]}, cv=folds)
        best = search.fit(kernel, y[has]).best_estimator_
        scores[has, column] = cross_val_predict(
            best, kernel, y[has], cv=folds, method="decision_function"
        )
    LogisticRegression().fit(scores, y)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
