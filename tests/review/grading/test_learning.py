"""The order that learns, and the figures that are left under it."""

import numpy as np
import pytest
from playwright.sync_api import expect

import lenstune as lt
from lenstune.review.grading.learned_order import LearnedOrder
from lenstune.review.grading.learner import Learner
from lenstune.review.grading.statistics import whole_selections
from lenstune.review.grading.store import GradeStore, Mark, store_beside

from .grader import grade, look, saved, see_grid, sign_in
from .scored_sky import COUNT, DEC, IDS, LENSES, RA, give
from .servers import make_deck


def truth(numbers):
    return {n: "Yes" if n in LENSES else "No" for n in numbers}


def learned(scores, **options):
    """A function that gives the numbers of the galaxies that a grader has left."""
    deck = make_deck(scores, learn=True, **options)
    order = LearnedOrder(deck, GradeStore.open(store_beside(scores)))
    return lambda name: [deck.items[key].object for key in order.of(name).left]


def test_blind_graders_learn_from_their_own_grades_and_the_others_from_everyones(lensed):
    blind, shared = learned(lensed), learned(lensed, show_grades=True)
    give(lensed, "A", truth(range(12)))
    assert set(blind(" a")[:7]) == set(LENSES[2:])
    assert blind("B") == list(range(COUNT))
    assert set(shared("B")[:9]) == set(LENSES)
    assert set(shared("B")[-10:]) == set(range(12)) - set(LENSES)


def test_mocks_come_early_and_their_grades_teach_nothing(lensed):
    deck = make_deck(lensed, learn=True, mocks=3, seeing=1.0)
    store = GradeStore.open(store_beside(lensed))
    order, subjects = LearnedOrder(deck, store), deck.subjects()
    mocks = [key for key in order.of("A").left if deck.items[key].mock]
    assert len(mocks) == 3
    give(lensed, "A", truth(range(12)))
    before = [key for key in order.of("A").left if key not in mocks]
    store.record("A", "mocks", [Mark(**vars(subjects[key]) | {"grade": "Yes"}) for key in mocks])
    assert order.of("A").left == before

    # A mock keeps its turn while the real objects change places around it.
    planned = [key in mocks for key in order.of("B").left[:20]]
    met = []
    for turn in range(20):
        key = order.of("B").left[0]
        said = "Yes" if deck.items[key].object in LENSES else "No"
        store.record("B", str(turn), [Mark(**vars(subjects[key]) | {"grade": said})])
        met.append(key in mocks)
    assert met == planned
    turns = [[key in mocks for key in order.of(f"C{n}").left].index(True) for n in range(40)]
    assert 5 < np.mean(turns) < 14
    assert len(set(turns)) > 10


def test_thousands_of_grades_still_put_the_lenses_first():
    rng = np.random.default_rng(0)
    lens = rng.random(3000) < 0.05
    features = (rng.normal(size=(3000, 8)) + 5 * np.outer(lens, np.eye(8)[0])).astype(np.float32)
    learner = Learner(features / 3, rng.random(3000))
    odds = learner.log_odds(np.arange(2000), lens[:2000] * 1.0)[2000:]
    assert lens[2000:][np.argsort(-odds)[: lens[2000:].sum()]].mean() > 0.9


def test_the_page_learns_and_keeps_the_way_back(page, lensed, serve):
    sign_in(page, serve(lensed, learn=True), "A")
    seen = []
    for place in range(1, 25):
        seen.append(look(page, place))
        with page.expect_response("**/upcoming*"):
            page.keyboard.press("y" if seen[-1] in LENSES else "n")
    assert seen[0] == 0
    # The order of the scores needs 75 grades for them.
    assert set(LENSES) <= set(seen)
    assert saved(page, lensed) == truth(seen)
    page.keyboard.press("u")
    assert [grade(page, n, "ArrowLeft") for n in (24, 23, 22)] == seen[:-4:-1]
    assert saved(page, lensed) == truth(seen[:-1])
    page.reload()
    grade(page, 24, "ArrowLeft")
    assert look(page, 23) == seen[22]

    # The graded objects' own share of lenses, 39%, is not the list's 11%.
    merged = lt.grades(lensed, lensed.with_name("grades.fits"), gallery=False)
    last, whole = merged.summary.thresholds["conservative"][-1], min({*range(COUNT)} - {*seen[:-1]})
    assert (merged.summary.steered, last.objects, last.graded) == (23, whole, whole)
    assert last.purity.value == np.isin(range(whole), LENSES).mean()
    assert (last.completeness, last.false_positive_rate) == (None, None)
    assert "There is no completeness" in str(merged)


