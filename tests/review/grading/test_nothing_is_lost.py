"""In Chromium, the store ends with what the grader saw confirmed, whatever happens on the way."""

import shutil
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np
from astropy.table import Table
from playwright.sync_api import expect

from lenstune import StampSet
from lenstune.review.grading.store import store_beside
from lenstune.workflows.grades import grades as merge_grades

from .grader import comment, comments, grade, look, saved, see_grid, sign_in
from .scored_sky import IDS, give, stored, write_scores
from .servers import inspecting

IN_ORDER = {"shuffle": False}


def rejected(numbers):
    return dict.fromkeys(numbers, "No")


def open_grid(page, link, name="A"):
    sign_in(page, link, name)
    grade(page, 1, "g")
    see_grid(page, 24)


def test_a_killed_server_that_comes_back_in_another_folder_loses_no_grade(
    page, scores, monkeypatch
):
    monkeypatch.delenv("LENSTUNE_HOME")
    with inspecting(scores.name, "--top", "9", folder=scores.parent) as (server, link):
        sign_in(page, link, "A")
        given = {grade(page, place, "m"): "Maybe" for place in (1, 2, 3)}
        # Going to and fro fetches the pictures that are graded with no server.
        for place, key in zip((4, 5, 6, 5), ["ArrowRight"] * 2 + ["ArrowLeft"] * 2, strict=True):
            grade(page, place, key)
        expect(page.get_by_role("status")).to_have_text("All saved")
        server.kill()
    assert saved(page, scores) == given
    given |= {grade(page, place, "y"): "Yes" for place in (4, 5, 6)}
    expect(page.get_by_role("status")).to_have_text("3 not saved")
    expect(page.get_by_role("alert")).to_contain_text("The server does not answer")
    assert len(stored(scores)) == 3

    page.goto("about:blank")
    (other := scores.with_name("other")).mkdir()
    place = {"port": urlsplit(link).port, "folder": other}
    with inspecting(Path("..", scores.name), "--top", "9", **place) as (_, new_link):
        page.goto(new_link)
        assert saved(page, scores) == given
        look(page, 7)
    assert new_link == link


def test_waiting_grades_go_to_their_own_store_whoever_opens_the_page(page, scores, images, server):
    sign_in(page, link := server.start(scores, top=3), "A")
    look(page, 1)
    server.close()
    number = grade(page, 1, "y")
    page.evaluate("sessionStorage.clear()")
    page.goto("about:blank")

    (folder := scores.with_name("other")).mkdir()
    server.start(other := write_scores(folder / "scores.fits", images), top=3)
    sign_in(page, link, "B")
    expect(page.get_by_role("status")).to_have_text("Not all saved")
    expect(page.get_by_role("alert")).to_contain_text(str(store_beside(scores)))
    page.get_by_role("button", name="OK").click()
    assert saved(page, other) == {}

    server.close()
    shutil.move(store_beside(scores), store_beside(other))
    server.start(other, top=3)
    page.reload()
    look(page, 1)
    assert saved(page, other) == {number: "Yes"}
    assert list(stored(other)) == [("A", number)]


def test_the_grid_spares_what_a_second_tab_has_graded(page, new_page, scores, serve):
    open_grid(page, link := serve(scores, top=30, **IN_ORDER))
    sign_in(second := new_page(beside=page), link, "a")
    for place in (1, 2, 3):
        look(second, place)
        comment(second, f"arc {place}")
        grade(second, place, "y")
    given = saved(second, scores)
    page.keyboard.press("r")
    see_grid(page, 6)
    assert saved(page, scores) == given | rejected(range(3, 24))
    assert comments(scores) == {0: "arc 1", 1: "arc 2", 2: "arc 3"}
    expect(second.locator("#progress")).to_have_text("24 of 30 graded")


def test_a_browser_that_was_cut_off_overrides_nothing_and_says_so(page, new_page, scores, serve):
    open_grid(page, link := serve(scores, top=24, **IN_ORDER))
    page.context.set_offline(True)
    open_grid(second := new_page(), link)
    second.locator("#grid figure").nth(7).click()
    second.keyboard.press("g")
    look(second, 1)
    comment(second, "an arc")
    grade(second, 1, "y")
    assert saved(second, scores) == {0: "Yes"}

    page.keyboard.press("g")
    look(page, 1)
    comment(page, "a spiral")
    page.keyboard.press("g")
    see_grid(page, 24)
    page.keyboard.press("r")
    page.context.set_offline(False)
    expect(page.get_by_role("status")).to_have_text("Not all saved")
    expect(page.locator("#notices")).to_contain_text("comment “a spiral” for candidate 1")
    expect(page.locator("#notices")).to_contain_text("“No” for 2 of the candidates")
    expect(page.locator("#comment")).to_have_value("an arc")
    page.get_by_role("button", name="OK").click()
    assert saved(page, scores) == rejected({*range(24)} - {7}) | {0: "Yes"}
    assert comments(scores) == {0: "an arc"}


