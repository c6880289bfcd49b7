import csv
import re
import shutil

import numpy as np
import pandas as pd
import pytest
from astropy.io import fits
from astropy.table import Table

from lenstune import StampSet
from lenstune.catalogues.catalogue import read_catalogue
from lenstune.cli.app import app
from lenstune.errors import UserError
from lenstune.mocks.finder.lenses import FinderMocks
from lenstune.mocks.finder.recipe import FinderRecipe
from lenstune.review.grading.qt_csv import read_qt
from lenstune.review.grading.store import GradeStore, Mark, store_beside
from lenstune.review.objects import ScoredObjects
from lenstune.stamps.instrument import load_instrument
from lenstune.workflows.grades import grades as merge_grades

from ..given_scores import write_score_table
from .scored_sky import COUNT, DEC, IDS, RA, flux, give, number_at, write_scores
from .servers import make_deck


def test_three_graders_give_candidates_figures_and_stamp_sets(scores, tmp_path, capsys):
    usual = dict.fromkeys(range(COUNT), "No")
    give(scores, "A", usual | {0: "Maybe", 2: "Yes", 4: "Yes", 6: "Maybe"})
    give(scores, "B", usual | {0: "Maybe", 2: "B", 6: "C"})
    give(scores, "C", usual | {6: "Maybe"})
    give(scores, "trial", {7: "Yes"})
    folders = {name: tmp_path / name for name in ("negatives", "labelled")}
    options = [f"--{name}={folder}" for name, folder in folders.items()]
    options += [f"--output={tmp_path / 'grades.fits'}", "--without=Trial", "--prefix=$X"]
    app(["grades", str(scores), *options], standalone_mode=False)

    merged = read_catalogue(tmp_path / "grades.fits").table
    assert len(merged) == COUNT
    assert merged["number"][:4].tolist() == [2, 6, 0, 4]
    assert (merged["lens_conservative"].sum(), merged["lens_inclusive"].sum()) == (2, 3)
    assert merged["name"][0].startswith("$X J0300")
    summary = tmp_path / "grades-summary"
    assert Table.read(summary / "candidates.fits")["number"].tolist() == [2, 6]
    for figure in ("candidates", "purity"):
        assert b"/Type3" not in (summary / f"{figure}.pdf").read_bytes()
    curve = pd.read_csv(summary / "thresholds.csv").query("rule == 'inclusive' and graded == 4")
    assert curve[["purity", "completeness"]].to_numpy().tolist() == [[0.5, 2 / 3]]
    assert "less 1 that cannot be cut" in capsys.readouterr().out

    negatives, labelled = map(StampSet.open, folders.values())
    assert set(negatives.table["id"]) == set(IDS) - {IDS[n] for n in (0, 2, 4, 5, 6)}
    for stamps in (negatives, labelled):
        peaks = [flux(IDS.index(name)) for name in stamps.table["id"]]
        np.testing.assert_allclose(stamps.pixels[:][:, 1, 34, 34], peaks, atol=5)
    assert labelled.classes == ("non-lens", "lens")
    assert len(labelled.rows("test")) == COUNT - 1
    assert set(labelled.table["id"][labelled.table["label"] == 1]) == {IDS[2], IDS[6]}

    assert min(len(negatives.rows(split)) for split in ("train", "validation", "test")) >= 10
    recipe = FinderRecipe.preset("smoke", load_instrument("kids"))
    mocks = FinderMocks(recipe, 0, negatives=[negatives])(range(12))
    assert "negatives" in mocks.table["host_set"]


def test_grades_that_crowd_to_the_top_give_no_purity_for_the_ranks_below(scores):
    """As after a second finder's best 20 are graded, in a store with a few of the first's."""
    give(scores, "A", {n: "Yes" if n < 10 else "No" for n in (*range(20), 31, 47, 80)})
    merged = merge_grades(scores)
    last = merged.summary.thresholds["conservative"][-1]
    assert (last.objects, last.purity.value, last.completeness) == (20, 0.5, None)
    assert "graded more fully than others" in str(merged)


def test_an_unfinished_shuffled_list_gives_a_purity_for_all_of_it(scores):
    deck = make_deck(scores)
    numbers = [deck.items[key].object for key in deck.order("A")[:23]]
    give(scores, "A", {n: "Yes" if n < 10 else "No" for n in numbers})
    last = merge_grades(scores).summary.thresholds["conservative"][-1]
    assert (last.objects, last.graded) == (max(numbers) + 1, 23)
    assert last.purity.low < 10 / COUNT < last.purity.high


