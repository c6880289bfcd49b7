"""Photon noise, always in electrons."""

import math

import numpy as np

from lenstune.lensing.vector_math import compiled, f32, log

__all__ = ["MIN_SKY_ELECTRONS", "electrons_for_snr", "observe", "standard_normals"]

MIN_SKY_ELECTRONS = 10.0


def electrons_for_snr(snr: float, sky: float) -> float:
    """The signal S for which S / sqrt(S + sky) = snr."""
    return snr * (snr + math.sqrt(snr**2 + 4 * sky)) / 2


def observe(electrons: np.ndarray, sky: float, rng: np.random.Generator) -> np.ndarray:
    """Sky-subtracted counts for a float32 image of expected `electrons`, with `sky` in each pixel.

    The counts have the mean, variance and skewness of Poisson's distribution (Cornish and Fisher's
    expansion). That is indistinguishable from it above MIN_SKY_ELECTRONS, and far quicker to draw.
    """
    counts = standard_normals(rng, electrons.shape)
    _add_signal(counts.reshape(-1), electrons.ravel(), sky)
    return counts


def standard_normals(rng: np.random.Generator, shape: tuple[int, ...]) -> np.ndarray:
    """float32 draws, several times quicker than NumPy's."""
    count = math.prod(shape)
    words = rng.integers(0, 2**64, (count + 1) // 2, dtype=np.uint64).view(np.int32)
    return _normals(words)[:count].reshape(shape)


@compiled
def _normals(bits: np.ndarray) -> np.ndarray:
    """Box and Muller's transform of random 32-bit words, in a form that vectorises."""
    pairs = len(bits) // 2
    normals = np.empty(2 * pairs, np.float32)
    radial, angular, first, second = bits[:pairs], bits[pairs:], normals[:pairs], normals[pairs:]
    for i in range(pairs):
        uniform = (f32(np.int32(radial[i] & 0x7FFFFFFF)) + f32(0.5)) * f32(2.0**-31)
        radius = np.sqrt(max(f32(-2) * log(uniform), f32(0)))
        half = f32(angular[i]) * f32(np.pi * 2.0**-32)
        t = half * half
        sin = f32(1 / 120) - t * (f32(1 / 5040) - t * (f32(1 / 362880) - t * f32(1 / 39916800)))
        sin = half * (f32(1) - t * (f32(1 / 6) - t * sin))
        cos = f32(1 / 24) - t * (f32(1 / 720) - t * (f32(1 / 40320) - t * f32(1 / 3628800)))
        cos = f32(1) - t * (f32(1 / 2) - t * cos)
        first[i] = radius * (cos * cos - sin * sin)
        second[i] = radius * f32(2) * sin * cos
    return normals


@compiled
def _add_signal(normals: np.ndarray, electrons: np.ndarray, sky: float) -> None:
    for i in range(len(normals)):
        z, spread = normals[i], np.sqrt(max(electrons[i], f32(0)) + f32(sky))
        normals[i] = electrons[i] + spread * z + (z * z - f32(1)) * f32(1 / 6)