def test_a_double_click_is_one_click(page, scores, serve):
    def double_click(target):
        """Slowly, so that the next pictures are there for the second click."""
        target.hover()
        for count in (1, 2):
            page.mouse.down(click_count=count)
            page.mouse.up(click_count=count)
            page.wait_for_timeout(250)

    open_grid(page, serve(scores, top=50, **IN_ORDER))
    double_click(page.locator("#reject"))
    assert saved(page, scores) == rejected(range(24))
    see_grid(page, 24)
    double_click(page.locator("#grid figure").first)
    # In one go, as a busy machine could put any time between two of Playwright's key presses.
    page.evaluate("""async () => {
        for (const _ of [1, 2]) {
            document.body.dispatchEvent(new KeyboardEvent("keydown", { key: "r", bubbles: true }));
            await new Promise((resume) => setTimeout(resume, 100));
        }
    }""")
    assert saved(page, scores) == (given := rejected({*range(48)} - {24}))
    page.keyboard.press("g")
    look(page, 25)
    double_click(page.get_by_role("button", name="Yes"))
    assert saved(page, scores) == given | {24: "Yes"}
    double_click(page.locator("#undo"))
    assert saved(page, scores) == given


def test_a_kept_object_is_kept_in_any_browser_and_is_no_negative(
    page, new_page, scores, serve, tmp_path
):
    give(scores, "B", rejected([2, 6]))
    open_grid(page, link := serve(scores, top=24, **IN_ORDER))
    for place in (2, 4):
        page.locator("#grid figure").nth(place).click()
    page.keyboard.press("r")
    saved(page, scores)

    outputs = {"gallery": False, "negatives": tmp_path / "negatives"}
    summary = merge_grades(scores, tmp_path / "grades.ecsv", **outputs).summary
    # Galaxy 5 cannot be cut.
    assert set(StampSet.open(tmp_path / "negatives").table["id"]) == {
        IDS[n] for n in {*range(24)} - {2, 4, 5}
    }
    first = Table.read(tmp_path / "grades.ecsv")["number", "n_graders", "n_kept", "rejected"][:2]
    assert list(first.iterrows()) == [(2, 1, 1, False), (4, 0, 1, False)]
    assert (summary.graded, summary.rejected, summary.kept) == (23, 22, 2)

    sign_in(second := new_page(), link, "A")
    assert look(second) == 2
    expect(second.locator("#verdict")).to_have_text("Kept")
    expect(second.locator("#mode")).to_be_disabled()


def test_a_comment_needs_no_grade_and_outlasts_a_reload_and_an_undo(page, new_page, scores, serve):
    sign_in(page, link := serve(scores, top=3, **IN_ORDER), "A")
    look(page, 1)
    comment(page, "θ ≈ 2″")
    grade(page, 1, "ArrowRight")
    look(page, 2)
    page.keyboard.press("Enter")
    page.keyboard.type("half a  tho")
    page.reload()
    look(page, 1)
    assert page.locator("#comment").input_value() == "θ ≈ 2″"
    grade(page, 1, "y")
    grade(page, 2, "u")
    assert saved(page, scores) == {}
    assert comments(scores) == {0: "θ ≈ 2″", 1: "half a tho"}
    sign_in(second := new_page(), link, "A")
    expect(second.locator("#comment")).to_have_value("θ ≈ 2″")


def test_while_the_server_stalls_no_galaxy_stands_in_for_the_next(page, scores, server):
    sign_in(page, server.start(scores, top=20, **IN_ORDER), "A")
    grade(page, 1, "y")
    grade(page, 2, "ArrowLeft")
    look(page, 1)
    server.stalled = True
    page.keyboard.press("ArrowLeft")
    assert page.locator("#large canvas").evaluate("(canvas) => canvas.width") == 1
    page.keyboard.press("n")
    page.keyboard.press("Enter")
    page.keyboard.type("ugly, ")
    server.stalled = False
    look(page, 20)
    page.keyboard.type("but maybe")
    page.keyboard.press("Enter")
    grade(page, 20, "m")
    assert saved(page, scores) == {0: "Yes", 19: "Maybe"}
    assert comments(scores) == {}


