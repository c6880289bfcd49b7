"""Convolution with kernels whose upper half mirrors their lower half.

Columns are Fourier transformed, many at a time. Each frequency's row is then convolved directly
with a few real taps, so no image is ever transposed. Because the taps are real, the left and right
halves of an image go through together, as the real and imaginary parts of one.
"""

from functools import lru_cache

import numpy as np

from lenstune.lensing.kernels.fourier import new_strip, plan_for, transform, transform_reordered
from lenstune.lensing.kernels.vector_math import aligned, compiled, f32, inlined
from lenstune.lensing.kernels.wide_lanes import MAX_WIDTH, WIDTH, load, repeated, store

__all__ = ["SymmetricBlur"]

_STEP = 5 * WIDTH


class SymmetricBlur:
    """`Blur` for mirrored kernels of odd size, and images of at least SMALLEST pixels a side."""

    SMALLEST = MAX_WIDTH

    def __init__(self, kernels: np.ndarray, size: int, negligible: float) -> None:
        margin = kernels.shape[-1] // 2
        self._size, self._plan = size, plan_for(size + 2 * margin)
        self._taps = _cosines(size + 2 * margin, margin) @ kernels[..., ::-1].copy()
        self._passed = np.arange(length := len(self._plan.frequencies))
        if negligible:
            strongest = length * np.abs(np.fft.fft(self._taps, length)).max(axis=(0, 2))
            self._passed = np.flatnonzero(strongest > negligible)

    def __call__(self, images: np.ndarray) -> np.ndarray:
        plan = self._plan
        return _convolve(images, self._taps, self._size, self._passed, plan.radices, plan.twiddles)


@lru_cache(maxsize=64)
def _cosines(rows: int, margin: int) -> np.ndarray:
    """The matrix that transforms a mirrored kernel's columns, scaled for the inverse transform."""
    frequencies = plan_for(rows).frequencies
    turns = np.outer(frequencies / len(frequencies), np.arange(-margin, margin + 1))
    return (np.cos(2 * np.pi * turns) / len(frequencies)).astype(np.float32)


@compiled
def _convolve(
    images: np.ndarray,
    taps: np.ndarray,
    size: int,
    passed: np.ndarray,
    radices: np.ndarray,
    twiddles: np.ndarray,
) -> np.ndarray:
    length, margin, side = taps.shape[1], taps.shape[2] // 2, images.shape[1]
    half = max((size + 1) // 2, WIDTH)
    right, width = size - half, half + 2 * margin
    # Rows are convolved in whole steps, which can run past the last column that is wanted.
    pitch = -(-half // _STEP) * _STEP + -(-2 * margin // WIDTH) * WIDTH
    strip = new_strip(length)

    # Rows that fill out the transform repeat the last, and all that are not wanted share a spare.
    spare = len(passed) * 2 * pitch
    spectrum, filtered = aligned(spare + 2 * pitch), aligned(spare + 2 * pitch)
    filtered[spare:] = 0
    # What lies past the image is never kept, but could be slow to do sums with.
    for start in range(width, spare, pitch):
        for x in range(start, start + pitch - width):
            spectrum[np.uint64(x)] = 0
    count = max(len(images), len(taps))
    blurred = np.empty(count * size * size + size, np.float32)
    places = np.empty((3, length), np.int64)
    in_image, in_spectrum, in_blurred = places[0], places[1], places[2]
    for row in range(length):
        in_image[row], in_spectrum[row] = min(row, side - 1) * side, spare
        in_blurred[row] = (row - margin if 0 <= row - margin < size else size) * size
    for k, row in enumerate(passed):
        in_spectrum[row] = k * 2 * pitch

    for k in range(count):
        # One image that meets several kernels is transformed once.
        for start in range(0, width if k < len(images) else 0, WIDTH):
            x = min(start, width - WIDTH)
            columns = images[k], in_image, x, x + right
            transform(columns, strip, (spectrum, in_spectrum, x, x + pitch), radices, twiddles)
        own_taps = taps[min(k, len(taps) - 1)]
        for row in passed:
            for x in range(in_spectrum[row], in_spectrum[row] + half, _STEP):
                _convolve_step(spectrum, x, own_taps, row, filtered)
                _convolve_step(spectrum, x + pitch, own_taps, row, filtered)
        # The inverse transform.
        for start in range(0, half, WIDTH):
            x = min(start, half - WIDTH)
            target = blurred[k * size * size :], in_blurred, x + right, x
            source = filtered, in_spectrum, x + pitch, x
            transform_reordered(source, strip, target, radices, twiddles)
    return blurred[:-size].reshape(count, size, size)


@inlined
def _convolve_step(
    spectrum: np.ndarray, start: int, taps: np.ndarray, row: int, filtered: np.ndarray
) -> None:
    """_STEP columns of one frequency. They move left by the margin.

    Taps that lie WIDTH apart meet the same values one register along, which saves most loads.
    """
    sum_a = sum_b = sum_c = sum_d = sum_e = repeated(f32(0))
    for first in range(min(WIDTH, taps.shape[1])):
        place = start + first
        a, b = load(spectrum, place), load(spectrum, place + WIDTH)
        c, d = load(spectrum, place + 2 * WIDTH), load(spectrum, place + 3 * WIDTH)
        k = first
        while k < taps.shape[1]:
            tap, e = repeated(taps[row, np.uint64(k)]), load(spectrum, start + k + 4 * WIDTH)
            sum_a, sum_b, sum_c = sum_a + tap * a, sum_b + tap * b, sum_c + tap * c
            sum_d, sum_e = sum_d + tap * d, sum_e + tap * e
            a, b, c, d, k = b, c, d, e, k + WIDTH
    for part, total in enumerate((sum_a, sum_b, sum_c, sum_d, sum_e)):
        store(filtered, start + part * WIDTH, total)
