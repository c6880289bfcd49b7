"""Grading as it is done from a notebook."""

import re
from http.client import HTTPConnection
from time import time
from urllib.parse import urlsplit

import pytest
from astropy.table import Table

from lenstune.errors import UserError
from lenstune.scoring.score_table import ScoreTable, read_card
from lenstune.workflows.grades import grades
from lenstune.workflows.inspect import inspect

from .grader import grade, saved, sign_in
from .scored_sky import IDS, give


def shown_link(page):
    return re.search('href="(.*?)"', page._repr_html_())[1]


def status_of(link):
    connection = HTTPConnection(urlsplit(link).netloc)
    connection.request("GET", urlsplit(link).path)
    with connection.getresponse() as answer:
        connection.close()
        return answer.status


def test_a_table_in_memory_is_graded_by_the_link_in_the_notebook(page, scores, tmp_path):
    table, home = ScoreTable(Table.read(scores), card=read_card(scores)), tmp_path / "elsewhere"
    with inspect(table, top=3, shuffle=False, port=0, bands="r", workspace=str(home)) as grading:
        sign_in(page, shown_link(grading), "A")
        assert [grade(page, place, key) for place, key in enumerate("ynn", 1)] == [0, 1, 2]
        assert saved(page, home / "no table") == {0: "Yes", 1: "No", 2: "No"}
    assert "stopped" in repr(grading)

    before = set(tmp_path.rglob("*"))
    merged = grades(table, workspace=home)
    assert set(tmp_path.rglob("*")) == before
    assert (merged.table["id"].tolist(), merged.candidates["id"].tolist()) == (IDS[:3], IDS[:1])
    assert "conservative rule: 1. Rejected: 2." in repr(merged)
    assert "3 objects graded, by A (3)." in str(merged)
    with pytest.raises(UserError, match=r"unsaved tables are in .*elsewhere/grades\.sqlite"):
        grades(scores, workspace=home)


def test_what_a_notebook_saves_lets_nobody_in_later(scores, monkeypatch):
    with inspect(str(scores), top=2, port=0) as page:
        token = page.link.partition("token=")[2]
        assert token not in f"{page} {page!r} {page._repr_html_()}"
        used, old = shown_link(page), shown_link(page)
        assert [status_of(link) for link in (used, used, f"{old}x")] == [303, 410, 410]
        monkeypatch.setattr("lenstune.review.grading.server.time", lambda: time() + 601)
        assert status_of(old) == 410


def test_a_cell_that_is_run_again_replaces_its_page_unless_it_fails(scores):
    with inspect(scores, top=2, port=0) as first:
        with pytest.raises(UserError, match="top: Input should be greater than or equal to 1"):
            inspect(scores, top=0, port=first.port)
        assert status_of(first.url + "/") == 200
        with inspect(scores, top=3, port=first.port) as second:
            assert ("stopped" in repr(first), second.link) == (True, first.link)
            assert status_of(second.url + "/") == 200
    with pytest.raises(ConnectionRefusedError):
        status_of(first.url + "/")


@pytest.mark.parametrize("edited", ["grades.csv", "grades-summary/candidates.csv"])
def test_merged_grades_are_replaced_only_while_nobody_has_edited_them(scores, tmp_path, edited):
    output = tmp_path / "grades.csv"
    for verdicts in ({0: "Yes"}, {1: "Yes"}):
        give(scores, "A", verdicts)
        grades(scores, str(output), gallery=False)
    assert len(Table.read(output)) == 2
    text = (tmp_path / edited).read_text().replace("Yes", "Confirmed", 1)
    (tmp_path / edited).write_text(text)
    with pytest.raises(UserError, match=f"{edited} is not the file that .* edited"):
        grades(scores, output, gallery=False)
    assert (tmp_path / edited).read_text() == text


def test_edited_candidates_outlast_a_merge_into_another_format(scores, tmp_path):
    give(scores, "A", {0: "Yes"})
    grades(scores, tmp_path / "grades.ECSV", gallery=False)
    (tmp_path / "grades.ECSV").write_text("edited, and not in the way")
    grades(scores, tmp_path / "grades.csv", gallery=False)
    (edited := tmp_path / "grades-summary/candidates.csv").write_text("my own")
    with pytest.raises(UserError, match=r"candidates\.csv .* edited"):
        grades(scores, tmp_path / "grades.fits", gallery=False)
    assert edited.read_text() == "my own"
