import numpy as np
import pytest
from astropy.coordinates import SkyCoord
from astropy.units import arcsec

from lenstune.survey.splits import SPLITS, draw_splits


def scattered(count, side):
    ra, dec = np.random.default_rng(0).uniform(-side / 2, side / 2, (2, count))
    return ra % 360, dec


def share_of_leaking_pairs(ra, dec, splits):
    sky = SkyCoord(ra, dec, unit="deg")
    first, second, _, _ = sky.search_around_sky(sky, 20 * arcsec)
    assert (first != second).sum() > 100
    return (splits[first] != splits[second])[first != second].mean()


@pytest.mark.parametrize(("side", "leak"), [(0.5, 0), (0.15, 0.08)])
def test_neighbours_share_a_split_even_in_a_crowded_field(side, leak):
    ra, dec = scattered(2000, side)
    splits = draw_splits(ra, dec, field=20, seed=0)
    assert [np.mean(splits == name) for name in SPLITS] == pytest.approx(
        [0.7, 0.15, 0.15], abs=0.06
    )
    assert share_of_leaking_pairs(ra, dec, splits) <= leak


def test_rows_with_no_position_are_drawn_by_the_seed():
    nowhere = np.full(100, np.nan)
    first, again, other = (draw_splits(nowhere, nowhere, 20, seed) for seed in (0, 0, 1))
    assert [np.sum(first == name) for name in SPLITS] == [70, 15, 15]
    assert (first == again).all()
    assert (first != other).any()


def test_three_stamps_fill_all_three_splits():
    assert set(draw_splits(*scattered(3, 10), 20, 0)) == set(SPLITS)
