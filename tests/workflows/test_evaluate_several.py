"""Several finders at once, and other tools' scores."""

import json

import numpy as np
import pandas as pd
import pytest
from astropy.table import Table
from sklearn.metrics import average_precision_score, roc_auc_score, roc_curve
from typer.testing import CliRunner

from lenstune.cli.app import app
from lenstune.errors import UserError
from lenstune.workflows.evaluate import evaluate

from ..evaluation.geometry import faults_of
from .test_evaluate import FINDER, fewer_draws, save_models, save_stamps  # noqa: F401

ROWS = np.arange(300)
IS_LENS, RA = ROWS % 3 == 0, (359 + ROWS / 100) % 360
SCORES = np.random.default_rng(0).normal(1.5 * IS_LENS)
AUC = roc_auc_score(IS_LENS, SCORES)


@pytest.fixture(scope="module")
def stamps(tmp_path_factory):
    folder = tmp_path_factory.mktemp("labelled") / "stamps"
    return save_stamps(folder, 300, FINDER, label=1 * IS_LENS, ra=RA, dec=0 * RA)


def theirs(**columns):
    """Best first, as a tool would write it. A column of None is left out."""
    given = {"id": ROWS, "score": SCORES} | columns
    table = pd.DataFrame({name: values for name, values in given.items() if values is not None})
    return table.iloc[np.argsort(-SCORES)]


def value(table, figure="auc", **others):
    rows = table[table["figure"] == figure]
    for column, wanted in others.items():
        rows = rows[rows[column] == wanted]
    return rows["value"].item()


def best_recall(is_lens, scores, rate):
    false, true, _ = roc_curve(is_lens, scores, drop_intermediate=False)
    return true[false <= rate].max()


