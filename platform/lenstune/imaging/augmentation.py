"""Random changes to whole batches, made on the training device."""

import math
from functools import cache

import numpy as np
import torch
from pydantic import Field
from scipy.fft import next_fast_len
from torch import Tensor

from lenstune.imaging import retouching
from lenstune.imaging.affine import warp_batch
from lenstune.imaging.preprocessing import Preprocessing
from lenstune.imaging.sky import sky_and_noise
from lenstune.imaging.uploads import upload, upload_like
from lenstune.lensing.noise import standard_normals
from lenstune.settings import Settings

__all__ = ["Augmentation", "orient"]

# What `orient` does, as the matrix that takes an output pixel's (x, y) to the input's.
_TURNS = [np.linalg.matrix_power([[0, -1], [1, 0]], turns) for turns in range(4)]
_ORIENTATIONS = np.array([np.diag([mirror, 1]) @ turn for mirror in (1, -1) for turn in _TURNS])


class Augmentation(Settings):
    """Each value is the largest change, and each stamp draws its own.

    These change the flux, before preprocessing:

    - `flips` picks one of the eight orientations, or without `quarter_turns` one of the four that
      horizontal and vertical flips make.
    - `rotation` and `shear` are in degrees either way, and `shift` in pixels on each axis.
    - The magnification is log-uniform from 1 / `shrink` to `zoom`. `shrink` is `zoom` unless given.
    - `psf` widens the PSF by a Gaussian of that σ in pixels, and leaves the sky noise as it was.
      The Gaussian's axis ratio is down to 1 − `psf_ellipticity`, at any angle.
    - `noise` adds that many times the stamp's own sky noise.

    These change the stretched image, as they would a picture:

    - `autocontrast` and `invert` are the chances of each.
    - `blur` is a Gaussian's σ in pixels, and smooths the noise too.
    - `sharpness` gives a factor from 1 − `sharpness` to 1 + `sharpness`.
    - `solarise` inverts that top share of the range of brightness.
    """

    flips: bool = True
    quarter_turns: bool = True
    rotation: float = Field(default=0.0, ge=0, le=180)
    shear: float = Field(default=0.0, ge=0, le=45)
    zoom: float = Field(default=1.0, ge=1, le=3)
    shrink: float | None = Field(default=None, ge=1, le=3)
    shift: float = Field(default=0.0, ge=0)
    psf: float = Field(default=0.0, ge=0, le=10)
    psf_ellipticity: float = Field(default=0.0, ge=0, le=1)
    noise: float = Field(default=0.0, ge=0)

    autocontrast: float = Field(default=0.0, ge=0, le=1)
    blur: float = Field(default=0.0, ge=0, le=10)
    invert: float = Field(default=0.0, ge=0, le=1)
    sharpness: float = Field(default=0.0, ge=0, le=4)
    solarise: float = Field(default=0.0, ge=0, le=1)

    def on_top_of(self, weak: "Augmentation") -> "Augmentation":
        """As far as `weak` and then this would go, but with the pixels interpolated only once."""
        values = {name: max(own or 0, getattr(weak, name) or 0) for name, own in self}
        for name in ("rotation", "shear", "shift"):
            values[name] = getattr(self, name) + getattr(weak, name)
        for name in ("psf", "noise", "blur"):
            values[name] = math.hypot(getattr(self, name), getattr(weak, name))
        values["rotation"], values["zoom"] = min(values["rotation"], 180), self.zoom * weak.zoom
        values["shrink"] = (self.shrink or self.zoom) * (weak.shrink or weak.zoom)
        return self.model_copy(update=values)

    def __call__(
        self, pixels: Tensor, rng: np.random.Generator, preprocessing: Preprocessing | None = None
    ) -> Tensor:
        """What a network sees, or with no `preprocessing` the changed flux."""
        flux = self._change_flux(pixels, rng)
        if preprocessing is not None:
            return self._retouch(preprocessing(flux), rng)
        if self.autocontrast or self.blur or self.invert or self.sharpness or self.solarise:
            raise ValueError(
                "Picture operations follow the stretch. Call augment(pixels, rng, preprocessing) "
                "in place of preprocessing(augment(pixels, rng))."
            )
        return flux

    def _change_flux(self, pixels: Tensor, rng: np.random.Generator) -> Tensor:
        count = len(pixels)
        orientations = np.zeros(count, int)
        if self.flips:
            orientations = rng.choice(np.arange(0, 8, 1 if self.quarter_turns else 2), count)
        warps = self.rotation or self.shear or self.shift or max(self.zoom, self.shrink or 1) > 1
        if self.flips and not warps:
            pixels = _orient_each(pixels, orientations)
        if not (warps or self.psf or self.noise):
            return pixels

        sky, noise = sky_and_noise(pixels)
        flux = pixels - sky
        if self.psf:
            flux = self._widen_psf(flux, noise, rng)
        variance = upload_like(rng.uniform(0, self.noise, (count, 1, 1, 1)) ** 2, flux)
        if warps:
            flux, kept = warp_batch(flux, _ORIENTATIONS[orientations] @ self._draw_maps(count, rng))
            # Interpolation smooths the noise, and beyond the edge there is none. Put back what was
            # lost, so that a network trains on the noise that it will score.
            variance = kept.clamp_(max=1).neg_().add_(variance + 1)
        elif not self.noise:
            return flux
        white = _white_noise(flux.shape, flux.device, rng)
        return flux.addcmul_(white.mul_(noise), variance.sqrt_())

    def _draw_maps(self, count: int, rng: np.random.Generator) -> np.ndarray:
        angle = np.radians(rng.uniform(-self.rotation, self.rotation, count))
        skew = np.tan(np.radians(rng.uniform(-self.shear, self.shear, count)))
        scale = np.exp(rng.uniform(-math.log(self.zoom), math.log(self.shrink or self.zoom), count))
        x, y = rng.uniform(-self.shift, self.shift, (2, count))
        cos, sin = np.cos(angle) * scale, np.sin(angle) * scale
        rows = [cos, skew * cos - sin, x, sin, skew * sin + cos, y]
        return np.stack(rows, axis=1).reshape(count, 2, 3)

    def _widen_psf(self, flux: Tensor, noise: Tensor, rng: np.random.Generator) -> Tensor:
        """F K + N sqrt(1 − K²) in Fourier space, so that white sky noise stays white."""
        count, bands, size, _ = flux.shape
        major = rng.uniform(0, self.psf, count)
        minor = major * (1 - rng.uniform(0, self.psf_ellipticity, count))
        angle = rng.uniform(0, math.pi, count)
        cos, sin = np.cos(angle), np.sin(angle)
        axes = np.array([major * cos, major * sin, -minor * sin, minor * cos])
        major_x, major_y, minor_x, minor_y = upload_like(axes[..., None, None, None], flux)

        # A margin of sky keeps light at one edge from wrapping round to the other.
        padded = next_fast_len(size + math.ceil(4 * self.psf) + 2, real=True)
        k_x = 2 * math.pi * torch.fft.rfftfreq(padded, device=flux.device)
        k_y = 2 * math.pi * torch.fft.fftfreq(padded, device=flux.device)[:, None]
        exponent = (major_x * k_x + major_y * k_y) ** 2 + (minor_x * k_x + minor_y * k_y) ** 2
        transfer = (-exponent.clamp(max=40) / 2).exp()

        canvas, fresh = _white_noise((2, count, bands, padded, padded), flux.device, rng) * noise
        canvas[..., :size, :size] = flux
        lost = (1 - transfer.square()).sqrt()
        spectrum = torch.fft.rfft2(canvas) * transfer + torch.fft.rfft2(fresh) * lost
        return torch.fft.irfft2(spectrum, (padded, padded))[..., :size, :size].contiguous()

    def _retouch(self, images: Tensor, rng: np.random.Generator) -> Tensor:
        def uniform() -> Tensor:
            return upload_like(rng.random((len(images), 1, 1, 1)), images)

        if self.autocontrast:
            images = retouching.autocontrast(images, uniform() < self.autocontrast)
        if self.blur:
            images = retouching.gaussian_blur(images, uniform() * self.blur)
        if self.invert:
            images = retouching.invert(images, uniform() < self.invert)
        if self.sharpness:
            images = retouching.sharpen(images, (2 * uniform() - 1) * self.sharpness)
        if self.solarise:
            images = retouching.solarise(images, uniform() * self.solarise)
        return images


