import numpy as np
import pytest
from astropy.io import fits

from lenstune.errors import UserError
from lenstune.mocks.finder.lenses import FinderMocks
from lenstune.mocks.finder.recipe import FinderRecipe
from lenstune.stamps.instrument import load_instrument


@pytest.mark.parametrize(
    ("name", "scale"),
    [
        ("KiDS", 0.2),
        ("des", 0.263),
        ("hsc", 0.168),
        ("legacy", 0.262),
        ("euclid-vis", 0.1),
        ("rubin", 0.2),
    ],
)
def test_every_survey_makes_mocks_in_all_of_its_bands(name, scale):
    instrument = load_instrument(name)
    assert instrument.pixel_scale == scale
    recipe = FinderRecipe.preset("smoke", instrument, tuple(instrument.bands))
    pixels = FinderMocks(recipe, seed=0)(range(4)).pixels
    assert pixels.shape == (4, len(instrument.bands), 32, 32)
    assert np.isfinite(pixels).all()


def test_a_psf_image_beside_the_file_gives_the_seeing(tmp_path):
    fits.writeto(tmp_path / "star.fits", np.exp(-np.sum(np.mgrid[-12:13, -12:13] ** 2, axis=0) / 8))
    (tmp_path / "mine.yaml").write_text("pixel_scale: 0.25\nbands:\n  R: {psf: star.fits}\n")
    instrument = load_instrument(str(tmp_path / "mine.yaml"))
    assert instrument.name == "mine"
    assert instrument.bands["r"].seeing == pytest.approx(2.355 * 2 * 0.25, rel=0.01)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("pixel_scale: -1\nbands: {r: {}}", "pixel_scale"),
        ("pixel_scale: 1\nbands: {r: {seing: 1}}", "Did you mean seeing"),
        ("pixel_scale: 1\nbands: {r: {}, R: {}}", "each only once"),
        ("pixel_scale: 1\nbands: {r: {psf: absent.fits}}", "absent.fits"),
        ("pixel_scale: 1\nbands: {r: {psf: corner.fits}}", "off centre"),
        ("pixel_scale: 1\nbands: {r: {psf: [[1, 2], [3]]}}", "psf"),
        ("- 1", "mine.yaml"),
    ],
)
def test_a_faulty_file_is_refused_by_name(tmp_path, text, message):
    fits.writeto(tmp_path / "corner.fits", np.diag(np.arange(9.0)))
    (tmp_path / "mine.yaml").write_text(text)
    with pytest.raises(UserError, match=message):
        load_instrument(str(tmp_path / "mine.yaml"))


def test_a_misspelt_survey_gets_a_suggestion():
    with pytest.raises(UserError, match="Did you mean euclid-vis"):
        load_instrument("euclid_vis")
