"""What spoils a survey's stamps, whether they hold a lens or not.

Each takes one stamp of (bands, y, x) in units of each band's sky noise, and changes it in place.
Lengths are in pixels.
"""

import math
from collections.abc import Callable
from statistics import fmean

import numpy as np
import scipy

from lenstune.lensing.kernels.vector_math import compiled, exp2, f32
from lenstune.lensing.noise import standard_normals
from lenstune.mocks.finder.host_pool import Hosts
from lenstune.mocks.finder.recipe import FinderRecipe
from lenstune.mocks.priors import Generators, for_each, log_uniform, uniform

__all__ = ["add_artefacts"]

_FWHM = math.sqrt(8 * math.log(2))

type Artefact = Callable[[np.ndarray, np.ndarray, np.random.Generator], None]


def add_artefacts(recipe: FinderRecipe, hosts: Hosts, rng: Generators) -> list[str]:
    """Spoil some of the finished stamps, in place. Returns the names of what each was given."""
    shares = {name: share for name, share in recipe.artefacts if share}
    if len(recipe.grid.bands) == 1:
        shares.pop("missing_band", None)
    given, widths = [], hosts.seeing / recipe.pixel_scale
    for place, own in enumerate(for_each(len(widths), rng)):
        if names := [name for name, share in shares.items() if own.random() < share]:
            stamp, unit = hosts.pixels[place], hosts.noise[place, :, None, None].astype(np.float32)
            stamp /= unit
            for name in names:
                _ARTEFACTS[name](stamp, widths[place], own)
            stamp *= unit
        given.append(" ".join(names))
    return given


def _turned_axes(size: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Each pixel's place along and across a random direction, from the stamp's centre."""
    axis, angle = np.arange(size, dtype=np.float32) - (size - 1) / 2, math.tau * rng.random()
    cos, sin = math.cos(angle), math.sin(angle)
    return cos * axis + sin * axis[:, None], cos * axis[:, None] - sin * axis


def _poor_seeing(stamp: np.ndarray, seeing: np.ndarray, rng: np.random.Generator) -> None:
    """Up to 1.7 times the FWHM. The noise that the blur takes away is put back."""
    sigmas = seeing * np.sqrt(rng.uniform(1.1, 1.7, len(stamp)) ** 2 - 1) / _FWHM
    for plane, sigma in zip(stamp, sigmas, strict=True):
        fresh = standard_normals(rng, plane.shape)
        # The filter as a matrix, which is quicker than filtering a small image.
        blur = scipy.ndimage.gaussian_filter1d(np.eye(len(plane), dtype=np.float32), sigma)
        kept = blur.T @ fresh @ blur
        lost = fresh - kept
        lost *= math.sqrt(max(_variance(fresh) - _variance(kept), 0) / max(_variance(lost), 1e-6))
        plane[:] = blur.T @ plane @ blur + lost


def _variance(noise: np.ndarray) -> float:
    """Quicker than NumPy's `var`, and as good where the mean is near 0."""
    return float(np.vdot(noise, noise)) / noise.size - (float(noise.sum()) / noise.size) ** 2


def _star(stamp: np.ndarray, seeing: np.ndarray, rng: np.random.Generator) -> None:
    """From beside the host to beyond the edge. A bright one has a halo, and often spikes."""
    size = stamp.shape[-1]
    along, across = _turned_axes(size, rng)
    distance = log_uniform(rng, (min(2 * fmean(seeing), size / 4), 0.65 * size))
    along -= distance
    peak = log_uniform(rng, (30, 800 * (1 + (6 * distance / size) ** 2)))
    halo, angle, spikes = log_uniform(rng, (1e-3, 2e-2)), 0.0, 0.0
    if rng.random() < 0.4:
        angle, spikes = math.pi * rng.random(), log_uniform(rng, (0.01, 0.1))
    slope = rng.normal(0, 0.7)
    for band, (plane, fwhm) in enumerate(zip(stamp, seeing, strict=True)):
        redness = 2 * band / max(len(stamp) - 1, 1) - 1
        light = _starlight(along.ravel(), across.ravel(), fwhm, halo, spikes, angle)
        plane += peak * math.exp(slope * redness) * light.reshape(plane.shape)


@compiled
def _starlight(
    x: np.ndarray, y: np.ndarray, fwhm: float, halo: float, spikes: float, angle: float
) -> np.ndarray:
    """A Moffat core whose peak is 1, with a `halo` and four `spikes` of these peaks."""
    light, cos, sin = np.empty_like(x), f32(math.cos(angle) / fwhm), f32(math.sin(angle) / fwhm)
    for i in range(len(x)):
        u, v = cos * x[i] + sin * y[i], cos * y[i] - sin * x[i]
        squared = u * u + v * v
        core, wing = f32(1) + f32(0.88) * squared, f32(1) + squared
        on_spike = exp2(f32(-4) * min(u * u, v * v))
        light[i] = (
            f32(1) / (core * core * core * np.sqrt(core))
            + f32(halo) / (wing * np.sqrt(wing))
            + f32(spikes) * on_spike / (f32(1) + squared * f32(0.25))
        )
    return light


def _trail(stamp: np.ndarray, seeing: np.ndarray, rng: np.random.Generator) -> None:
    """A satellite crosses one exposure, so its trail is mostly in one band."""
    size = stamp.shape[-1]
    across = _turned_axes(size, rng)[1] - uniform(rng, (0, 0.5)) * size
    sigma = fmean(seeing) * log_uniform(rng, (0.6, 2.5)) / _FWHM
    line = log_uniform(rng, (1, 60)) * np.exp(-np.minimum((across / sigma) ** 2 / 2, 50))
    stamp[rng.integers(len(stamp)) if rng.random() < 0.7 else slice(None)] += line


def _gradient(stamp: np.ndarray, seeing: np.ndarray, rng: np.random.Generator) -> None:
    """The sky rises by up to 6σ from the centre to an edge."""
    size = stamp.shape[-1]
    rise = log_uniform(rng, (0.5, 6)) * rng.uniform(0.3, 1, (len(stamp), 1, 1))
    stamp += rise * _turned_axes(size, rng)[0] / (size / 2)


def _missing_band(stamp: np.ndarray, seeing: np.ndarray, rng: np.random.Generator) -> None:
    """Blank; or dimmed, as a picture's channel is when it lacks one of the two bands in it."""
    stamp[rng.integers(len(stamp))] *= max(uniform(rng, (-0.2, 0.7)), 0)


# In the order in which they happen, which is that of `ArtefactPriors`.
_ARTEFACTS: dict[str, Artefact] = {
    "poor_seeing": _poor_seeing,
    "star": _star,
    "trail": _trail,
    "gradient": _gradient,
    "missing_band": _missing_band,
}
