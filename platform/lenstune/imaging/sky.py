"""The sky level and noise of stamps, measured from their own pixels."""

from functools import cache

import numpy as np
import torch
from torch import Tensor

from lenstune.imaging.uploads import upload

__all__ = ["levelled", "sky_and_noise"]


def sky_and_noise(pixels: Tensor) -> tuple[Tensor, Tensor]:
    """Median and σ of each stamp's outer frame, both as (stamps, bands, 1, 1).

    σ is the distance from the median down to the 16th percentile, which neighbours hardly move.
    The frame is the same in all eight orientations, and nothing here depends on the flux unit.
    """
    planes, frame = pixels.detach().flatten(-2), _frame(pixels.shape[-1])
    if planes.is_cpu:
        values = _sorted(torch.from_numpy(planes.numpy().take(frame, axis=-1)))
    else:
        values = _sorted(planes.index_select(-1, upload(frame, planes.device)))
    median, low = values[..., len(frame) // 2], values[..., round(0.1587 * len(frame))]
    return median[..., None, None], (median - low)[..., None, None]


def levelled(pixels: Tensor) -> Tensor:
    """Without the sky's slope, which the medians of opposite sides of the frame give."""
    size, flux = pixels.shape[-1], pixels.detach()
    margin = _margin(size)
    sides = [side for each in (flux, flux.mT) for side in (each[..., :margin], each[..., -margin:])]
    values = _sorted(torch.stack(sides).flatten(-2))
    left, right, bottom, top = values[..., values.shape[-1] // 2, None, None]
    axis = (torch.arange(size, device=flux.device) - (size - 1) / 2) / (size - margin)
    return pixels - ((right - left) * axis + (top - bottom) * axis[:, None])


def _sorted(values: Tensor) -> Tensor:
    # NumPy sorts many times faster than torch finds even one percentile.
    return torch.from_numpy(np.sort(values.numpy())) if values.is_cpu else values.sort().values


def _margin(size: int) -> int:
    return max(2, size // 12)


@cache
def _frame(size: int) -> np.ndarray:
    margin = _margin(size)
    outer = np.ones((size, size), bool)
    outer[margin:-margin, margin:-margin] = False
    return np.flatnonzero(outer)
