"""The tables of an export, as astropy and LaTeX read them."""

import shutil
import subprocess

import numpy as np
import pytest
from astropy.io import votable
from astropy.table import MaskedColumn, Table
from typer.testing import CliRunner

import lenstune as lt
from lenstune.cli.app import app
from lenstune.review.grading.merged import iau_name

from ...survey.skies import offset

IDS = ["a_b&c", "[1]%#$~^\\{x}", "007", "1237648721229774921", '<b>"x"|--y', "*é"]
# The first is at 00:00:59.99998, -00:30:59.9993, which rounding would carry into the minutes.
RA = [0.24999991, 45.0, 133.69398, 10.1, 359.9999999, 200.5]
DEC = [-0.51666646, -30.0, -1.36031, 10.1, 89.5, 0.0]
MORE = {
    "z phot": MaskedColumn(np.float32([0.3, 0.45, 0, 0.512, 0.2, 0.1]), mask=[0, 0, 1, 0, 0, 0]),
    "flux": MaskedColumn([1.5e-12, 2e-10, 3e-11, np.nan, 0, -1e-13], unit="Jy"),
    "tile": [2**62 + n for n in range(6)],
}


@pytest.fixture
def export(graded, tmp_path):
    east = offset([2.0, 10.0], 0, 45.0, -30.0)[0]
    lenses = {"name": ["SL_1 & co", "neighbour"], "ref": ["Müller (2020)", ""]}
    known = Table(lenses | {"ra": [east[0], 133.69398], "dec": [-30.0, -1.36031 + 10 / 3600]})
    scores = graded(RA, DEC, ID=IDS, **MORE)
    options = {"known": known, "column": list(MORE), "prefix": "K&S", "tables_only": True}
    return lt.export(scores, tmp_path / "paper", **options)


def values(column):
    return [None if cell == "" else cell for cell in column.tolist()]


def test_names_are_truncated_and_follow_from_the_published_positions(export):
    table = export.table
    assert table["name"][[0, 2, 3, 4]].tolist() == [
        *("K&S J000059.99-003059.9", "K&S J085446.55-012137.1"),
        *("K&S J004024.00+100600.0", "K&S J235959.99+893000.0"),
    ]
    assert [iau_name(row["ra"], row["dec"], "K&S") for row in table] == table["name"].tolist()
    assert np.abs(table["ra"] - RA).max() < 1e-6
    assert np.abs(table["dec"] - DEC).max() < 1e-6


def test_the_best_scores_do_not_all_read_as_one(graded, known, tmp_path):
    scores = graded([10.0, 11.0, 12.0], [0.0] * 3)
    table = Table.read(scores)
    table["score"] = [0.99999994, 0.9999997, 0.25]
    table.write(scores, overwrite=True)
    export = lt.export(scores, tmp_path / "paper", known=known, tables_only=True)
    for name, form in {"candidates.mrt": "ascii.mrt", "candidates.tex": "ascii.latex"}.items():
        printed = Table.read(export.path / name, format=form)
        assert printed[printed.colnames[4]].tolist() == [0.99999994, 0.9999997, 0.25]


def test_each_is_known_or_new_and_a_near_miss_is_named(export):
    table = export.table
    assert table["status"].tolist() == ["new", "known", "new", "new", "new", "new"]
    assert values(table["known_as"]) == [None, "SL_1 & co", None, None, None, None]
    assert values(table["separation"]) == [None, 2.0, 10.0, None, None, None]
    [warning] = export.card.warnings
    assert "J085446.55-012137.1" in warning


def test_with_no_list_of_known_lenses_none_is_new(graded, tmp_path, monkeypatch):
    monkeypatch.setattr("lenstune.review.lens_lists.distributions", lambda name: [])
    export = lt.export(graded(RA, DEC), tmp_path / "paper", tables_only=True)
    assert set(Table.read(export.path / "candidates.vot")["status"]) == {"unchecked"}
    assert "new" not in (export.path / "candidates.tex").read_text()
    assert "no list of known lenses" in export.card.warnings[0]


