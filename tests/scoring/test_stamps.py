"""Stamps are scored with no catalogue, and each row leads back to its own pixels or to an error."""

import json
import shutil
from io import BytesIO
from urllib.request import Request, urlopen

import h5py
import numpy as np
import pytest
from astropy.table import Table
from PIL import Image

import lenstune as lt
from lenstune.cli.app import app
from lenstune.errors import UserError
from lenstune.review.objects import ScoredObjects
from lenstune.review.scored_images import find_pixels
from lenstune.stamps.galaxies import Galaxies

from ..survey.scoring_home import one_workspace  # noqa: F401
from ..survey.skies import RA
from .cutouts import DESCRIBED, FORMS, GRID, SCALE, galaxies, numbers, small_finder, stored

PIXELS = galaxies(6)


@pytest.fixture(scope="module")
def finder():
    return small_finder()


def shown(scores, places=None, **options):
    """The numbers of a table's objects, and the stamps that review would show of them."""
    objects = ScoredObjects(scores)
    places = np.arange(objects.scored) if places is None else np.array(places)
    pixels = find_pixels(objects, **options)
    return numbers(objects.ids[places]), pixels.cut_all(places, pixels.grid).pixels


@pytest.mark.parametrize("form", FORMS)
def test_every_form_has_the_scores_and_the_pixels_of_the_array(finder, form, tmp_path, monkeypatch):
    monkeypatch.setattr("lenstune.survey.importing.sources.BATCH_BYTES", PIXELS[:4].nbytes)
    stamps, options = stored(form, PIXELS, tmp_path)
    table = lt.score(finder, stamps, output=tmp_path / "scores.csv", **options)
    truth = finder.predict(PIXELS[:, 1:2, 4:-4, 4:-4])[:, 1]
    assert numbers(table["id"]) == np.argsort(-truth).tolist()
    np.testing.assert_allclose(table["score"], np.sort(truth)[::-1], atol=np.ptp(truth) / 100)
    if form == "fits by band":
        np.testing.assert_allclose(table["ra"], RA + np.argsort(-truth), atol=1e-6)
    else:
        assert "ra" not in table.colnames
    for places in ([5, 0, 3, 1, 2, 4], *([n] for n in range(6))):
        rows, pixels = shown(table if form == "array" else table.path, places)
        np.testing.assert_allclose(pixels, PIXELS[rows], atol=0.05)


@pytest.mark.parametrize("form", [form for form in (*FORMS, "png") if form != "array"])
def test_stamps_that_have_changed_gone_or_moved_are_never_shown(finder, form, tmp_path):
    (first := tmp_path / "first").mkdir()
    stamps, options = stored(form, PIXELS, first)
    lt.score(finder, stamps, output=first / "scores.fits", **options)
    before = shown(first / "scores.fits")[1]

    scores = first.rename(both := tmp_path / "moved together") / "scores.fits"
    np.testing.assert_array_equal(shown(scores)[1], before)
    apart = (both / stamps.name).rename(tmp_path / f"apart{stamps.suffix}")
    with pytest.raises(UserError, match=r"stamps of .*scores.fits are no longer at .*`images`"):
        shown(scores)
    np.testing.assert_array_equal(shown(scores, source=apart)[1], before)

    stored(form, PIXELS[:5], both)
    with pytest.raises(UserError, match=r"the stamp (00)?5\S* has gone since .* was scored"):
        shown(scores)
    stored(form, PIXELS[[0, 2, 1, 3, 4, 5]], both)
    with pytest.raises(UserError, match=r"the stamps (00)?1\S*, (00)?2\S* have changed"):
        shown(scores)


@pytest.mark.parametrize("form", [*FORMS[1:], "png"])
def test_a_stamp_has_one_checksum_whichever_way_it_comes(finder, form, tmp_path):
    def checksums(stamps, **options):
        table = lt.score(finder, stamps, **options)
        return table["stamp_checksum"][np.argsort(numbers(table["id"]))].tolist()

    stamps, options = stored(form, PIXELS, tmp_path)
    own = checksums(stamps, **options)
    assert len(set(own)) == len(PIXELS)
    assert checksums(lt.import_stamps(stamps, **options)) == own
    if form not in ("png", "fits by band"):
        assert lt.StampSet.from_array(PIXELS.astype(float)).checksums().tolist() == own


