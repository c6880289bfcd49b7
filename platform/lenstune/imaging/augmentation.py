"""Random changes to whole batches, made on the training device before preprocessing."""

import math
from functools import cache

import numpy as np
import torch
from pydantic import Field
from torch import Tensor
from torch.nn import functional

from lenstune.imaging.sky import sky_and_noise
from lenstune.settings import Settings

__all__ = ["Augmentation", "orient"]

_SAMPLES_PER_PIXEL = 32
_REACH = 2


class Augmentation(Settings):
    """Each value is the largest change, and each stamp draws its own.

    `flips` picks one of the eight orientations. `rotation` is in degrees either way, and `shift`
    in pixels on each axis. The magnification is log-uniform from 1 / `zoom` to `zoom`. `noise`
    adds up to that many times the stamp's own sky noise.
    """

    flips: bool = True
    rotation: float = Field(default=0.0, ge=0, le=180)
    zoom: float = Field(default=1.0, ge=1, le=3)
    shift: float = Field(default=0.0, ge=0)
    noise: float = Field(default=0.0, ge=0)

    def __call__(self, pixels: Tensor, rng: np.random.Generator) -> Tensor:
        count = len(pixels)
        if self.flips:
            turns = rng.integers(8, size=count)
            pixels = torch.stack([orient(*pair) for pair in zip(pixels, turns, strict=True)])
        warps = self.rotation > 0 or self.zoom > 1 or self.shift > 0
        if not warps and self.noise == 0:
            return pixels

        sky, noise = sky_and_noise(pixels)
        flux = pixels - sky
        variance = flux.new_tensor(rng.uniform(0, self.noise, (count, 1, 1, 1)) ** 2)
        if warps:
            flux, kept = _warp(flux, flux.new_tensor(self._draw_maps(count, flux.shape[-1], rng)))
            # Interpolation smooths the noise, and beyond the edge there is none. Put back what was
            # lost, so that a network trains on the noise that it will score.
            variance = variance + (1 - kept).clamp(min=0)
        generator = torch.Generator(flux.device).manual_seed(int(rng.integers(2**62)))
        white = torch.randn(flux.shape, generator=generator, device=flux.device)
        return flux + white * variance.sqrt() * noise

    def _draw_maps(self, count: int, size: int, rng: np.random.Generator) -> np.ndarray:
        angle = np.radians(rng.uniform(-self.rotation, self.rotation, count))
        scale = np.exp(rng.uniform(-1, 1, count) * math.log(self.zoom))
        x, y = rng.uniform(-self.shift, self.shift, (2, count)) * 2 / size
        cos, sin = np.cos(angle) * scale, np.sin(angle) * scale
        return np.stack([cos, -sin, x, sin, cos, y], axis=1).reshape(count, 2, 3)


def orient(pixels: Tensor, orientation: int) -> Tensor:
    """One of the eight turns and mirror images of a square; 0 is the identity."""
    return torch.rot90(pixels.flip(-1) if orientation >= 4 else pixels, orientation % 4, (-2, -1))


def _warp(flux: Tensor, maps: Tensor) -> tuple[Tensor, Tensor]:
    """The resampled stamps, and the share of white noise's variance that each pixel keeps."""
    size = flux.shape[-1]
    grid = functional.affine_grid(maps, list(flux.shape), align_corners=False)
    table = _kept_variance(size).to(flux.device)
    position = (grid + 1) * (size / 2) - 0.5
    entry = ((position + _REACH) * _SAMPLES_PER_PIXEL).round().long().clamp(0, len(table) - 1)
    kept = table[entry]
    warped = functional.grid_sample(flux, grid, mode="bicubic", align_corners=False)
    return warped, (kept[..., 0] * kept[..., 1])[:, None]


@cache
def _kept_variance(size: int) -> Tensor:
    """The sum of the squared bicubic weights, against position along one axis."""
    position = torch.arange((size - 1 + 2 * _REACH) * _SAMPLES_PER_PIXEL + 1) / _SAMPLES_PER_PIXEL
    x = (position - _REACH + 0.5) * 2 / size - 1
    grid = torch.stack([x, torch.zeros_like(x)], dim=-1)[None, None]
    impulses = torch.eye(size)[None, :, None]
    weights = functional.grid_sample(impulses, grid, mode="bicubic", align_corners=False)
    return weights.square().sum(dim=1).flatten()
