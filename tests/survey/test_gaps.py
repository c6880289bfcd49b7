import numpy as np
import pytest

from lenstune.survey.gaps import fill_gaps


def test_a_wide_gap_is_filled_with_the_skys_level_and_noise():
    image = np.random.default_rng(5).normal(3, 2, (100, 100))
    image[:45, :45] = np.nan
    gap = fill_gaps(image)[:45, :45]
    assert (gap.mean(), gap.std()) == pytest.approx((3, 2), abs=0.15)
