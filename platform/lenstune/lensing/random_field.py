"""Gaussian random fields in the lensing potential (Chatterjee and Koopmans 2018)."""

import math
from functools import lru_cache

import numpy as np

from lenstune.lensing.kernels.fourier_filter import FourierFilter
from lenstune.lensing.noise import standard_normals
from lenstune.lensing.scene import FIELD_PERIOD

__all__ = ["random_deflections"]

_SIDE = 128


def random_deflections(variance: float, slope: float, rng: np.random.Generator) -> np.ndarray:
    """alpha = grad(psi) as (2, n, n), for psi of this variance in arcsec^4 and P(k) ~ k^slope."""
    deflections, drawn = _gradient_filter(slope)(standard_normals(rng, (_SIDE, _SIDE)))
    deflections *= math.sqrt(variance / drawn)
    return deflections


@lru_cache(maxsize=4)
def _gradient_filter(slope: float) -> FourierFilter:
    """From white noise to alpha_x + i alpha_y, and to the variance of psi by Parseval's theorem."""
    axis = 2 * np.pi * np.fft.fftfreq(_SIDE, FIELD_PERIOD / _SIDE)
    kx, ky = np.meshgrid(axis, axis)
    k = np.hypot(kx, ky)
    # No mean, and nothing at the Nyquist frequency, where a derivative is not defined.
    present = (k > 0) & (k < np.abs(axis).max())
    amplitude = np.power(k, slope / 2, where=present, out=np.zeros_like(k))
    return FourierFilter(amplitude * (1j * kx - ky), amplitude**2)
