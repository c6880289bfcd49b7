"""From a folder of pictures and nothing else, to a report, grades and a fine-tuned finder."""

from dataclasses import replace

import numpy as np
import pytest
from astropy.table import Table
from PIL import Image
from playwright.sync_api import expect

import lenstune as lt
from lenstune.errors import UserError
from lenstune.review.grading.deck import subject_of
from lenstune.review.grading.store import GradeStore, store_beside
from lenstune.review.objects import ScoredObjects

from ...scoring.cutouts import DESCRIBED, SIZE, galaxies, numbers, small_finder, spot, stored
from ...survey.scoring_home import one_workspace  # noqa: F401
from .grader import sign_in

PIXELS = galaxies(36)
LENSES, REJECTS = range(8), range(8, 24)


@pytest.fixture
def pictures(tmp_path):
    return stored("png", PIXELS, tmp_path)


@pytest.fixture
def scores(pictures, tmp_path):
    return lt.score(small_finder(), pictures[0], output=tmp_path / "s.fits", **pictures[1]).path


def brightest(picture):
    """Among the companions' places, as (x, y) from the bottom left."""
    light = np.asarray(picture, float)[::-1, :, :3].sum(axis=-1)
    return max(map(spot, range(len(PIXELS))), key=lambda place: light[place[::-1]])


def give(scores):
    objects, marks = ScoredObjects(scores), []
    grades = dict.fromkeys(LENSES, "Yes") | dict.fromkeys(REJECTS, "No")
    for place, number in enumerate(numbers(objects.ids)):
        if number in grades:
            marks.append(replace(subject_of(objects, place), grade=grades[number]))
    GradeStore.open(store_beside(scores), create=True).record("A", "all", marks)


def test_the_report_shows_each_candidate_its_own_picture(scores, tmp_path, page):
    report = lt.report(scores, tmp_path / "report", top=4)
    for rank, number in enumerate(numbers(report.candidates["id"]), 1):
        picture = Image.open(report.page.parent / f"stamps/{rank:04d}-0.png")
        assert (picture.size, brightest(picture)) == ((SIZE, SIZE), spot(number))
    page.goto(report.page.as_uri())
    expect(page.locator("#gallery .id")).to_have_text(report.candidates["id"].tolist())
    assert "nan" not in page.locator("body").inner_text().lower().split()


def test_a_stamp_that_cannot_be_looked_up_is_new_neither_in_the_page_nor_in_the_file(
    tmp_path, page
):
    listed = Table({"id": ["known", "unplaced", "new"], "ra": [10, np.nan, 20], "dec": [0.0] * 3})
    scores = lt.score(small_finder(), PIXELS[:3], table=listed, **DESCRIBED)
    report = lt.report(scores, tmp_path / "report", known=Table({"ra": [10.0], "dec": [0.0]}))
    page.goto(report.page.as_uri())
    page.get_by_label("Which candidates").select_option(label="Not in a list")
    assert page.locator("#gallery .id").all_text_contents() == ["new"]
    assert Table.read(report.page.with_name("new_candidates.csv"))["id"].tolist() == ["new"]


