import math

import numpy as np
import pytest

from lenstune.metrics import label_free

SURE, COLLAPSED = np.eye(3)[np.arange(90) % 3], np.eye(3)[np.zeros(90, int)]
EVEN = [1 / 3] * 3


def test_the_overlap_is_the_best_accuracy_that_the_predicted_shares_allow():
    assert label_free.share_overlap(SURE, EVEN) == pytest.approx(1)
    assert label_free.share_overlap(COLLAPSED, [0.2, 0.5, 0.3]) == pytest.approx(0.2)


def test_density_is_the_entropy_of_a_stamps_own_cluster():
    assert label_free.neighbourhood_density(SURE) == pytest.approx(math.log(29, 89), abs=1e-5)


def test_weighting_finds_the_accuracy_under_a_known_covariate_shift():
    rng = np.random.default_rng(0)
    source, target = rng.normal(0, 1, (20_000, 1)), rng.normal(1, 1, (20_000, 1))
    score = label_free.weighted_source_accuracy(source[:, 0] < 1, source, target)
    assert score == pytest.approx(0.5, abs=0.03)


def test_a_model_that_has_lost_a_class_is_collapsed():
    assert label_free.lost_class(SURE, EVEN) is None
    assert label_free.lost_class(COLLAPSED[:12], EVEN) == 1
    assert label_free.lost_class(np.eye(3)[np.arange(90) % 2], EVEN) == 2
    assert label_free.lost_class(np.eye(3)[np.arange(90) % 2], [0.49, 0.49, 0.02]) is None
