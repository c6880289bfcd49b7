from itertools import product

import numpy as np
import pytest
from astropy.coordinates import SkyCoord
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import cohen_kappa_score

from lenstune.review.grading.ballots import Ballots, is_lens
from lenstune.review.grading.marks import Mark, MockLens, StoredMark
from lenstune.review.grading.merged import iau_name, plain_names
from lenstune.review.grading.statistics import agreements, mock_recovery, selections

MARKS = {word[0]: Mark(0, 0, word) for word in ("Yes", "Maybe", "No")}
MARKS["K"] = Mark(0, 0, kept=True)


def ballots(rows):
    """Each row is a letter for each grader, or a dash for one who did not see the object."""
    cast = [(n, g, v) for n, row in enumerate(rows) for g, v in enumerate(row) if v != "-"]
    entries = [StoredMark(str(grader), MARKS[vote]) for _, grader, vote in cast]
    return Ballots.collect(entries, np.array([n for n, _, _ in cast]))


def test_three_graders_are_merged_in_the_words_of_the_paper():
    rows = list(product("YMN", repeat=3))
    votes = ballots(rows).votes
    for row, loose, strict in zip(
        rows, is_lens(votes, "inclusive"), is_lens(votes, "conservative"), strict=True
    ):
        yes, maybe = row.count("Y"), row.count("M")
        assert loose == (yes + maybe >= 2)
        assert strict == (maybe == 3 or (yes >= 1 and yes + maybe >= 2))


def test_other_numbers_of_graders():
    expected = {"Y": 2, "M": 1, "N": 0, "Y-M": 2, "MM": 1, "YN": 0, "MMNN": 0, "YYMNNN": 0}
    expected |= {"YMMN": 2, "MMMN": 1, "YYMMNN": 2}
    cast = ballots(expected)
    rules_met = 1 * is_lens(cast.votes, "inclusive") + is_lens(cast.votes, "conservative")
    assert dict(zip(expected, rules_met, strict=True)) == expected
    assert np.array(list(expected))[cast.rejected].tolist() == ["N"]


def test_kappa_is_scikit_learns_and_its_interval_has_the_textbook_width():
    rng = np.random.default_rng(0)
    one = rng.choice(list("YMN"), 400, p=[0.1, 0.3, 0.6])
    other = np.where(rng.random(400) < 0.6, one, rng.choice(list("YMN"), 400))
    [pair] = agreements(ballots([*zip(one, other, strict=True), "Y-", "-N"]))
    kappa, same = cohen_kappa_score(one, other), np.mean(one == other)
    assert (pair.objects, pair.same.value) == (400, same)
    assert pair.kappa.value == pytest.approx(kappa)
    error = np.sqrt(same * (1 - same) / 400) * (1 - kappa) / (1 - same)
    assert pair.kappa.high - pair.kappa.low == pytest.approx(2 * 1.96 * error, rel=0.12)
    assert agreements(ballots(["NN"] * 7))[0].kappa is None


@pytest.mark.parametrize("kappa", [0.1, 0.9])
def test_kappas_interval_holds_the_truth_when_lenses_are_few(kappa):
    # A grader who copies another with some chance, and else guesses, has that chance for a kappa.
    rng = np.random.default_rng(0)
    one, guess = rng.choice(list("YMN"), (2, 100, 30), p=[0.03, 0.07, 0.9])
    other = np.where(rng.random(one.shape) < kappa, one, guess)
    found = [agreements(ballots(a + b))[0].kappa for a, b in zip(one, other, strict=True)]
    assert np.mean([each.low <= kappa <= each.high for each in found if each]) > 0.85


def test_purity_and_completeness_count_only_what_was_graded():
    score = np.array([0.99993, 0.99991, 0.8, 0.8, 0.55, np.nan])
    lens = np.array([True, False, True, False, False, True])
    curve = selections(score, lens, np.array([*score, 0.9, 0.31]))
    assert [s.threshold for s in curve] == [0.99991, 0.9, 0.6, 0.4]
    assert [(s.objects, s.graded, s.lenses) for s in curve] == [
        *[(1, 1, 1), (2, 2, 1), (5, 4, 2), (6, 5, 2)]
    ]
    assert [s.completeness.value for s in curve] == [0.5, 0.5, 1, 1]
    # Wilson's interval for 2 of 5.
    assert str(curve[-1].purity) == "0.400 (0.118–0.769)"
    assert selections(score[:2], np.zeros(2, bool), score)[0].completeness is None


def test_the_interval_of_a_purity_allows_for_what_was_kept_and_not_graded():
    score = np.full(20, 0.9)
    [found] = selections(score[:15], np.zeros(15, bool), score, kept=score[15:])
    # Wilson's intervals for 0 of 20 and for 5 of 20 are 0 to 0.161 and 0.112 to 0.469.
    assert (found.kept, str(found.purity)) == (5, "0.000 (0.000–0.469)")


def test_a_kept_mock_is_not_taken_for_a_missed_one():
    marks = [Mark(n, 0, "No", mock=MockLens(1, 1, 30)) for n in range(15)]
    marks += [Mark(n, 0, kept=True, mock=MockLens(1, 1, 30)) for n in range(10, 20)]
    found = mock_recovery([StoredMark("A", mark) for mark in marks])
    assert [each.by for each in found[:2]] == ["grader A", "conservative rule"]
    assert {(each.mocks, str(each.share)) for each in found} == {(15, "0.000 (0.000–0.469)")}


@pytest.mark.parametrize("rule", ["conservative", "inclusive"])
def test_a_verdict_is_unsettled_if_some_grades_of_the_keepers_would_change_it(rule):
    rows = [row for row in product("YMNK-", repeat=4) if set(row) - set("K-")]
    cast = ballots(rows)
    outcomes = (product(*("YMN" if each == "K" else each for each in row)) for row in rows)
    verdicts = zip(is_lens(cast.votes, rule), outcomes, strict=True)
    changes = [(is_lens(ballots(later).votes, rule) != now).any() for now, later in verdicts]
    assert cast.unsettled(rule).tolist() == changes


def test_a_mock_that_one_grader_missed_and_two_kept_may_yet_be_found():
    mock = MockLens(1, 1, 30)
    marks = [StoredMark("A", Mark(n, 0, "No", mock=mock)) for n in range(20)]
    marks += [StoredMark(g, Mark(n, 0, kept=True, mock=mock)) for g in "BC" for n in range(5)]
    shares = {each.by: str(each.share) for each in mock_recovery(marks)}
    assert shares["grader A"] == "0.000 (0.000–0.161)"
    assert shares["conservative rule"] == "0.000 (0.000–0.469)"


def test_names_are_truncated_and_keep_their_sign():
    assert iau_name(133.69396, -1.36031, "KiDS") == "KiDS J085446.55-012137.1"
    assert iau_name(359.9999999, -0.00001) == "J235959.99-000000.0"
    assert iau_name(10.1, 10.1) == "J004024.00+100600.0"
    assert plain_names(["é 1", "E_1", "=", "+"]) == ["e_1", "E_1_2", "grader", "grader_2"]


@given(st.floats(0, 359.99), st.floats(-89, 89))
def test_astropy_finds_the_position_in_a_name(ra, dec):
    named = SkyCoord.from_name(iau_name(ra, dec), parse=True)
    assert named.separation(SkyCoord(ra, dec, unit="deg")).arcsec < 0.19
