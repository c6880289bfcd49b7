import numpy as np
import pytest
from scipy.special import expit

from lenstune.ensemble.calibration import Calibration, log_odds, pooled
from lenstune.metrics.classification import recall_at_false_positive_rate
from lenstune.searches.complements import worth_in_pairs

LABELS = np.arange(8000) % 2


def from_odds(odds):
    return expit(np.stack([-odds, odds], axis=-1))


def noise(seed, *shape):
    return np.random.default_rng(seed).normal(size=(*shape, len(LABELS)))


def test_members_that_each_see_half_of_the_lenses_find_more_than_by_their_mean():
    seen_by = np.arange(len(LABELS)) // 2 % 3
    signal = 4 * LABELS * (seen_by == np.arange(3)[:, None])
    calibration = Calibration.fit(LABELS, from_odds(signal + noise(0, 3)))
    fresh = calibration.of_members(from_odds(signal + noise(1, 3)))
    learnt, mean = (
        recall_at_false_positive_rate(LABELS, each)
        for each in (calibration.combine(fresh), pooled(fresh))
    )
    # The best rule is nearly the maximum, which finds 1 − Φ(2.71 − 4), or 90%.
    assert learnt == pytest.approx(0.9, abs=0.04)
    assert mean < 0.65


def test_three_copies_of_one_member_weigh_as_much_as_one_that_is_independent():
    one, other = 2 * (LABELS - 0.5) + noise(0, 2)
    members = from_odds(np.array([one, one, one, other]))
    calibration = Calibration.fit(LABELS, members)
    assert calibration.pooling.weights == pytest.approx([1 / 6] * 3 + [1 / 2], abs=0.04)
    combined = log_odds(calibration.combine(calibration.of_members(members)))
    assert np.polyfit(2 * (one + other), combined, 1) == pytest.approx([1, 0], abs=0.1)


def test_a_weaker_model_that_errs_elsewhere_is_worth_more_than_a_copy_of_the_best():
    best, weaker = np.array([[2.2], [1.9]]) * LABELS + noise(0, 2)
    copies = best + 0.1 * noise(1, 3)
    models = dict(zip("abcd", from_odds(np.array([*copies, weaker])), strict=True))
    *alike, unlike = worth_in_pairs(models.get)([*models]).values()
    assert unlike > max(alike) + 0.05


def test_a_later_and_better_finder_changes_the_others_worth_and_none_is_read_again():
    odds = np.linspace(1, 3, 6)[:, None] * LABELS + noise(0, 6)
    models, read = dict(zip("abcdef", from_odds(odds), strict=True)), []

    def predictions(name):
        read.append(name)
        return models[name]

    worth = worth_in_pairs(predictions)
    assert worth(["a"]) == {}
    before = worth([*"abcde"])
    read.clear()
    after = worth([*models])
    assert read == ["f"]
    assert after == worth_in_pairs(models.get)([*models])
    assert all(after[name] > before[name] for name in before)
