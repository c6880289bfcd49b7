"""Lanczos resampling. One kernel serves training and scoring, so both see the same noise."""

from functools import lru_cache
from math import ceil, isclose

import numba
import numpy as np

from lenstune.errors import UserError
from lenstune.lensing.kernels.lanes import WIDTH, load, repeated, store
from lenstune.stamps.grid import Grid

__all__ = ["conform", "reach", "warp"]

LOBES = 3
PHASES = 4096


def conform(pixels: np.ndarray, source: Grid, wanted: Grid, owner: str) -> np.ndarray:
    """Stamps of (stamps, bands, y, x) brought to the `wanted` bands, pixel scale and size.

    Values are treated as surface brightness, so a flat image keeps its value. To keep a zero point
    for flux per pixel, multiply by the ratio of the pixel areas. The result may be a view.
    """
    bands = source.band_indices(wanted.bands, owner)
    step = _step(source, wanted, owner)
    pixels = np.asarray(pixels, dtype=np.float32)
    if wanted.bands != source.bands:
        pixels = pixels[:, bands]
    border, odd = divmod(source.size - wanted.size, 2)
    if isclose(step, 1, rel_tol=1e-6) and border >= 0 and not odd:
        return pixels[..., border : border + wanted.size, border : border + wanted.size]
    centre = np.full(2, (source.size - 1) / 2)
    result = np.empty((len(pixels), *wanted.shape), np.float32)
    for index in np.ndindex(result.shape[:2]):
        result[index] = warp(pixels[index], centre, step * np.eye(2), wanted.size)
    return result


def warp(image: np.ndarray, centre: np.ndarray, jacobian: np.ndarray, size: int) -> np.ndarray:
    """A square stamp whose middle lies at the pixel position `centre`, as (x, y), of `image`.

    The columns of `jacobian` are the moves in the image's (x, y) for one step along the stamp's x
    and y. Values are surface brightness. Past its edge, the image repeats its last pixel.
    """
    stamp = np.empty((size, size), np.float32)
    _interpolate(
        np.require(image, np.float32, ["C", "W"]),
        np.array(centre, np.float64),
        np.array(jacobian, np.float64, order="C"),
        *_weights(_widening(jacobian)),
        stamp,
    )
    return stamp


def reach(jacobian: np.ndarray) -> int:
    """How many image pixels `warp` reads on either side of a point."""
    return ceil(LOBES * _widening(jacobian))


def _step(source: Grid, wanted: Grid, owner: str) -> float:
    """The width of a wanted pixel, in source pixels."""
    if source.pixel_scale is None or wanted.pixel_scale is None:
        if source.size != wanted.size:
            raise UserError(
                f"{owner} has stamps of {source.size} px where {wanted.size} px are needed, and "
                "one of the two has no pixel scale. Import the stamps with --pixel-scale."
            )
        return 1.0
    field, needed = source.size * source.pixel_scale, wanted.size * wanted.pixel_scale
    # Sizes are whole pixels, so two grids for one field can differ by a fraction of a pixel.
    if needed - field > 0.5 * max(source.pixel_scale, wanted.pixel_scale):
        raise UserError(
            f"{owner} has stamps {field:.1f}″ wide ({source.size} px), and {needed:.1f}″ are "
            f"needed. Use stamps of at least {ceil(needed / source.pixel_scale)} px."
        )
    return wanted.pixel_scale / source.pixel_scale


def _widening(jacobian: np.ndarray) -> float:
    """A stamp with larger pixels than its image needs a kernel that much wider, or it aliases."""
    (a, b), (c, d) = jacobian.tolist()
    return max(1.0, round(abs(a * d - b * c) ** 0.5, 3))


