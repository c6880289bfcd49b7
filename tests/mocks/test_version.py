"""The workspace keeps mocks under SIMULATOR_VERSION, so other pixels need another version."""

import numpy as np
import pytest

from lenstune.mocks.finder.composition import Composer
from lenstune.mocks.finder.orders import (
    arc_order,
    finder_recipe,
    host_order,
    lens_order,
    picture_order,
)
from lenstune.mocks.finder.survey_tiles import SurveyTiles
from lenstune.mocks.orders import SIMULATOR_VERSION
from lenstune.mocks.substructure.recipe import SubstructureRecipe
from lenstune.mocks.substructure.rings import substructure_order

from ..cached import cached_arcs, cached_hosts

FINDER = finder_recipe("smoke", None, ("g", "r", "i"))
SKY = finder_recipe("quick", None, ("g", "r")).with_sky()
ORDERS = {
    "source": substructure_order(SubstructureRecipe.preset("smoke", "source"), 12, 0),
    "target": substructure_order(SubstructureRecipe.preset("smoke", "target"), 12, 0),
    "arcs": arc_order(FINDER, 12, 0),
    "hosts": host_order(FINDER, 12, 0),
    "finder": lens_order(FINDER, 12, 0),
    "sky": lens_order(SKY, 12, 0),
    "pictures": picture_order(FINDER, 12, 0, 0.09),
}
VERSION = 9
SUMS = {
    "source": [7.4366, 0.8088, -0.0071, -0.011],
    "target": [7.2503, -1.3221, -0.0884, 0.0144],
    "arcs": [6.7411, 0.9516, 0.5489, -0.7003],
    "hosts": [4.5461, 1.6771, 0.0168, -0.0268],
    "finder": [4.9715, 1.7657, 0.0359, 0.092],
    "pictures": [-0.6923, -0.9493, 0.1707, 0.1933],
    "sky": [3.8611, 3.0158, -2.0936, -0.0652],
    "composed": [3.796, 3.5654, 1.782, -0.0389],
    "survey": [1.9764, -0.2879, 0.4325, -0.0744],
}
# Another CPU rounds differently, which can also move a pixel by one step of 8 or 16 bits.
TOLERANCE = 2e-3


def sums(kind):
    """The log of the pixels' scale, and three sums of waves that feel where the light is.

    Each stamp has the same weight. New noise moves a sum by about its share of that scale.
    """
    if kind == "survey":
        pixels = SurveyTiles(FINDER, 0, 6, 0.5)(0).pixels
    elif kind == "composed":
        stored = {"arcs": cached_arcs(SKY, 12, 0), "hosts": [cached_hosts(SKY, 12, 0)]}
        composer = Composer(SKY, **stored, split="train")
        pixels = composer.compose(np.arange(12) % 2, np.random.default_rng(0))
    else:
        pixels = ORDERS[kind].make_mocks()(range(12)).pixels
    pixels = pixels.astype(float).reshape(len(pixels), -1)
    scales = np.sqrt(np.mean(pixels**2, axis=1, keepdims=True))
    flat = (pixels / scales).ravel()
    waves = np.cos(np.outer([0.01, 0.3, 2.1], np.arange(flat.size)))
    return [np.log(scales).mean(), *(waves @ flat / np.sqrt(flat.size))]


@pytest.mark.parametrize("kind", [*ORDERS, "survey", "composed"])
def test_this_version_of_the_simulator_makes_these_pixels(kind):
    found = np.round(sums(kind), 4).tolist()
    assert SIMULATOR_VERSION == VERSION, f"Store the new VERSION here, and for {kind} {found}."
    assert found == pytest.approx(SUMS[kind], abs=TOLERANCE), (
        f"The same seed now gives other {kind} mocks, and workspaces would serve the old ones. If "
        f"that is meant, raise SIMULATOR_VERSION in mocks/orders.py, and store {found} here."
    )


@pytest.mark.parametrize("kind", ["arcs", "hosts", "finder", "sky"])
def test_a_mock_is_the_same_whichever_others_are_made_with_it(kind):
    mocks, chosen = ORDERS[kind].make_mocks(), [17, 2, 15]
    together, apart = mocks(range(20)), mocks(chosen)
    assert np.array_equal(together.pixels[chosen], apart.pixels)
    for name in apart.table.colnames:
        np.testing.assert_equal(list(together.table[name][chosen]), list(apart.table[name]), name)
