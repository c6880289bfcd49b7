"""The tutorials, typed as they stand but at small sizes. `test_job.py` has the one on Ray."""

import numpy as np
import pandas as pd
import pytest
from astropy.table import Table

import lenstune as lt

from ..tutorials import TUTORIALS, code_in, commands_in

SMOKE = "--preset smoke"


def follow(user, page, smaller):
    """What each of its commands printed."""
    commands = commands_in(page, smaller)
    assert {words[0] for words in commands.values()} == {"platform"}
    return {name: user.run_here(*words[1:]) for name, words in commands.items()}


def test_every_tutorial_is_run():
    pages = {page.stem for page in TUTORIALS.iterdir()}
    assert pages == {"first-result", "first-search", "new-survey", "python"}


def test_a_first_result_finds_lenses_and_ends_with_the_demo(new_user, check_demo):
    printed = follow(user := new_user(), "first-result.md", {"demo": SMOKE})
    assert "Scored 400 of 400 rows" in printed["ensemble-score"]
    scores = Table.read(user.folder / "scores.fits")
    assert scores["is_lens"].sum() == 20
    assert scores["is_lens"][:10].sum() >= 8
    assert (user.folder / "report/index.html").is_file()
    check_demo(user.folder / "lenstune-demo", printed["demo"])


def test_a_new_survey_is_ranked_by_a_finder_that_never_saw_the_galaxy_it_scores(new_user):
    smaller = {"mocks survey": f"{SMOKE} --count 900", "cutouts": "--sample 800", "tune": SMOKE}
    smaller["selection-function"] = "--count 200"
    printed = follow(user := new_user(), "new-survey.md", smaller)
    assert "scored by networks that never saw them" in printed["ensemble-score"]
    scores = Table.read(user.folder / "scores.fits")
    assert list(scores["status"]) == ["ok"] * 900
    assert len(pd.read_csv(user.folder / "completeness/injections.csv")) == 200
    assert (user.folder / "hosts/contact-sheet.png").is_file()
    assert (user.folder / "report/index.html").is_file()


def test_from_python_an_array_scores_as_the_survey_did(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    training = 'settings={"steps": 500}'
    code = code_in("python.md")
    assert training in code
    exec(code.replace(training, 'preset="smoke"'), made := {})

    survey, best = made["survey"], made["best"]
    first = lt.score(
        "kids-r", Table.read(survey.catalogue)[best.table["id"].astype(int)], survey.images
    )
    assert sorted(made["lens_scores"]) == pytest.approx(np.sort(first["score"]), abs=0.01)
    assert made["maps"].shape == made["pixels"][:, 0].shape
    assert len(Table.read("scores.fits")) == 400
    assert (tmp_path / "best.png").is_file()
    assert (tmp_path / "report/index.html").is_file()
