"""Flags, on stamps whose lines, stars and slopes are drawn here from formulae."""

import numpy as np
import pytest
from astropy.io import fits
from astropy.table import Table
from PIL import Image

from lenstune.ensemble.ensemble import Ensemble
from lenstune.imaging.stretches import named_stretch
from lenstune.review.objects import ScoredObjects
from lenstune.scoring.flags import flag_words, pixel_flags
from lenstune.stamps.stamp_set import StampSet
from lenstune.survey.cutting import Cutter
from lenstune.workflows.score import score

from ..review.given_scores import given_scores
from ..survey.scoring_home import one_workspace  # noqa: F401
from ..survey.skies import RA, offset, tile_header

ANGLES = np.radians(np.arange(0, 360, 23))[:, None, None]


class Sky:
    """Stamps with a galaxy, and noise of 1. In each, `u` and `v` are turned by another angle."""

    def __init__(self, size, scale):
        y, x = (np.indices((size, size)) - (size - 1) / 2) * scale
        self.u = x * np.cos(ANGLES) + y * np.sin(ANGLES)
        self.v = y * np.cos(ANGLES) - x * np.sin(ANGLES)
        self.radius, self.width, self.scale = np.hypot(x, y), size * scale, scale
        self.noise = np.random.default_rng(size).normal(size=(len(ANGLES), 3, size, size))
        self.pixels = self.noise + 50 / (1 + self.radius**2) ** 1.5

    def flags(self, light=0.0, bands=slice(None), names="grz"):
        pixels = self.pixels.copy()
        pixels[:, bands] += np.broadcast_to(light, self.u.shape)[:, None]
        # No two bands have one unit or one sky level.
        pixels = (pixels + 30) * np.array([1e-12, 1, 1e4])[:, None, None]
        return set(flag_words(pixel_flags(pixels.astype(np.float32), tuple(names), self.scale)))


def blur(distance, fwhm=1.0):
    return 0.5 ** ((2 * distance / fwhm) ** 2)


@pytest.fixture(params=[(41, 0.339), (101, 0.262), (64, 0.3)], ids=str)
def sky(request):
    return Sky(*request.param)


@pytest.mark.parametrize("height", [6, 500])
@pytest.mark.parametrize("aside", [0, 0.2, 0.38])
def test_a_line_in_one_band_is_a_trail_at_any_angle(sky, height, aside):
    assert sky.flags(height * blur(sky.u - aside * sky.width), bands=[1]) == {"trail"}


def test_a_line_in_every_band_is_a_trail(sky):
    assert sky.flags(8 * blur(sky.u - 3)) == {"trail"}


def test_arcs_discs_and_rows_of_galaxies_have_no_flag(sky):
    assert sky.flags() == {""}
    for radius in (1.5, 0.2 * sky.width, 0.38 * sky.width):
        assert sky.flags(15 * blur(sky.radius - radius) * (sky.u > 0)) == {""}
    for length in (1.5, 0.2 * sky.width):
        assert sky.flags(100 * blur(sky.u, 1.3) * np.exp(-abs(sky.v) / length)) == {""}
    row = sum(blur(np.hypot(sky.u - 3, sky.v - along), 1.3) for along in range(-12, 13, 6))
    assert sky.flags(20 * row) == {""}


@pytest.mark.parametrize(
    ("peak", "distance", "flag"),
    [(400, 3, "bright neighbour"), (400, 5, "bright neighbour"), (60, 3, ""), (400, 9, "")],
)
def test_a_neighbour_must_be_both_bright_and_near(sky, peak, distance, flag):
    assert sky.flags(peak * blur(np.hypot(sky.u - distance, sky.v))) == {flag}


def test_a_sky_that_rises_by_five_sigma_is_a_gradient(sky):
    assert sky.flags(5 * sky.u / sky.width, bands=[0]) == {"gradient"}
    assert sky.flags(1.5 * sky.u / sky.width) == {""}


def test_a_band_that_is_blank_or_only_noise_is_missing(sky):
    sky.pixels[:, 0] = sky.noise[:, 0]
    sky.pixels[:, 1] += 100 * blur(sky.radius, 2)
    assert sky.flags() == {"missing band"}
    assert sky.flags(names="ugr") == {""}
    sky.pixels[:, 0] = 0
    assert sky.flags(names="ugr") == {"missing band"}


def test_real_arcs_are_no_trails_and_few_real_lenses_have_any_flag(real_data):
    folder, stretch = real_data / "legacy-pictures", named_stretch("legacy-viewer")
    rows = Table.read(folder / "train.csv")
    pictures = [
        Image.open(folder / "images" / row["file"]) for row in rows if row["kind"] == "lens"
    ]
    pixels = [stretch.undo(np.transpose(each, (2, 0, 1)) / 255) for each in pictures]
    flags = flag_words(pixel_flags(np.array(pixels)[..., 14:115, 14:115], tuple("zrg"), 0.262))
    assert len(flags) == 247
    assert not any("trail" in each for each in flags)
    assert np.mean(flags != "") < 0.06


