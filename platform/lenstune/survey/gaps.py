"""Missing pixels: finding them, when a stamp can do without them, and what stands in for them."""

from functools import lru_cache

import numpy as np
from numba import njit
from scipy import ndimage

from lenstune.survey.background import level_and_scatter
from lenstune.survey.statuses import OK

__all__ = ["FLAT", "constant_fill", "fill_gaps", "is_plain_sky", "judge_gaps", "mend_stamp"]

FLAT = "every pixel is the same"
MAX_FILLED = 0.25
# As shares of the stamp's width: 0.6″ and 3″ of a 20″ stamp, which holds the galaxy and its arcs.
CORE_RADIUS = 0.03
ARC_RADIUS = 0.15
# A pixel with less than this share of good neighbours lies in a wide gap.
WIDE_GAP_COVER = 0.25
# In pixels: how far off a neighbour still counts.
_BLUR = 4

# Noise never gives so many equal pixels together: a square, or a piece of a row or a column.
_SHAPES = ((3, 3), (1, 9), (9, 1))
_FEWEST_PAIRS = 8
# The share of pixels above or below both neighbours. White noise has 2/3, and a model almost none.
MIN_ROUGHNESS = 0.15
# Where a value, or a pair of equal neighbours, is this common, it is the rounding of the noise.
CHANCE = 0.1
# In units of the noise: how far the sky's own pixels stray, and a sky that never falls to zero.
SKY_REACH, BRIGHT_SKY = 5, 20
# A saturated core is at most this many times brighter than the pixels around it.
MAX_CORE_STEP = 20


def judge_gaps(offsets: np.ndarray, pixel_width: float) -> tuple[str, float]:
    """A status, and the share of the stamp that is missing.

    `offsets` is (x or y, missing pixel), from the stamp's centre. It and `pixel_width` are in
    units of the stamp's width.
    """
    x, y = np.abs(offsets)
    radii = np.sqrt(x**2 + y**2)[np.maximum(x, y) < 0.5 - 1e-6]
    share = min(1.0, len(radii) * pixel_width**2)
    share_of_arcs = np.count_nonzero(radii < ARC_RADIUS) * pixel_width**2 / (np.pi * ARC_RADIUS**2)
    if (radii < max(CORE_RADIUS, pixel_width)).any() or share_of_arcs > MAX_FILLED:
        return "centre is blank or masked", share
    return ("too many blank or masked pixels" if share > MAX_FILLED else OK), share


def fill_gaps(image: np.ndarray, jacobian: np.ndarray | None = None) -> np.ndarray:
    """Each NaN becomes the mean of its neighbours, which fades to noisy sky in a wide gap.

    A smooth fill would lower the stamp's measured noise, which is a finder's unit of flux.
    `jacobian` holds, as columns, the directions of west and north in the image.
    """
    good = np.isfinite(image)
    sky, scatter = level_and_scatter(image)
    filled = np.array(image, np.float32)
    if good.all():
        return filled
    rows, columns = (np.flatnonzero(~good.all(axis=axis)) for axis in (1, 0))
    box = tuple(slice(max(each[0] - _BLUR, 0), each[-1] + _BLUR + 1) for each in (rows, columns))
    known = good[box]
    maps = np.array([np.where(known, filled[box] - sky, 0), known], np.float32)
    light, cover = ndimage.gaussian_filter(maps, 1.0, mode="constant", radius=_BLUR, axes=(1, 2))
    noise = scatter * _noise(image.shape, jacobian)[box] * (cover < WIDE_GAP_COVER)
    np.copyto(filled[box], sky + light / (cover + 0.01) + noise, where=~known)
    return filled


def _noise(shape: tuple[int, ...], jacobian: np.ndarray | None) -> np.ndarray:
    """Fixed on the sky, so that a tile gives the same stamp when it is mirrored or turned."""
    (a, b), (c, d) = np.eye(2) if jacobian is None else jacobian
    if abs(a) >= abs(b):
        return _normal(shape)[:: 1 if d > 0 else -1, :: 1 if a > 0 else -1]
    return _normal(shape[::-1]).T[:: 1 if c > 0 else -1, :: 1 if b > 0 else -1]


@lru_cache(maxsize=4)
def _normal(shape: tuple[int, ...]) -> np.ndarray:
    return np.random.default_rng(0).standard_normal(shape)


def mend_stamp(stamp: np.ndarray) -> tuple[str, float]:
    """Fill the gaps of a (bands, y, x) stamp in place. Returns its status and its filled share."""
    size, filled = stamp.shape[-1], 0.0
    for plane in stamp:
        if (gaps := ~np.isfinite(plane)).any():
            status, share = judge_gaps((np.array(gaps.nonzero()) - (size - 1) / 2) / size, 1 / size)
            filled = max(filled, share)
            if status != OK:
                return status, filled
            plane[:] = fill_gaps(plane)
    return (FLAT if (stamp == stamp[:, :1, :1]).all() else OK), filled


