"""From pixels in any flux unit to what a network sees."""

import math
from typing import Literal

import torch
from pydantic import Field, PositiveFloat
from torch import Tensor
from torch.nn import functional

from lenstune.errors import UserError
from lenstune.imaging.composite import HUMVI_Q, HUMVI_SCALES, has_colour
from lenstune.imaging.sky import levelled, sky_and_noise
from lenstune.imaging.uploads import upload_like
from lenstune.settings import Settings

__all__ = ["Preprocessing", "asinh", "smoothed"]

# Keeps a noiseless stamp, or a saturated star, from having a unit of nearly zero.
MAX_SIGNAL_TO_NOISE = 3000.0


class Preprocessing(Settings):
    """Subtract the sky, divide by a unit taken from the stamp itself, and stretch.

    All bands share the unit, so colours survive. `unit` is the sky noise, the brightest 3 × 3
    pixels, or the brightest of the central 8 × 8. The asinh turns from linear to logarithmic at
    `softening` units, and so does the summed intensity of the `humvi` composite.

    The stretch `none` is for pictures, which are stretched already. It takes off the background
    and scales each stamp to a root mean square of 1, so `unit` and `softening` play no part.

    With `level`, the sky is a plane, and not a constant.
    A stamp wider than `max_size` is first binned, by the least whole factor that makes it fit.
    `field` is the share of its width that is kept, about its centre, once the sky is measured.
    Without `colour`, every band becomes their mean, weighted by their noise.
    """

    stretch: Literal["asinh", "sqrt", "humvi", "none"] = "asinh"
    unit: Literal["noise", "peak", "centre"] = "noise"
    softening: PositiveFloat = 2.0
    max_size: int | None = Field(default=None, ge=16)
    field: float = Field(default=1.0, ge=0.25, le=1)
    colour: bool = True
    level: bool = False

    def check_bands(self, bands: tuple[str, ...]) -> None:
        if self.stretch == "humvi" and not has_colour(bands):
            raise UserError(
                f"The humvi stretch takes three bands from blue to red, as in g,r,i, and not "
                f"{','.join(bands)}. Change the bands, or set preprocessing.stretch=asinh."
            )

    def binned(self, pixels: Tensor) -> Tensor:
        size = pixels.shape[-1]
        factor = math.ceil(size / (self.max_size or size))
        if factor == 1:
            return pixels
        if size % factor == 0:
            return functional.avg_pool2d(pixels, factor)
        return functional.interpolate(pixels, round(size / factor), mode="bilinear", antialias=True)

    def cropped(self, pixels: Tensor) -> Tensor:
        size = pixels.shape[-1]
        edge = min(round(size * (1 - self.field) / 2), max((size - 16) // 2, 0))
        return pixels[..., edge : size - edge, edge : size - edge]

    def __call__(self, pixels: Tensor) -> Tensor:
        pixels = self.binned(pixels)
        if self.level:
            pixels = levelled(pixels)
        sky, noise = sky_and_noise(pixels)
        flux = self.cropped(pixels.detach()) - sky
        if not self.colour:
            flux, noise = _grey(flux, noise)
        if self.stretch == "none":
            spread = flux.double().square().mean(dim=(1, 2, 3), keepdim=True).sqrt().to(flux.dtype)
            return flux / torch.where(spread > 0, spread, 1.0)
        floor = flux.abs().amax(dim=(1, 2, 3), keepdim=True) / MAX_SIGNAL_TO_NOISE
        unit = torch.maximum(self._unit(flux, noise), floor)
        unit = torch.where(unit > 0, unit, 1.0)
        if self.stretch == "sqrt":
            return (flux / unit).clamp(min=0).sqrt()
        softened = flux.div_(unit * self.softening)
        if self.stretch == "humvi":
            return _humvi(softened)
        stretched = asinh(softened)
        return stretched if self.unit == "noise" else stretched.div_(math.asinh(1 / self.softening))

    def _unit(self, flux: Tensor, noise: Tensor) -> Tensor:
        if self.unit == "noise":
            return noise.mean(dim=1, keepdim=True)
        light = sum(flux.split(1, dim=1)[1:], start=flux[:, :1])
        if self.unit == "peak":
            light = smoothed(light)
        elif edge := (flux.shape[-1] - 8) // 2:
            light = light[..., edge:-edge, edge:-edge]
        return light.amax(dim=(1, 2, 3), keepdim=True) / flux.shape[1]


def smoothed(images: Tensor) -> Tensor:
    """The mean of each 3 × 3 block, one pixel smaller on every side. Faster than `avg_pool2d`.

    Opposite pixels are added first, so that the rounding is the same in all eight orientations.
    """
    top, middle, bottom = images[..., :-2, :], images[..., 1:-1, :], images[..., 2:, :]
    corners = (top[..., :-2] + bottom[..., 2:]).add_(top[..., 2:] + bottom[..., :-2])
    sides = (top[..., 1:-1] + bottom[..., 1:-1]).add_(middle[..., :-2] + middle[..., 2:])
    return corners.add_(sides).add_(middle[..., 1:-1]).div_(9)


def _grey(flux: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
    """The sum of the bands in units of their noise, and its own noise, in the place of each."""
    # A noiseless stamp has no such unit.
    unit = torch.where(noise > 0, noise, noise.amax(dim=1, keepdim=True))
    unit = torch.where(unit > 0, unit, 1.0)
    total = (flux / unit).sum(dim=1, keepdim=True)
    return total.expand_as(flux).clone(), (noise / unit).norm(dim=1, keepdim=True)


def asinh(values: Tensor) -> Tensor:
    """Good to 2e-7. `torch.asinh` works on one value at a time, and is far slower on a CPU."""
    if values.requires_grad:
        return values.asinh()
    return values.square().add_(1).sqrt_().add_(values.abs()).log_().copysign_(values)


def _humvi(softened: Tensor) -> Tensor:
    """`composite.humvi` of a batch of α Q times the flux, with its bands from blue to red."""
    scaled = softened * upload_like(HUMVI_SCALES[::-1].copy(), softened)[:, None, None]
    blue, green, red = scaled.split(1, dim=1)
    intensity = (blue + green + red).abs()
    gain = torch.where(intensity < 0.05, 1 - intensity.square() / 6, asinh(intensity) / intensity)
    return (scaled * gain / HUMVI_Q).clamp(0, 1)