SCALE, SIDE = 0.339, 400
PLACES = [(x, y) for x in (-120, 0, 120) for y in (-120, 0, 120)]


def tile(seeing, seed):
    """Nine galaxies and many stars. A trail passes the first three, and a star the last."""
    y, x = (np.indices((SIDE, SIDE)) - (SIDE - 1) / 2) * SCALE
    image = np.random.default_rng(seed).normal(size=x.shape) + 10 * blur(x + 120 * SCALE - 3)
    stars = [(a, b) for a in (-170, -60, 60, 170) for b in range(-170, 171, 40)] + [(130, 120)]
    for places, peak, fwhm in ((PLACES, 50, np.hypot(seeing, 1.2)), (stars, 400, seeing)):
        for a, b in places:
            image += peak * blur(np.hypot(x - a * SCALE, y - b * SCALE), fwhm)
    return image.astype(np.float32)


@pytest.fixture(scope="module")
def survey(tmp_path_factory):
    """The built-in finder learned from seeing of up to 1.1″. The first tile has 2″."""
    (folder := tmp_path_factory.mktemp("flags") / "images").mkdir()
    x, y = np.transpose(PLACES) * SCALE
    for n, seeing in enumerate([2.0, 0.8]):
        fits.writeto(folder / f"{n}.fits", tile(seeing, n), tile_header(SIDE, SCALE, ra=RA + n))
    ra, dec = np.concatenate([offset(-x, y, RA), offset(-x, y, RA + 1), [[9], [9]]], axis=1)
    return Table({"ID": np.arange(19), "RA": ra, "DEC": dec, "FLAGS": np.full(19, 4)}), folder


SHARP = ["trail"] * 3 + [""] * 5 + ["bright neighbour"]
EXPECTED = [f"{each}, poor seeing".strip(", ") for each in SHARP] + SHARP + [""]


def test_flags_outlast_an_interruption_and_every_file_format(survey, tmp_path, monkeypatch):
    cut, tiles = Cutter.__call__, []

    def interrupted_once(cutter, batch, *visit):
        tiles.append(batch.frames[0].path.stem)
        if len(tiles) == 2:
            raise KeyboardInterrupt
        return cut(cutter, batch, *visit)

    monkeypatch.setattr(Cutter, "__call__", interrupted_once)
    monkeypatch.setattr("lenstune.scoring.batches.MAX_THREADS", 1)
    with pytest.raises(KeyboardInterrupt):
        score("kids-r", *survey)
    table = score("kids-r", *survey)
    assert tiles == ["0", "1", "1"]
    assert table["flags"][np.argsort(table["ID"])].tolist() == EXPECTED
    assert table.card.flags == {"poor seeing": 9, "trail": 6, "bright neighbour": 2}
    assert set(table["FLAGS_input"]) == {4}
    for suffix in ("fits", "ecsv", "csv", "parquet"):
        objects = ScoredObjects(table.save(tmp_path / f"scores.{suffix}"))
        assert objects.flags[np.argsort(objects.ids.astype(int))].tolist() == EXPECTED
        clean = table[table["flags"] == ""].save(tmp_path / f"clean.{suffix}")
        assert set(ScoredObjects(clean).flags) == {""}


def test_a_stamp_set_is_flagged_in_the_bands_and_the_field_that_the_finder_sees():
    sky = Sky(101, 0.262)
    pixels = sky.pixels[:5]
    for row, band, aside in ((0, 1, 3), (1, 0, 3), (2, 1, 12)):
        pixels[row, band] += 10 * blur(sky.u[0] - aside)
    stamps = StampSet.from_array(pixels, bands="g,r,z", pixel_scale=0.262, seeing=0.9)
    stamps.table["seeing_r"] = [0.9, 0.9, np.nan, 2.0, 1.1]
    finder = Ensemble.load("kids-r")
    table = score(finder, stamps)
    table.sort("id")
    beyond = "" if finder.grid.size * finder.grid.pixel_scale < 22 else "trail"
    assert table["flags"].tolist() == ["trail", "", beyond, "poor seeing", ""]


def test_a_surveys_own_flags_in_an_older_table_are_not_shown(tmp_path):
    scores = given_scores(tmp_path, [("a", 0, 0, 0.9), ("b", 9, 0, 0.5)], flags=[268435456, 2])
    assert ScoredObjects(scores).flags.tolist() == ["", ""]
