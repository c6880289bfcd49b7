"""From pixels in any flux unit to what a network sees."""

import math
from typing import Literal

import numpy as np
from pydantic import Field, PositiveFloat

from lenstune.errors import UserError
from lenstune.imaging.arrays import Array, beside, detached, library
from lenstune.imaging.composite import HUMVI_Q, HUMVI_SCALES, has_colour
from lenstune.imaging.sky import levelled, sky_and_noise
from lenstune.settings import Settings

__all__ = ["Preprocessing", "asinh", "smoothed"]

# Keeps a noiseless stamp, or a saturated star, from having a unit of nearly zero.
MAX_SIGNAL_TO_NOISE = 3000.0
_EACH_STAMP = {"axis": (1, 2, 3), "keepdims": True}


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

    def binned(self, pixels: Array) -> Array:
        size = pixels.shape[-1]
        factor = math.ceil(size / (self.max_size or size))
        if factor == 1:
            return pixels
        import torch
        from torch.nn import functional

        if isinstance(pixels, np.ndarray):
            return self.binned(torch.from_numpy(pixels.copy())).numpy()
        if size % factor == 0:
            return functional.avg_pool2d(pixels, factor)
        return functional.interpolate(pixels, round(size / factor), mode="bilinear", antialias=True)

    def cropped(self, pixels: Array) -> Array:
        size = pixels.shape[-1]
        edge = min(round(size * (1 - self.field) / 2), max((size - 16) // 2, 0))
        return pixels[..., edge : size - edge, edge : size - edge]

    def __call__(self, pixels: Array) -> Array:
        return self.stretched(*self.measured(pixels))

    def measured(self, pixels: Array) -> tuple[Array, Array, Array]:
        """The pixels with their sky and noise, which depend on `max_size` and `level` alone."""
        pixels = levelled(self.binned(pixels)) if self.level else self.binned(pixels)
        return pixels, *sky_and_noise(pixels)

    def stretched(self, pixels: Array, sky: Array, noise: Array) -> Array:
        xp = library(pixels)
        flux = self.cropped(detached(pixels)) - sky
        if not self.colour:
            flux, noise = _grey(flux, noise)
        if self.stretch == "none":
            power = xp.square(xp.asarray(flux, dtype=xp.float64)).mean(**_EACH_STAMP)
            return flux / _positive(xp.asarray(xp.sqrt(power), dtype=flux.dtype))
        floor = xp.amax(abs(flux), **_EACH_STAMP) / MAX_SIGNAL_TO_NOISE
        unit = _positive(xp.maximum(self._unit(flux, noise), floor))
        if self.stretch == "sqrt":
            return xp.sqrt((flux / unit).clip(min=0))
        flux /= unit * self.softening
        if self.stretch == "humvi":
            return _humvi(flux)
        return asinh(flux) if self.unit == "noise" else asinh(flux) / math.asinh(1 / self.softening)

    def _unit(self, flux: Array, noise: Array) -> Array:
        if self.unit == "noise":
            return noise.mean(axis=1, keepdims=True)
        bands = flux.shape[1]
        light = sum((flux[:, band, None] for band in range(1, bands)), start=flux[:, :1])
        if self.unit == "peak":
            light = smoothed(light)
        elif edge := (flux.shape[-1] - 8) // 2:
            light = light[..., edge:-edge, edge:-edge]
        return library(flux).amax(light, **_EACH_STAMP) / bands


def smoothed(images: Array) -> Array:
    """The mean of each 3 × 3 block, one pixel smaller on every side. Faster than `avg_pool2d`.

    Opposite pixels are added first, so that the rounding is the same in all eight orientations.
    """
    top, middle, bottom = images[..., :-2, :], images[..., 1:-1, :], images[..., 2:, :]
    total, sides = top[..., :-2] + bottom[..., 2:], top[..., 1:-1] + bottom[..., 1:-1]
    total += top[..., 2:] + bottom[..., :-2]
    sides += middle[..., :-2] + middle[..., 2:]
    total += sides
    total += middle[..., 1:-1]
    total /= 9
    return total


def asinh(values: Array) -> Array:
    """Good to 2e-7. The libraries' own work on one value at a time, and are far slower on a CPU."""
    if getattr(values, "requires_grad", False):
        return values.asinh()
    xp = library(values)
    result = xp.square(values)
    result += 1
    xp.sqrt(result, out=result)
    result += abs(values)
    return xp.copysign(xp.log(result, out=result), values, out=result)


def _positive(unit: Array) -> Array:
    return library(unit).where(unit > 0, unit, 1.0)


def _grey(flux: Array, noise: Array) -> tuple[Array, Array]:
    """The sum of the bands in units of their noise, and its own noise, in the place of each."""
    xp = library(flux)
    # A noiseless stamp has no such unit.
    unit = _positive(xp.where(noise > 0, noise, xp.amax(noise, axis=1, keepdims=True)))
    total = (flux / unit).sum(axis=1, keepdims=True)
    own_noise = xp.linalg.norm(noise / unit, axis=1, keepdims=True)
    return xp.concatenate([total] * flux.shape[1], axis=1), own_noise


def _humvi(softened: Array) -> Array:
    """`composite.humvi` of a batch of α Q times the flux, with its bands from blue to red."""
    scaled = softened * beside(HUMVI_SCALES[::-1], softened)[:, None, None]
    intensity = abs(scaled[:, :1] + scaled[:, 1:2] + scaled[:, 2:])
    faint, bright = 1 - intensity**2 / 6, asinh(intensity) / _positive(intensity)
    return (scaled * library(scaled).where(intensity < 0.05, faint, bright) / HUMVI_Q).clip(0, 1)
