"""RLF scores an item without regard to its batch, and as the paper's form would rank it."""

from pathlib import Path

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import spearmanr

from medsys import create
from medsys.fusing.fuser import Fuser
from medsys_plugins.fusion import rlf


def draw(count, seed):
    y = np.arange(count) % 4 == 0
    return np.random.default_rng(seed).normal(y[:, None], 1, (count, 3)), y.astype(int)


def test_a_score_is_the_same_in_any_batch():
    fusion, (X, _) = create("fusion", "rlf").fit(*draw(300, 0)), draw(2000, 1)
    X[::5, 0] = np.nan
    alone = [fusion.decision_function(row[None])[0] for row in X[:20]]
    assert_array_equal(fusion.decision_function(X)[:20], alone)


def test_it_ranks_as_the_batch_form_does():
    fusions = (create("fusion", "rlf", transductive=flag) for flag in (False, True))
    alone, together = (one.fit(*draw(300, 0)).decision_function(draw(150, 1)[0]) for one in fusions)
    assert spearmanr(alone, together).statistic > 0.98


def test_a_released_fusion_keeps_its_scores_and_says_that_they_depend_on_the_batch(caplog):
    rlf._warn_of_batches.cache_clear()
    fuser = Fuser.load(Path(__file__).with_name("rlf-1.fusion"))
    fused = fuser.score(np.array([[0, 1, 0], [2, 1, 2], [1, 0, 1.5], [-1, -1, 0]])[:, None])
    assert_allclose(fused.ravel(), [-0.226913, 0.721626, 0.111908, -0.606621], atol=1e-4)
    assert "train it again" in caplog.text
