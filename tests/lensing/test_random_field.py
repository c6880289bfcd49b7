import numpy as np
import pytest

from lenstune.lensing.random_field import random_deflections
from lenstune.lensing.scene import FIELD_PERIOD


@pytest.mark.parametrize("slope", [-6, -4])
def test_the_potential_has_the_slope_and_the_variance_asked_for(slope):
    rng, k = np.random.default_rng(0), 2 * np.pi * np.fft.fftfreq(128, FIELD_PERIOD / 128)
    kx, ky = np.meshgrid(k, k)
    squared = np.where(kx**2 + ky**2 > 0, kx**2 + ky**2, np.inf)
    x, y = np.fft.fft2([random_deflections(0.01, slope, rng) for _ in range(20)]).swapaxes(0, 1)
    potential = -1j * (kx * x + ky * y) * (1 / squared)
    assert np.fft.ifft2(potential).real.var(axis=(1, 2)) == pytest.approx(0.01, rel=1e-3)
    assert np.abs(kx * y - ky * x).max() < 1e-4 * np.abs(kx * x + ky * y).max()
    band = squared < 15**2
    power = np.mean(np.abs(potential) ** 2, axis=0)
    assert np.polyfit(np.log(squared[band]) / 2, np.log(power[band]), 1)[0] == pytest.approx(
        slope, abs=0.05
    )
