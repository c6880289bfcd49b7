"""Photon noise, and quick normal draws."""

import math

import numpy as np
import scipy

from lenstune.lensing.kernels.vector_math import compiled, f32, inlined, log

__all__ = [
    "MIN_SKY_ELECTRONS",
    "brightest",
    "electrons_for_snr",
    "observe",
    "observe_correlated",
    "random_words",
    "standard_normals",
    "with_noise",
]

MIN_SKY_ELECTRONS = 10.0

_GENERATORS = 256


def electrons_for_snr(snr: float, sky: float) -> float:
    """The signal S for which S / sqrt(S + sky) = snr."""
    return snr * (snr + math.sqrt(snr**2 + 4 * sky)) / 2


def observe(
    light: np.ndarray, sky: float, rng: np.random.Generator, gain: float = 1.0
) -> np.ndarray:
    """Sky-subtracted counts where `gain` times `light` electrons and the `sky` are expected.

    The counts have the mean, variance and skewness of Poisson's distribution (Cornish and Fisher's
    expansion). That is indistinguishable from it above MIN_SKY_ELECTRONS, and far quicker to draw.
    """
    flat = np.ascontiguousarray(light, np.float32).reshape(-1)
    return _counts(rng.random(3), flat, gain, sky).reshape(light.shape)


def observe_correlated(
    light: np.ndarray, sky: float, rng: np.random.Generator, gain: float, correlation: float
) -> np.ndarray:
    """An image with the variance that `observe` gives each pixel, but with its noise smoothed by a
    Gaussian whose σ is `correlation` pixels, as resampling and stacking leave it."""
    reach = math.ceil(4 * correlation)
    line = np.exp(-0.5 * (np.arange(-reach, reach + 1) / correlation) ** 2)
    line /= np.linalg.norm(line)
    # Smoothing wraps round, but only within the margin that is then cut off.
    noise = standard_normals(rng, tuple(side + 2 * reach for side in light.shape))
    for axis in (0, 1):
        noise = scipy.ndimage.convolve1d(noise, line, axis, mode="wrap")
    electrons = light * np.float32(gain)
    return electrons + noise[reach:-reach, reach:-reach] * np.sqrt(electrons.clip(0) + f32(sky))


@compiled
def with_noise(
    light: np.ndarray, variance: np.ndarray, electron: np.ndarray, normals: np.ndarray
) -> np.ndarray:
    """`light` of (bands, y, x) with Gaussian noise, written over the standard `normals`.

    For each band, the sky has that `variance`, and `electron` is the flux of one electron.
    """
    for band in range(len(light)):
        mean, noisy = light[band].reshape(-1), normals[band].reshape(-1)
        sky, step = f32(variance[band]), f32(electron[band])
        for i in range(len(mean)):
            noisy[i] = mean[i] + np.sqrt(sky + max(mean[i], f32(0)) * step) * noisy[i]
    return normals


def brightest(light: np.ndarray) -> float:
    """The largest value, which must be positive. Quicker than NumPy's `max`."""
    return _brightest(np.ascontiguousarray(light, np.float32))


@compiled
def _brightest(light: np.ndarray) -> float:
    # Positive floats are in the same order as their bits.
    bits, best = light.reshape(-1).view(np.int32), np.int32(0)
    for i in range(len(bits)):
        best = max(best, bits[i])
    return np.array([best], np.int32).view(np.float32)[0]


def standard_normals(rng: np.random.Generator, shape: tuple[int, ...]) -> np.ndarray:
    """float32 draws, several times quicker than NumPy's."""
    return _normals(rng.random(3), math.prod(shape)).reshape(shape)


@compiled
def _counts(key: np.ndarray, light: np.ndarray, gain: float, sky: float) -> np.ndarray:
    counts = _normals(key, len(light))
    for i in range(len(counts)):
        z, electrons = counts[i], f32(gain) * light[i]
        spread = np.sqrt(max(electrons, f32(0)) + f32(sky))
        counts[i] = electrons - f32(1 / 6) + z * (spread + z * f32(1 / 6))
    return counts


@compiled
def _normals(key: np.ndarray, count: int) -> np.ndarray:
    states, rounds = _states(key), -(-count // (2 * _GENERATORS))
    normals, words = np.empty((rounds, 2, _GENERATORS), np.float32), np.empty_like(states[0])
    halves = words.view(np.int32)
    radial, angular = halves[:_GENERATORS], halves[_GENERATORS:]
    for step in range(rounds):
        random_words(states, step, words)
        _box_muller(radial, angular, normals[step, 0], normals[step, 1])
    return normals.reshape(-1)[:count]


@compiled
def _states(key: np.ndarray) -> np.ndarray:
    """The generators' states, by SplitMix64 from the 53 random bits of each of three uniforms."""
    states = np.empty((3, _GENERATORS), np.uint64)
    for row in range(3):
        counter = np.uint64(key[row] * 2.0**53)
        for i in range(_GENERATORS):
            counter += np.uint64(0x9E3779B97F4A7C15)
            word = (counter ^ (counter >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
            word = (word ^ (word >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
            states[row, i] = word ^ (word >> np.uint64(31))
    return states


@compiled
def random_words(states: np.ndarray, step: int, words: np.ndarray) -> None:
    """One step of as many SFC64 generators as `states` has columns, in a form that vectorises."""
    a, b, c = states[0], states[1], states[2]
    for i in range(len(words)):
        middle, last = b[i], c[i]
        words[i] = word = a[i] + middle + np.uint64(step)
        a[i], b[i] = middle ^ (middle >> np.uint64(11)), last + (last << np.uint64(3))
        c[i] = ((last << np.uint64(24)) | (last >> np.uint64(40))) + word


@inlined
def _box_muller(
    radial: np.ndarray, angular: np.ndarray, first: np.ndarray, second: np.ndarray
) -> None:
    """Two normals from two 32-bit words. The angle spans half a turn, and the radius has a sign."""
    for i in range(len(radial)):
        uniform = (f32(np.int32(radial[i] & 0x7FFFFFFF)) + f32(0.5)) * f32(2.0**-31)
        first[i] = f32(-2) * log(uniform)
    for i in range(len(radial)):
        radius = np.sqrt(max(first[i], f32(0)))
        radius = -radius if radial[i] < 0 else radius
        angle = f32(angular[i]) * f32(np.pi * 2.0**-32)
        # Chebyshev fits of sin(x) / x and cos(x), good to 1e-7.
        t = angle * angle
        sin = f32(0.00833305017) + t * (f32(-0.000198090174) + t * f32(2.60510763e-06))
        sin = f32(0.999999996) + t * (f32(-0.166666579) + t * sin)
        cos = f32(0.0416635732) + t * (f32(-0.00138536295) + t * f32(2.31524167e-05))
        cos = f32(0.999999953) + t * (f32(-0.499999048) + t * cos)
        first[i], second[i] = radius * cos, radius * angle * sin
