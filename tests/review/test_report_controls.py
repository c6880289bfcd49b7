"""The gallery's controls in Chromium, on a ranking whose top is crowded against 1."""

import csv

import numpy as np
import pytest
from astropy.io import fits
from astropy.table import Table
from playwright.sync_api import expect
from regions import Regions

from lenstune.review.report import thresholds
from lenstune.workflows.report import report as write_report

from ..survey.skies import draw, offset, tile_header
from .given_scores import given_scores

# The first 31 are 1 − 10^(−9 + n / 5), and all of them but the last pass 0.999.
SCORES = [*(1 - np.logspace(-9, -3, 31)), 0.9, 0.9, *np.linspace(0.8, 0.01, 47)]
IDS = ['=a,"b"\nc', "7", *(f"J{n}" for n in range(3, 81))]
PLACES = [(6 * (n % 9) - 24, 6 * (n // 9) - 24) for n in range(80)]
KNOWN = [3, 30, 70]


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    """The gallery has 60 of the 80 objects, and the page holds the scores of 70."""
    folder, header = tmp_path_factory.mktemp("controls"), tile_header(420)
    (folder / "images").mkdir()
    fits.writeto(folder / "images/tile_r.fits", draw(header, [], 420, noise=1), header)
    rows = [(name, *at, score) for name, at, score in zip(IDS, PLACES, SCORES, strict=True)]
    ra, dec = offset(*np.transpose([PLACES[rank - 1] for rank in KNOWN]))
    known = Table({"name": ["Horseshoe", "Eye", "Clone"], "ra": ra, "dec": dec})
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(thresholds, "IN_THE_PAGE", 70)
        return write_report(
            given_scores(folder, rows), folder / "report", known=known, top=60, field=4
        )


@pytest.fixture
def page(browser, report):
    page, faults = browser.new_page(viewport={"width": 1366, "height": 768}, offline=True), []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda message: faults.append(message.text))
    page.goto(report.page.as_uri())
    yield page
    page.close()
    assert faults == []


def enter(page, label, text):
    page.get_by_label(label).fill(text)
    page.keyboard.press("Enter")


def save(page, link):
    with page.expect_download() as download:
        page.get_by_role("link", name=link, exact=True).click()
    return download.value.suggested_filename, download.value.path()


def rows_of(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def test_the_folder_has_the_candidates_and_the_new_ones_alone(report):
    every = rows_of(report.page.with_name("candidates.csv"))
    assert list(every[0]) == ["id", "ra", "dec", "score", "rank", "known"]
    assert [row["id"] for row in every] == [f"'{IDS[0]}", *IDS[1:60]]
    assert [float(row["score"]) for row in every] == SCORES[:60]
    assert [row["rank"] for row in every if row["known"] == "True"] == ["3", "30"]
    assert (float(every[9]["ra"]), float(every[9]["dec"])) == pytest.approx(
        offset(*PLACES[9]), abs=1e-9
    )
    new = rows_of(report.page.with_name("new_candidates.csv"))
    assert new == [row for row in every if row["known"] == "False"]
    regions = Regions.read(report.page.with_name("new_candidates.reg"), format="ds9")
    assert [each.meta["text"].split(":")[0] for each in regions] == [row["rank"] for row in new]
    assert list(report.candidates["id"]) == IDS[:60]
    assert list(report.thresholds["objects"])[-3:] == [25, 20, 15]


def test_the_page_saves_the_candidates_that_are_chosen(page, report):
    page.get_by_label("Which candidates").select_option(label="Not in a list")
    for link in ("a table", "DS9 regions"):
        name, file = save(page, link)
        assert name.startswith("new_candidates.")
        assert file.read_bytes() == report.page.with_name(name).read_bytes()
    enter(page, "down to rank", "4")
    expect(page.locator("#save")).to_contain_text("Save 3 as")
    name, file = save(page, "a table")
    assert name == "new_candidates_of_best_4.csv"
    assert [row["rank"] for row in rows_of(file)] == ["1", "2", "4"]
    enter(page, "down to rank", "65")
    assert save(page, "a table")[0] == "new_candidates_of_best_60.csv"


def test_a_typed_threshold_or_rank_is_counted_and_marked(page):
    scores, row = page.locator("#gallery .score").all_text_contents(), page.locator("#chosen td")
    assert scores[:2] == ["0.99999999900", "0.99999999842"]
    assert len(set(scores)) == 24

    enter(page, "Score above", "0.99999999")
    expect(row).to_have_text(["0.99999999", "5", "25 s", "1 of 3", "33% (6–79)"])
    expect(page.locator("#cut + figure .rank")).to_have_text("#6")
    expect(page.locator("#gallery figure:not(.below)")).to_have_count(5)
    expect(page.get_by_label("down to rank")).to_have_value("5")

    enter(page, "down to rank", "30")
    expect(row).to_have_text(["0.999", "30", "3 min", "2 of 3", "67% (21–94)"])
    expect(page.locator("#cut + figure .rank")).to_have_text("#31")
    enter(page, "down to rank", "32")
    expect(page.locator("#cut")).to_contain_text("Down to rank 32: 32 objects")
    enter(page, "Score above", "0.9")
    expect(page.locator("#cut")).to_contain_text("Above 0.9: 31 objects")
    # Past the gallery's end, and past the scores that the page holds.
    enter(page, "Score above", "0.1005")
    expect(row).to_contain_text(["0.1", "74", "3 of 3"])
    expect(page.locator("#cut")).to_contain_text("without the last 14 of them")
    enter(page, "Score above", "1")
    expect(page.locator("#gallery figure:not(.below)")).to_have_count(0)

    page.get_by_label("Try another threshold").press("ArrowLeft")
    for count in ("2", "3"):
        expect(row.nth(1)).to_have_text(count)
        page.keyboard.press("ArrowLeft")
    enter(page, "Score above", "")
    expect(page.locator("#cut, .below")).to_have_count(0)


def test_arrows_turn_pages_and_back_and_a_reload_keep_the_place(page):
    place, shown = page.locator("#place"), page.get_by_label("Which candidates")
    shown.focus()
    page.keyboard.press("ArrowDown")
    page.keyboard.press("ArrowRight")
    expect(place).to_have_text("25–48 of 58")
    page.get_by_role("radio", name="Galaxy subtracted").press("Space")
    page.keyboard.press("ArrowRight")
    expect(place).to_have_text("49–58 of 58")
    page.locator("#gallery img").first.click()
    page.keyboard.press("ArrowRight")

    page.reload()
    expect(page.locator("dialog .rank")).to_have_text("#52")
    page.go_back()
    expect(page.locator("dialog")).to_be_hidden()
    expect(place).to_have_text("49–58 of 58")
    page.get_by_role("link", name="Sky", exact=True).click()
    page.reload()
    expect(place).to_have_text("49–58 of 58")
    page.go_back()
    page.go_back()
    expect(place).to_have_text("25–48 of 58")
    expect(shown).to_have_value("new")
    expect(page.locator("#gallery img").first).to_have_attribute("alt", "Galaxy subtracted")


def test_a_jump_to_a_rank_an_id_or_a_known_name(page, report):
    page.get_by_label("Which candidates").select_option(label="Not in a list")
    for text, rank in {"j55": 55, "7": 2, "#7": 7, "50": 50, "eye": 30}.items():
        enter(page, "Go to", text)
        expect(page.locator("dialog[open] .rank")).to_have_text(f"#{rank}")
        page.keyboard.press("Escape")
    expect(page.locator("#place")).to_have_text("25–48 of 60")
    enter(page, "Go to", "<b>J61")
    expect(page.locator("#not-found")).to_have_text("<b>J61 is not among the gallery's 60 objects.")

    page.goto(f"{report.page.as_uri()}?page=99&view=9&show=constructor&open=x&rank=-1")
    expect(page.locator("#place")).to_have_text("49–60 of 60")


@pytest.mark.parametrize("way", ["key", "button", "backdrop"])
def test_a_threshold_typed_as_the_close_up_shuts_is_kept(page, way):
    """Browsers tell of a closed dialog a frame late. Here that is after the typing."""
    page.evaluate(
        """addEventListener("close", (event) => {
            event.stopPropagation();
            window.tell = () => event.target.dispatchEvent(new Event("close"));
        }, { capture: true, once: true })"""
    )
    page.locator("#gallery img").first.click()
    {
        "key": lambda: page.keyboard.press("Escape"),
        "button": page.get_by_role("button", name="Close", exact=True).click,
        "backdrop": lambda: page.mouse.click(1, 1),
    }[way]()
    page.get_by_label("Score above").fill("0.9")
    page.wait_for_function("() => window.tell && (tell(), true)")
    page.keyboard.press("Enter")
    assert page.evaluate("location.search") == "?page=2&threshold=0.9"
    expect(page.locator("dialog")).to_be_hidden()


def test_a_threshold_typed_while_the_plots_load_is_kept(page, report):
    plots = []
    page.route("**/detections.png", lambda plot: plots.append(plot))
    page.goto(report.page.as_uri(), wait_until="domcontentloaded")
    page.get_by_label("Score above").fill("0.9")
    page.evaluate("addEventListener('pageshow', () => (window.shown = true))")
    [plot] = plots
    plot.continue_()
    page.wait_for_function("() => window.shown")
    page.keyboard.press("Enter")
    assert page.evaluate("location.search") == "?page=2&threshold=0.9"
