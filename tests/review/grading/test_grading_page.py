"""The grading page, in Chromium."""

from playwright.sync_api import expect

from lenstune.review.grading.store import store_beside

from .grader import comment, comments, grade, look, saved, see_grid, sign_in
from .scored_sky import give


def test_grade_twenty_undo_one_reload_and_go_on(page, scores, serve):
    sign_in(page, serve(scores, top=22), "grader-1")
    grades = ["Yes", "Maybe", "No", "No"] * 5
    given = {grade(page, n, each[0].lower()): each for n, each in enumerate(grades, 1)}
    expect(page.locator("#progress")).to_have_text("20 of 22 graded")
    page.keyboard.press("u")
    undone, _ = given.popitem()
    assert saved(page, scores) == given

    page.reload()
    expect(page.locator("#progress")).to_have_text("19 of 22 graded")
    look(page, 20)
    comment(page, "my ring")
    assert grade(page, 20, "2") == undone
    given |= {undone: "Maybe", grade(page, 21, "Y"): "Yes", grade(page, 22, "n"): "No"}
    expect(page.get_by_text("You have graded them all")).to_be_visible()
    assert saved(page, scores) == given
    assert comments(scores) == {undone: "my ring"}


def test_the_grid_rejects_what_is_not_kept_and_is_undone_in_one_step(page, scores, serve):
    sign_in(page, serve(scores, top=30, scale="abcx", shuffle=False), "A")
    grade(page, 1, "g")
    see_grid(page, 24)
    page.locator("#grid figure").nth(2).click()
    for key in ("ArrowRight", "ArrowDown", " ", "r"):
        page.keyboard.press(key)
    see_grid(page, 6)
    assert saved(page, scores) == dict.fromkeys(set(range(24)) - {2, 6}, "X")
    page.keyboard.press("u")
    see_grid(page, 22)
    assert saved(page, scores) == {}
    page.keyboard.press("r")
    see_grid(page, 6)
    page.keyboard.press("r")
    assert [grade(page, 3, "a"), grade(page, 7, "c")] == [2, 6]
    assert saved(page, scores) == dict.fromkeys(range(30), "X") | {2: "A", 6: "C"}


def test_ids_names_and_comments_stay_text(page, scores, serve):
    give(scores, "<i>y", {0: "Yes"}, "<img src=x>")
    scores = scores.rename(scores.with_name("<u>z.fits"))
    scores.with_name("scores.fits.json").rename(f"{scores}.json")
    link = serve(scores, top=2, show_grades=True, shuffle=False)
    page.goto(link.partition("#")[0])
    expect(page.get_by_role("alert")).to_contain_text("Open the whole link")
    page.goto("about:blank")
    sign_in(page, link, "<b>x")
    for text in ("Grader: <b>x", "<i>y: Yes (<img src=x>)", "<u>z.fits"):
        expect(page.get_by_text(text)).to_be_visible()
    expect(page.locator("#caption")).to_contain_text("<b>x")
    expect(page.locator("#caption")).to_contain_text("Flags: bright neighbour")
    expect(page.locator("#caption")).not_to_contain_text("score")
    assert page.locator("b, i, u, img").count() == 0


def test_a_grade_that_the_store_cannot_take_is_shown_as_not_saved(page, scores, serve):
    sign_in(page, serve(scores, top=5), "A")
    grade(page, 1, "s")
    expect(page.locator("#stretch")).to_contain_text("faint")
    away = store_beside(scores).rename(scores.with_name("away"))
    number = grade(page, 1, "y")
    expect(page.get_by_role("alert")).to_contain_text("Not saved")
    expect(page.get_by_role("alert")).to_contain_text("grades.sqlite")
    away.rename(store_beside(scores))
    assert saved(page, scores) == {number: "Yes"}
