import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA
from sklearn.mixture import GaussianMixture

from medsys.contracts.features import Descriptors
from medsys.errors import UsageError
from medsys.registry import create
from medsys_plugins.encoders.projection import principal_axes, project

SPECS = [
    {"name": "pool"},
    {"name": "pool", "statistics": ["max"]},
    {"name": "pool", "statistics": ["spread", "max", "mean"], "unit": True},
    {"name": "bag-of-words", "words": 50},
    {"name": "bag-of-words", "words": 50, "pyramid": 2, "dimensions": 4},
    {"name": "vlad", "words": 5},
    {"name": "vlad", "words": 5, "pyramid": 1},
    {"name": "fisher", "components": 5},
    {"name": "fisher", "components": 5, "pyramid": 1, "position": True},
]


def blobs(n, length=12, seed=0):
    random = np.random.default_rng(seed)
    centres = 2 * np.random.default_rng(99).standard_normal((5, length))
    values = centres[random.integers(5, size=n)] + random.standard_normal((n, length))
    return Descriptors(values.astype(np.float32), np.arange(n) / n, random.random((n, 2)))


def encode(encoder, descriptors):
    return encoder.finish(encoder.summarise(descriptors))


@pytest.mark.parametrize("spec", SPECS, ids=str)
def test_merging_equals_summarising_together(spec):
    encoder = create("encoder", spec).fit(blobs(2000).values)
    whole = blobs(500, seed=1)
    parts = [
        encoder.summarise(whole.between(*span)) for span in [(0, 0.001), (0.001, 0.3), (0.3, 1)]
    ]
    before = [part.copy() for part in parts]
    merged = encoder.merge(parts[0], encoder.merge(parts[1], parts[2]))
    assert encoder.finish(merged).dtype == np.float32
    np.testing.assert_allclose(encoder.finish(merged), encode(encoder, whole), atol=2e-4)
    np.testing.assert_array_equal(parts, before)


@pytest.mark.parametrize("spec", SPECS, ids=str)
@pytest.mark.parametrize(
    "sample",
    [blobs(1).values, blobs(3).values, np.zeros((99, 12), "f4"), np.full((99, 12), 7.3, "f4")],
    ids=["one", "three", "zeros", "constant"],
)
def test_poor_samples_give_finite_vectors(spec, sample):
    encoder = create("encoder", spec).fit(sample)
    assert np.isfinite(encode(encoder, blobs(20))).all()
    assert np.isfinite(encode(encoder, Descriptors(sample[:1], np.zeros(1), np.ones((1, 2))))).all()


@pytest.mark.parametrize("name", ["bag-of-words", "vlad", "fisher"])
def test_the_seed_decides_what_is_learned(name):
    def vector(seed):
        return encode(create("encoder", name, random_state=seed).fit(blobs(900).values), blobs(50))

    np.testing.assert_array_equal(vector(1), vector(1))
    assert not np.array_equal(vector(1), vector(2))


def test_pool_matches_numpy_over_many_merges_despite_a_large_mean():
    values = (1e5 + np.random.default_rng(0).standard_normal((3000, 3))).astype(np.float32)
    encoder = create("encoder", "pool", statistics=["max", "spread", "mean"])
    summary = encoder.summarise(Descriptors(values[:1], np.zeros(1)))
    for row in values[1:]:
        summary = encoder.merge(summary, encoder.summarise(Descriptors(row[None], np.zeros(1))))
    exact = values.astype(np.float64)
    expected = np.concatenate([exact.max(axis=0), exact.std(axis=0), exact.mean(axis=0)])
    np.testing.assert_allclose(encoder.finish(summary), expected, rtol=1e-6)


@pytest.mark.parametrize("statistics", [[], ["median"], "mean"])
def test_pool_refuses_unknown_statistics(statistics):
    with pytest.raises(UsageError, match="statistics"):
        create("encoder", "pool", statistics=statistics)


@pytest.mark.parametrize("rows", [8, 500])
def test_projection_matches_scikit_learn(rows):
    sample = blobs(rows).values
    points = project(sample, *principal_axes(sample, 3))
    np.testing.assert_allclose(abs(points), abs(PCA(3).fit_transform(sample)), atol=1e-3)


