"""The report as a user meets it: in Chromium, with no network, and through a DS9 parser."""

import json
import re
import shutil

import numpy as np
import pytest
from astropy.io import fits
from astropy.table import Table
from PIL import Image
from playwright.sync_api import expect
from regions import Regions

from lenstune.errors import UserError
from lenstune.review.report.candidate_files import quoted
from lenstune.workflows.report import report as write_report

from ..survey.skies import draw, offset, tile_header
from .given_scores import given_scores, without_lenscat

AWKWARD = [
    "<b>x",
    "=1+1",
    'a}b{ color=red; "c',
    "it's {{ 7*7 }}",
    """all {three} "kinds" o'quote""",
    "</template><script>document.title=1</script>",
    "two\nlines é",
]
ROWS = [
    *[(name, 0, -5 * n, 0.99 - 0.01 * n) for n, name in enumerate(AWKWARD)],
    *[(f"plain-{n}", 5 + 3 * (n % 5), -3 * (n // 5), 0.6 - 0.01 * n) for n in range(20)],
    ("at the edge", 37, 37, 0.1),
    ("twin", 0, 0.5, 0.3),
    ("far", 900, 0, np.nan),
]


def survey(folder):
    """A blue star lies 8″ east of `<b>x`, where the network did not look. Band i ends early."""
    (folder / "images").mkdir()
    for band, zero_point, star, size in (
        ("g", 30, 900, 420),
        ("r", 0, 300, 420),
        ("i", 30, 100, 200),
    ):
        header = tile_header(size, FILTER=band, MAGZERO=zero_point)
        pixels = draw(header, [(*offset(0, 0), 3000), (*offset(8, 0), star)], size, noise=0.1)
        fits.writeto(
            folder / f"images/tile_{band}.fits", pixels * 10 ** (0.4 * (zero_point - 30)), header
        )


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    survey(folder)
    scores = given_scores(
        folder, ROWS, flagged={2: "trail, gradient"}, z=[0.3] * len(ROWS), veldisp=[250] * len(ROWS)
    )
    ra, dec = offset([0, 900], [-5, 0])
    Table({"name": ["=2+2", "<b>k"], "ra": ra, "dec": dec}).write(folder / "known.csv")
    write_report(scores, folder / "made", known=[folder / "known.csv"])
    shutil.rmtree(folder / "images")
    return (folder / "made").rename(folder / "moved away")


@pytest.fixture
def page(browser, report):
    page, faults = browser.new_page(viewport={"width": 1366, "height": 768}, offline=True), []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda message: faults.append(message.text))
    page.on("request", lambda sent: sent.url.startswith(report.as_uri()) or faults.append(sent.url))
    page.goto((report / "index.html").as_uri())
    yield page
    page.close()
    assert faults == []


def test_a_user_pages_filters_looks_closer_and_tries_a_threshold(page):
    place, cards = page.locator("#place"), page.locator("#gallery figure")
    expect(place).to_have_text("1–24 of 28")
    expect(cards.filter(has_text="Flags: trail, gradient").locator(".rank")).to_have_text(["#3"])
    expect(page.locator("#flagged")).to_contain_text("1 of the 28")
    page.get_by_text("Band i").first.click()
    page.get_by_label("Next page").click()
    expect(cards.last).to_contain_text("outside the images")
    expect(cards.last).to_contain_text("No band i here")
    page.keyboard.press("ArrowLeft")
    expect(place).to_have_text("1–24 of 28")

    page.get_by_label("Which candidates").select_option(label="Known lenses")
    expect(cards.locator(".id")).to_have_text(["=1+1"])
    page.get_by_label("Which candidates").select_option(label="Not in a list")
    cards.first.locator("img").click()
    close_up = page.locator("dialog")
    expect(close_up.locator("img")).to_have_count(5)
    expect(close_up).to_contain_text("0.9900 ± 0.010")
    expect(close_up.locator("a").first).to_have_attribute(
        "href", "https://www.legacysurvey.org/viewer?ra=45.000000&dec=-30.000000&zoom=16"
    )
    # 250 km/s deflects by 1.803″, and D_ls / D_s is 0.769 from z = 0.3 to 2.
    width = close_up.locator("img").first.bounding_box()["width"]
    drawn = "shape => shape.getBoundingClientRect().width"
    assert close_up.locator(".ring").first.evaluate(drawn) / width == pytest.approx(
        2 * 1.386 / 20, rel=0.01
    )
    assert close_up.locator(".bar").first.evaluate(drawn) / width == pytest.approx(5 / 20, rel=0.01)
    page.keyboard.press("ArrowRight")
    expect(close_up.locator(".rank")).to_have_text("#3")
    expect(close_up).to_contain_text("Flags: trail, gradient. The score is less to be trusted.")
    page.keyboard.press("Escape")

    page.get_by_label("Score above").fill("0.965")
    page.keyboard.press("Enter")
    expect(page.locator("#chosen td")).to_have_text(["0.965", "3", "15 s", "1 of 2", "50% (9–91)"])
    expect(page.locator("#unscored td")).to_have_text(["1", "outside the images"])
    top = ["29 of 30 rows have a score, on 28 distinct", "Scores may mislead. See below."]
    expect(page.locator(".summary")).to_contain_text(top)
    assert page.locator("#sky img").evaluate("image => image.naturalWidth") > 1000


def test_users_text_stays_text_in_the_page(page):
    assert page.locator("#gallery .id").all_text_contents()[: len(AWKWARD)] == AWKWARD
    expect(page.locator("#known")).to_contain_text("<b>k")
    expect(page.locator("#origin")).to_contain_text("<i>y")
    expect(page.locator("b, i")).to_have_count(0)
    expect(page).to_have_title("Lens candidates in scores.fits")


def test_users_text_stays_text_in_the_region_file_and_the_spreadsheet(report):
    regions = Regions.read(report / "candidates.reg", format="ds9")
    labelled = [region for region in regions if "text" in region.meta]
    assert (len(labelled), len(regions)) == (28, 56)
    names = [*AWKWARD[:4], """all (three) "kinds" o'quote""", AWKWARD[5], "two lines é"]
    for n, (name, region) in enumerate(zip(names, labelled, strict=False)):
        assert region.meta["text"] == f"{n + 1}: {name} ({0.99 - 0.01 * n:.3f})"
        assert region.visual["edgecolor"] == ("cyan" if n == 1 else "yellow")
        assert (region.center.ra.deg, region.center.dec.deg) == pytest.approx(
            offset(0, -5 * n), abs=1e-6
        )
    assert (report / "known_lenses.csv").read_text().splitlines()[1].startswith("'=2+2,'=1+1,")


@pytest.mark.parametrize("name", ["=1+1", "<b>x", "}", "{", '}"', "a;b # c", "x} color=red {"])
def test_a_regions_label_ends_where_ds9_ends_it(name):
    """DS9 reads up to the first closing quote of the same kind, and knows no escapes."""
    label = quoted(f"1: {name} (0.5)")
    assert re.fullmatch(r"""\{[^}\n]*\}|"[^"\n]*"|'[^'\n]*\'""", label)
    [region] = Regions.parse(f'icrs\ncircle(1,2,3") # text={label}', format="ds9")
    assert region.meta["text"] == f"1: {name} (0.5)"


def test_pictures_are_wider_and_have_more_bands_than_the_network_saw(report):
    colour, subtracted = (np.array(Image.open(report / f"stamps/0001-{n}.png")) for n in (0, 1))
    assert colour.shape == (101, 101, 3)
    red, green, blue = colour[50, 10].astype(int)
    # HumVI scales i, r and g by 0.4, 0.6 and 1.7, so zero points 30 apart must have been undone.
    assert (red / green, blue > green) == (pytest.approx(40 / 180, abs=0.05), True)
    assert colour[50, 50].mean() > 150
    assert subtracted[50, 50].mean() < 75
    assert subtracted[50, 10, 2] > 200
    # Most of the wide field lies off the tile here, which ends 5″ from the galaxy.
    assert Image.open(report / "stamps/0028-0.png").size == (49, 49)


@pytest.mark.parametrize(("masked", "width"), [(False, 30.2), (True, 20)])
def test_a_field_that_the_cutouts_lack_gives_the_widest_that_they_have(
    tmp_path, caplog, masked, width
):
    (tmp_path / "images").mkdir()
    pixels = draw(header := tile_header(151), [], 151, noise=1)
    if masked:
        pixels[:24] = pixels[-24:] = np.nan
    fits.writeto(tmp_path / "images/tile_r.fits", pixels, header)
    scores, options = given_scores(tmp_path, ROWS[:1]), without_lenscat(tmp_path)
    page = write_report(scores, tmp_path / "report", field=60, **options).page
    assert Image.open(tmp_path / "report/stamps/0001-0.png").width == round(width / 0.2) | 1
    said = f"do not hold 60″ around 1 of the 1 candidates, whose pictures are {width}″ wide"
    assert said in caplog.text
    assert said in page.read_text()
    assert f"Only {width}″ wide" in page.read_text()


def test_the_card_holds_the_figures_and_a_newer_report_is_kept(report, tmp_path):
    card = json.loads((report / "report.json").read_text())
    assert card["format_version"] == 1
    assert card["thresholds"][1] == dict(threshold=0.8, objects=7, seconds=35, known=1, confident=0)  # noqa: C408
    (tmp_path / "report.json").write_text(json.dumps(card | {"format_version": 2}))
    with pytest.raises(UserError, match="format version 2"):
        write_report(report.parent / "scores.fits", tmp_path)


def test_images_that_have_gone_are_named_with_the_option(tmp_path, caplog):
    survey(tmp_path)
    scores, images = given_scores(tmp_path, [ROWS[0], ROWS[-3]]), tmp_path / "images"
    (images / "tile_r.fits").unlink()
    with pytest.raises(UserError, match=r"no image in band r.*`images`"):
        write_report(scores, tmp_path / "report")

    for file in images.iterdir():
        file.unlink()
    with pytest.raises(UserError, match=r"images holds no FITS images.*`images`"):
        write_report(scores, tmp_path / "report")

    header = tile_header(ra=10)
    fits.writeto(images / "other.fits", draw(header, [], noise=1), header)
    with pytest.raises(UserError, match=r"2 of the 2 candidates.*tile_r\.fits.*`images`"):
        write_report(scores, tmp_path / "report", **without_lenscat(tmp_path))
    assert not (tmp_path / "report").exists()

    fits.writeto(images / "part.fits", draw(tile_header(), [], noise=1), tile_header())
    write_report(scores, tmp_path / "report", **without_lenscat(tmp_path))
    assert "1 of the 2 candidates can no longer be cut" in caplog.text


def test_a_candidate_that_keeps_only_bands_that_were_not_scored_is_named(tmp_path, caplog):
    survey(tmp_path)
    header = tile_header(200, FILTER="r", MAGZERO=30)
    pixels = draw(header, [], 200, noise=1)
    fits.writeto(tmp_path / "images/tile_r.fits", pixels, header, overwrite=True)
    scores = given_scores(tmp_path, [ROWS[0], ROWS[-3]])
    write_report(scores, tmp_path / "report", **without_lenscat(tmp_path))
    assert re.search(r"1 of the 2 candidates.*tile_r\.fits.*`images`", caplog.text)


def test_tiles_that_scored_only_other_rows_are_read_only_if_a_band_is_lacking(tmp_path, caplog):
    survey(tmp_path)
    (tmp_path / "images/other_g.fits").write_text("damaged, so that reading it shows")
    scores = given_scores(tmp_path, [ROWS[0], ROWS[1]], ".ecsv")
    table, options = Table.read(scores), without_lenscat(tmp_path) | {"top": 1}
    table["image"] = ["tile_r.fits", "deep/other_r.fits[1]"]
    table.write(scores, overwrite=True)
    write_report(scores, tmp_path / "report", **options)
    assert len(list(tmp_path.glob("report/stamps/*"))) == 5
    assert not caplog.text

    (tmp_path / "images/tile_r.fits").rename(tmp_path / "images/other_r.fits")
    write_report(scores, tmp_path / "report", **options)
    assert len(list(tmp_path.glob("report/stamps/*"))) == 5
    assert "cannot read other_g.fits" in caplog.text