@lru_cache(maxsize=32)
def _weights(widening: float) -> tuple[np.ndarray, np.ndarray]:
    """The taps for each position between two pixels, as (phase, tap), and again in whole vectors.

    Each row sums to one. The last vector ends on the last tap, and has zeros for those it repeats.
    A vector of zeros follows if their number is odd.
    """
    half = ceil(LOBES * widening)
    distance = (np.arange(1 - half, half + 1) - np.linspace(0, 1, PHASES + 1)[:, None]) / widening
    taps = np.sinc(distance) * np.sinc(distance / LOBES) * (np.abs(distance) < LOBES)
    taps = (taps / taps.sum(axis=1, keepdims=True)).astype(np.float32)
    whole, repeats = 2 * half // WIDTH * WIDTH, -2 * half % WIDTH
    vectors = np.insert(taps, [whole] * repeats, 0, axis=1)
    return taps, np.ascontiguousarray(
        np.pad(vectors, [(0, 0), (0, vectors.shape[1] % (2 * WIDTH))])
    )


@numba.njit(cache=True, nogil=True, fastmath={"contract", "reassoc"})
def _interpolate(
    image: np.ndarray,
    centre: np.ndarray,
    jacobian: np.ndarray,
    weights: np.ndarray,
    vectors: np.ndarray,
    stamp: np.ndarray,
) -> None:
    height, width = image.shape
    taps = weights.shape[1]
    middle = (len(stamp) - 1) / 2
    size, half = len(stamp), taps // 2
    # Of each pixel of a row, for x and y: where its taps begin, and their phase.
    starts, phases = np.empty((2, size), np.int32), np.empty((2, size), np.int32)
    lanes = np.empty((size, WIDTH), np.float32)
    for row in range(size):
        for axis in range(2):
            origin, along, up = centre[axis], jacobian[axis, 0], jacobian[axis, 1]
            for column in range(size):
                place = origin + along * (column - middle) + up * (row - middle)
                whole = np.floor(place)
                starts[axis, column] = np.int32(whole) + 1 - half
                phases[axis, column] = np.int32((place - whole) * PHASES + 0.5)
        for column in range(size):
            left, bottom = starts[0, column], starts[1, column]
            phase_x, phase_y = phases[0, column], phases[1, column]
            inside = 0 <= left <= width - taps and 0 <= bottom <= height - taps
            total, sums = np.float32(0), repeated(np.float32(0))
            if inside and taps == 2 * LOBES:
                # Constant bounds and unsigned indices let the compiler unroll the usual case.
                for j in range(2 * LOBES):
                    line = np.float32(0)
                    for i in range(2 * LOBES):
                        value = image[np.uint64(bottom + j), np.uint64(left + i)]
                        line += weights[np.uint64(phase_x), i] * value
                    total += weights[np.uint64(phase_y), j] * line
            elif inside and taps >= WIDTH:
                # Two vectors at a time share the weights along y.
                for i in range(0, taps, 2 * WIDTH):
                    first = bottom * width + left + min(i, taps - WIDTH)
                    second = bottom * width + left + min(i + WIDTH, taps - WIDTH)
                    a = b = c = d = repeated(np.float32(0))
                    for j in range(0, taps, 2):
                        lower = repeated(weights[np.uint64(phase_y), np.uint64(j)])
                        upper = repeated(weights[np.uint64(phase_y), np.uint64(j + 1)])
                        a = a + lower * load(image, first + j * width)
                        b = b + upper * load(image, first + (j + 1) * width)
                        c = c + lower * load(image, second + j * width)
                        d = d + upper * load(image, second + (j + 1) * width)
                    at = phase_x * vectors.shape[1] + i
                    sums = sums + (a + b) * load(vectors, at) + (c + d) * load(vectors, at + WIDTH)
            else:
                for j in range(taps):
                    line = np.float32(0)
                    at_y = np.uint64(min(max(bottom + j, 0), height - 1))
                    for i in range(taps):
                        value = image[at_y, np.uint64(min(max(left + i, 0), width - 1))]
                        line += weights[np.uint64(phase_x), np.uint64(i)] * value
                    total += weights[np.uint64(phase_y), j] * line
            stamp[row, column] = total
            store(lanes, column * WIDTH, sums)
        if taps >= WIDTH:
            for column in range(size):
                total = stamp[row, column]
                for i in range(WIDTH):
                    total += lanes[column, i]
                stamp[row, column] = total
