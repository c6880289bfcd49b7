import json

import numpy as np
import pytest
from astropy.io import fits
from astropy.table import Table

from lenstune.ensemble.ensemble import Ensemble, save_ensemble
from lenstune.errors import UserError
from lenstune.networks.model import Model, ModelCard
from lenstune.stamps.grid import Grid
from lenstune.workflows.score import score_catalogue

from ..survey.scoring_home import one_workspace  # noqa: F401
from ..survey.skies import draw, offset, tile_header

# Whole pixels from the tile's middle, so that slices of the image are the true stamps.
STEPS = [(-60, -50), (-10, 40), (50, -30), (55, 60)]
POSITIONS = [offset(-0.2 * x, 0.2 * y) for x, y in STEPS]


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("inputs")
    card = ModelCard(
        task="finder",
        classes=("other", "lens"),
        grid=Grid(bands=("r",), size=32, pixel_scale=0.2),
        width=4,
    )
    members = {name: Model.untrained(card, seed) for seed, name in enumerate(["a", "b"])}
    save_ensemble(folder / "ensemble", members, training_positions=(POSITIONS[1],))
    header = tile_header(MAGZERO=30)
    sources = [(*position, 100 * 5**n) for n, position in enumerate(POSITIONS)]
    fits.writeto(folder / "tile.fits", draw(header, sources, noise=1), header)
    rows = [*POSITIONS, POSITIONS[0], (225.0, 30.0), ("", "")]
    names = ["007", "7", "7", "", "=1+1", "far", "lost"]
    lines = [
        f"{name},{ra},{dec},{n}"
        for n, (name, (ra, dec)) in enumerate(zip(names, rows, strict=True))
    ]
    (folder / "lrgs.csv").write_text("\n".join(["ID,RA,DEC,Score", *lines]))
    return folder


def score(inputs, output, images=None, catalogue=None):
    images, catalogue = images or inputs / "tile.fits", catalogue or inputs / "lrgs.csv"
    return score_catalogue(catalogue, str(images), output, inputs / "ensemble")


def true_scores(inputs):
    image = fits.getdata(inputs / "tile.fits")
    stamps = np.array([[image[84 + y : 116 + y, 84 + x : 116 + x]] for x, y in STEPS], np.float32)
    return Ensemble.load(inputs / "ensemble").predict(stamps)[:, 1]


def assert_scores_are_true(table, inputs):
    expected = true_scores(inputs)
    found = table["score"][np.argsort(table["Score_input"])][:4]
    # An untrained network tells stamps apart only slightly, so judge by how much it does.
    np.testing.assert_allclose(found, expected, rtol=0, atol=min(1e-3, 0.002 * np.ptp(expected)))


def test_every_row_is_kept_and_each_score_is_of_its_own_pixels(inputs, tmp_path, capsys):
    score(inputs, tmp_path / "scores.fits")
    table = Table.read(tmp_path / "scores.fits")
    assert_scores_are_true(table, inputs)
    assert list(table["rank"].filled(0)) == [1, 2, 3, 4, 5, 0, 0]
    assert (np.diff(table["score"][:5]) <= 0).all()
    assert table["score"].mask[5:].all()
    a, b = table["score_a"][:5], table["score_b"][:5]
    np.testing.assert_allclose(table["score"][:5], (a + b) / 2)
    np.testing.assert_allclose(table["score_spread"][:5], abs(a - b) / 2)

    table.sort("Score_input")
    assert list(table["ID"].filled("")) == ["007", "7", "7", "", "=1+1", "far", "lost"]
    assert list(table["status"]) == [*["ok"] * 5, "outside the images", "no position"]
    assert list(np.flatnonzero(table["training_host"])) == [1]
    assert list(table["same_as_rank"].compressed()) == [min(table["rank"][[0, 4]])]
    card = json.loads((tmp_path / "scores.fits.json").read_text())
    assert card["format_version"] == 1
    assert card["counts"] == {"ok": 5, "outside the images": 1, "no position": 1}
    assert len(card["run"]) == 32
    assert "1  no score: no position" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("change", "geometry"),
    [
        (np.fliplr, {"mirrored": True}),
        (np.rot90, {"turn": 90}),
        (lambda image: image * np.float32(1e-12), {"MAGZERO": 0}),
    ],
)
def test_the_same_sky_stored_another_way_gets_the_same_scores(inputs, tmp_path, change, geometry):
    image = change(fits.getdata(inputs / "tile.fits"))
    fits.writeto(tmp_path / "tile.fits", image, tile_header(**geometry))
    assert_scores_are_true(score(inputs, tmp_path / "s.csv", tmp_path / "tile.fits"), inputs)


def test_a_run_that_scores_nothing_fails_and_spoils_no_earlier_table(inputs, tmp_path):
    score(inputs, tmp_path / "out/s.csv")
    before = {path: path.read_bytes() for path in (tmp_path / "out").iterdir()}
    fits.writeto(tmp_path / "blank.fits", np.full((200, 200), np.nan), tile_header())
    with pytest.raises(UserError, match=r"no row has a usable stamp: centre is blank .*\(5\)"):
        score(inputs, tmp_path / "out/s.csv", tmp_path / "blank.fits")
    assert {path: path.read_bytes() for path in (tmp_path / "out").iterdir()} == before


def test_an_interruption_at_the_last_moment_leaves_nothing(inputs, tmp_path, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("lenstune.tracking.scoring.log_scoring", interrupt)
    with pytest.raises(KeyboardInterrupt):
        score(inputs, tmp_path / "out/s.csv")
    assert not list((tmp_path / "out").iterdir())


def test_nothing_but_an_earlier_score_table_is_overwritten(inputs, tmp_path):
    (tmp_path / "link.csv").symlink_to(inputs / "lrgs.csv")
    for output in (inputs / "lrgs.csv", inputs / "tile.fits", tmp_path / "link.csv"):
        with pytest.raises(UserError, match="is one of the inputs"):
            score(inputs, output)
    (tmp_path / "thesis.csv").write_text("years of work")
    with pytest.raises(UserError, match="is not a score table"):
        score(inputs, tmp_path / "thesis.csv")


def test_a_missing_band_is_named(inputs, tmp_path):
    fits.writeto(tmp_path / "tile.fits", np.ones((200, 200)), tile_header(FILTER="g"))
    with pytest.raises(UserError, match="no image in band r"):
        score(inputs, tmp_path / "s.csv", tmp_path / "tile.fits")
