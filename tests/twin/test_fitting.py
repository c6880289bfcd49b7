"""Fits of small stamps, whose true priors are known."""

from dataclasses import replace

import numpy as np
import pytest

from lenstune.cluster.mocks import make_mocks
from lenstune.mocks.substructure.recipe import SubstructureRecipe
from lenstune.mocks.substructure.rings import SubstructureMocks
from lenstune.stamps.stamp_set import StampSet
from lenstune.twin import making
from lenstune.twin.card import TwinCard
from lenstune.twin.fitting import Fitted
from lenstune.twin.halo_reader import HaloReader
from lenstune.twin.making import Effort, make_twin
from lenstune.twin.quantities import quantities, recipe_with, wide_order
from lenstune.twin.reader import Reader
from lenstune.twin.step import Step
from lenstune.twin.telling_apart import tell_apart

START = SubstructureRecipe.preset("smoke")
EFFORT = Effort(wide=2400, steps=450, stamps=1000, mocks=640, rounds=3)
TRUTH = START.changed(
    {"source": {"einstein_radius": [1.2, 1.5], "snr": [8, 14], "lens_light.brightness": [0.5, 1.5]}}
)


@pytest.fixture(scope="module")
def twin_of():
    """All the fits share one reader, as it does not depend on the target."""
    columns = (*(one.key for one in quantities(START)), "airy")
    with pytest.MonkeyPatch.context() as patch:
        wide = make_mocks(None, wide_order(START, EFFORT.wide, 0))
        reader = Reader.trained(wide, columns, EFFORT.steps, 0)
        patch.setattr(Reader, "trained", lambda *_: reader)
        pixels = SubstructureMocks(TRUTH, seed=5).training_batch(range(3000))[0]

        def fit(change):
            target = StampSet.from_array(change(pixels), bands="r", pixel_scale=START.pixel_scale)
            return make_twin(target, START, EFFORT, 0, lambda order: wide)

        yield fit


def test_the_fit_finds_the_true_priors_in_any_flux_unit_and_leaves_the_rest(twin_of):
    twin = twin_of(lambda pixels: 1e-12 * pixels)
    fitted, statuses = twin.card.recipe.source, twin.priors.set_index("key")["status"]
    assert twin.matches
    # The quartiles.
    assert fitted.einstein_radius[2:7:2] == pytest.approx([1.275, 1.35, 1.425], abs=0.05)
    assert fitted.snr[2:7:2] == pytest.approx([9.5, 11, 12.5], rel=0.12)
    assert fitted.lens_light.brightness == pytest.approx([0.5, 1.5], abs=0.15)
    assert (fitted.blobs.count, fitted.noise_correlation) == ((0, 0), (0, 0))
    assert fitted.halo_axis_ratio is None
    assert statuses["source.einstein_radius"] == "fitted"
    assert "not constrained" in set(statuses)


def test_a_target_that_the_simulator_cannot_make_is_said_not_to_match(twin_of):
    twin = twin_of(lambda pixels: np.minimum(pixels, 0.5 * pixels.max((1, 2, 3), keepdims=True)))
    assert not twin.matches
    assert "does not match" in repr(twin)
    assert set(twin.priors["status"]) == {"as read", "not fitted"}


def test_mocks_of_the_fits_own_seed_are_not_tested_against_copies_of_themselves(monkeypatch):
    """A copy with the other label would pull the AUC down, and so towards a match."""
    for fit in ("fit_priors", "read_priors"):
        monkeypatch.setattr(making, fit, lambda *_: Fitted(START, {}))
    monkeypatch.setattr(making, "side_by_side", lambda pixels, _: pixels)
    pixels = SubstructureMocks(START, seed=0).training_batch(range(300))[0]
    target = StampSet.from_array(pixels, bands="r", pixel_scale=START.pixel_scale)
    effort = Effort(wide=32, steps=2, stamps=100, mocks=48, rounds=1)
    held_out, twin = make_twin(target, START, effort, 0, lambda o: make_mocks(None, o)).figure
    assert not (held_out[:, None] == twin).all(axis=(2, 3, 4)).any()


def test_a_narrow_interval_from_a_few_stamps_shows_no_match():
    card = TwinCard(recipe=START, priors=(), stamps=50, held_out=12, auc=(0.5, 0.5, 0.5), seed=0)
    assert not card.matches
    assert "not sure" in card.verdict()


@pytest.mark.parametrize(
    "changes",
    [
        {"size": 101, "pixel_scale": 0.2},
        {"size": 16, "pixel_scale": 0.4},
        {"size": 44, "pixel_scale": 0.1},
        {"source.einstein_radius": [1, 2.6]},
    ],
    ids=str,
)
def test_the_widest_priors_are_possible_on_any_grid_and_hold_small_rings(changes):
    start = START.changed(changes)
    each = quantities(start)
    least, greatest = (
        recipe_with(start, each, {one.key: np.full(one.quantiles, place) for one in each}, False)
        for place in (0.0, 1.0)
    )
    assert (
        least.einstein_radii[0]
        <= 0.5
        < start.einstein_radii[-1]
        <= greatest.einstein_radii[0] + 1e-3
    )


def test_the_auc_of_telling_apart_is_that_of_two_gaussians():
    """Means that are one σ apart give Φ(1 / √2), or 0.760."""
    one, other = np.random.default_rng(0).normal(size=(2, 1500, 10))
    assert tell_apart(one, other).value == pytest.approx(0.5, abs=0.03)
    other[:, 0] += 1
    assert tell_apart(one, other).value == pytest.approx(0.76, abs=0.03)


def test_a_step_moves_only_what_the_moments_ask_for():
    """Each pair of moments follows one range, except that the third range moves nothing."""
    slopes = dict(zip("abc", np.split(np.diag([1, 1, 1, 1, 0, 0]), 3, axis=1), strict=True))
    ends = dict.fromkeys(slopes, np.array([0.4, 0.6]))
    offset = np.array([-0.1, 0.2, 0.001, 0, 0, 0.5])
    exact = {key: 0 * each for key, each in slopes.items()}
    step = Step(offset, 1e-5 * np.eye(6), slopes, exact, ends, ends)
    moved, statuses = step.forgiving().sparsest(())
    assert list(moved) == ["a"]
    assert moved["a"] == pytest.approx([0.3, 0.8], abs=1e-3)
    assert statuses == {"a": "fitted", "b": "agrees", "c": "not constrained"}
    # A slope that is no larger than its own noise shows nothing.
    assert replace(step, slope_noise=slopes).forgiving().sparsest(())[1]["b"] == "not constrained"


def test_an_elliptical_halo_is_told_from_shear():
    start = SubstructureRecipe.preset("quick").changed({"source.snr": 40})
    columns = [one.key for one in quantities(start)]
    first = Reader.trained(make_mocks(None, wide_order(start, 8, 0)), columns, 1, 0)
    reader = HaloReader.trained(first, start, 350, 0)

    def axis_ratios(**halo):
        mocks = SubstructureMocks(start.changed({"halo": halo}), 1)
        return reader.read(mocks.training_batch(range(200))[0])[0][:, -2]

    round_one, sheared = axis_ratios(shear=[0, 0.15]), axis_ratios(shear=[0.15, 0.3])
    flattened = axis_ratios(axis_ratio=[0.6, 0.8])
    assert min(round_one.mean(), sheared.mean()) > flattened.mean() + flattened.std()