def test_a_picture_is_known_again_as_its_flux_and_the_other_way_round(finder, tmp_path):
    pictures, options = stored("png", PIXELS, tmp_path)
    imported = lt.import_stamps(pictures, **options)
    flux = lt.StampSet.from_array(imported.pixels[:], **DESCRIBED)
    assert not set(flux.checksums()) & set(imported.checksums())
    for trained_on in (imported, flux):
        seen = Galaxies.of(trained_on, np.array([1, 4]))
        taught = finder.with_card(**seen.listed_for("training"))
        for table in (lt.score(taught, pictures, **options), lt.score(taught, flux)):
            assert sorted(numbers(table["id"][table["training_host"]])) == [1, 4]
        for stamps in (imported, flux):
            assert np.flatnonzero(seen.shown_by(stamps)).tolist() == [1, 4]


def test_only_the_bands_that_the_finder_sees_can_spoil_a_stamp(finder, tmp_path):
    pixels = PIXELS.copy()
    pixels[0, 2], pixels[1, 1, 20:28, 20:28], pixels[2, 0, :3, :3] = np.nan, np.nan, np.nan
    table, whole = (lt.score(finder, each, **DESCRIBED) for each in (pixels, PIXELS))
    assert len(lt.report(table, tmp_path / "report").candidates) == 5
    scores = dict(whole["id", "score"].iterrows())
    assert (table["id"][-1], table["status"][-1]) == ("1", "centre is blank or masked")
    assert table["score"][:5].tolist() == pytest.approx([scores[n] for n in table["id"][:5]])
    assert not table["filled_fraction"][:5].any()


def test_threads_give_each_stamp_its_own_score_and_flags(finder, monkeypatch):
    pixels = galaxies(8)
    pixels[1], pixels[5, :, 12:15] = np.nan, pixels[5, :, 12:15] + 10 * pixels.max()
    columns = ["id", "score", "status", "flags"]
    expected = lt.score(finder, pixels, **DESCRIBED)[columns]
    assert len(set(expected["flags"])) == len(set(expected["status"])) == 2
    monkeypatch.setenv("OMP_NUM_THREADS", "3")
    monkeypatch.setattr("lenstune.scoring.stamp_scores._PIECE", 2)
    found = lt.score(finder, pixels, **DESCRIBED)[columns]
    assert found.as_array().tolist() == expected.as_array().tolist()


def test_other_files_in_the_folder_may_come_and_go(finder, tmp_path):
    stamps, options = stored("png", PIXELS, tmp_path)
    table = lt.score(finder, stamps, **options)
    rows, before = shown(table, [0, 1])
    np.testing.assert_allclose(before, PIXELS[rows], atol=1)
    (stamps / table["image"][-1]).unlink()
    lt.report(table.save(stamps / "scores.fits"), stamps / "report", top=1)
    (stamps / "0-comes-first.png").write_text("not a picture")
    np.testing.assert_array_equal(shown(table, [0, 1])[1], before)


def test_a_blank_stamp_keeps_its_row_and_a_copy_is_the_same_object(finder):
    pixels = PIXELS[[0, 1, 2, 1]]
    pixels[0, :, 20:28, 20:28] = np.nan
    table = lt.score(finder, pixels, **DESCRIBED)
    assert (table["id"][-1], table["status"][-1]) == ("0", "centre is blank or masked")
    table.sort("id")
    assert table["same_as_rank"].tolist() == [None, None, None, table["rank"][1]]
    assert sorted(shown(table)[0]) == [1, 2]


def test_stamps_in_memory_are_found_in_a_file_once_their_table_is_reopened(finder, tmp_path):
    scores = lt.score(finder, PIXELS, **DESCRIBED).save(tmp_path / "scores.ecsv")
    with pytest.raises(UserError, match="were only in memory"):
        shown(scores)
    rows, pixels = shown(scores, source=stored("npy", PIXELS, tmp_path)[0])
    np.testing.assert_array_equal(pixels, PIXELS[rows])


def test_the_command_takes_a_table_of_some_positions_and_folders_of_any_depth(finder, tmp_path):
    stamps, _ = stored("npy files", PIXELS, tmp_path)
    (stamps / "north/deep").mkdir(parents=True)
    shutil.move(stamps / "004.npy", stamps / "north/deep")
    lines = [f"{n:03d}.npy,{10 + n},-5,{n / 10}" for n in range(5)] + ["005.npy,,,0.5"]
    (tmp_path / "list.csv").write_text("\n".join(["file,RA,DEC,z", *lines[::-1]]))
    finder.save(tmp_path / "finder")
    options = ["--bands=g,r,i", f"--pixel-scale={SCALE}", f"--table={tmp_path / 'list.csv'}"]
    places = [f"--ensemble={tmp_path / 'finder'}", f"--output={tmp_path / 's.fits'}"]
    app(["ensemble-score", str(stamps), *options, *places], standalone_mode=False)

    objects = ScoredObjects(tmp_path / "s.fits")
    rows, pixels = shown(tmp_path / "s.fits")
    np.testing.assert_array_equal(pixels, PIXELS[rows])
    np.testing.assert_array_equal(objects.ra, [10 + n if n < 5 else np.nan for n in rows])
    assert Table.read(tmp_path / "s.fits")["z"].tolist() == [n / 10 for n in rows]