def test_all_are_judged_on_the_galaxies_that_none_has_seen(stamps, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    one = save_models(tmp_path / "a/best", training_positions=[(x, 0) for x in RA[:30]])
    two = save_models(
        tmp_path / "b/best", members="b", validation_positions=[(x, 0) for x in RA[20:50]]
    )
    chi2 = theirs(id=None, score=None, RA=RA, DEC=0 * RA + 1 / 3600, chi2=-SCORES, seen=ROWS >= 290)
    chi2.to_csv("fit.csv", index=False)
    theirs().to_csv("cnn.csv", index=False)
    words = f"""evaluate a/best b/best a_b&c=fit.csv cnn.csv {stamps.path} --output out
        --score-column a_b&c=chi2 --lens-is fit.csv=low --trained-column a_b&c=seen"""
    said = CliRunner().invoke(app, words.split(), catch_exceptions=False).output

    fair = ROWS[50:290]
    truth = {"a/best": one, "b/best": two}
    truth = {name: finder.predict(stamps.pixels[fair])[:, 1] for name, finder in truth.items()}
    truth |= dict.fromkeys(["a_b&c", "cnn"], SCORES[fair])
    figures, differences = (pd.read_csv(f"out/{name}.csv") for name in ("figures", "differences"))
    assert list(pd.read_csv("out/predictions.csv")["row"]) == list(fair)
    for name, scores in truth.items():
        for figure, metric in {
            "auc": roc_auc_score,
            "average_precision": average_precision_score,
        }.items():
            assert value(figures, figure, finder=name) == pytest.approx(
                metric(IS_LENS[fair], scores), abs=1e-3
            )
    recalls = {name: best_recall(IS_LENS[fair], scores, 0.05) for name, scores in truth.items()}
    at_5 = {"figure": "recall", "false_positive_rate": 0.05}
    assert value(figures, finder="a_b&c", **at_5) == pytest.approx(recalls["a_b&c"])
    gain = value(differences, finder="a/best", minus="cnn", **at_5)
    assert gain == pytest.approx(recalls["a/best"] - recalls["cnn"])
    # Of 160 non-lenses, eight lie beyond the threshold, which is in the tool's own units.
    cut = figures.query("finder == 'a_b&c' and false_positive_rate == 0.05")["threshold"].item()
    assert cut == pytest.approx(np.sort(-SCORES[fair][~IS_LENS[fair]])[8])

    assert figures.query("false_positive_rate == 0.01")["value"].isna().all()
    assert differences.query("false_positive_rate == 0.01")["value"].isna().all()
    assert "Recall at 1% needs 500 independent negatives, and there are 160." in said
    assert "Left out 30 stamps of galaxies that a/best was trained on." in said
    assert "What cnn was trained on is not known" in said
    assert json.loads((tmp_path / "out/finders.json").read_text())["lenses"] == 80
    assert (tmp_path / "out/roc.pdf").read_bytes().startswith(b"%PDF")

    latex = (tmp_path / "out/table.tex").read_text()
    assert "Finder & AUC & Recall at 5\\% & Recall at 10\\% \\\\" in latex
    assert f"\na\\_b\\&c & ${value(figures, finder='cnn'):.3f}^{{+0." in latex
    assert "\na\\_b\\&c $-$ cnn & $+0.000$ & $+0.000^{+0.034}_{-0.034}$" in latex


def test_tied_grades_give_a_recall_that_a_threshold_can_reach_and_a_clear_plot(stamps):
    grades = np.clip(SCORES.round(), 0, 3)
    finders = {f"_grades $x^$ of team {n}": theirs(score=grades) for n in range(8)}
    result = evaluate(finders, stamps, false_positive_rate=0.2)
    first = result.figures.iloc[:3]
    assert value(first) == pytest.approx(roc_auc_score(IS_LENS, grades))
    assert value(first, "recall") == pytest.approx(best_recall(IS_LENS, grades, 0.2))
    passed = np.sum(grades[~IS_LENS] >= 2)
    assert f"so {passed} non-lenses pass and not 40" in result.notes[-1]
    (plot,) = result.plots.values()
    assert list(faults_of(plot)) == []
    assert plot.axes[0].get_legend().get_texts()[0].get_text().startswith("_grades $x^$")


@pytest.mark.parametrize(
    "table",
    [
        theirs(id=1.0 * ROWS),
        theirs(id=None, file=[f"cutouts/{row}.fits" for row in ROWS]),
        theirs(id=ROWS[::-1], ra=RA, dec=0 * RA),
        theirs(score=None, P_lens=1000 * SCORES - 5000),
        theirs(score=np.where(SCORES.max() == SCORES, np.inf, SCORES)),
        pd.concat([theirs(), theirs()[:9], theirs(score=np.nan)[:20], theirs(id=ROWS + 900)]),
        pd.concat([theirs(id=None, ra=RA, dec=0.0), theirs(id=None, ra=RA, dec=3e-4, score=0.0)]),
    ],
    ids=["floats", "files", "other ids", "any scale", "infinite", "repeats", "neighbours"],
)
def test_each_stamp_gets_its_own_row(stamps, table):
    assert value(evaluate(table, stamps).figures) == pytest.approx(AUC)


def test_negative_ids_are_matched_after_pandas_has_made_floats_of_them(tmp_path):
    stamps = save_stamps(tmp_path / "s", 300, FINDER, label=1 * IS_LENS, id=ROWS - 150)
    result = evaluate(theirs(id=ROWS - 150.0), stamps, missing="lowest")
    assert value(result.figures) == pytest.approx(AUC)


def test_stamps_with_no_score_rank_last_or_are_dropped_for_all(stamps):
    listed = SCORES > 0.5
    finders = {"all": theirs(), "some": theirs(score=np.where(listed, -SCORES, -99))}
    options = {"lens_is": {"some": "low"}}
    last = evaluate(finders, stamps, missing="lowest", **options).figures
    assert value(last, finder="all") == pytest.approx(AUC)
    assert value(last, finder="some") == pytest.approx(roc_auc_score(IS_LENS, SCORES * listed))
    dropped = evaluate(finders, stamps, missing="drop", **options).figures
    among = roc_auc_score(IS_LENS[listed], SCORES[listed])
    assert list(dropped.query("figure == 'auc'")["value"]) == pytest.approx([among, among])


def test_one_table_alone_is_saved_and_saved_again(stamps, tmp_path):
    Table.from_pandas(theirs()).write(tmp_path / "cnn.fits")
    result = evaluate(tmp_path / "cnn.fits", stamps, tmp_path / "out").save(tmp_path / "out")
    assert value(pd.read_csv(tmp_path / "out/figures.csv"), finder="cnn") == pytest.approx(AUC)
    assert "cnn is the column score of" in repr(result)
    assert "$-$" not in result.latex


@pytest.mark.parametrize(
    ("finders", "options", "message"),
    [
        (theirs()[:100], {}, r"no score for 200 of the 300 stamps, \d+ of them lenses"),
        (theirs(score=np.where(ROWS == 3, np.nan, SCORES)), {}, "1 of them lenses: 3. If it"),
        (theirs(score=-SCORES), {}, f"would be {1 - AUC:.3f}. Say which way"),
        (pd.concat([theirs(), theirs(score=9.0)[:1]]), {}, "different scores, in rows 1, 301"),
        (theirs(id=ROWS + 900), {}, "No row of table 1 matches.* the stamps are 0, 1, 2"),
        (theirs(id=None), {}, "It has no IDs among score"),
        (theirs(id=ROWS + 1), {}, "numbered from 0, and the rows of table 1 seem to be from 1"),
        (theirs(score=["A", "B", "C"] * 100), {}, "has '[ABC]' in row 1. A score is a number"),
        (theirs(prob=SCORES), {}, "Which column .* It has: score, prob"),
        (theirs(split="train"), {"trained_column": "split"}, "has 'train'. Write true or 1"),
        (theirs(), {"lens_is": "lo"}, "'high' or 'low'"),
        (theirs(), {"missing": ["drop", "lowest"]}, "is given both drop and lowest"),
        ({"a": theirs()}, {"lens_is": ["a=low", "a=high"]}, "a is given both low and high"),
        (["x/a.csv", "y/a.csv"], {"lens_is": "a.csv=low"}, "a.csv fits x/a, y/a"),
        ([theirs(), theirs()], {"lens_is": "low"}, "say which of table 1, table 2 is meant"),
        ({"cnn": theirs()}, {"lens_is": {"cnm": "low"}}, "no table is called cnm. Did you mean"),
        (["a=x.csv", "a=y.csv"], {}, "Two finders are called a"),
        ("kids-r", {"lens_is": "low"}, "is for a table of scores, and none was given"),
        (theirs(), {"threshold": 0.5}, "is for one ensemble alone"),
        (theirs(), {"false_positive_rate": 5}, "between 0 and 1, not 5"),
        ([], {}, "at least one finder"),
    ],
    ids=lambda each: each[:20] if isinstance(each, str) else "",
)
def test_what_would_be_a_guess_is_refused(stamps, finders, options, message):
    with pytest.raises(UserError, match=message):
        evaluate(finders, stamps, **options)


def test_a_position_cannot_tell_a_mock_lens_from_its_bare_host(tmp_path):
    ra = RA[ROWS // 3]
    mocks = save_stamps(tmp_path / "s", 300, FINDER, label=1 * IS_LENS, ra=ra, dec=0 * ra)
    with pytest.raises(UserError, match="a lens and a non-lens, lie at the same row"):
        evaluate(theirs(id=None, ra=ra, dec=0.0).drop_duplicates("ra"), mocks)
    marked = theirs(ra=ra, dec=0.0, training_host=ROWS == 4)
    assert set(ROWS) - set(evaluate(marked, mocks).predictions["row"]) == {3, 4, 5}


def test_copies_of_a_stamp_with_no_position_are_one_galaxy(tmp_path):
    sums = [f"sum-{row % 150}" for row in ROWS]
    copies = save_stamps(tmp_path / "s", 300, FINDER, label=1 * IS_LENS, stamp_checksum=sums)
    assert evaluate(theirs(), copies).card.hosts == 150
