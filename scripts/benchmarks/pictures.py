"""Dense SIFT, vocabularies and HoG3D beside VLFeat, faiss and NumPy.

Needs faiss-cpu and Debian's libvlfeat-dev. Each peer gets the same geometry, the same number of
principal components and, where it has one, its own two-level search.
"""

import ctypes
from collections.abc import Callable, Iterator
from pathlib import Path

import cv2
import faiss
import numpy as np
from benchmarks.reading import read_chunks
from faiss.contrib.clustering import two_level_clustering
from numpy.lib.stride_tricks import sliding_window_view
from sklearn.cluster import MiniBatchKMeans

from medsys.contracts.features import Frames
from medsys_plugins.encoders.bag_of_words import BagOfWordsEncoder
from medsys_plugins.features import hog3d
from medsys_plugins.features.color_sift import ColorSiftFeature
from medsys_plugins.features.spans import spans

Case = tuple[str, str, Callable[[], object], Callable[[], object]]

WORDS, BRANCHES, DIMENSIONS, ROUNDS = 4096, 64, 32, 8
OPPONENT = np.array([[1, -1, 0], [1, 1, -2], [1, 1, 1]]) / np.sqrt([[2], [6], [3]]) / 255


def cases(data: Path, large: bool) -> Iterator[Case]:
    photos = sorted((data / "flowers17").glob("*/*.jpg"))[:: 7 if large else 28]
    sift = ColorSiftFeature(scales=1, size=512 if large else 256)
    frames = [chunk[sift.need] for path in photos for chunk in read_chunks(path, [sift.need])]
    encoder = BagOfWordsEncoder(WORDS, DIMENSIONS)
    share = encoder.sample_size // len(frames)
    random = np.random.default_rng(0)
    sample = np.concatenate([random.permutation(sift.describe(f).values)[:share] for f in frames])

    encoder.fit(sample)
    pca, index = faiss_vocabulary(sample)
    dsift = VlDsift(sift.step, sift.cell)

    def peer_counts(chunk: Frames) -> np.ndarray:
        words = index.search(pca.apply(dsift.describe(chunk.pixels[0])), 1)[1]
        return np.bincount(words.ravel(), minlength=WORDS)

    yield (
        "dense colour SIFT to word counts",
        "VLFeat dsift (flat window), faiss PCA and IVF64 with two probes",
        lambda: [encoder.summarise(sift.describe(chunk)) for chunk in frames],
        lambda: [peer_counts(chunk) for chunk in frames],
    )

    def learn() -> object:
        return BagOfWordsEncoder(WORDS, DIMENSIONS).fit(sample)

    yield "learning 4,096 words", "faiss PCA and Kmeans", learn, lambda: faiss_flat_words(sample)
    yield (
        "learning 4,096 words",
        "faiss PCA and contrib two_level_clustering",
        learn,
        lambda: faiss_tree_words(sample),
    )
    yield "learning 4,096 words", "MiniBatchKMeans", learn, lambda: mini_batch_words(sample)

    feature = hog3d.Hog3dFeature(size=256 if large else 96)
    videos = sorted((data / "fights").glob("*/*.mp4"))[::10]
    clips = [chunk[feature.need] for path in videos for chunk in read_chunks(path, [feature.need])]
    expected = numpy_hog3d(feature, clips[0])
    np.testing.assert_allclose(feature.describe(clips[0]).values, expected, atol=1e-4)
    yield (
        "HoG3D",
        "NumPy in float32, with cells shared between boxes",
        lambda: [len(feature.describe(clip)) for clip in clips],
        lambda: [len(numpy_hog3d(feature, clip)) for clip in clips],
    )


