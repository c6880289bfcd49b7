import numpy as np
import pytest
from scipy import stats

from lenstune.errors import UserError
from lenstune.lensing.kernels.ray_tracing import Sampling, render
from lenstune.lensing.psf import measure_fwhm
from lenstune.lensing.scene import Halo, LineMass, Scene, Sersic
from lenstune.mocks.substructure.recipe import SubstructureRecipe
from lenstune.mocks.substructure.rings import SubstructureMocks

TURN = 2 * np.pi


@pytest.fixture(scope="module")
def table():
    return SubstructureMocks(SubstructureRecipe.preset("smoke", "target"), seed=0)(
        range(1800)
    ).table


def follows(values, distribution):
    return stats.kstest(np.asarray(values), distribution.cdf).pvalue > 1e-3


def between(low, high):
    return stats.uniform(low, high - low)


def test_drawn_values_follow_table_1(table):
    for name, ends in {
        "lens_redshift": (0.4, 0.6),
        "source_redshift": (0.8, 1.2),
        "snr": (10, 30),
        "halo_shear": (0, 0.3),
        "halo_shear_angle": (0, TURN),
        "galaxy_axis_ratio": (0.4, 1),
        "galaxy_angle": (0, TURN),
        "galaxy_radius": (0.25, 1),
    }.items():
        assert follows(table[name], between(*ends)), name
    assert follows(np.hypot(table["galaxy_x"], table["galaxy_y"]), between(0, 0.5))
    assert set(table["galaxy_sersic_index"]) == {1.5}

    vortices = table[table["label"] == 2]
    assert follows([*vortices["vortex_x"], *vortices["vortex_y"]], stats.norm(0, 0.5))
    assert follows(vortices["vortex_length"], between(0.5, 2))
    assert follows(vortices["mass_fraction"], between(0.03, 0.055))

    cdm = table[table["label"] == 1]
    x, y, mass = (np.concatenate(list(cdm[f"subhalo_{name}"])) for name in ("x", "y", "mass"))
    assert np.mean(cdm["subhalo_count"]) == pytest.approx(25, abs=0.6)
    assert np.var(cdm["subhalo_count"]) == pytest.approx(25, abs=4)
    assert follows(np.hypot(x, y), between(0, 2))
    assert follows(mass**0.1, between(1e6**0.1, 1e10**0.1))
    assert np.mean(cdm["mass_fraction"]) == pytest.approx(0.038, abs=0.002)


def test_every_class_has_the_same_mass(table):
    ring = table["einstein_radius"]
    # In units where the mass within the ring is its radius squared.
    subhalos = np.array([masses.sum() for masses in table["subhalo_mass"]]) / 1e12 * ring**2
    vortex = np.nan_to_num(table["vortex_einstein_radius"]) ** 2
    total = table["halo_einstein_radius"] * ring + subhalos + vortex
    assert np.array(total / ring**2) == pytest.approx(1, rel=1e-9)


def test_splits_are_balanced(table):
    for split, share in (("train", 0.7), ("validation", 0.15), ("test", 0.15)):
        assert (
            list(np.bincount(table["label"][table["split"] == split])) == [round(600 * share)] * 3
        )


def values(row, prefix, kind):
    return [row[f"{prefix}_{name}"] for name in kind._fields if name != "flux"]


def models_and_pixels(preset, count):
    """Noiseless images rebuilt from the table alone, and the mocks' own pixels."""
    recipe = SubstructureRecipe.preset(preset).changed({"halo.shear": [0.1, 0.3]})
    mocks = SubstructureMocks(recipe, seed=3)
    stamps, models = mocks(range(count)), []
    for row in stamps.table:
        radii = row["einstein_radius"] * np.sqrt(row["subhalo_mass"] / 1e12)
        scene = Scene(
            (Sersic(*values(row, "galaxy", Sersic), 1),),
            Halo(*values(row, "halo", Halo)),
            np.column_stack([row["subhalo_x"], row["subhalo_y"], radii]),
            (LineMass(*values(row, "vortex", LineMass)),) if row["label"] == 2 else (),
        )
        models.append(
            mocks.optics.blur()(
                render(scene, mocks.optics.blur().padded_size, recipe.pixel_scale, Sampling(2, 3))
            )
        )
    models = np.array(models)
    return models / models.max(axis=(1, 2), keepdims=True), stamps.pixels[:, 0]