def test_the_grid_learns_from_what_is_kept(page, lensed, serve):
    sign_in(page, serve(lensed, learn=True), "A")
    grade(page, 1, "g")
    cells, lenses = page.locator("#grid figure"), {IDS[n] for n in LENSES}

    def shown():
        see_grid(page, 24)
        return [cell.get_attribute("title").split()[0] for cell in cells.all()]

    for _ in range(2):
        for place, name in enumerate(shown()):
            if name in lenses:
                lenses.remove(name)
                # The page asks for an order only once it has taken in the one before.
                with page.expect_request("**/upcoming*"):
                    cells.nth(place).click()
        page.keyboard.press("r")
        saved(page, lensed)
    assert set(shown()[: len(lenses)]) == lenses


def test_grading_goes_on_while_no_new_order_comes(page, lensed, serve):
    held = []
    page.route("**/upcoming*", lambda route: held.append(route))
    sign_in(page, serve(lensed, learn=True), "A")
    assert [grade(page, n, "n") for n in range(1, 9)] == list(range(8))
    assert saved(page, lensed) == dict.fromkeys(range(8), "No")
    page.route("**/upcoming*", lambda route: route.abort())
    held.pop().abort()
    expect(page.locator("#alarm")).to_contain_text("The order is not learning")
    page.unroute_all(behavior="wait")
    expect(page.locator("#alarm")).to_be_hidden()


def test_more_like_this_shows_the_other_lenses_and_marks_only_their_grades(page, lensed, serve):
    sign_in(page, serve(lensed, shuffle=False), "A")
    assert [grade(page, 1, "n"), grade(page, 2, "n")] == [0, 1]
    assert saved(page, lensed)
    assert lt.grades(lensed).summary.steered == 0
    grade(page, 3, "l")
    see_grid(page, 24)
    expect(page.get_by_role("heading", name="Most like candidate 3")).to_be_visible()
    cells = page.locator("#grid figure")
    shown = [int(c.get_attribute("title").split()[0].split("-")[1]) for c in cells.all()[:3]]
    assert set(shown) < set(LENSES)
    cells.nth(2).click()
    page.keyboard.press("r")
    assert [grade(page, 3, "y"), grade(page, None, "y")] == [2, shown[2]]
    graded = saved(page, lensed)
    assert lt.grades(lensed).summary.steered == len(graded) - 3 > 20

    # Taking the grades back and giving them anew does not make these objects a fair sample.
    page.reload()
    expect(page.locator("#desk")).to_be_visible()
    for _ in range(3):
        expect(page.locator("#undo")).to_be_enabled()
        page.keyboard.press("u")
    expect(page.locator("#reject")).to_be_enabled()
    page.keyboard.press("r")
    assert len(saved(page, lensed)) == len(graded) - 2
    assert lt.grades(lensed).summary.steered == len(graded) - 3


def test_there_is_no_more_like_this_among_mocks(page, lensed, serve):
    link = serve(lensed, top=5, mocks=2, seeing=1.0, learn=True)
    sign_in(page, link, "A")
    expect(page.locator("#place")).to_have_text("Candidate 1 of 7")
    expect(page.locator("#like")).to_be_hidden()
    token = {"Authorization": "Bearer secret"}
    assert page.request.get(f"{link.partition('#')[0]}api/similar/0", headers=token).status == 403


def test_a_list_that_is_graded_whole_has_all_its_figures_in_any_order(lensed, caplog):
    store = GradeStore.open(store_beside(lensed), create=True)

    def figures(numbers, name, steered):
        marks = [Mark(RA[n], DEC[n], said, steered=steered) for n, said in truth(numbers).items()]
        store.record(name, str(numbers), marks)
        return lt.grades(lensed, lensed.with_name("grades.fits"), gallery=False)

    gapped = figures(range(1, 30), "A", steered=True)
    assert gapped.summary.thresholds == {"conservative": [], "inclusive": []}
    assert "no\nfair sample" in str(gapped)
    assert not lensed.with_name("grades-summary").joinpath("purity.pdf").exists()
    lt.grades(lensed, labelled=lensed.with_name("labelled"))
    assert "no fair test of a finder" in caplog.text
    last = figures(range(1), "A", steered=False).summary.thresholds["conservative"][-1]
    assert (last.objects, last.purity.value, last.completeness.value) == (30, 4 / 30, 1)


@pytest.mark.parametrize(("kept", "objects"), [((), 1), ((0.8,), 4)])
def test_an_ungraded_object_ends_the_figures_even_among_equal_scores(kept, objects):
    catalogue = np.array([0.9, 0.8, 0.8, 0.7, 0.6, 0.5, np.nan])
    score, lens = np.array([0.9, 0.8, 0.7, 0.5]), np.array([True, False, True, True])
    assert whole_selections(score, lens, catalogue, kept)[-1].objects == objects