def test_a_rejected_row_beside_a_possible_lens_is_no_negative(scores, images, tmp_path):
    listed = Table({"ID": ["lens", "its arc", "other"], "RA": RA[[1, 1, 2]], "DEC": DEC[[1, 1, 2]]})
    listed["DEC"][1] += 3 / 3600
    grid, score = ScoredObjects(scores).card.grid, np.array([0.9, 0.8, 0.7])
    scores = write_score_table(tmp_path / "close.fits", listed, score, images, grid)
    marks = list(map(Mark, listed["RA"], listed["DEC"], ["Maybe", "No", "No"]))
    GradeStore.open(store_beside(scores), create=True).record("A", "all", marks)
    merged = merge_grades(scores, negatives=tmp_path / "rejects")
    assert StampSet.open(tmp_path / "rejects").table["id"].tolist() == ["other"]
    assert "1 more are left out" in str(merged)


def test_what_is_only_kept_or_commented_on_is_in_no_stamp_set(scores, tmp_path):
    give(scores, "A", {0: "Yes", 1: "No", 2: "No"})
    marks = [Mark(RA[n], DEC[n], kept=True) for n in (0, 2, 4)] + [Mark(RA[6], DEC[6], comment="?")]
    GradeStore.open(store_beside(scores)).record("B", "all", marks)
    merge_grades(scores, tmp_path / "grades.fits", gallery=False, labelled=tmp_path / "labelled")
    labelled = StampSet.open(tmp_path / "labelled").table
    assert dict(labelled.iterrows("id", "label")) == {IDS[0]: 1, IDS[1]: 0}
    merged = Table.read(tmp_path / "grades.fits")
    assert dict(merged.iterrows("number", "rejected")) == {0: 0, 1: 1, 2: 0, 4: 0, 6: 0}
    assert merged["comment_B"][merged["number"] == 6] == "?"


# A No and one Yes make no lens. Wilson's interval ends at 0.469 for 5 of 20, and at 0.387 for 12.
@pytest.mark.parametrize(
    ("grade", "unsettled", "purity"),
    [("No", 5, "0.000 (0.000–0.469)"), ("Yes", 8, "1.000 (0.387–1.000)")],
)
def test_the_purity_allows_for_the_grades_that_are_awaited(scores, grade, unsettled, purity):
    give(scores, "A", dict.fromkeys(range(20), grade))
    for grader, count in {"B": 5, "C": 8}.items():
        marks = [Mark(RA[n], DEC[n], kept=True) for n in range(count)]
        GradeStore.open(store_beside(scores)).record(grader, grader, marks)
    merged = merge_grades(scores)
    last = merged.summary.thresholds["conservative"][-1]
    assert (str(last.purity), last.unsettled) == (purity, unsettled)
    assert f"could overturn {unsettled} of the verdicts" in str(merged)


def test_a_name_in_any_script_names_its_column_and_its_file(scores, tmp_path):
    grades = {"王伟": "Yes", "李明": "No", "Søren": "Maybe"}
    for name, grade in grades.items():
        give(scores, name, {0: grade})
    merged = merge_grades(scores, tmp_path / "grades.fits", gallery=False)
    [row] = Table.read(tmp_path / "grades.fits")
    found = {name: row[name] for name in row.colnames if name.startswith("grade_")}
    assert found == {"grade_WangWei": "Yes", "grade_LiMing": "No", "grade_Soren": "Maybe"}
    assert (tmp_path / "grades-summary/qt/WangWei.csv").is_file()
    assert "王伟 is WangWei" in str(merged)


def test_text_stays_text_in_spreadsheets_and_qt_files_come_back_the_same(scores, tmp_path):
    give(scores, "=2+2", {0: "Yes", 1: "Maybe", 2: "No", 4: "C"}, '=1+1, "<b>x" é')
    merge_grades(scores, tmp_path / "first.csv", gallery=False)
    written = [tmp_path / "first.csv", *(tmp_path / "first-summary").rglob("*.csv")]
    assert len(written) == 4
    cells = {
        c for path in written for row in csv.reader(path.read_text().splitlines()) for c in row
    }
    assert {"'=1+1", "'=1+1.fits", '\'=1+1, "<b>x" é'} <= cells
    assert not any(cell.startswith("=") for cell in cells)

    qt = tmp_path / "first-summary/qt/2_2.csv"
    viewed = pd.read_csv(qt, index_col=0)
    columns = "file_name classification subclassification ra dec comment image_dim time"
    assert list(viewed.columns) == columns.split()
    assert viewed["classification"].tolist() == ["A", "B", "X", "C"]
    store_beside(scores).unlink()
    merge_grades(scores, tmp_path / "second.csv", qt={"=2+2": qt}, gallery=False)
    first, second = (read_catalogue(tmp_path / f"{n}.csv").table for n in ("first", "second"))
    for name in ("id", "n_yes", "n_maybe", "n_no", "comment_2_2"):
        assert first[name].tolist() == second[name].tolist()