def test_the_catalogues_own_values_are_carried(export):
    assert export.table["id"].tolist() == IDS
    assert values(export.table["z_phot"]) == [0.3, 0.45, None, 0.512, 0.2, 0.1]
    assert values(export.table["flux"]) == [1.5e-12, 2e-10, 3e-11, None, 0, -1e-13]
    assert export.table["tile"].tolist() == MORE["tile"]


def test_astropy_reads_the_votable_back_unchanged(export):
    file = export.path / "candidates.vot"
    read = votable.parse(file, verify="exception").get_first_table().to_table()
    assert read.colnames == export.table.colnames
    for ours, theirs in zip(export.table.itercols(), read.itercols(), strict=True):
        assert (values(theirs), theirs.unit) == (values(ours), ours.unit)
    assert read["ra"].meta["ucd"] == "pos.eq.ra;meta.main"


def test_astropy_reads_the_journals_table_back_unchanged_but_for_accents(export):
    read, table = Table.read(export.path / "candidates.mrt", format="ascii.mrt"), export.table
    read.rename_columns(["RAdeg", "DEdeg"], ["ra", "dec"])
    table["id"][-1], table["reference"][1] = "*e", "Muller (2020)"
    assert read.colnames == table.colnames
    for ours, theirs in zip(table.itercols(), read.itercols(), strict=True):
        assert (values(theirs), theirs.unit) == (values(ours), ours.unit)
        assert theirs.description.removesuffix(" (1)") == ours.description


@pytest.mark.parametrize(("name", "kind"), [("", "latex"), ("-aastex", "aastex")])
def test_astropy_reads_the_latex_back(export, name, kind):
    read = Table.read(export.path / f"candidates{name}.tex", format=f"ascii.{kind}")
    headings = {"RA (deg)": "ra", "Dec (deg)": "dec", "Score": "score", "Rank": "rank"}
    headings |= {"Y": "n_yes", "Status": "status", "flux (Jy)": "flux", "tile": "tile"}
    for heading, column in headings.items():
        assert values(read[heading]) == values(export.table[column])
    assert read["ID"][[0, 2, 3]].tolist() == [r"a\_b\&c", "007", "1237648721229774921"]


