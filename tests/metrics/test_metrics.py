import numpy as np
import pytest
from scipy.stats import binomtest, norm
from sklearn.metrics import roc_auc_score

from lenstune.metrics.classification import accuracy, low_false_positive_recall, macro_auc
from lenstune.metrics.intervals import bootstrap, proportion


def two_classes(scores):
    return np.stack([1 - scores, scores], axis=1)


def test_two_gaussians_have_their_closed_form_figures():
    labels = np.arange(200_000) % 2
    scores = two_classes(norm.cdf(np.random.default_rng(0).normal(2 * labels - 1)))
    assert accuracy(labels, scores) == pytest.approx(norm.cdf(1), abs=0.003)
    assert macro_auc(labels, scores) == pytest.approx(norm.cdf(2 / np.sqrt(2)), abs=0.003)
    recall = norm.sf(norm.isf(np.linspace(0, 0.05, 10_001)) - 2).mean()
    assert low_false_positive_recall(labels, scores) == pytest.approx(recall, abs=0.006)


def test_the_macro_auc_is_scikit_learns_with_ties_and_uneven_classes():
    rng = np.random.default_rng(0)
    labels = rng.choice(3, 500, p=[0.1, 0.3, 0.6])
    votes = rng.integers(1, 4, (500, 3)) + np.eye(3)[labels]
    scores = votes / votes.sum(axis=1, keepdims=True)
    expected = roc_auc_score(labels, scores, multi_class="ovr")
    assert macro_auc(labels, scores) == pytest.approx(expected)


def test_a_finder_that_ties_everything_gets_the_recall_of_chance():
    labels = np.arange(100) % 2
    assert low_false_positive_recall(labels, np.full((100, 2), 0.5)) == pytest.approx(0.025)


def test_the_interval_of_an_accuracy_is_the_binomial_one():
    labels = np.arange(2000) % 2
    right = np.random.default_rng(1).random(2000) < 0.8
    estimate = bootstrap(accuracy, labels, np.eye(2)[np.where(right, labels, 1 - labels)])
    assert estimate.high - estimate.low == pytest.approx(3.92 * np.sqrt(0.16 / 2000), rel=0.2)


def test_copies_of_one_host_do_not_narrow_the_interval():
    labels = np.arange(100) % 2
    predicted = np.eye(2)[np.where(np.arange(100) < 70, labels, 1 - labels)]
    copies = np.repeat(np.arange(100), 25)
    estimate = bootstrap(accuracy, labels[copies], predicted[copies], groups=copies)
    assert estimate.high - estimate.low == pytest.approx(3.92 * np.sqrt(0.21 / 100), rel=0.2)


def test_no_hits_still_leave_an_upper_limit():
    assert proportion(np.zeros(100, bool)).high == pytest.approx(3.84 / 103.84, rel=0.01)


@pytest.mark.parametrize(("hits", "count"), [(0, 1), (0, 25), (2, 5), (7, 7), (3, 100_000)])
def test_a_proportions_interval_is_scipys_wilson_interval(hits, count):
    found = proportion(np.arange(count) < hits)
    expected = binomtest(hits, count).proportion_ci(method="wilson")
    assert (found.low, found.high) == pytest.approx(expected, rel=1e-9)
    assert 0 <= found.low <= found.value == hits / count <= found.high <= 1