@pytest.mark.parametrize(("preset", "snr"), [("paper", 20), ("quick", 40)])
def test_the_peak_has_the_snr_asked_for(preset, snr):
    models, pixels = models_and_pixels(preset, 60)
    peak = np.sum(models * pixels) / np.sum(models**2)
    slope, sky = np.polyfit(models.ravel(), (pixels - peak * models).ravel() ** 2, 1)
    assert peak / np.sqrt(slope + sky) == pytest.approx(snr, rel=0.03)


def shifted(changes):
    """Deep target mocks with the changes, after a check that they leave the source domain alone."""
    usual = SubstructureRecipe.preset("quick").changed({"target.snr": 30})
    recipe = usual.changed(changes)
    before, after = (SubstructureMocks(r, seed=0)(range(3)).pixels for r in (usual, recipe))
    assert np.array_equal(before, after)
    return SubstructureMocks(recipe.changed({"domain": "target"}), seed=0)


def test_a_domain_can_have_its_own_seeing():
    # Next to no lens, and a galaxy far smaller than the PSF: a star.
    star = {"halo.mass": 1e3, "subhalos.mean_count": 0, "halo.shear": 0, "galaxy.offset": 0}
    usual = SubstructureRecipe.preset("paper", "target").changed(star | {"galaxy.radius": 0.01})
    recipe = usual.changed({"target.seeing": [0.4, 0.8], "target.snr": 300})
    stamps = SubstructureMocks(recipe, seed=0)(range(0, 12, 3))
    widths = [0.05 * measure_fwhm(stamp[0, 50:100, 50:100]) for stamp in stamps.pixels]
    assert widths == pytest.approx(list(stamps.table["seeing"]), rel=0.04)
    table = shifted({"target.seeing": [0.3, 0.5]})(range(90)).table
    assert follows(table["seeing"], between(0.3, 0.5))


def test_a_psf_can_be_elliptical():
    star = {"halo.mass": 1e3, "subhalos.mean_count": 0, "halo.shear": 0, "galaxy.offset": 0}
    psf = {"seeing": 0.6, "psf_axis_ratio": 0.7, "psf_angle": 0.5, "snr": 2000}
    recipe = SubstructureRecipe.preset("paper").changed(
        star | {"galaxy.radius": 0.01, "source": psf}
    )
    image = SubstructureMocks(recipe, seed=0)([0]).pixels[0, 0]
    y, x = np.nonzero(image > image.max() / 2)
    squares, axes = np.linalg.eigh(np.cov(x, y))
    assert np.sqrt(squares[0] / squares[1]) == pytest.approx(0.7, abs=0.03)
    assert np.arctan(axes[1, 1] / axes[0, 1]) == pytest.approx(0.5, abs=0.05)
    assert 0.05 * measure_fwhm(image[50:100, 50:100]) == pytest.approx(0.6, rel=0.03)
    with pytest.raises(UserError, match="give a seeing too"):
        recipe.changed({"source.seeing": None})


def test_correlated_noise_has_a_gaussians_correlation_and_the_same_variance():
    mocks = shifted({"target.noise_correlation": 0.08})
    models = [mocks.exposure(mocks.blurred(mocks.scene(index)), 30) for index in range(30)]
    pixels = mocks(range(30)).pixels[:, 0]
    noise = np.array(
        [(p - m) / np.sqrt(m + sky) for p, (m, sky) in zip(pixels, models, strict=True)]
    )
    assert noise.var() == pytest.approx(1, abs=0.03)
    for lag in (1, 2):
        expected = np.exp(-((lag / 0.8) ** 2) / 4)
        assert np.mean(noise[:, lag:] * noise[:, :-lag]) == pytest.approx(expected, abs=0.03)
        assert np.mean(noise[..., lag:] * noise[..., :-lag]) == pytest.approx(expected, abs=0.03)