def is_plain_sky(pixels: np.ndarray) -> bool:
    """Whether one look shows that it has no infinity and no `constant_fill`, as most patches do."""
    equal_pairs, negatives, infinities = _census(pixels)
    return equal_pairs < _FEWEST_PAIRS and negatives > pixels.size / 4 and not infinities


def constant_fill(pixels: np.ndarray) -> np.ndarray:
    """Where a constant stands in for data, as in a chip gap. Models and saturation are data."""
    equal_pairs, negatives, _ = _census(np.ascontiguousarray(pixels, np.result_type(pixels, "f4")))
    if equal_pairs < _FEWEST_PAIRS and negatives > pixels.size / 4:
        return np.zeros(pixels.shape, bool)
    if (zero := pixels == 0).all():
        return zero
    fill, rest = np.zeros_like(zero), pixels
    if equal_pairs >= _FEWEST_PAIRS and (flat := _flat(pixels)).any():
        rest = np.where(flat, np.nan, pixels)
        if _roughness(rest) > MIN_ROUGHNESS:
            fill |= _foreign(pixels, flat, rest)
        # Resampling can smooth the noise, but only noise is negative.
        if negatives:
            fill |= ndimage.binary_opening(zero, np.ones((3, 3)))
    return fill if negatives > pixels.size / 4 else fill | _skyless(pixels, rest)


@njit(cache=True, nogil=True)
def _census(pixels: np.ndarray) -> tuple[int, int, int]:
    """The pairs of equal neighbours, the negative pixels and the infinite ones."""
    pairs = negatives = infinities = np.int32(0)
    height, width = pixels.shape
    flat = pixels.ravel()
    # Sums of 32 bits fill a vector as the pixels do.
    for n in range(len(flat)):
        negatives = np.int32(negatives + (flat[n] < 0))
        infinities = np.int32(infinities + (abs(flat[n]) == np.inf))
    for step in (1, width):
        first, second = flat[:-step], flat[step:]
        for n in range(len(first)):
            pairs = np.int32(pairs + (first[n] == second[n]))
    for y in range(1, height):
        pairs = np.int32(pairs - (pixels[y - 1, -1] == pixels[y, 0]))
    return int(pairs), int(negatives), int(infinities)


def _flat(pixels: np.ndarray) -> np.ndarray:
    flat = np.zeros(pixels.shape, bool)
    for height, width in _SHAPES:
        rows, columns = len(pixels) - height + 1, pixels.shape[1] - width + 1
        if min(rows, columns) > 0:
            places = [np.s_[y : y + rows, x : x + columns] for y, x in np.ndindex(height, width)]
            equal = np.logical_and.reduce([pixels[at] == pixels[places[0]] for at in places[1:]])
            for at in places:
                flat[at] |= equal
    return flat


def _roughness(pixels: np.ndarray) -> float:
    slopes = (np.sign(np.diff(each, axis=0)) for each in (pixels, pixels.T))
    turns = np.concatenate([(slope[1:] * slope[:-1]).ravel() for slope in slopes])
    turns = turns[np.isfinite(turns)]
    return float(np.mean(turns < 0)) if len(turns) else 0.0


def _foreign(pixels: np.ndarray, flat: np.ndarray, rest: np.ndarray) -> np.ndarray:
    """The `flat` regions, with their ragged edges, that neither chance nor saturation explains."""
    values = np.sort(rest[np.isfinite(rest)])
    sky, noise = level_and_scatter(values)
    coarse = np.count_nonzero(rest[1:] == rest[:-1]) > CHANCE * len(values)
    regions, _ = ndimage.label(flat)
    found = np.zeros_like(flat)
    for number, sides in enumerate(ndimage.find_objects(regions), 1):
        box = tuple(slice(max(side.start - 3, 0), side.stop + 3) for side in sides)
        near, region = pixels[box], regions[box] == number
        value = near[region][0]
        region = ndimage.binary_propagation(region, np.ones((3, 3)), near == value)
        rim = level_and_scatter(near[ndimage.binary_dilation(region) & ~region])[0] - sky
        count = np.searchsorted(values, value, "right") - np.searchsorted(values, value)
        rounded = count > CHANCE * len(values) or (coarse and abs(value - sky) <= SKY_REACH * noise)
        saturated = SKY_REACH * noise < rim <= value - sky < MAX_CORE_STEP * rim
        if not (rounded or saturated):
            found[box] |= region
    return found


def _skyless(pixels: np.ndarray, rest: np.ndarray) -> np.ndarray:
    """Zeros under a bright sky, even if they lie alone or compression has dithered them."""
    sky, noise = level_and_scatter(rest)
    return np.abs(pixels) < (noise if sky > BRIGHT_SKY * noise else 0)
