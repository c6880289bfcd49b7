import pickle

import numpy as np
import pytest
from astropy.io import fits
from astropy.wcs import WCS
from astropy.wcs.utils import proj_plane_pixel_area

from lenstune.survey.images.astrometry import Astrometry

from .skies import centroid, cut, draw, offset, tile_header

GALAXY = offset(-12, 13)
SIP = {"A_ORDER": 2, "B_ORDER": 2, "A_2_0": 5e-4, "B_0_2": -5e-4}
PV = {"PV1_1": 1.0, "PV2_1": 1.0, "PV1_4": 9.0, "PV2_4": -9.0, "PV1_5": 0.0, "PV2_5": 0.0}


def projection(code):
    return {"CTYPE1": f"RA---{code}", "CTYPE2": f"DEC--{code}"}


@pytest.mark.parametrize(
    ("true", "stale"),
    [
        ({}, SIP),
        (projection("TAN-SIP") | SIP, {}),
        (projection("TPV") | PV, {}),
        (projection("TPV") | PV, SIP),
    ],
)
def test_only_the_distortion_that_the_projection_names_is_applied(tmp_path, true, stale):
    image = draw(tile_header(**true), [(*GALAXY, 100)])
    fits.writeto(tmp_path / "tile.fits", image, tile_header(**true, **stale))
    [[plane]], _, _ = cut(tmp_path, [GALAXY])
    np.testing.assert_allclose(centroid(plane), [0, 0], atol=0.05)
    flat = draw(tile_header(), [(*GALAXY, 100)])
    assert (image.argmax() != flat.argmax()) == bool(true)


@pytest.mark.parametrize("distortion", [{}, projection("TAN-SIP") | SIP])
def test_degrees_may_be_spelt_out(tmp_path, distortion):
    image = draw(tile_header(**distortion), [(*GALAXY, 100)])
    header = tile_header(**distortion, CUNIT1="DEGREES", CUNIT2="Degree")
    fits.writeto(tmp_path / "tile.fits", image, header)
    [[plane]], _, _ = cut(tmp_path, [GALAXY])
    np.testing.assert_allclose(centroid(plane), [0, 0], atol=0.05)


OLD_STYLE = {"CDELT1": -5e-5, "CDELT2": 5e-5, "CROTA2": 25.0, "EPOCH": 1950.0}
OLD_STYLE |= {"CRVAL1": 30.0, "CRVAL2": -40.0, "CRPIX1": 50.0, "CRPIX2": 60.0}


@pytest.mark.parametrize(
    "cards",
    [
        projection("TAN"),
        projection("SIN") | {"LONPOLE": 170.0},
        projection("NCP") | {"RADECSYS": "FK5", "NAXIS": 3, "CTYPE3": "FREQ", "CDELT3": 0.0},
        projection("TAN") | {"CUNIT1": "arcmin", "CUNIT2": "arcmin", "DATE-OBS": "31/12/98"},
        projection("TAN") | PV,
        {"CTYPE1": "GLAT-ZEA", "CTYPE2": "GLON-ZEA", "PC001001": 0.9, "PC002001": 0.2},
    ],
)
@pytest.mark.filterwarnings("ignore::astropy.utils.exceptions.AstropyWarning")
def test_a_header_in_any_style_puts_pixels_where_astropy_does(cards):
    header, pixels = fits.Header(OLD_STYLE | cards), np.array([[0.0, 0], [900, -300]])
    expected = WCS(header, naxis=2)
    places = expected.pixel_to_world(*pixels.T).icrs
    sky = pickle.loads(pickle.dumps(here := Astrometry.from_header(header)))
    for each in (here, sky):
        np.testing.assert_allclose(each.to_sky(pixels), [places.ra.deg, places.dec.deg], atol=1e-9)
    assert here.pixel_scale == pytest.approx(3600 * proj_plane_pixel_area(expected) ** 0.5)
