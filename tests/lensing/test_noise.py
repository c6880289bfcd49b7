import numpy as np
import pytest
from scipy import stats

from lenstune.lensing.noise import observe, standard_normals


def test_normals_are_normal_and_independent():
    draws = standard_normals(np.random.default_rng(0), (1_000_001,))[1:].astype(float)
    assert stats.kstest(draws, "norm").pvalue > 0.01
    assert np.count_nonzero(np.abs(draws) > 4) == pytest.approx(63, abs=25)
    for lag in (1, 500_001):
        assert abs(np.corrcoef(draws[lag:] ** 2, draws[:-lag] ** 2)[0, 1]) < 0.005
        assert abs(np.corrcoef(draws[lag:], draws[:-lag])[0, 1]) < 0.005


@pytest.mark.parametrize(("signal", "sky"), [(0, 10), (400, 100)])
def test_counts_have_poissons_moments(signal, sky):
    counts = observe(np.full((1000, 1000), signal, np.float32), sky, np.random.default_rng(1))
    counts = counts.ravel().astype(float)
    assert counts.mean() == pytest.approx(signal, abs=0.004 * np.sqrt(signal + sky))
    assert counts.var() == pytest.approx(signal + sky, rel=0.01)
    assert stats.skew(counts) == pytest.approx((signal + sky) ** -0.5, abs=0.01)