def test_lens_light_has_its_brightness_and_its_half_light_radius():
    deep = SubstructureRecipe.preset("paper").changed({"source.snr": 3000, "source.seeing": 0.12})
    light = {"brightness": 0.5, "radius": 0.6, "sersic_index": 1}
    without, lit = (
        SubstructureMocks(recipe, seed=0)([0]).pixels[0, 0]
        for recipe in (deep, deep.changed({"source.lens_light": light}))
    )
    lens, radii = lit - without, 0.05 * np.hypot(*(np.indices(lit.shape) - 74.5))
    assert lens.max() / without.max() == pytest.approx(0.5, rel=0.02)
    assert lens[radii < 0.6].sum() / lens.sum() == pytest.approx(0.5, abs=0.02)


def test_a_list_of_quantiles_shapes_a_prior():
    table = shifted({"target.einstein_radius": [1.0, 1.2, 2.0]})(range(300)).table
    assert follows(np.interp(table["einstein_radius"], [1, 1.2, 2], [0, 0.5, 1]), between(0, 1))
    assert np.isnan(table["lens_redshift"]).all()
    with pytest.raises(UserError, match="lower end first"):
        shifted({"target.snr": [10, 30, 20]})


def test_a_domain_can_have_elliptical_halos():
    table = shifted({"target.halo_axis_ratio": [0.6, 0.9]})(range(90)).table
    assert follows(table["halo_axis_ratio"], between(0.6, 0.9))


def test_a_domain_can_have_clumpy_sources():
    mocks = shifted({"target.blobs.count": [2, 4]})
    stamps, residuals = mocks(range(0, 60, 3)), {True: [], False: []}
    assert set(stamps.table["blob_count"]) == {2, 3, 4}
    for row, pixels in zip(stamps.table, stamps.pixels, strict=True):
        columns = (row[f"blob_{name}"] for name in ("x", "y", "radius", "sersic_index", "flux"))
        blobs = [Sersic(x, y, r, 1, 0, n, flux) for x, y, r, n, flux in zip(*columns, strict=True)]
        for clumpy in residuals:
            sources = (Sersic(*values(row, "galaxy", Sersic), 1), *blobs * clumpy)
            scene = Scene(sources, Halo(*values(row, "halo", Halo)))
            model, sky = mocks.exposure(mocks.blurred(scene), 30)
            residuals[clumpy].append((pixels[0] - model) ** 2 / (model + sky))
    assert np.mean(residuals[True]) == pytest.approx(1, abs=0.03)
    assert np.mean(residuals[False]) > 2


def test_a_mock_depends_only_on_its_seed_domain_and_index():
    recipe, seed = SubstructureRecipe.preset("quick"), 2**63 - 1
    whole = SubstructureMocks(recipe, seed)(range(9)).pixels
    pixels, labels = SubstructureMocks(recipe, seed).training_batch(np.array([8, 1, 3]))
    assert np.array_equal(pixels, whole[[8, 1, 3]])
    assert labels.tolist() == [2, 1, 0]
    galaxies = {
        SubstructureMocks(recipe.changed({"domain": domain}), seed).scene(0).sources
        for domain in ("source", "target")
        for seed in (0, 2**32)
    }
    assert len(galaxies) == 4


def test_strength_is_the_same_as_heavier_priors():
    recipe = SubstructureRecipe.preset("quick")
    heavy = recipe.changed({"subhalos.mass": [6e6, 6e10], "vortex.mass_fraction": [0.18, 0.33]})
    strong, _ = SubstructureMocks(recipe, 0).training_batch(range(3), strength=6)
    assert strong == pytest.approx(SubstructureMocks(heavy, 0)(range(3)).pixels, abs=0.5)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"target.source_redshift": [0.5, 1]}, "behind its lens"),
        ({"source.seeing": 4}, "source.seeing"),
        ({"target.seeing": -1}, "target.seeing"),
        ({"halo.shear": 0.9}, "halo.shear"),
        ({"halo.mass": 1e13}, "the stamp's edge"),
        ({"galaxy.radius": [-1, 1]}, "galaxy.radius"),
        ({"vortex.length": [2, 1]}, "vortex.length: .*lower end first"),
        ({"subhalos.mass": 1e11}, "subhalos.mass"),
    ],
)
def test_an_impossible_prior_is_refused_by_name(changes, message):
    with pytest.raises(UserError, match=message):
        SubstructureRecipe.preset("quick").changed(changes)
