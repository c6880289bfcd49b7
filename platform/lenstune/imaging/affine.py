"""Bicubic affine warps of whole batches, and places as torch's `grid_sample` takes them."""

from functools import cache

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from lenstune.imaging.uploads import upload_like

__all__ = ["pixel_centres", "warp_batch"]

_SAMPLES_PER_PIXEL = 256
_REACH = 2


def pixel_centres(images: Tensor, dtype: torch.dtype = torch.float32) -> Tensor:
    """Along one axis, where the image's edges are at −1 and 1."""
    size = images.shape[-1]
    return (torch.arange(size, dtype=dtype, device=images.device) * 2 + 1) / size - 1


def warp_batch(flux: Tensor, maps: np.ndarray) -> tuple[Tensor, Tensor]:
    """The resampled stamps, and the share of white noise's variance that each pixel keeps.

    `maps` of (stamps, 2, 3) take an output pixel's (x, y, 1) to its (x, y) in the input, in pixels
    from the centre. Beyond the edge the input is 0.
    """
    size, axis = flux.shape[-1], pixel_centres(flux)
    # `affine_grid` is slower on a CPU, and under mixed precision is good to only half a pixel.
    by_x, by_y, shift = upload_like(maps * [1, 1, 2 / size], axis)[..., None, None].unbind(2)
    grid = by_x * axis + (by_y * axis[:, None] + shift)
    warped = functional.grid_sample(flux, grid.movedim(1, -1), "bicubic", align_corners=False)
    table = _kept_variance(size, flux.device)
    nearest = grid.mul(size / 2 * _SAMPLES_PER_PIXEL).add_(len(table) / 2).clamp_(0, len(table) - 1)
    kept = table.index_select(0, nearest.int().flatten()).view(grid.shape)
    return warped, kept[:, :1] * kept[:, 1:]


@cache
def _kept_variance(size: int, device: torch.device) -> Tensor:
    """The sum of the squared bicubic weights along one axis, with the image's centre midway."""
    position = torch.arange((size - 1 + 2 * _REACH) * _SAMPLES_PER_PIXEL + 1) / _SAMPLES_PER_PIXEL
    x = (position - _REACH + 0.5) * 2 / size - 1
    grid = torch.stack([x, torch.zeros_like(x)], dim=-1)[None, None]
    impulses = torch.eye(size)[None, :, None]
    weights = functional.grid_sample(impulses, grid, mode="bicubic", align_corners=False)
    return weights.square().sum(dim=1).flatten().to(device)