def orient(pixels: Tensor, orientation: int) -> Tensor:
    """One of the eight turns and mirror images of a square; 0 is the identity.

    The even ones are those that horizontal and vertical flips make.
    """
    return torch.rot90(pixels.flip(-1) if orientation >= 4 else pixels, orientation % 4, (-2, -1))


def _orient_each(pixels: Tensor, orientations: np.ndarray) -> Tensor:
    sources = _sources(pixels.shape[-1], pixels.device)
    chosen = sources.index_select(0, upload(orientations, pixels.device))
    return pixels.flatten(2).gather(2, chosen.expand(-1, pixels.shape[1], -1)).view(pixels.shape)


@cache
def _sources(size: int, device: torch.device) -> Tensor:
    """The pixel that each of a stamp's comes from, in each orientation."""
    places = torch.arange(size * size, device=device).view(size, size)
    return torch.stack([orient(places, k) for k in range(8)]).view(8, 1, -1)


def _white_noise(shape: tuple[int, ...], device: torch.device, rng: np.random.Generator) -> Tensor:
    if device.type == "cpu":
        return torch.from_numpy(standard_normals(rng, shape))
    generator = torch.Generator(device).manual_seed(int(rng.integers(2**62)))
    return torch.randn(shape, generator=generator, device=device)
