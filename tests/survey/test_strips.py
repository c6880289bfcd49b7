import numpy as np
import pytest
from astropy.io import fits

from lenstune.survey.images.pixels import FramePixels

from .skies import cut, offset, tile_header


@pytest.mark.parametrize("kind", [fits.ImageHDU, fits.CompImageHDU])
def test_a_crowd_read_in_strips_has_the_stamps_of_each_galaxy_alone(kind, tmp_path, monkeypatch):
    rng = np.random.default_rng(0)
    image, weights = rng.normal(size=(200, 200)).astype(np.float32), np.ones((200, 200), np.float32)
    image[30:45, 120:130], weights[150:153] = 0, 0
    fits.HDUList([fits.PrimaryHDU(), kind(image, tile_header())]).writeto(tmp_path / "a.fits")
    fits.writeto(tmp_path / "a.weight.fits", weights, tile_header())
    positions = np.transpose(offset(*rng.uniform(-19, 19, (2, 25))))
    alone = [cut(tmp_path, [position], size=21) for position in positions]

    read, boxes = FramePixels.read, []
    monkeypatch.setattr(FramePixels, "read", lambda *own: boxes.append(own[-1]) or read(*own))
    monkeypatch.setattr("lenstune.survey.strips._STRIP_PIXELS", 200 * 80)
    pixels, status, filled = cut(tmp_path, positions, size=21)
    assert 4 <= len(boxes) <= 10
    assert filled.any()
    for found, expected in zip((pixels, status, filled), zip(*alone, strict=True), strict=True):
        np.testing.assert_array_equal(found, np.concatenate(expected))
