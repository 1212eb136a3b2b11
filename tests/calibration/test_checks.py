"""The soft AND of `calibration`, against the true log-odds of two kinds of negative."""

import numpy as np
import pytest
from calibration.samples import binary, two_kinds
from scipy.special import expit
from sklearn.metrics import log_loss

from medsys.storage import archive
from medsys_plugins.fusion.calibration import CalibrationFusion


@pytest.fixture(scope="module")
def fusion():
    return CalibrationFusion().fit(*two_kinds(0, 6000)[:2])


def excess_loss(fused, truth, true_odds):
    return log_loss(truth, expit(fused)) / log_loss(truth, expit(true_odds)) - 1


def test_two_kinds_of_negative_are_fused_nearly_optimally(fusion):
    test, truth, true_odds = two_kinds(1, 30_000)
    assert excess_loss(fusion.decision_function(test), truth, true_odds) < 0.06
    assert excess_loss(fusion.held_out_scores_, *two_kinds(0, 6000)[1:]) < 0.1


def test_high_scores_do_not_outvote_a_veto(fusion):
    assert fusion.predict_proba([[-3.5, 9, 9], [9, -2.5, -2.5]])[:, 1].max() < 0.05


def test_curves_have_the_slopes_of_the_true_log_ratios(fusion):
    rises = [np.ptp(np.interp([-2.5, -1.5], *fusion.curve(detector))) for detector in range(3)]
    np.testing.assert_allclose(rises, [5, 3, 3], rtol=0.35)
    assert fusion.importances_.argmax() == 0


def test_an_item_with_a_gap_gets_the_plain_sum(fusion):
    def interaction(first):
        both, second, third, neither = fusion.decision_function(
            [[first, 0, 0], [first, 0, -3], [first, -3, 0], [first, -3, -3]]
        )
        return both - second - third + neither

    assert interaction(np.nan) == pytest.approx(0)
    assert abs(interaction(-3.0)) > 1


def test_checks_are_learned_for_several_events_despite_gaps_and_are_saved(tmp_path):
    def sample(seed):
        order = np.random.default_rng(seed).permutation(6000)
        first, second = two_kinds(seed, 6000), [part[order] for part in two_kinds(seed + 1, 6000)]
        return [np.stack(parts, axis=1) for parts in zip(first, second, strict=True)]

    (X, y, _), (test, truth, true_odds) = sample(0), sample(2)
    X[::7, 0, 1] = np.nan
    archive.save(tmp_path / "fusion", "fusion", CalibrationFusion().fit(X, y))
    fused = archive.load(tmp_path / "fusion", "fusion").decision_function(test)
    assert excess_loss(fused.ravel(), truth.ravel(), true_odds.ravel()) < 0.08


def test_one_kind_of_negative_keeps_the_plain_sum():
    fusion = CalibrationFusion().fit(*binary(0, 4000))
    both, first, second, neither = fusion.decision_function(
        [[2, 2, 0], [2, 0, 0], [0, 2, 0], [0, 0, 0]]
    )
    assert both - first == pytest.approx(second - neither, rel=0.05)