def faiss_pca(sample: np.ndarray) -> faiss.PCAMatrix:
    pca = faiss.PCAMatrix(sample.shape[1], DIMENSIONS)
    pca.train(sample[:: len(sample) // 8192])
    return pca


def faiss_flat_words(sample: np.ndarray) -> tuple[faiss.PCAMatrix, np.ndarray]:
    pca = faiss_pca(sample)
    kmeans = faiss.Kmeans(DIMENSIONS, WORDS, niter=ROUNDS, min_points_per_centroid=1)
    kmeans.train(pca.apply(sample))
    return pca, kmeans.centroids


def faiss_tree_words(sample: np.ndarray) -> tuple[faiss.PCAMatrix, np.ndarray]:
    pca = faiss_pca(sample)
    words, _ = two_level_clustering(
        pca.apply(sample),
        BRANCHES,
        WORDS,
        clustering_niter=ROUNDS,
        min_points_per_centroid=1,
    )
    return pca, words


def mini_batch_words(sample: np.ndarray) -> np.ndarray:
    kmeans = MiniBatchKMeans(WORDS, init="random", n_init=1, compute_labels=False, random_state=0)
    return kmeans.fit(faiss_pca(sample).apply(sample)).cluster_centers_


def faiss_vocabulary(sample: np.ndarray) -> tuple[faiss.PCAMatrix, faiss.Index]:
    pca, words = faiss_tree_words(sample)
    index = faiss.index_factory(DIMENSIONS, f"IVF{BRANCHES},Flat")
    index.train(words)
    index.add(words)
    index.nprobe = BagOfWordsEncoder.probes
    return pca, index


class _DsiftFilter(ctypes.Structure):
    """The start of VlDsiftFilter, whose accessors are inline and so not in the library."""

    _fields_ = (
        ("geometry", ctypes.c_int * 13),
        ("flat_window", ctypes.c_int),
        ("window_size", ctypes.c_double),
        ("count", ctypes.c_int),
        ("length", ctypes.c_int),
        ("keypoints", ctypes.c_void_p),
        ("descriptors", ctypes.POINTER(ctypes.c_float)),
    )


class VlDsift:
    """OpponentSIFT by VLFeat's fast path."""

    def __init__(self, step: int, cell: int) -> None:
        self.step, self.cell = step, cell
        self.library = ctypes.CDLL("libvl.so")
        self.library.vl_dsift_new_basic.restype = ctypes.POINTER(_DsiftFilter)

    def describe(self, rgb: np.ndarray) -> np.ndarray:
        handle = self.library.vl_dsift_new_basic(rgb.shape[1], rgb.shape[0], self.step, self.cell)
        state = handle.contents
        state.flat_window = 1
        values = np.empty((state.count, 3, state.length), np.float32)
        for channel, plane in enumerate(cv2.split(cv2.transform(np.float32(rgb), OPPONENT))):
            smooth = cv2.GaussianBlur(plane, (0, 0), self.cell / 6)
            self.library.vl_dsift_process(handle, ctypes.c_void_p(smooth.ctypes.data))
            values[:, channel] = np.ctypeslib.as_array(state.descriptors, values[:, 0].shape)
        self.library.vl_dsift_delete(handle)
        return values.reshape(len(values), -1)


def numpy_hog3d(feature: hog3d.Hog3dFeature, clip: Frames) -> np.ndarray:
    """Return the feature's own values by whole-array operations."""
    cell = hog3d.BLOCK * feature.blocks
    height, width = ((side - 1) // cell * cell for side in clip.pixels.shape[1:])
    video = clip.pixels / np.float32(255 * hog3d.BLOCK**2)
    here = video[:-1, :height, :width]
    rates = np.float32(hog3d.TIME_UNIT_S / np.diff(clip.times_s))[:, None, None]
    changes = [
        video[:-1, :height, 1 : width + 1] - here,
        video[:-1, 1 : height + 1, :width] - here,
        (video[1:, :height, :width] - here) * rates,
    ]
    gradients = np.stack([_sum_squares(change, hog3d.BLOCK) for change in changes])
    lengths = np.sqrt(np.square(gradients).sum(axis=0))
    votes = np.abs(np.tensordot(hog3d.NORMALS, gradients, 1))
    votes = np.maximum(votes - hog3d.NEIGHBOUR_COSINE * lengths, 0)
    votes *= lengths / (votes.sum(axis=0) + 1e-20)
    cells = _sum_squares(votes, feature.blocks)
    cells /= np.linalg.norm(cells, axis=0) + hog3d.NORM_FLOOR * feature.blocks**2
    ticks = np.ascontiguousarray(np.moveaxis(cells, 0, -1))[spans(clip, feature.every_s)[1]]
    boxes = sliding_window_view(ticks, (feature.cells,) * 2, axis=(2, 3))
    steps = np.diff(ticks, axis=1)
    by_cell = np.einsum("stijf,stijf->sij", steps, steps) / steps.shape[1]
    change = sliding_window_view(by_cell, (feature.cells,) * 2, axis=(1, 2)).mean(axis=(3, 4))
    kept = change >= np.minimum(feature.least_change**2, change.max(axis=(1, 2), keepdims=True))
    return boxes.transpose(0, 2, 3, 1, 5, 6, 4)[kept].reshape(-1, boxes[0, :, 0, 0].size)


def _sum_squares(values: np.ndarray, side: int) -> np.ndarray:
    rows = sum(values[..., y::side, :] for y in range(side))
    return sum(rows[..., x::side] for x in range(side))
