"""What stamps look like, as numbers that no quarter turn, mirror or flux unit changes.

They come from the pixels and the score, and not from the finder's own features. In those, lenses
look like the contaminants that it never saw, which are just what graders must tell apart.
"""

from collections.abc import Sequence
from functools import cache
from itertools import batched

import numpy as np
from scipy.sparse import csr_array, vstack
from scipy.special import ndtri
from scipy.stats import rankdata

from lenstune.imaging.sky import sky_and_noise

__all__ = ["SIMILAR_TO", "USUAL_POOL", "appearance", "nearest", "score_in_sigmas"]

# The column that marks a table of neighbours.
SIMILAR_TO = "similar_to"
# How many of the best objects are compared, unless the user says.
USUAL_POOL = 10_000

_RINGS, _ANGLES = 14, 32
_STAMPS_AT_ONCE = 256
# Keeps a noiseless stamp, or a picture with a black sky, from having a unit of nearly zero.
_MAX_SIGNAL_TO_NOISE = 3000.0
_MAX_SIGMAS = 4.0
_SCORE_WEIGHT = 0.5


def appearance(stamps: Sequence[np.ndarray] | np.ndarray, score: np.ndarray) -> np.ndarray:
    """(stamps, features), from stamps of (bands, y, x) in which a missing band is NaN.

    Each kind of feature has the same weight, and a typical stamp lies about 1 from the mean of them
    all. The score is one more, as it knows of faint arcs that the others miss.
    """
    parts = [_describe(np.array(some, np.float32)) for some in batched(stamps, _STAMPS_AT_ONCE)]
    kinds = [_standardised(np.vstack(kind)) for kind in zip(*parts, strict=True)]
    looks = np.hstack(kinds) / np.float32(np.sqrt(len(kinds)))
    return np.column_stack([looks, _SCORE_WEIGHT * score_in_sigmas(score)])


def score_in_sigmas(score: np.ndarray) -> np.ndarray:
    """Each score's rank as a normal deviate, which no calibration changes."""
    return ndtri(rankdata(score) / (len(score) + 1)).astype(np.float32)


def nearest(features: np.ndarray, row: int, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The `count` other rows most like that one, the nearest first, and how far each is."""
    distance = np.linalg.norm(features - features[row], axis=1)
    order = np.argsort(distance, kind="stable")
    found = order[order != row][:count]
    return found, distance[found]


def _describe(pixels: np.ndarray) -> list[np.ndarray]:
    """An array of (stamps, features) for each kind of feature."""
    bands = _unrolled(pixels)
    light = np.nanmean(bands, axis=1)
    profile = np.median(light, axis=-1)
    # A galaxy, even a spiral, is much the same on opposite sides. An arc is not.
    lopsided = np.sort(light - np.roll(light, _ANGLES // 2, axis=-1))[..., [20, 26, 31]]
    ridges = np.sort(-np.diff(light, 2, axis=1))[..., [0, 8, 16, 24, 29, 31]]
    # From one ring to the next, a spiral arm turns, a bar keeps its angle, and an arc ends.
    waves = np.fft.rfft(light)[..., 1:5]
    turns = waves[:, 1:] * waves[:, :-1].conj()
    turns /= np.abs(turns) ** 0.75 + 1e-6
    kinds = [
        [profile, np.diff(profile), np.diff(profile, 2)],
        [np.sqrt(lopsided)],
        [ridges],
        [turns.real, np.abs(turns.imag)],
    ]
    if bands.shape[1] > 1:
        colours = np.diff(bands, axis=1)
        excess = np.maximum(light - profile[..., None], 0)[:, None] ** 2
        kinds.append([colours.mean(-1), (colours * excess).sum(-1) / (excess.sum(-1) + 0.1)])
    return [np.hstack([part.reshape(len(pixels), -1) for part in kind]) for kind in kinds]


def _unrolled(pixels: np.ndarray) -> np.ndarray:
    """The asinh of the flux in units of the sky's noise, as (stamps, bands, rings, angles)."""
    count, bands, size, _ = pixels.shape
    sky, noise = (each[..., 0] for each in sky_and_noise(pixels))
    flux = (_sampling(size) @ pixels.reshape(count * bands, -1).T).T.reshape(count, bands, -1) - sky
    floor = np.nanmax(np.abs(flux), axis=(1, 2), keepdims=True) / _MAX_SIGNAL_TO_NOISE
    unit = np.maximum(np.nanmean(noise, axis=1, keepdims=True), floor)
    return np.arcsinh(flux / np.where(unit > 0, unit, 1)).reshape(count, bands, _RINGS, _ANGLES)


@cache
def _sampling(size: int) -> csr_array:
    """The pixels' weights in each cell, which is small near the centre."""
    y, x = np.indices((size, size)).reshape(2, -1) - (size - 1) / 2
    places, steps = x + 1j * y, np.arange(1, _RINGS + 1) / _RINGS
    radii = 0.225 * size * (steps + steps**2)
    directions = np.exp(2j * np.pi * np.arange(_ANGLES) / _ANGLES)[:, None]
    rings = []
    for radius, width in zip(radii, np.maximum(np.gradient(radii) / 2, 0.6), strict=True):
        weights = np.exp(-0.5 * (np.abs(places - radius * directions) / width) ** 2)
        weights[weights < 0.01] = 0
        rings.append(csr_array(weights / weights.sum(axis=1, keepdims=True), dtype=np.float32))
    return vstack(rings)


def _standardised(features: np.ndarray) -> np.ndarray:
    """A colour that a stamp lacks is taken to be the usual one."""
    known = np.ma.masked_invalid(features)
    sigmas = (known - known.mean(axis=0)) / np.maximum(known.std(axis=0), 1e-3)
    clipped = np.clip(sigmas.filled(0), -_MAX_SIGMAS, _MAX_SIGMAS)
    return (clipped / np.sqrt(features.shape[1])).astype(np.float32)
