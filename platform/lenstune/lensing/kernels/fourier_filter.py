"""Filtering a small periodic image in Fourier space, twice as quickly as SciPy's transforms do."""

import numpy as np

from lenstune.lensing.kernels.fourier import new_strip, plan_for, transform, transform_reordered
from lenstune.lensing.kernels.vector_math import aligned, compiled
from lenstune.lensing.kernels.wide_lanes import WIDTH

__all__ = ["FourierFilter"]


class FourierFilter:
    """Multiplies a real image's spectrum by a complex `transfer`, which is in NumPy's order.

    The side is a power of two, and at least 16.
    """

    def __init__(self, transfer: np.ndarray, weights: np.ndarray) -> None:
        self._plan = plan_for(len(transfer))
        # The spectrum comes transposed, and with its rows and columns in the plan's order.
        order = np.ix_(self._plan.frequencies, self._plan.frequencies)
        parts = np.array([transfer.real, transfer.imag, weights / transfer.size]) / transfer.size
        self._parts = np.ascontiguousarray([part[order].T for part in parts], np.float32)

    def __call__(self, image: np.ndarray) -> tuple[np.ndarray, float]:
        """The real and imaginary parts as (2, y, x), and the image's power summed by `weights`.

        With weights of 1, that sum is the image's mean square.
        """
        return _filtered(image, self._parts, self._plan.radices, self._plan.twiddles)


@compiled
def _filtered(
    image: np.ndarray, parts: np.ndarray, radices: np.ndarray, twiddles: np.ndarray
) -> tuple[np.ndarray, float]:
    side = len(image)
    # Rows that lie a power of two apart would compete for the same few lines of the cache.
    pitch = 2 * side + 16
    first, second, strip = aligned(side * pitch), aligned(side * pitch), new_strip(side)
    rows, power = np.arange(side) * pitch, np.zeros(side, np.float32)
    for y in range(side):
        real, imaginary = first[y * pitch :], first[y * pitch + side :]
        for x in range(side):
            real[x], imaginary[x] = image[y, x], 0
    for x in range(0, side, WIDTH):
        transform((first, rows, x, x + side), strip, (first, rows, x, x + side), radices, twiddles)
    _transpose(first, side, second)
    for x in range(0, side, WIDTH):
        columns = second, rows, x, x + side
        transform(columns, strip, columns, radices, twiddles)
    for y in range(side):
        real, imaginary = second[y * pitch :], second[y * pitch + side :]
        cos, sin, weights = parts[0, y], parts[1, y], parts[2, y]
        for x in range(side):
            power[x] += weights[x] * (real[x] * real[x] + imaginary[x] * imaginary[x])
        for x in range(side):
            a, b = real[x], imaginary[x]
            real[x], imaginary[x] = a * cos[x] - b * sin[x], a * sin[x] + b * cos[x]
    for x in range(0, side, WIDTH):
        columns = second, rows, x + side, x
        transform_reordered(columns, strip, columns, radices, twiddles)
    _transpose(second, side, first)
    filtered, places = np.empty(2 * side * side, np.float32), np.arange(side) * side
    for x in range(0, side, WIDTH):
        target = filtered, places, x + side * side, x
        transform_reordered((first, rows, x + side, x), strip, target, radices, twiddles)
    return filtered.reshape(2, side, side), float(power.sum())


@compiled
def _transpose(source: np.ndarray, side: int, target: np.ndarray) -> None:
    """Of arrays whose rows hold `side` real parts, and then as many imaginary ones."""
    pitch = len(source) // side
    for part in (0, side):
        for block in range(0, side, 16):
            for x in range(side):
                column, row = block * pitch + part + x, x * pitch + part + block
                for k in range(16):
                    target[np.uint64(row + k)] = source[np.uint64(column + k * pitch)]
