"""Set each hand-written part beside the library that could replace it, on one thread."""

import argparse
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import faiss
import numpy as np
import onnxruntime
from benchmarks.measuring import table
from onnxruntime.quantization import quantize_dynamic
from PIL import Image
from sklearn.mixture import GaussianMixture
from sklearn.preprocessing import scale
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

import medsys
from medsys.retrieval.whitening import HASH_BITS, Whitening
from medsys_plugins.classifiers._problem import Problem
from medsys_plugins.classifiers._smo import SmoSolver
from medsys_plugins.encoders.projection import project
from medsys_plugins.networks.sessions import open_session

Rows = dict[str, dict[str, str]]


def timed[Result](call: Callable[[], Result]) -> tuple[Result, str]:
    started = time.perf_counter()
    return call(), f"{time.perf_counter() - started:.3g} s"


def photos(data: Path, count: int) -> np.ndarray:
    files = sorted((data / "flowers17").glob("*/*.jpg"))[:: 1360 // count]
    return np.stack([Image.open(file).convert("RGB").resize((224, 224)) for file in files])


def smo(data: Path) -> Rows:
    """Ten events, five folds and the final fit, at three costs, on 2,000 digits."""
    arrays = np.load(data / "views/mfeat.npz")
    vectors, labels = scale(arrays["view1"]).astype("f4"), arrays["labels"]
    gram = medsys.create("kernel", "rbf").fit(vectors)(vectors, vectors).astype(float)
    truth = (labels[:, None] == np.unique(labels)).astype(int)
    problem, costs = Problem.of(truth, np.arange(len(truth)) % 5), (1.0, 3.0, 10.0)
    SmoSolver(gram, problem)(1.0)  # compiling is not timed

    def with_libsvm() -> None:
        for targets in problem.targets:
            rows = np.flatnonzero(targets[0])
            within, across = gram[np.ix_(rows, rows)], gram[:, rows]
            for cost in costs:
                for y in targets[:, rows]:
                    svc = SVC(C=cost, kernel="precomputed").fit(within, y)
                    across[:, svc.support_] @ svc.dual_coef_[0]

    solve = SmoSolver(gram, problem)
    ours = timed(lambda: [solve(1 / cost) for cost in costs])[1]
    return {"SMO": {"medsys": ours, "library": f"`SVC`: {timed(with_libsvm)[1]}"}}


def mixture(data: Path) -> Rows:
    """64 components on real SIFT descriptors, judged by held-out log-likelihood."""
    sift = medsys.create("feature", "color-sift")
    frames = (medsys.Frames(one[None], np.zeros(1), 0, 10) for one in photos(data, 40))
    sample = np.random.default_rng(0).permutation(
        np.vstack([sift.describe(f).values for f in frames])
    )
    train, test = sample[:16384], sample[16384:20000]
    medsys.create("encoder", "fisher").fit(train[:2000])
    encoder, ours = timed(lambda: medsys.create("encoder", "fisher").fit(train))
    train, test = (project(part, encoder.mean_, encoder.axes_) for part in (train, test))
    peer = GaussianMixture(64, covariance_type="diag", max_iter=8, random_state=0)
    theirs = timed(lambda: peer.fit(train))[1]
    library = f"`GaussianMixture`: {theirs}, log-likelihood {peer.score(test):.1f}"
    peer.weights_, peer.means_ = encoder.weights_, encoder.means_
    peer.precisions_cholesky_ = encoder.variances_**-0.5
    return {
        "mixture": {"medsys": f"{ours}, log-likelihood {peer.score(test):.1f}", "library": library}
    }


def simhash(data: Path) -> Rows:
    """Recall of the true ten nearest among the best 1%, and a scan of a million codes."""
    arrays = np.load(data / "views/ccv.npz")
    vectors = np.hstack([arrays[f"view{n}"] for n in (1, 2, 3)]).astype("f4")[:, None]
    whitening = Whitening.fit([vectors], 1, vectors.shape[2])
    points = np.ascontiguousarray(whitening.embed(vectors)[:, 0])
    queries, shortlist = points[::50], len(points) // 100
    nearest = np.argsort(-queries @ points.T, axis=1)[:, :10]

    def recall(found: np.ndarray) -> str:
        return f"recall {np.mean(list(map(np.isin, nearest, found))):.3f}"

    def scan(words: np.ndarray, code: np.ndarray) -> np.ndarray:
        blocks = np.array_split(words, words.shape[1] // 2**15 + 1, axis=1)
        return np.concatenate(
            [np.bitwise_count(b ^ code[:, None]).sum(0, np.int16) for b in blocks]
        )

    codes = whitening.simhash(points[:, None])[:, 0]
    ours = recall(np.array([scan(codes.T, code).argsort()[:shortlist] for code in codes[::50]]))
    peer = faiss.IndexLSH(points.shape[1], HASH_BITS)
    peer.add(points)
    theirs = recall(peer.search(queries, shortlist)[1])
    many = np.resize(codes, (10**6, codes.shape[1]))
    flat, words = faiss.IndexBinaryFlat(HASH_BITS), np.ascontiguousarray(many.T)
    flat.add(many.view(np.uint8))
    our_s = timed(lambda: np.argpartition(scan(words, codes[0]), 3000))[1]
    their_s = timed(lambda: flat.search(codes[:1].view(np.uint8), 3000))[1]
    return {"SimHash": {"medsys": f"{our_s}, {ours}", "library": f"faiss: {their_s}, {theirs}"}}


def rotation(data: Path) -> Rows:
    """DINOv2's class token in 8 bits: its least cosine to fp32, and the time for 20 photos."""
    from medsys_plugins.networks import transformer

    pixels = photos(data, 20)

    def tokens(session: onnxruntime.InferenceSession) -> np.ndarray:
        return np.stack([session.run(None, {"pixels": one[None]})[0][0, 0] for one in pixels])

    def cell(path: Path) -> str:
        session = open_session(path)
        found, seconds = timed(lambda: tokens(session))
        lengths = np.linalg.norm(found, axis=1) * np.linalg.norm(exact, axis=1)
        return f"{seconds}, cosine {(np.vecdot(found, exact) / lengths).min():.3f}"

    exact_network = medsys.create("feature", "dinov2", int8=False).network
    exact = tokens(open_session(exact_network.path()))
    ours = cell(medsys.create("feature", "dinov2").network.path())
    transformer._mixing_basis = lambda width: np.eye(width, dtype=np.float32)
    with tempfile.TemporaryDirectory() as folder:
        exact_network._build(plain := Path(folder, "plain.onnx"), int8=False)
        options = {"DefaultTensorType": 1}  # shapes are not inferred through fused operators
        quantize_dynamic(
            plain, small := Path(folder, "small.onnx"), ["MatMul"], per_channel=True,
            reduce_range=True, extra_options=options,
        )  # fmt: skip
        return {"rotation": {"medsys": ours, "library": f"`quantize_dynamic`: {cell(small)}"}}


def main(parser: argparse.ArgumentParser) -> None:
    data, rows = parser.parse_args().data, {}
    faiss.omp_set_num_threads(1)
    with threadpool_limits(1):
        for comparison in (smo, mixture, simhash, rotation):
            rows |= comparison(data)
    print(table(rows))
