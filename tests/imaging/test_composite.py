import numpy as np
import pytest

from lenstune.imaging.composite import humvi, picture


def red_galaxy_to_the_north():
    y, x = np.indices((41, 41))
    light = 100 * np.exp(-((x - 20) ** 2 + (y - 28) ** 2) / 18)
    noise = np.random.default_rng(0).normal(size=(3, 41, 41))
    return np.array([0.1, 1.0, 2.5])[:, None, None] * light + noise


def test_north_is_at_the_top_and_the_reddest_band_is_red():
    shown = picture(red_galaxy_to_the_north(), "gri")
    assert shown.dtype == np.uint8
    red, green, blue = shown[12, 24]
    assert red > green > blue
    assert shown[27:30, 22:27].mean() < 40 < 100 < red


@pytest.mark.parametrize("bands", ["r", "gr", "gri"])
def test_the_flux_unit_and_the_order_of_bands_do_not_matter(bands):
    stamp = red_galaxy_to_the_north()[: len(bands)]
    other = picture(stamp[::-1] * 1e-12, bands[::-1])
    assert np.abs(picture(stamp, bands).astype(int) - other).max() <= 1


def test_humvi_takes_the_sum_of_the_bands_as_the_intensity():
    # The scaled bands are 4.444, 6.667 and 18.889, so I = 30, and asinh(4.59) / 51 = 0.0437.
    colour = humvi(np.full((3, 1, 1), 10.0)).ravel()
    np.testing.assert_allclose(colour, [0.1942, 0.2913, 0.8254], atol=2e-4)
    assert (humvi(np.full((3, 1, 1), 1e9)) == 1).all()


def test_a_blank_stamp_is_black():
    assert not picture(np.zeros((1, 16, 16)), "r").any()
