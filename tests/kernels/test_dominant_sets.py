from functools import cache
from itertools import combinations

import numpy as np
import pytest
from sklearn.datasets import make_blobs
from sklearn.metrics import cohen_kappa_score, homogeneity_score
from sklearn.utils.estimator_checks import check_estimator

from medsys.contracts.truth import UNKNOWN
from medsys_plugins.combiners.clustering import DominantSets
from medsys_plugins.combiners.dominant_sets import agreement

SETTINGS = [{}, {"start": "vertex"}, {"dynamics": "replicator"}]


def is_dominant(similarities, members, everyone):
    """Pavan and Pelillo's recursive definition."""

    @cache
    def weight(group, i):
        rest = group - {i}
        if not rest:
            return 1.0
        return sum(
            (similarities[j, i] - similarities[j, list(rest)].mean()) * weight(rest, j)
            for j in rest
        )

    sizes = range(1, len(members) + 1)
    subsets = [frozenset(subset) for size in sizes for subset in combinations(members, size)]
    return (
        all(sum(weight(subset, i) for i in subset) > 0 for subset in subsets)
        and all(weight(members, i) > 0 for i in members)
        and all(weight(members | {i}, i) < 0 for i in everyone - members)
    )


@pytest.mark.parametrize("settings", SETTINGS)
@pytest.mark.parametrize("seed", range(12))
def test_each_cluster_is_dominant_among_the_items_left(seed, settings):
    upper = np.triu(np.random.default_rng(seed).random((9, 9)), 1)
    similarities = upper + upper.T
    fitted = DominantSets("precomputed", **settings).fit(similarities + np.eye(9))
    left = frozenset(range(9))
    for label, cohesion in enumerate(fitted.cohesions_):
        members = frozenset(np.flatnonzero(fitted.labels_ == label))
        assert is_dominant(similarities, members, left)
        shares = fitted.memberships_ * (fitted.labels_ == label)
        assert cohesion == pytest.approx(shares @ similarities @ shares)
        left -= members
    assert not left


@pytest.mark.parametrize("settings", SETTINGS)
def test_cliques_are_found_and_lone_items_stay_alone(settings):
    groups = np.array([0, 0, 0, 0, 1, 1, 1, 2, 3])
    labels = DominantSets("precomputed", **settings).fit_predict(1.0 * (groups[:, None] == groups))
    assert labels.tolist() == groups.tolist()


@pytest.mark.parametrize("settings", SETTINGS)
def test_equal_cliques_are_told_apart(settings):
    groups = np.arange(6) // 3
    labels = DominantSets("precomputed", **settings).fit_predict(1.0 * (groups[:, None] == groups))
    assert labels.tolist() == groups.tolist()


def test_clusters_of_points_keep_to_one_blob():
    points, blob = make_blobs(90, centers=[[0, 0], [20, 0], [0, 20]], random_state=0)
    labels = DominantSets().fit_predict(points)
    assert homogeneity_score(blob, labels) == pytest.approx(1)
    assert labels.max() < 30


def test_it_is_a_scikit_learn_clusterer():
    expected = {"check_clustering": "the number of clusters cannot be set"}
    check_estimator(DominantSets(), expected_failed_checks=expected, on_skip=None)


def test_bad_similarities_are_refused():
    with pytest.raises(ValueError, match="symmetric"):
        DominantSets("precomputed").fit(np.triu(np.ones((3, 3))))


def test_agreement_is_kappa_between_cluster_mates():
    random = np.random.default_rng(0)
    clusters = np.arange(60) // 4
    labels = np.where(random.random(60) < 0.6, clusters % 3, random.integers(0, 3, 60))
    pairs = np.nonzero((clusters[:, None] == clusters) & ~np.eye(60, dtype=bool))
    expected = cohen_kappa_score(labels[pairs[0]], labels[pairs[1]])
    truth = np.eye(3, dtype=int)[labels]
    assert agreement(clusters, truth) == pytest.approx(expected)
    padded = np.vstack([truth, np.full((60, 3), UNKNOWN)])
    assert agreement(np.tile(clusters, 2), padded) == pytest.approx(expected)
