"""Convolution that is wanted only at every second, third or fourth point of each axis.

Summing directly at those points is quicker than transforming the whole image. The kernels' upper
half mirrors their lower half, so rows that meet the same taps are added first.
"""

import numpy as np

from lenstune.lensing.kernels.vector_math import aligned, compiled, f32, inlined
from lenstune.lensing.kernels.wide_lanes import WIDTH, load, repeated, store

__all__ = ["StridedBlur"]

# Two rows of this many columns are enough sums to keep the processor busy.
_STEP = 32


class StridedBlur:
    """`Blur` from a finer grid, for mirrored kernels of odd size."""

    def __init__(self, kernels: np.ndarray, size: int, stride: int) -> None:
        self._kernels, self._size, self._stride = kernels, size, stride

    def __call__(self, images: np.ndarray) -> np.ndarray:
        return _convolve(images, self._kernels, self._size, self._stride)


@compiled
def _convolve(images: np.ndarray, kernels: np.ndarray, size: int, stride: int) -> np.ndarray:
    side, margin = images.shape[1], kernels.shape[1] // 2
    steps = -(-size // _STEP) * _STEP
    pitch = -(-(steps + 2 * margin // stride) // WIDTH) * WIDTH
    line = stride * pitch
    # Each row with its columns sorted by their remainder, so that a tap meets adjacent values.
    rows = aligned((side + stride) * line).reshape(side + stride, line)
    rows[:] = 0
    folded, sums = aligned(2 * (margin + 1) * line), aligned(2 * steps).reshape(2, steps)
    blurred = np.empty((max(len(images), len(kernels)), size, size), np.float32)
    for k in range(len(blurred)):
        if k < len(images):
            _sort_columns(images[k], stride, pitch, rows)
        taps, places, height = _taps(kernels[min(k, len(kernels) - 1)], stride, pitch)
        for y in range(0, size, 2):
            for half in range(2):
                middle = ((y + half) * stride + margin) * line
                for dy in range(height):
                    target = (half * (margin + 1) + dy) * line
                    for x in range(0, line, WIDTH):
                        both = load(rows, middle + dy * line + x) + load(
                            rows, middle - dy * line + x
                        )
                        store(folded, target + x, both)
            for x in range(0, steps, _STEP):
                _sum_step(folded, x, (margin + 1) * line, taps, places, sums)
            for half in range(min(2, size - y)):
                target_row, source_row = blurred[k, y + half], sums[half]
                for x in range(size):
                    target_row[x] = source_row[x]
    return blurred


@compiled
def _sort_columns(image: np.ndarray, stride: int, pitch: int, rows: np.ndarray) -> None:
    for y in range(len(image)):
        for phase in range(stride):
            source, target = image[y, phase:], rows[y, phase * pitch :]
            # The compiler vectorises this only where it knows the stride.
            if stride == 2:
                _take_every(2, source, target)
            elif stride == 3:
                _take_every(3, source, target)
            else:
                _take_every(stride, source, target)


@inlined
def _take_every(stride: int, source: np.ndarray, target: np.ndarray) -> None:
    for x in range((len(source) + stride - 1) // stride):
        target[x] = source[np.uint64(x * stride)]


@compiled
def _taps(kernel: np.ndarray, stride: int, pitch: int) -> tuple[np.ndarray, np.ndarray, int]:
    """Those that are not zero, where each begins in the folded rows, and how many rows have any."""
    margin, count, height = len(kernel) // 2, 0, 0
    taps, places = np.empty(kernel.size, np.float32), np.empty(kernel.size, np.int64)
    for x in range(len(kernel)):
        start = x % stride * pitch + x // stride
        for dy in range(margin + 1):
            tap = kernel[margin + dy, 2 * margin - x]
            if tap != 0:
                # The middle row is folded onto itself.
                taps[count] = tap if dy else tap / 2
                places[count] = dy * stride * pitch + start
                count, height = count + 1, max(height, dy + 1)
    return taps[:count], places[:count], height


@inlined
def _sum_step(
    folded: np.ndarray, x: int, second: int, taps: np.ndarray, places: np.ndarray, sums: np.ndarray
) -> None:
    """_STEP columns of two rows. Narrow lanes need twice as many registers for them."""
    a = b = c = d = e = f = g = h = repeated(f32(0))
    for k in range(len(taps)):
        tap, low = repeated(taps[k]), places[k] + x
        high = low + second
        a, e = a + tap * load(folded, low), e + tap * load(folded, high)
        b, f = b + tap * load(folded, low + WIDTH), f + tap * load(folded, high + WIDTH)
        if _STEP > 2 * WIDTH:
            c, g = c + tap * load(folded, low + 2 * WIDTH), g + tap * load(folded, high + 2 * WIDTH)
            d, h = d + tap * load(folded, low + 3 * WIDTH), h + tap * load(folded, high + 3 * WIDTH)
    for part, totals in enumerate(((a, e), (b, f), (c, g), (d, h))):
        if part * WIDTH < _STEP:
            store(sums, x + part * WIDTH, totals[0])
            store(sums, sums.shape[1] + x + part * WIDTH, totals[1])