def test_grades_from_the_page_outlast_a_restart_and_the_coming_of_positions(
    scores, pictures, page, serve
):
    sign_in(page, serve(scores, top=6), "A")
    given = {}
    for place, (key, grade) in enumerate({"y": "Yes", "n": "No", "m": "Maybe"}.items(), 1):
        expect(page.locator("#place")).to_contain_text(f"Candidate {place} of")
        name = page.locator("#caption").inner_text().splitlines()[0]
        assert "RA" not in page.locator("#caption").inner_text()
        expect(page.locator("#orientation")).not_to_contain_text("north")
        page.keyboard.press(key)
        given[name] = grade
    expect(page.get_by_role("status")).to_have_text("All saved")

    merged = lt.grades(scores, scores.with_name("merged.csv")).table
    assert dict(merged["name", "grade_A"].iterrows()) == given
    assert "ra" not in merged.colnames
    own = scores.with_name("merged-summary") / "qt/A.csv"
    both = lt.grades(scores, qt={"B": own}).table
    assert both["grade_B"].tolist() == [
        {"Yes": "A", "Maybe": "B", "No": "X"}[g] for g in both["grade_A"]
    ]

    count = np.arange(len(PIXELS))
    listed = Table(
        {"path": [f"{n:03d}.png" for n in count], "ra": 10.0 + count, "dec": 0.0 * count}
    )
    lt.score(small_finder(), pictures[0], output=scores, table=listed, **pictures[1])
    merged = lt.grades(scores).table
    assert dict(merged["id", "grade_A"].iterrows()) == given
    assert merged["ra"].tolist() == [10 + number for number in numbers(merged["id"])]
    sign_in(page, serve(scores, top=6), "A")
    expect(page.locator("#place")).to_contain_text("of 6")


def test_a_stamp_and_its_copy_with_no_position_each_keep_their_grade(tmp_path):
    listed = Table({"id": ["placed", "copy", "other"], "ra": [10, np.nan, 20], "dec": [0.0] * 3})
    options = {"table": listed, "output": tmp_path / "s.fits", **DESCRIBED}
    objects = ScoredObjects(scores := lt.score(small_finder(), PIXELS[[0, 0, 1]], **options))
    given = {"placed": "Yes", "copy": "Maybe", "other": "No"}
    marks = [
        replace(subject_of(objects, n), grade=given[name]) for n, name in enumerate(objects.ids)
    ]
    GradeStore.open(store_beside(scores.path), create=True).record("A", "all", marks)
    assert dict(lt.grades(scores).table.iterrows("id", "grade_A")) == given


def test_graded_sets_and_mock_lenses_are_of_the_right_stamps(scores, tmp_path):
    give(scores)
    made = lt.grades(scores, negatives=tmp_path / "negatives", labelled=tmp_path / "labelled")
    assert sorted(numbers(made.negatives.table["id"])) == list(REJECTS)
    rows = numbers(made.labelled.table["id"])
    assert made.labelled.table["label"].tolist() == [number in LENSES for number in rows]
    np.testing.assert_allclose(made.labelled.pixels[:], PIXELS[rows].clip(0), atol=1)

    with lt.inspect(scores, top=30, mocks=3, seeing=0.9, size=SIZE - 7, port=0) as served:
        hosts = [item.object for item in served.deck.listed if item.mock]
    assert {item.stamp.shape for item in served.deck.listed} == {served.deck.grid.shape}
    assert len(set(hosts)) == 3
    assert min(hosts) >= 30


def test_a_finder_learns_from_the_grades_and_then_knows_which_stamps_it_saw(
    scores, pictures, tmp_path, monkeypatch
):
    monkeypatch.setenv("LENSTUNE_WORKERS", "0")
    give(scores)
    moved = pictures[0].rename(tmp_path / "moved")
    with pytest.raises(UserError, match=r"no longer at .* `images`"):
        lt.finetune(small_finder(), grades=scores)
    search = lt.finetune(small_finder(), grades=scores, images=moved, preset="smoke")
    given = {each.role: each.stamps for each in search.folder.card.stamp_sets}
    assert given == {"lenses": len(LENSES), "negatives": len(REJECTS)}

    again = lt.score(search.ensemble(), moved, **pictures[1])
    assert sorted(numbers(again["id"][again["training_host"]])) == [*LENSES, *REJECTS]
    assert (again.card.scored_by_folds, again.card.cross_fitted) == (24, True)
    graded = lt.grades(scores, images=moved, labelled=tmp_path / "labelled").labelled
    with pytest.raises(UserError, match=r"0 usable galaxies.* Left out 24 stamps"):
        lt.evaluate(search.ensemble(), graded)