@pytest.mark.parametrize("separator", [",", ";"])
def test_the_viewers_own_file_is_read(scores, tmp_path, separator):
    table = pd.DataFrame(
        {
            "file_name": ["a.fits", "b.fits", "galaxy-9.PNG", "d.fits"],
            "classification": ["a", "Empty", "X", "I"],
            "subclassification": ["A", "Empty", "Ring", "I"],
            "ra": [RA[7], np.nan, np.nan, RA[8]],
            "dec": [DEC[7], np.nan, np.nan, DEC[8]],
            "pixel_size": 0.3,
            "time": 2.5,
        }
    )
    path, objects = tmp_path / "qt.csv", ScoredObjects(scores)
    table.to_csv(path, sep=separator, decimal="." if separator == "," else ",")
    marks = [entry.mark for entry in read_qt(path, "A", objects)]
    found = [(number_at(mark), mark.grade, mark.comment, mark.seconds) for mark in marks]
    assert found == [(7, "A", None, 2.5), (9, "X", "Ring", 2.5), (8, "X", "I", 2.5)]
    faults = {"classification": (0, "mosaic's 0"), "file_name": ("x.png", "row 3 has no readable")}
    for column, (value, message) in faults.items():
        table.assign(**{column: value}).to_csv(path)
        with pytest.raises(UserError, match=message):
            read_qt(path, "A", objects)


def test_what_has_moved_is_named_with_the_option_that_points_to_it(tmp_path, images):
    (run := tmp_path / "run").mkdir()
    scores = write_scores(run / "scores.fits", shutil.copytree(images, run / "images"))
    give(scores, "A", {0: "Yes", 1: "No"})
    run = run.rename(tmp_path / "moved")
    assert len(make_deck(run / "scores.fits", top=2).items) == 2

    output, alone = tmp_path / "grades.csv", (run / "scores.fits").rename(tmp_path / "scores.fits")
    commands = (lambda: make_deck(alone), lambda: merge_grades(alone, output))
    for command in commands:
        with pytest.raises(UserError, match=r"no scores\.fits\.json beside it"):
            command()
    (run / "scores.fits.json").rename(tmp_path / "scores.fits.json")
    with pytest.raises(UserError, match=r"no grades at .*grades\.sqlite.*`store`"):
        merge_grades(alone, output)
    store = run / "grades.sqlite"
    for command in (commands[0], lambda: merge_grades(alone, output, store=store)):
        with pytest.raises(UserError, match=r"no longer at .*run/images.*`images`"):
            command()
    assert not output.exists()
    merge_grades(alone, output, images=run / "images", store=store)
    assert (tmp_path / "grades-summary/candidates.png").is_file()


def test_images_that_have_partly_gone_are_named_with_the_option(tmp_path, images, caplog):
    folder = shutil.copytree(images, tmp_path / "images")
    scores = write_scores(tmp_path / "scores.fits", folder)
    pixels, header = fits.getdata(folder / "tile_r.fits", header=True)
    fits.writeto(folder / "tile_r.fits", pixels[:, :200], header, overwrite=True)
    assert len(make_deck(scores, top=3).items) == 3
    assert re.search(r"1 of the 3 candidates.*tile_r\.fits.*`images`", caplog.text)
    for band, message in {"r": "no image in band r", "g": "no FITS images"}.items():
        (folder / f"tile_{band}.fits").unlink()
        with pytest.raises(UserError, match=f"{message}.*`images`"):
            make_deck(scores)


def test_nothing_of_the_users_is_overwritten(scores, images, tmp_path):
    other = write_scores(tmp_path / "other.fits", images)
    give(scores, "A", {0: "No"})
    (notes := tmp_path / "notes.csv").write_text("ra,dec\n1,2\n")
    output, same = tmp_path / "grades.csv", tmp_path / "set"
    refusals = [
        ({"output": scores}, "one of the inputs"),
        ({"output": store_beside(scores)}, "one of the inputs"),
        ({"output": notes}, "not a table of grades"),
        ({"negatives": same, "labelled": same}, "would replace"),
        ({"qt": [("B", tmp_path / "grades-summary/qt/A.csv")]}, "would replace"),
        ({"qt": notes}, "whose grades"),
        ({"labelled": same}, "needs both classes"),
        ({"without": "Bo"}, "Bo: no such grader"),
        ({"output": other}, "another kind of table"),
        ({"rule": "inclusve"}, "Did you mean inclusive"),
    ]
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    for options, message in refusals:
        with pytest.raises(UserError, match=message):
            merge_grades(scores, **({"output": output} | options))
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
