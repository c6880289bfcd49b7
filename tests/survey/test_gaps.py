import numpy as np
import pytest

from lenstune.survey.background import level_and_scatter
from lenstune.survey.gaps import fill_gaps, is_plain_sky


def test_a_wide_gap_is_filled_with_the_skys_level_and_noise():
    image = np.random.default_rng(5).normal(3, 2, (100, 100))
    image[:45, :45] = np.nan
    gap = fill_gaps(image)[:45, :45]
    assert (gap.mean(), gap.std()) == pytest.approx((3, 2), abs=0.15)


@pytest.mark.parametrize("place", [(0, 0), (20, 31), (39, 7)])
def test_a_lone_gap_gets_the_gaussian_mean_of_its_neighbours(place):
    image = np.random.default_rng(5).normal(size=(40, 50)) + np.arange(50)
    image[place] = np.nan
    y, x = np.indices(image.shape) - np.reshape(place, (2, 1, 1))
    weights, sky = np.exp(-(x**2 + y**2) / 2) / (2 * np.pi) * ~np.isnan(image), np.nanmedian(image)
    filled = fill_gaps(image)
    expected = sky + np.nansum(weights * (image - sky)) / (weights.sum() + 0.01)
    assert filled[place] == pytest.approx(expected, abs=1e-3)
    np.testing.assert_array_equal(filled[weights > 0], np.float32(image[weights > 0]))


@pytest.mark.parametrize("count", [1, 2, 7, 500])
def test_the_skys_level_and_scatter_are_those_of_numpys_percentiles(count):
    values = np.random.default_rng(count).normal(size=count)
    low, middle = np.percentile(values, [15.87, 50])
    assert level_and_scatter(np.append(values, np.nan)) == pytest.approx((middle, middle - low))


def test_noise_is_plain_sky_unless_it_has_an_infinity_or_equal_neighbours():
    noise = np.random.default_rng(0).standard_normal((30, 20), np.float32)
    # The end of a row is no neighbour of the next one's start.
    noise[1:, 0] = noise[:-1, -1]
    assert is_plain_sky(noise)
    for place, value in [((3, 3), -np.inf), (np.s_[4, 2:11], 1), (np.s_[21:, 19], 1)]:
        (spoilt := noise.copy())[place] = value
        assert not is_plain_sky(spoilt)