def test_an_hdf5_file_brings_its_own_names_and_positions(finder, tmp_path):
    with h5py.File(path := tmp_path / "survey.hdf5", "w") as file:
        file["cutouts"], file["name"] = PIXELS, [f"{n}_é" for n in range(6)]
        file["ra"], file["dec"], file["label"] = 10.0 + np.arange(6), np.zeros(6), np.arange(6) % 2
    objects = ScoredObjects(lt.score(finder, path, **DESCRIBED))
    assert objects.ids.tolist() == [f"{ra - 10:.0f}_é" for ra in objects.ra]
    stamps = lt.import_stamps(path, tmp_path / "set", **DESCRIBED)
    assert stamps.table["label"].tolist() == [0, 1] * 3
    assert (stamps.path / "contact-sheet.png").read_bytes().startswith(b"\x89PNG")

    with h5py.File(tmp_path / "two.h5", "w") as file:
        file["a"] = file["b"] = PIXELS
    with pytest.raises(
        UserError, match=r"two.h5 has the datasets: a \(6, 3, 48, 48\), b .*`images`"
    ):
        lt.score(finder, tmp_path / "two.h5")
    (tmp_path / "short.h5").write_bytes(path.read_bytes()[:5000])
    with pytest.raises(UserError, match=r"short\.h5 is not a readable HDF5 file"):
        lt.score(finder, tmp_path / "short.h5")


@pytest.mark.parametrize(
    ("form", "changes", "message"),
    [
        ("png", {"stretch": None}, "holds stretched pictures, .* Give their `stretch`"),
        ("npy", {"pixel_scale": None}, "how wide its pixels are. Give `pixel_scale`"),
        ("npy", {"bands": None}, "no band r, .* band1, band2, band3.* `bands`"),
        ("npy", {"pixel_scale": 0.1}, r"stamps.npy has stamps 4.8″ wide .* 12.0″ are needed"),
        ("npy", {"mask_bits": 1}, "`mask_bits` is for a catalogue"),
        ("npy", {"images": "tiles"}, "`pixel_scale` is for ready-cut stamps"),
        ("set", {"bands": "r"}, "is scored as it is"),
    ],
)
def test_what_the_finder_cannot_take_is_refused(finder, tmp_path, form, changes, message):
    stamps, options = stored(form, PIXELS, tmp_path)
    with pytest.raises(UserError, match=message):
        lt.score(finder, stamps, **options | changes)


def test_a_fits_catalogue_is_not_taken_for_a_stamp(finder, tmp_path):
    Table({"ra": [1.0], "dec": [2.0]}).write(tmp_path / "lrgs.fits")
    with pytest.raises(UserError, match="A catalogue needs its `images`"):
        lt.score(finder, tmp_path / "lrgs.fits")


def test_a_finder_of_pictures_with_no_scale_shows_them_as_they_are(tmp_path):
    grid = GRID.model_copy(update={"size": 48, "pixel_scale": None, "bands": ("g", "r", "i")})
    stamps, _ = stored("png", PIXELS, tmp_path)
    table = lt.score(small_finder(grid, encoding="display"), stamps, bands="g,r,i")
    page = lt.report(table, tmp_path / "report").page
    picture = Image.open(page.parent / "stamps/0001-0.png")
    np.testing.assert_array_equal(picture, Image.open(stamps / table["image"][0]))
    assert 'class="bar"' not in page.read_text()

    with lt.inspect(table, top=1, port=0) as served:
        headers = {"Authorization": f"Bearer {served.link.split('=')[-1]}"}
        listing, strip = (
            urlopen(Request(f"{served.url}/api/{route}", headers=headers)).read()
            for route in ("list", f"picture/{served.deck.key(0)}")
        )
    assert json.loads(listing)["field"] is None
    np.testing.assert_array_equal(np.array(Image.open(BytesIO(strip)))[:, :48, :3], picture)