@pytest.mark.parametrize("probes", [1, 2, 99])
def test_a_word_is_the_nearest_in_the_nearest_branches(probes):
    encoder = create("encoder", "bag-of-words", words=100, probes=probes).fit(blobs(3000).values)
    values = blobs(200, seed=1).values
    points = project(values, encoder.mean_, encoder.axes_)
    branch_of_word = np.repeat(np.arange(len(encoder.branches_)), np.diff(encoder.starts_))
    allowed = cdist(points, encoder.branches_).argsort().argsort()[:, branch_of_word] < probes
    expected = np.where(allowed, cdist(points, encoder.words_), np.inf).argmin(axis=1)
    np.testing.assert_array_equal(encoder.assign(values), expected)


def test_the_tree_quantises_nearly_as_well_as_flat_kmeans():
    sample, unseen = blobs(4000).values, blobs(1000, seed=1).values
    encoder = create("encoder", "bag-of-words", words=100).fit(sample)
    points = project(unseen, encoder.mean_, encoder.axes_)
    error = np.square(points - encoder.words_[encoder.assign(unseen)]).sum()
    assert error < 1.1 * -KMeans(100, random_state=0).fit(sample).score(unseen)


@pytest.mark.parametrize(("rows", "repeats", "words"), [(5000, 1, 300), (250, 1, 25), (250, 9, 25)])
def test_small_data_gets_fewer_words(rows, repeats, words):
    sample = np.tile(blobs(rows).values, (repeats, 1))
    encoder = create("encoder", "bag-of-words", words=300).fit(sample)
    assert len(encode(encoder, blobs(10))) == words


def test_pyramid_weights_follow_lazebnik():
    encoder = create("encoder", "bag-of-words", words=1, pyramid=2).fit(blobs(10).values)
    top_right = Descriptors(blobs(1).values, np.zeros(1), np.array([[1.0, 0.3]]))
    expected = np.zeros(21)
    expected[[0, 1 + 1, 5 + 7]] = 0.25, 0.25, 0.5
    np.testing.assert_array_equal(encode(encoder, top_right), expected)


def test_a_pyramid_needs_positions():
    encoder = create("encoder", "vlad", pyramid=1).fit(blobs(10).values)
    with pytest.raises(UsageError, match="pyramid"):
        encoder.summarise(Descriptors(blobs(1).values, np.zeros(1)))


def test_vlad_matches_its_definition():
    encoder = create("encoder", "vlad", words=5).fit(blobs(500).values)
    descriptors = blobs(100, seed=1)
    sums = np.zeros_like(encoder.words_)
    for point in project(descriptors.values, encoder.mean_, encoder.axes_):
        word = cdist([point], encoder.words_).argmin()
        sums[word] += point - encoder.words_[word]
    roots = np.sign(sums) * np.sqrt(abs(sums))
    expected = roots / np.linalg.norm(roots, axis=1, keepdims=True) / 5**0.5
    np.testing.assert_allclose(encode(encoder, descriptors), expected.ravel(), atol=1e-4)


def as_scikit_learn(encoder):
    mixture = GaussianMixture(len(encoder.weights_), covariance_type="diag")
    mixture.weights_, mixture.means_ = encoder.weights_, encoder.means_
    mixture.covariances_ = encoder.variances_
    mixture.precisions_cholesky_ = encoder.variances_**-0.5
    return mixture


def test_fisher_matches_its_definition():
    encoder = create("encoder", "fisher", components=7).fit(blobs(900).values)
    descriptors = blobs(100, seed=1)
    points = project(descriptors.values, encoder.mean_, encoder.axes_).astype(np.float64)
    shares = as_scikit_learn(encoder).predict_proba(points)[:, :, None]
    standard = (points[:, None] - encoder.means_) / np.sqrt(encoder.variances_)
    terms = np.concatenate([standard, (standard**2 - 1) / 2**0.5], axis=2)
    gradients = (shares * terms).sum(axis=0) / np.sqrt(encoder.weights_[:, None])
    roots = (np.sign(gradients) * np.sqrt(abs(gradients))).ravel()
    np.testing.assert_allclose(
        encode(encoder, descriptors), roots / np.linalg.norm(roots), atol=1e-4
    )


def test_the_mixture_fits_as_well_as_scikit_learns():
    sample = blobs(4000).values
    encoder = create("encoder", "fisher", components=16).fit(sample)
    points, unseen = (
        project(values, encoder.mean_, encoder.axes_)
        for values in (sample, blobs(999, seed=1).values)
    )
    peer = GaussianMixture(16, covariance_type="diag", random_state=0).fit(points)
    assert as_scikit_learn(encoder).score(unseen) > peer.score(unseen) - 0.1
