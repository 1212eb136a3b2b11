import numpy as np
import pytest
from scipy.spatial.distance import cdist, pdist

from medsys.errors import UnsupportedInputError
from medsys.registry import create
from medsys_plugins.kernels import _binwise, _vectors

KERNELS = ["linear", "rbf", "ngd", "chi2", "intersection"]


def counts(items, length=600, seed=0):
    return np.random.default_rng(seed).poisson(0.7, (items, length)).astype(np.float32)


def reference(name, train, rows):
    train, rows = train.astype(float), rows.astype(float)
    p, q = (block / block.sum(axis=1, keepdims=True) for block in (rows, train))

    def chi2(a, b):
        used = a + b > 0
        return ((a - b)[used] ** 2 / (a + b)[used]).sum()

    if name == "linear":
        return (rows - train.mean(0)) @ (train - train.mean(0)).T / train.var(0).sum()
    if name == "rbf":
        mean = cdist(train, train, "sqeuclidean").mean()
        return np.exp(-cdist(rows, train, "sqeuclidean") / mean)
    if name == "ngd":
        return 1 - 2 / np.pi * np.arccos(np.minimum(np.sqrt(p[:, None] * q).sum(axis=2), 1))
    if name == "chi2":
        return np.exp(-cdist(p, q, chi2) / pdist(q, chi2).mean())
    return np.minimum(p[:, None], q).sum(axis=2)


@pytest.mark.parametrize("name", KERNELS)
def test_a_kernel_follows_its_formula_in_any_blocks(name, monkeypatch):
    monkeypatch.setattr(_vectors, "_BLOCK_VALUES", 1)
    monkeypatch.setattr(_binwise, "_TILE_VALUES", 1)
    monkeypatch.setattr(_binwise, "_LEAST_THREADED_BINS", 1)
    monkeypatch.setattr(_binwise, "threadpool_info", lambda: [{"num_threads": 2}])
    train, other = counts(14), counts(9, seed=1)
    kernel = create("kernel", name, **({"standardise": False} if name == "rbf" else {})).fit(train)
    for rows in (train, other):
        np.testing.assert_allclose(kernel(rows, train), reference(name, train, rows), atol=2e-6)


@pytest.mark.parametrize("name", KERNELS)
def test_empty_and_repeated_vectors_keep_a_kernel_positive(name):
    vectors = counts(30, 8)
    vectors[3], vectors[4], vectors[:, 0] = 0, vectors[5], 0
    assert np.linalg.eigvalsh(create("kernel", name).fit(vectors)(vectors, vectors))[0] > -1e-5


@pytest.mark.parametrize("spec", ["ngd", "rbf", {"name": "rbf", "gamma": 3}])
def test_the_linear_term_leaves_a_positive_and_smaller_remainder(spec):
    vectors = counts(40, 5)
    kernel = create("kernel", spec).fit(vectors)
    features, gram = kernel.linear_features(vectors), kernel(vectors, vectors)
    assert np.linalg.eigvalsh(gram - features @ features.T)[0] > -1e-6
    assert np.linalg.eigvalsh(gram - 3 * features @ features.T)[0] < -0.1


@pytest.mark.parametrize("name", ["ngd", "chi2", "intersection"])
def test_histogram_kernels_refuse_negative_values(name):
    kernel = create("kernel", name).fit(counts(5))
    with pytest.raises(UnsupportedInputError, match=f"{name} kernel takes histograms.*rbf"):
        kernel(counts(2) - 1, counts(5))


def test_standardising_evens_out_units_and_ignores_constant_columns():
    values = np.random.default_rng(0).normal(size=(200, 5))
    vectors = (values * [1e-6, 1, 1e6, 30, 0] + [0, 0, 0, 1e4, 0.1]).astype(np.float32)
    kernel = create("kernel", "linear", standardise=True).fit(vectors)
    np.testing.assert_allclose(kernel.linear_features(vectors).std(0), [0.5] * 4 + [0], atol=0.01)
    assert np.abs(kernel.linear_features(vectors + 1e3)).max() < 4.1


def test_standardising_two_items_does_not_inflate_columns_that_agree_by_luck():
    vectors = np.random.default_rng(0).normal(size=(2, 2000)).astype(np.float32)
    scales = create("kernel", "rbf").fit(vectors).scales_
    assert scales.max() / np.median(scales) < 2