def typeset(table):
    if not (shutil.which("pdflatex") and shutil.which("pdftotext")):
        pytest.skip("pdflatex or pdftotext is not installed")
    folder = table.parents[1]
    body = rf"\begin{{document}}Text.\input{{{table.relative_to(folder)}}}\end{{document}}"
    size = r"\pdfpagewidth=40cm\setlength{\textwidth}{35cm}"
    (folder / "main.tex").write_text(r"\documentclass[twocolumn]{article}" + size + body)
    run = {"cwd": folder, "capture_output": True, "text": True}
    done = subprocess.run(["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "main"], **run)
    assert done.returncode == 0, done.stdout
    assert "too large" not in done.stdout
    return subprocess.run(["pdftotext", "-layout", "main.pdf", "-"], **run).stdout


def test_the_latex_compiles_and_prints_names_as_they_are_spelt(export):
    printed = typeset(export.path / "candidates.tex")
    # LaTeX's first fonts draw an underscore as a rule, which is no character.
    for text in ("b&c", "[1]%#$", '<b>"x"|--y', "K&S J085446.55-012137.1", "*e", "1 & co"):
        assert text in printed


def test_a_long_table_loses_no_row_off_the_page(graded, known, tmp_path):
    scores = graded(np.linspace(1, 9, 120), np.zeros(120))
    export = lt.export(scores, tmp_path / "paper", known=known, tables_only=True)
    file, names = export.path / "candidates.tex", export.table["name"].tolist()
    assert Table.read(file, format="ascii.latex")["Name"].tolist() == names
    printed = typeset(file)
    assert all(name in printed for name in names)
    assert printed.count("Table 1: Continued") == 2


@pytest.mark.parametrize("suffix", [".fits", ".csv"])
def test_merged_grades_keep_their_rule_their_prefix_and_their_edits(
    graded, known, tmp_path, suffix
):
    scores = graded(RA[:4], DEC[:4], ["Yes", "Maybe", "No", "Yes"], ID=IDS[:4])
    file, options = tmp_path / f"grades{suffix}", {"known": known, "tables_only": True}
    merged = lt.grades(scores, file, rule="inclusive", prefix="KiDS", gallery=False)

    def ids(grades, **more):
        return sorted(lt.export(grades, tmp_path / "paper", **options, **more).table["id"])

    sure, all_three = sorted([IDS[0], IDS[3]]), sorted([IDS[0], IDS[1], IDS[3]])
    assert ids(scores) == ids(file, rule="conservative") == sure
    assert ids(merged) == ids(tmp_path / f"grades-summary/candidates{suffix}") == all_three
    assert ids(merged.candidates, scores=scores) == ids(file) == all_three
    assert "KiDS J000059.99-003059.9" in (tmp_path / "paper/candidates.mrt").read_text()
    # This replaces the summary, which the two tables share.
    lt.grades(scores, other := tmp_path / "grades.ecsv", gallery=False)
    assert (ids(other), ids(file)) == (sure, all_three)
    shutil.rmtree(tmp_path / "grades-summary")
    assert (ids(other), ids(file)) == (sure, all_three)
    merged.table[1:].write(file, overwrite=True)
    assert ids(file) == sorted([IDS[1], IDS[3]])


def test_positions_that_a_spreadsheet_rounded_are_published_whole(graded, known, tmp_path):
    scores = graded([133.6939812, 45.0], [-1.3603149, -30.0])
    table = lt.grades(scores).table
    table["ra"], table["dec"] = [133.694, 45.0002], [-1.3603, -30.0]
    options = {"scores": scores, "known": known, "tables_only": True}
    published = lt.export(table, tmp_path / "paper", **options).table
    assert published["ra", "dec"].as_array().tolist() == [(133.693981, -1.360315), (45.0002, -30.0)]
    table["ra"] = ["#DIV/0!", "45"]
    with pytest.raises(lt.UserError, match="ra does not hold numbers"):
        lt.export(table, tmp_path / "paper", **options)


def test_grades_find_their_scores_after_both_have_moved(graded, tmp_path, tmp_path_factory):
    lt.grades(graded(RA, DEC), tmp_path / "grades.fits", gallery=False)
    moved = tmp_path_factory.mktemp("moved")
    for file in [*tmp_path.glob("grades*"), *tmp_path.glob("scores*")]:
        file.rename(moved / file.name)
    (moved / "known.csv").write_text("ra,dec\n45,-30\n")
    words = ["export", moved / "grades.fits", "--output", moved / "paper", "--tables-only"]
    done = CliRunner().invoke(app, list(map(str, [*words, "--known", moved / "known.csv"])))
    assert "Candidates by the conservative rule: 6 (1 known, 5 new)." in done.output
    (moved / "scores.fits").unlink()
    with pytest.raises(lt.UserError, match="Give it as `scores`"):
        lt.export(moved / "grades.fits", moved / "paper")


def test_an_edited_caption_is_not_overwritten(export, known, tmp_path):
    (file := export.path / "candidates.tex").write_text("my own")
    with pytest.raises(lt.UserError, match=r"candidates\.tex has been edited"):
        lt.export(tmp_path / "scores.fits", export.path, known=known, tables_only=True)
    assert file.read_text() == "my own"


@pytest.mark.parametrize(
    ("grades", "options", "cause"),
    [
        ("scores.fits", {}, 'With `rule="inclusive"`, 1 would be'),
        ("lrgs.ecsv", {}, "has no column lens_conservative"),
        ("scores.fits", {"rule": "inclusive", "column": "mag"}, "has no column mag"),
        ("scores.fits", {"rule": "inclusive", "column": "status"}, "of that name already"),
        ("scores.fits", {"seeing": "0,7"}, "as in g=0.9,r=0.7"),
    ],
)
def test_a_mistake_is_named(graded, known, tmp_path, grades, options, cause):
    graded(RA[:2], DEC[:2], ["Maybe", "No"])
    with pytest.raises(lt.UserError, match=cause):
        lt.export(tmp_path / grades, tmp_path / "paper", known=known, tables_only=True, **options)
    assert not (tmp_path / "paper").exists()
