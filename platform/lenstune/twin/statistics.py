"""Figures of a stamp that need no learning, and no flux unit."""

from functools import cache

import numpy as np
import torch
from torch import Tensor

from lenstune.imaging.preprocessing import Preprocessing, smoothed
from lenstune.imaging.sky import sky_and_noise

__all__ = ["statistics", "stretched"]

_ANNULI = 12
_LEVELS = [0.002, 0.02, 0.16, 0.5, 0.75, 0.9, 0.97, 0.99, 0.997, 0.999, 1.0]
_BY_NOISE, _BY_PEAK = Preprocessing(unit="noise"), Preprocessing(unit="peak", softening=0.3)


def stretched(pixels: Tensor) -> Tensor:
    """Two channels: one in units of the noise, and one of the peak."""
    return torch.cat([_BY_NOISE(pixels) / 4, _BY_PEAK(pixels)], dim=1)


def statistics(pixels: Tensor) -> Tensor:
    """The power spectrum, the radial profile, the pixels' quantiles, and what the frame shows of
    the sky and its noise, as (stamps, figures)."""
    sky, noise = sky_and_noise(pixels)
    light = pixels - sky
    peak = smoothed(light).amax(dim=(1, 2, 3), keepdim=True)
    peak = torch.where(peak > 0, peak, 1)
    flux, images = (light / peak)[:, 0], stretched(pixels)
    annuli, window, frame = _masks(flux.shape[-1])

    power = torch.fft.fftshift(torch.fft.fft2(flux * window), dim=(1, 2)).abs().square()
    ranks = [round(level * (len(annuli) - 1)) for level in _LEVELS]
    ordered = torch.from_numpy(np.sort(flux.flatten(1).numpy())[:, ranks])
    edges = torch.stack([flux[:, 0], flux[:, -1], flux[..., 0], flux[..., -1]]).mean(dim=2)
    steps = (flux.diff(dim=1)[:, :, :-1].square() + flux.diff(dim=2)[:, :-1].square()).flatten(1)
    positive = [
        power.flatten(1) @ annuli,
        (noise / peak).flatten(1),
        (edges[::2] - edges[1::2]).square().sum(dim=0)[:, None],
        steps @ frame,
    ]
    profiles = (images.flatten(2) @ annuli).flatten(1)
    return torch.cat([(torch.cat(positive, 1) + 1e-12).log(), profiles, (50 * ordered).asinh()], 1)


@cache
def _masks(size: int) -> tuple[Tensor, Tensor, Tensor]:
    """Means over annuli out to the corners, a window, and a mean over the outermost differences."""
    axis = torch.arange(size) - size // 2
    radii = torch.hypot(axis[:, None].float(), axis.float()).flatten() / (0.6 * size)
    places = (radii * _ANNULI).long().clamp(max=_ANNULI - 1)
    annuli = torch.nn.functional.one_hot(places, _ANNULI).float()
    frame = (places.view(size, size)[:-1, :-1] >= _ANNULI - 2).float().reshape(-1, 1)
    line = torch.hann_window(size, periodic=False).sqrt()
    return annuli / annuli.sum(dim=0).clamp(min=1), line[:, None] * line, frame / frame.sum()