def test_neighbours_that_come_late_do_not_turn_a_comment_into_keys(page, scores, serve):
    held = []
    page.route("**/similar/*", lambda route: held.append(route))
    sign_in(page, serve(scores, top=4, **IN_ORDER), "A")
    with page.expect_request("**/similar/*"):
        grade(page, 1, "l")
    page.keyboard.press("Enter")
    page.keyboard.type("a ")
    with page.expect_request_finished(lambda request: "similar" in request.url):
        held.pop().continue_()
    page.keyboard.type("clear arc", delay=30)
    page.keyboard.press("Enter")
    assert saved(page, scores) == {}
    assert comments(scores) == {0: "a clear arc"}


def test_a_comment_that_is_composed_past_its_limit_holds_up_no_grade(page, scores, serve):
    """Browsers apply `maxlength` only when an accent or a Chinese word has been completed."""
    sign_in(page, serve(scores, top=2, **IN_ORDER), "A")
    look(page, 1)
    page.locator("#comment").fill("x" * 498)
    composing = {"text": "yinli", "selectionStart": 5, "selectionEnd": 5}
    page.context.new_cdp_session(page).send("Input.imeSetComposition", composing)
    assert saved(page, scores) == {}
    page.get_by_role("button", name="Yes").click()
    assert saved(page, scores) == {0: "Yes"}
    assert comments(scores) == {0: "x" * 498 + "yi"}


def test_a_restart_with_a_shorter_list_drops_no_waiting_grade(page, scores, server):
    open_grid(page, server.start(scores, top=24, **IN_ORDER))
    server.close()
    page.keyboard.press("r")
    expect(page.get_by_role("status")).to_have_text("24 not saved")
    server.start(scores, top=10, **IN_ORDER)
    expect(page.get_by_role("alert")).to_contain_text("Reload this page")
    assert len(stored(scores)) == 24
    page.keyboard.press("u")
    assert saved(page, scores) == rejected(range(24))


def test_a_store_that_is_put_back_under_a_running_server_is_shown_as_it_is(page, scores, serve):
    sign_in(page, serve(scores, top=3, **IN_ORDER), "A")
    grade(page, 1, "y")
    saved(page, scores)
    earlier = shutil.copy(store_beside(scores), scores.with_name("earlier"))
    grade(page, 2, "n")
    assert saved(page, scores) == {0: "Yes", 1: "No"}
    earlier.replace(store_beside(scores))
    expect(page.locator("#progress")).to_have_text("1 of 3 graded")


def test_undo_takes_back_no_more_than_its_label_says(page, scores, serve):
    give(scores, "A", rejected(range(24)))
    sign_in(page, serve(scores, top=10, **IN_ORDER), "A")
    expect(page.locator("#undo")).to_contain_text("Undo the last 10 × “No”")
    page.keyboard.press("u")
    see_grid(page, 10)
    assert saved(page, scores) == rejected(range(10, 24))


def test_two_tabs_with_double_clicks_stalls_and_restarts(page, new_page, scores, server):
    link, tabs = server.start(scores, top=8), [page, new_page(beside=page)]
    for tab in tabs:
        sign_in(tab, link, "A")
        for place in range(1, 9):
            grade(tab, place, "ArrowRight")
    rng, steps, notes = np.random.default_rng(0), [], {}
    for turn in range(12):
        if turn % 6 == 1:
            server.stalled = True
        elif turn % 6 == 3:
            server.close()
            server.stalled = False
        elif turn % 6 == 5:
            server.start(scores, top=8)
        tab = tabs[rng.integers(2)]
        expect(tab.locator("#progress")).to_have_text(f"{len(dict(steps))} of 8 graded")
        expect(tab.locator("#undo")).to_contain_text(f"“{steps[-1][1]}”" if steps else "Undo")
        number = look(tab)
        if turn % 5 == 4:
            steps.pop()
            tab.locator("#undo").dblclick()
            continue
        if turn % 3 == 0 and number not in notes:
            comment(tab, notes.setdefault(number, f"turn {turn}"))
        steps.append((number, choice := ("Yes", "Maybe", "No")[turn % 3]))
        tab.locator(f"#grades [value={choice}]").dblclick()

    for tab in tabs:
        assert saved(tab, scores) == dict(steps)
    assert comments(scores) == notes
    page.reload()
    for _ in range(8):
        number = look(page)
        expect(page.locator("#verdict")).to_have_text(dict(steps).get(number, ""))
        expect(page.locator("#comment")).to_have_value(notes.get(number, ""))
        page.keyboard.press("ArrowRight")
