"""The observing conditions of a mock, and the blur that goes with them."""

import math
from functools import lru_cache

import numpy as np

from lenstune.lensing.psf import Blur, measure_fwhm, moffat_star, stretched_star, without_pixel
from lenstune.mocks.finder.recipe import FinderRecipe

__all__ = ["ZERO_POINT", "blurs_for", "draw_conditions", "flux_of", "flux_per_electron"]

ZERO_POINT = 30.0

# Conditions scatter as normal draws, cut off at this many standard deviations.
_CLIP = 2.5


def flux_of[Number: (float, np.ndarray)](magnitude: Number) -> Number:
    return 10 ** (0.4 * (ZERO_POINT - magnitude))


def draw_conditions(
    recipe: FinderRecipe, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each band: the seeing, the depth, and the sky's noise in a pixel at ZERO_POINT."""
    rows, pixels_in_aperture = [], math.pi / recipe.pixel_scale**2
    for name, band in recipe.bands.items():
        wider, deeper = (min(max(z, -_CLIP), _CLIP) for z in rng.standard_normal(2).tolist())
        seeing = recipe.seeing(name) * math.exp(band.seeing_scatter * wider)
        depth = recipe.hosts.assumed_depth if band.depth is None else band.depth
        depth += band.depth_scatter * deeper
        rows.append((seeing, depth, flux_of(depth) / (5 * math.sqrt(pixels_in_aperture))))
    seeings, depths, noises = np.array(rows).T
    return seeings, depths, noises


def flux_per_electron(recipe: FinderRecipe, noise: np.ndarray) -> np.ndarray:
    """For the sky's `noise` in (..., bands), which is the square root of its count in electrons."""
    return noise / np.sqrt([band.sky * recipe.pixel_scale**2 for band in recipe.bands.values()])


def blurs_for(recipe: FinderRecipe, seeing: np.ndarray) -> list[Blur]:
    """From the fine grid to pixels, for each stamp of a `seeing` in arcsec of (stamps, bands)."""
    widths, fineness, size = seeing / recipe.pixel_scale, recipe.fineness, recipe.grid.size
    measured = {k: _measured(band.psf) for k, band in enumerate(recipe.bands.values()) if band.psf}
    stamps = zip(widths, without_pixel(widths), recipe.psf_reach(seeing), strict=True)
    blurs = []
    for width, own_width, reach in stamps:
        kernels = moffat_star(own_width, reach, fineness)
        for k, (star, star_width) in measured.items():
            kernels[k] = stretched_star(star, width[k] / star_width, reach.max(), fineness)
        blurs.append(Blur(kernels, size, fineness=fineness))
    return blurs


@lru_cache(maxsize=8)
def _measured(psf: tuple[tuple[float, ...], ...]) -> tuple[np.ndarray, float]:
    return np.array(psf), measure_fwhm(np.array(psf))
