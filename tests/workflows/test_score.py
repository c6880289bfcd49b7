import json

import numpy as np
import pytest
from astropy.io import fits
from astropy.table import Table
from typer.testing import CliRunner

from lenstune.cli.app import app
from lenstune.ensemble.ensemble import Ensemble, save_ensemble
from lenstune.errors import UserError
from lenstune.networks.model import Model, ModelCard
from lenstune.review.objects import ScoredObjects
from lenstune.stamps.grid import Grid
from lenstune.stamps.stamp_set import StampSet
from lenstune.storage.workspace import Workspace
from lenstune.tracking.store import open_store
from lenstune.workflows import score as workflow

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
    return workflow.score(inputs / "ensemble", catalogue, images, output)


def true_stamps(inputs):
    image = fits.getdata(inputs / "tile.fits")
    return np.array([[image[84 + y : 116 + y, 84 + x : 116 + x]] for x, y in STEPS], np.float32)


def true_scores(inputs):
    return Ensemble.load(inputs / "ensemble").predict(true_stamps(inputs))[:, 1]


def assert_scores_are_true(table, inputs):
    expected = true_scores(inputs)
    found = table["score"][np.argsort(table["Score_input"])][:4]
    # An untrained network tells stamps apart only slightly, so judge by how much it does.
    np.testing.assert_allclose(found, expected, rtol=0, atol=min(1e-3, 0.002 * np.ptp(expected)))


def test_every_row_is_kept_and_each_score_is_of_its_own_pixels(inputs, tmp_path):
    options = ["--images", inputs / "tile.fits", "--ensemble", inputs / "ensemble"]
    words = ["ensemble-score", inputs / "lrgs.csv", *options, "--output", tmp_path / "scores.fits"]
    said = CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False).output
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
    assert (card["training_hosts"], card["scored_by_folds"]) == (1, 0)
    run = open_store(Workspace.at()).get_run(card["run"])
    assert run.info.run_name == "lrgs.csv by ensemble"
    assert (run.data.params["grid.size"], run.data.metrics) == ("32", {"rows": 7, "scored": 5})
    assert "1  no score: no position" in said
    assert said.count("trained on 1 of these galaxies, and not cross-fitted") == 1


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

    monkeypatch.setattr("lenstune.workflows.score.log_scoring", interrupt)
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


def test_an_unusable_store_is_named_before_any_work(inputs, tmp_path):
    files = inputs / "ensemble", inputs / "lrgs.csv", inputs / "tile.fits"
    with pytest.raises(UserError, match="SQLite cannot use"):
        workflow.score(*files, workspace=tmp_path / "what?")
    assert not (tmp_path / "what?/scoring").exists()


@pytest.fixture(scope="module")
def cross_fitted(inputs):
    """Never saved. Its one fold did not see the second galaxy."""
    finder = Ensemble.load(inputs / "ensemble")
    card = finder.members[0].card
    fold = Ensemble.of({"a": Model.untrained(card, 7), "b": Model.untrained(card, 8)})
    return finder.with_folds([fold])


def cross_fitted_scores(inputs, finder):
    expected = true_scores(inputs)
    expected[1] = finder.folds[0].predict(true_stamps(inputs))[1, 1]
    return expected


def test_a_table_and_a_finder_in_memory_give_scores_that_can_be_saved_later(
    inputs, cross_fitted, tmp_path, caplog, capsys
):
    ra, dec = np.transpose([*POSITIONS, (225.0, 30.0)])
    rows = Table({"n": np.arange(5), "x": ra, "y": dec}).to_pandas()
    columns = {"id_column": "n", "ra_column": "x", "dec_column": "y"}
    table = workflow.score(cross_fitted, rows, inputs / "tile.fits", bands="r", **columns)
    expected = cross_fitted_scores(inputs, cross_fitted)
    np.testing.assert_allclose(table["score"][np.argsort(table["n"])][:4], expected, atol=1e-4)
    assert abs(expected[1] - true_scores(inputs)[1]) > 1e-3
    assert (table.card.scored_by_folds, table.card.cross_fitted) == (1, True)
    assert "1 of the 5 rows have no score" in caplog.text
    assert capsys.readouterr().out == ""

    table[:2].save(tmp_path / "best.fits")
    best = ScoredObjects(str(tmp_path / "best.fits"))
    assert list(best.numbers("score")) == list(table["score"][:2])
    assert (tmp_path / best.card.images_from_table).resolve() == inputs / "tile.fits"
    assert table.path is None


def test_a_stamp_set_is_ranked_and_cross_fitted_like_a_catalogue(inputs, cross_fitted, tmp_path):
    ra, dec = np.transpose(POSITIONS)
    stamps = StampSet.from_array(true_stamps(inputs), bands="r", pixel_scale=0.2, ra=ra, dec=dec)
    expected = cross_fitted_scores(inputs, cross_fitted)
    for given in (stamps, str(stamps.save(tmp_path / "stamps").path)):
        table = workflow.score(cross_fitted, given, output=tmp_path / "s.csv")
        assert [int(name) for name in table["id"]] == list(np.argsort(-expected))
        np.testing.assert_allclose(table["score"], np.sort(expected)[::-1], atol=1e-6)
        assert list(table["id"][table["training_host"]]) == ["1"]
    assert ScoredObjects(table).ids.tolist() == list(table["id"])
    table.remove_column("stamp_checksum")
    assert table.colnames[4:] == score(inputs, None).colnames[4:]


def test_stamps_need_no_positions_and_their_run_has_a_name(inputs):
    pixels = np.tile(true_stamps(inputs), (5, 5))
    stamps = StampSet.from_array(pixels, bands="r", pixel_scale=0.2)
    table = workflow.score("kids-r", stamps)
    assert list(table["rank"]) == [1, 2, 3, 4]
    assert table["same_as_rank"].mask.all()
    run = open_store(Workspace.at()).get_run(table.card.run)
    assert run.info.run_name == "4 stamps in memory by kids-r"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"images": None}, "A catalogue needs its `images`"),
        ({"mask_bits": -1}, "`mask_bits` is a sum of powers of 2"),
        ({"experiment": "mine"}, "either `ensemble` or `experiment`"),
    ],
)
def test_mistakes_name_the_python_argument(inputs, cross_fitted, options, message):
    given = {"images": inputs / "tile.fits"} | options
    with pytest.raises(UserError, match=message):
        workflow.score(cross_fitted, inputs / "lrgs.csv", **given)
