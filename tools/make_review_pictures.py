"""Take the manual's pictures of the report and the grading page, in Chromium.

They show a synthetic survey as kids-r ranks it. Every third lens is listed as known, and the truth
gives the grades.
"""

import argparse
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

from playwright.sync_api import Page, expect, sync_playwright

import lenstune as lt
from lenstune.scoring.score_table import ScoreTable

IMAGES = Path(__file__).parents[1] / "docs/images"
LISTED, GRADED, GRID = 100, 22, 24


def scored_survey(folder: Path) -> ScoreTable:
    survey = folder / "survey"
    lt.simulate("survey", 600, survey, instrument="kids", bands="g,r,i", lens_fraction=0.05)
    catalogue, images = survey / "catalogue.fits", survey / "images"
    return lt.score("kids-r", catalogue, images=images, output=folder / "scores.fits")


def picture_report(page: Page, scores: ScoreTable, folder: Path, output: Path) -> None:
    known = scores[scores["is_lens"]][1::3]["RA", "DEC"]
    known["name"] = [f"Lens {number + 1}" for number in range(len(known))]
    report = lt.report(scores, folder / "report", known=known, top=2 * GRID)
    page.goto(report.page.as_uri(), wait_until="networkidle")
    page.locator("#rank").fill("6")
    page.keyboard.press("Enter")
    page.screenshot(path=output / "report-gallery.jpg", quality=80)
    page.locator("#thresholds").screenshot(path=output / "report-thresholds.jpg", quality=80)
    page.locator("#gallery .views").first.click()
    page.wait_for_function("[...document.querySelectorAll('dialog img')].every((i) => i.complete)")
    page.screenshot(path=output / "report-close-up.jpg", quality=80)


def picture_grading(page: Page, scores: ScoreTable, output: Path) -> None:
    lenses = set(map(str, scores["ID"][scores["is_lens"]]))
    with lt.inspect(scores, top=LISTED, port=0) as served:
        deck = served.deck
        is_lens = [deck.objects.ids[deck.items[k].object] in lenses for k in deck.order("grader-1")]
        page.goto(served.link)
        page.get_by_label("Your name").fill("grader-1")
        page.keyboard.press("Enter")
        shown = is_lens.index(True, GRADED)
        for place in range(shown):
            expect(page.locator("#place")).to_contain_text(f"Candidate {place + 1} of")
            page.keyboard.press("y" if is_lens[place] else "n")
        expect(page.locator("#place")).to_contain_text(f"Candidate {shown + 1} of")
        expect(page.get_by_role("status")).to_have_text("All saved")
        page.screenshot(path=output / "grading-page.jpg", quality=80)

        page.keyboard.press("g")
        expect(page.locator("#grid figure")).to_have_count(GRID)
        expect(page.locator("#reject")).to_be_enabled()
        for place in range(GRID):
            if is_lens[shown + place]:
                page.locator("#grid figure").nth(place).click()
        expect(page.get_by_role("status")).to_have_text("All saved")
        page.screenshot(path=output / "grading-grid.jpg", quality=80)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--output", type=Path, default=IMAGES)
    output = parser.parse_args().output
    with TemporaryDirectory() as name:
        scores = scored_survey(Path(name))
        with sync_playwright() as playwright:
            browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
            page = browser.new_page(viewport={"width": 1366, "height": 768})
            picture_report(page, scores, Path(name), output)
            picture_grading(page, scores, output)


if __name__ == "__main__":
    main()
