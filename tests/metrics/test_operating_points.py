import numpy as np
import pytest
from scipy.stats import norm
from sklearn.metrics import roc_curve

from lenstune.metrics import curves
from lenstune.metrics.classification import recall_at_false_positive_rate, threshold_at


def two_classes(scores):
    return np.stack([1 - scores, scores], axis=1)


def test_two_gaussians_have_their_closed_form_recall():
    labels = np.arange(200_000) % 2
    scores = two_classes(norm.cdf(np.random.default_rng(0).normal(2 * labels - 1)))
    expected = norm.sf(norm.isf(0.01) - 2)
    assert recall_at_false_positive_rate(labels, scores, 0.01) == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize("rate", [0, 0.01, 0.05, 0.29, 1])
def test_with_ties_the_recall_is_the_best_that_keeps_within_the_rate(rate):
    labels = np.arange(200) % 2
    scores = norm.cdf(np.random.default_rng(1).normal(labels)).round(1)
    false, true, _ = roc_curve(labels, scores, drop_intermediate=False)
    found = recall_at_false_positive_rate(labels, two_classes(scores), rate)
    assert found == pytest.approx(true[false <= rate].max())


def test_the_threshold_lets_through_the_whole_allowance():
    assert threshold_at(np.arange(100.0), 0.29) == 70


@pytest.fixture
def calibration_error(monkeypatch):
    """Only the value is looked at, so two resamples will do."""
    monkeypatch.setattr(curves, "DRAWS", 2)
    return lambda labels, probabilities: curves.reliability(labels, probabilities, None).error[0]


def test_a_finder_that_overstates_every_score_has_that_calibration_error(calibration_error):
    rng = np.random.default_rng(0)
    chance = rng.uniform(0, 0.9, 100_000)
    labels = (rng.random(len(chance)) < chance).astype(int)
    assert calibration_error(labels, two_classes(chance)) < 0.006
    error = calibration_error(labels, two_classes(chance + 0.1))
    assert error == pytest.approx(0.1, abs=0.005)


def test_of_three_classes_the_likeliest_is_judged(calibration_error):
    probabilities = np.tile([0.0, 0.0, 1.0], (10, 1))
    labels = np.array([2] * 7 + [0, 1, 1])
    assert calibration_error(labels, probabilities) == pytest.approx(0.3)
