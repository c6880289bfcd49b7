"""Gaussian random fields in the lensing potential (Chatterjee and Koopmans 2018)."""

from functools import lru_cache

import numpy as np
from scipy import fft

from lenstune.lensing.noise import standard_normals
from lenstune.lensing.scene import FIELD_PERIOD

__all__ = ["random_deflections"]

_SIDE = 128


def random_deflections(variance: float, slope: float, rng: np.random.Generator) -> np.ndarray:
    """alpha = grad(psi) as (2, n, n), for psi of this variance in arcsec^4 and P(k) ~ k^slope."""
    amplitude, gradient = _modes(slope)
    potential = fft.rfft2(standard_normals(rng, (_SIDE, _SIDE))) * amplitude
    # Parseval's theorem. Every column but the first stands for its mirror image too.
    power = np.abs(potential) ** 2
    drawn = (2 * power.sum() - power[:, 0].sum()) / _SIDE**4
    return fft.irfft2(gradient * (potential * np.float32(np.sqrt(variance / drawn))))


@lru_cache(maxsize=4)
def _modes(slope: float) -> tuple[np.ndarray, np.ndarray]:
    step = FIELD_PERIOD / _SIDE / (2 * np.pi)
    kx, ky = np.meshgrid(fft.rfftfreq(_SIDE, step), fft.fftfreq(_SIDE, step))
    k = np.hypot(kx, ky)
    # No mean, and nothing at the Nyquist frequency, where a derivative is not defined.
    present = (k > 0) & (k < kx.max())
    amplitude = np.power(k, slope / 2, where=present, out=np.zeros_like(k))
    return amplitude.astype(np.float32), (1j * np.stack([kx, ky])).astype(np.complex64)
