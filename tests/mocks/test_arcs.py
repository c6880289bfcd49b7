import numpy as np
import pytest
from astropy.table import Table
from scipy import stats
from speclite.filters import load_filters

from lenstune.errors import UserError
from lenstune.mocks.finder import colours
from lenstune.mocks.finder.arcs import ArcMocks
from lenstune.mocks.finder.recipe import FinderRecipe
from lenstune.stamps.instrument import load_instrument

RECIPE = FinderRecipe.preset("paper", load_instrument("kids"))


@pytest.fixture(scope="module")
def rows():
    mocks = ArcMocks(RECIPE, seed=0)
    return [mocks.draw(index)[1] for index in range(3000)]


def test_drawn_values_follow_table_1(rows):
    table = Table([{name: v for name, v in row.items() if np.isscalar(v)} for row in rows])
    blobs = {
        name: np.concatenate([row[name] for row in rows])
        for name in rows[0]
        if name.startswith("blob_") and name != "blob_count"
    }
    parents = table[np.repeat(np.arange(len(table)), table["blob_count"])]
    reach = table["caustic_radius"] + table["source_radius"]
    expected = [
        (table["einstein_radius"], stats.loguniform(1, 5)),
        (table["axis_ratio"], stats.uniform(0.3, 0.7)),
        (table["angle"], stats.uniform(0, np.pi)),
        (table["shear"], stats.uniform(0, 0.05)),
        (table["field_variance"], stats.loguniform(1e-4, 1e-1)),
        (table["source_radius"], stats.loguniform(0.2, 0.6)),
        (table["source_axis_ratio"], stats.uniform(0.3, 0.7)),
        (table["source_sersic_index"], stats.uniform(0.5, 4.5)),
        (table["source_redshift"], stats.uniform(0, 3)),
        (table["source_reddening"], stats.halfnorm(0, 0.1)),
        ((table["source_x"] ** 2 + table["source_y"] ** 2) / reach**2, stats.uniform()),
        (blobs["blob_radius"] / parents["source_radius"], stats.uniform(0.01, 0.09)),
        ((blobs["blob_x"] - parents["source_x"]) / parents["source_radius"], stats.norm()),
        (blobs["blob_flux"], stats.uniform(0, 0.2)),
    ]
    for place, (values, distribution) in enumerate(expected):
        assert stats.kstest(np.array(values), distribution.cdf).pvalue > 1e-3, place
    assert np.bincount(table["blob_count"]) == pytest.approx([0] + [600] * 5, rel=0.12)


def test_colours_match_the_percentiles_of_petrillos_sources():
    mocks, rng = ArcMocks(RECIPE, seed=0), np.random.default_rng(0)
    g, r, i = -2.5 * np.log10([mocks.field_colour(rng)[0] for _ in range(30_000)]).T
    percentiles = np.percentile([g - r, r - i], [5, 25, 50, 75, 95], axis=1).T
    print(percentiles.round(2))
    assert percentiles[0] == pytest.approx([-0.16, 0.01, 0.22, 0.58, 1.34], abs=0.08)
    assert percentiles[1] == pytest.approx([-0.11, 0.00, 0.15, 0.42, 0.94], abs=0.08)


def test_photometry_is_speclites():
    wavelengths = np.linspace(3000, 11_400, 4000)
    f_lambda = colours._old_stars(wavelengths / 1.3) / wavelengths**2
    magnitudes = load_filters("sdss2010-g", "sdss2010-r", "sdss2010-i").get_ab_magnitudes(
        f_lambda, wavelengths
    )
    g, r, i = magnitudes[0]
    assert colours.Colours(RECIPE.bands, "r").passive(0.3) == pytest.approx(
        [g - r, 0, i - r], abs=0.005
    )


@pytest.mark.parametrize(
    "name", ["sdss2010-u", "decamDR1-z", "lsst2023-y", "Euclid-H", "hsc2017-i"]
)
def test_a_filter_is_read_as_speclite_reads_it(name):
    response = load_filters(name)[0](colours._WAVELENGTHS)
    assert colours._filter_weights((("r", name),))[:, 0] == pytest.approx(response / response.sum())


def test_a_filter_that_speclite_lacks_is_named():
    with pytest.raises(UserError, match="Band g: speclite has no filter sdss2010-q"):
        colours._filter_weights((("g", "sdss2010-q"),))
