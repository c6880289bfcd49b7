"""Mocks against a rendering that meets the PSF on a grid far finer than the pixels."""

import mock_sampling
import numpy as np
import pytest
from mock_reference import converged
from scipy.special import erf

from lenstune import StampSet, simulate
from lenstune.lensing.scene import Scene, Sersic
from lenstune.mocks.finder.recipe import FinderRecipe
from lenstune.mocks.substructure.recipe import SubstructureRecipe
from lenstune.stamps.instrument import load_instrument

BAR = 0.999


@pytest.mark.parametrize("width", [0.002, 0.3])
def test_the_reference_blurs_a_gaussian_as_the_closed_form_does(width):
    source = Sersic(0.137, -0.31, width * np.sqrt(2 * np.log(2)), 1, 0, 0.5, 1)
    image = converged(Scene((source,)), 12, 1.0, (lambda r: np.exp(-(r**2) / (2 * 0.6**2)), 4))
    edges = np.arange(-6, 7)
    x, y = (np.diff(erf((edges - at) / np.hypot(0.6, width) / 2**0.5)) / 2 for at in source[:2])
    assert image / image.sum() == pytest.approx(np.outer(y, x), abs=1e-3 * x.max() * y.max())


@pytest.mark.parametrize(
    ("preset", "instrument"),
    [
        ("paper", "kids"),
        ("quick", "kids"),
        ("quick", "des"),
        ("quick", "hsc"),
        ("quick", "euclid-vis"),
    ],
)
def test_finder_mocks_are_within_a_third_of_the_noise(preset, instrument):
    recipe = FinderRecipe.preset(preset, load_instrument(instrument))
    arcs, whole = np.mean([*mock_sampling.finder(recipe, count=5, finer=4)], axis=0)
    assert arcs > BAR
    assert whole > BAR


@pytest.mark.parametrize("seeing", [0.18, 0.35])
def test_so_are_arcs_on_hosts_that_are_far_sharper_than_the_instrument(seeing):
    pixels = np.random.default_rng(0).normal(size=(20, 110, 110)) + 99 * np.eye(110)
    hosts = StampSet.from_array(pixels, bands="r", pixel_scale=0.1, seeing=seeing)
    made = simulate("finder", 2, hosts=hosts, settings={"groups.share": 0})
    recipe = FinderRecipe.parse(made.manifest.recipe["settings"], "The set")
    arcs, _ = np.mean([*mock_sampling.finder(recipe, count=5, finer=8, fwhm=seeing)], axis=0)
    assert arcs > BAR


@pytest.mark.parametrize(
    ("preset", "finer", "changes"),
    [
        ("smoke", 8, {}),
        ("quick", 4, {}),
        ("paper", 2, {}),
        ("quick", 4, {"galaxy.sersic_index": [3, 5], "galaxy.radius": [0.1, 0.3]}),
        ("paper", 2, {"galaxy.sersic_index": 0.5, "sky_electrons": 10}),
        ("quick", 8, {"target.snr": 200}),
        ("paper", 4, {"target.snr": 200}),
        ("quick", 4, {"target.blobs.count": 4, "target.seeing": [0.15, 0.4]}),
    ],
    ids=str,
)
def test_substructure_mocks_are_within_a_third_of_the_noise(preset, finer, changes):
    recipe = SubstructureRecipe.preset(preset, "target").changed(changes)
    assert np.mean([*mock_sampling.substructure(recipe, count=12, finer=finer)]) > BAR
