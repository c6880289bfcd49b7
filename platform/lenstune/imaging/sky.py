"""The sky level and noise of stamps, measured from their own pixels."""

from functools import cache

import numpy as np

from lenstune.imaging.arrays import Array, detached, library

__all__ = ["levelled", "sky_and_noise"]


def sky_and_noise(pixels: Array) -> tuple[Array, Array]:
    """Median and σ of each stamp's outer frame, both as (stamps, bands, 1, 1).

    σ is the distance from the median down to the 16th percentile, which neighbours hardly move.
    The frame is the same in all eight orientations, and nothing here depends on the flux unit.
    """
    frame = _frame(pixels.shape[-1])
    values = _sorted(detached(pixels), frame)
    median, low = values[..., len(frame) // 2], values[..., round(0.1587 * len(frame))]
    return median[..., None, None], (median - low)[..., None, None]


def levelled(pixels: Array) -> Array:
    """Without the sky's slope, which the medians of opposite sides of the frame give."""
    size = pixels.shape[-1]
    values = _sorted(detached(pixels), _sides(size))
    middle = values.shape[-1] // 2
    left, right, bottom, top = (values[..., side, middle, None, None] for side in range(4))
    steps = library(pixels).arange(size, dtype=pixels.dtype, device=pixels.device)
    axis = (steps - (size - 1) / 2) / (size - _margin(size))
    return pixels - ((right - left) * axis + (top - bottom) * axis[:, None])


def _sorted(pixels: Array, places: np.ndarray) -> Array:
    """Each plane's pixels at these flat `places`, in order along their last axis."""
    planes = pixels.reshape(*pixels.shape[:-2], pixels.shape[-1] ** 2)
    if isinstance(planes, np.ndarray):
        values = planes.take(places, axis=-1)
        values.sort()
        return values
    if planes.is_cpu:
        # NumPy sorts many times faster than torch finds even one percentile.
        return library(pixels).from_numpy(_sorted(pixels.numpy(), places))
    from lenstune.imaging.uploads import upload

    chosen = planes.index_select(-1, upload(places.ravel(), planes.device))
    return chosen.unflatten(-1, places.shape).sort().values


def _margin(size: int) -> int:
    return max(2, size // 12)


@cache
def _sides(size: int) -> np.ndarray:
    places, margin = np.arange(size**2).reshape(size, size), _margin(size)
    sides = places[:, :margin], places[:, -margin:], places[:margin], places[-margin:]
    return np.stack([side.ravel() for side in sides])


@cache
def _frame(size: int) -> np.ndarray:
    return np.unique(_sides(size))
