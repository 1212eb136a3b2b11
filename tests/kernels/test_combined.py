import tracemalloc

import numpy as np
import pytest
from scipy.optimize import minimize_scalar
from sklearn.metrics import roc_auc_score
from sklearn.svm import SVC

from medsys.contracts.truth import UNKNOWN
from medsys.data.folds import make_folds
from medsys.errors import MedsysError
from medsys.registry import create
from medsys.storage import archive

COMBINERS = ["average", "kernel-product", "cross-validated", "mkl", "dominant-sets"]


def views(gaps, items=120, seed=0):
    truth = np.eye(3, dtype=int)[np.arange(items) % 3]
    random = np.random.default_rng(seed)
    blocks = [5 + random.normal(size=(items, 4)) + gap * truth @ np.eye(3, 4) for gap in gaps]
    return np.hstack(blocks).astype(np.float32), truth


def combined(combiner, kernels):
    widths = [4] * len(kernels)
    return {"name": "combined", "combiner": combiner, "kernels": kernels, "widths": widths}


def test_sum_and_product_follow_their_formulas():
    vectors, truth = views([1, 2])
    first, second = (create("kernel", "rbf").fit(v)(v, v) for v in np.hsplit(vectors, 2))
    for name, expected in {
        "average": (first / (1 - first.mean()) + second / (1 - second.mean())) / 2,
        "kernel-product": np.sqrt(first * second),
    }.items():
        kernel = create("kernel", combined(name, ["rbf", "rbf"])).fit(vectors, truth)
        np.testing.assert_allclose(kernel(vectors, vectors), expected, atol=1e-9)


@pytest.mark.parametrize("combiner", COMBINERS)
def test_missing_views_keep_the_kernel_positive_and_the_same_in_any_block(combiner):
    vectors, truth = views([2, 2, 2, 2])
    vectors[np.repeat(np.random.default_rng(1).random((120, 4)) < [0.3, 0.3, 0.3, 2], 4, 1)] = (
        np.nan
    )
    vectors[0], truth[::5, 0] = np.nan, UNKNOWN
    kernel = create("kernel", combined(combiner, ["linear", "ngd", "chi2", "rbf"]))
    gram = kernel.fit(vectors, truth)(vectors, vectors)
    assert kernel.weights_[:3].min() > 0 == kernel.weights_[3]
    assert np.linalg.eigvalsh(gram)[0] > -1e-5
    np.testing.assert_allclose(gram, gram.T, atol=1e-6)
    for row in range(4):
        np.testing.assert_allclose(
            kernel(vectors[[row]], vectors[50:]), gram[[row], 50:], atol=1e-6
        )


@pytest.mark.parametrize("combiner", ["average", "kernel-product"])
def test_being_missing_is_not_evidence(combiner):
    (vectors, truth), (unseen, _) = views([0, 0], 300), views([0, 0], 300, seed=1)
    y = truth[:, 0]
    vectors[y == 1, 4:] = unseen[y == 1, 4:] = np.nan
    svm = create("classifier", "svm", kernel=combined(combiner, ["rbf", "rbf"]))
    held_out = svm.fit_held_out(vectors, y, make_folds(y))
    assert max(roc_auc_score(y, held_out), roc_auc_score(y, svm.decision_function(unseen))) < 0.62


@pytest.mark.parametrize("several_labels", [False, True])
@pytest.mark.parametrize("combiner", ["cross-validated", "dominant-sets"])
def test_better_views_weigh_more(combiner, several_labels):
    vectors, truth = views([4, 1.5, 0], 240)
    if several_labels:
        truth = np.column_stack([truth, 1 - truth[:, 0]])
    weights = create("kernel", combined(combiner, ["rbf"] * 3)).fit(vectors, truth).weights_
    assert weights[0] > weights[1] > 0.15 > 0.05 > weights[2]


def test_mkl_finds_the_weights_with_the_least_svm_objective():
    vectors, truth = views([2.5, 1])
    grams = [create("kernel", "rbf").fit(v)(v, v) for v in np.hsplit(vectors, 2)]

    def objective(angle):
        gram = np.cos(angle) * grams[0] + np.sin(angle) * grams[1]
        svc = SVC(kernel="precomputed", tol=1e-6).fit(gram, truth[:, 0])
        duals, rows = svc.dual_coef_[0], svc.support_
        return np.abs(duals).sum() - duals @ gram[rows][:, rows] @ duals / 2

    angle = minimize_scalar(objective, bounds=(0, np.pi / 2)).x
    sources = [lambda gram=gram: (gram.copy(), np.arange(120)) for gram in grams]
    weights = create("combiner", "mkl").weigh(sources, truth[:, :1])
    np.testing.assert_allclose(weights, [np.cos(angle), np.sin(angle)], atol=0.01)


@pytest.mark.parametrize("combiner", COMBINERS)
def test_weights_are_equal_without_anything_to_learn_from(combiner):
    vectors, truth = views([2, 0])
    for rows, labels in [(vectors, None), (vectors, 0 * truth), (vectors[:1], truth[:1])]:
        kernel = create("kernel", combined(combiner, ["rbf"] * 2)).fit(rows, labels)
        assert kernel.weights_.tolist() == [0.5, 0.5]


@pytest.mark.parametrize("combiner", ["dominant-sets", "cross-validated", "mkl"])
def test_memory_does_not_grow_with_the_kernels(combiner):
    peaks = []
    for count in (2, 2, 8):
        vectors, truth = views([3] * count, 300)
        tracemalloc.start()
        create("kernel", combined(combiner, ["rbf"] * count)).fit(vectors, truth)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] - peaks[1] < 300 * 300 * 8 / 2


@pytest.mark.parametrize("size", [{}, {"exact_items": 1, "landmarks": 60}])
def test_a_combined_classifier_is_saved_and_scores_incomplete_items(size, tmp_path):
    (vectors, truth), (unseen, _) = views([3, 3]), views([3, 3], seed=1)
    unseen[::2, :4] = np.nan
    kernel = {**combined("dominant-sets", ["rbf", "ngd"]), "sample": 70}
    ridge = create("classifier", "kernel-ridge", kernel=kernel, **size).fit(vectors, truth)
    archive.save(tmp_path / "saved", "test", ridge)
    scores = archive.load(tmp_path / "saved", "test").decision_function(unseen)
    np.testing.assert_allclose(scores, ridge.decision_function(unseen), atol=1e-9)
    assert roc_auc_score(truth, scores) > 0.97


def test_malformed_views_are_explained():
    vectors, truth = views([1, 1])
    with pytest.raises(MedsysError, match="hold 4 values"):
        create("kernel", combined("average", ["rbf"])).fit(vectors, truth)
    vectors[0, 5] = np.nan
    with pytest.raises(MedsysError, match="view 2 is neither"):
        create("kernel", combined("average", ["rbf"] * 2)).fit(vectors, truth)
