"""The PSF of the substructure mocks, and how finely their light must be traced under it."""

import math
from functools import lru_cache

import numpy as np

from lenstune.lensing.kernels.ray_tracing import Sampling
from lenstune.lensing.psf import (
    Blur,
    airy_kernel,
    airy_star,
    elliptical_moffat_star,
    fineness_for,
    moffat_kernel,
    moffat_star,
)
from lenstune.mocks.substructure.recipe import REFERENCE_PIXEL, GalaxyPriors, SubstructureRecipe

__all__ = ["AIRY_WIDTH", "Optics"]

# An Airy pattern's FWHM, in units of its first zero.
AIRY_WIDTH = 0.843
# Deeper cells are too small for float32 to tell apart.
_MAX_DEPTH = 11


class Optics:
    """Light is binned to pixels, which is quickest, only in scenes as mild as the paper's.

    Anything sharper or deeper would show the binning above the noise, so its light is spread.
    """

    def __init__(self, recipe: SubstructureRecipe) -> None:
        self._recipe, domain = recipe, recipe.domain_priors
        first_zero = recipe.psf_first_zero / recipe.pixel_scale
        fwhm = domain.seeing[0] / recipe.pixel_scale if domain.seeing else AIRY_WIDTH * first_zero
        fwhm *= math.sqrt(domain.psf_axis_ratio[0])
        binning, cusp = recipe.pixel_scale / REFERENCE_PIXEL, _cusp(recipe)
        # The number of rays grows with the S/N, so it counts only up to ten times the paper's.
        excess = min(max(1, domain.snr[-1] / 30), 10)
        steep = recipe.galaxy.sersic_index[0] < 1 or recipe.sky_electrons < 100
        plain = domain.psf_axis_ratio[0] == 1 and not domain.lens_light.brightness[1]
        if cusp == excess == 1 and fwhm > 2.1 and binning <= 2 and plain and not steep:
            self._fineness, coarseness = 0, 0.6 / math.sqrt(max(binning, 1))
            self.sampling = Sampling(
                depth=max(1, round(math.log2(binning)) + 2),
                coarseness=coarseness,
                blocks=(coarseness, coarseness / 2) if fwhm > 4 and not domain.seeing else (),
            )
            return
        self._fineness = fineness = fineness_for(fwhm)
        depth = math.ceil(math.log2(max(binning / fineness, 1) * cusp * excess)) + 1
        finer = excess**-0.5
        self.sampling = Sampling(depth=min(depth, _MAX_DEPTH), coarseness=finer, spread=0.5 * finer)

    def blur(self, seeing: float = math.nan, axis_ratio: float = 1.0, angle: float = 0.0) -> Blur:
        """The PSF of a mock with these values in its row."""
        scale, size = self._recipe.pixel_scale, self._recipe.size
        if math.isnan(seeing):
            return _airy_blur(self._recipe.psf_first_zero / scale, size, self._fineness)
        width = seeing / scale
        reach = math.ceil(2.5 * width / math.sqrt(axis_ratio))
        if axis_ratio < 1:
            star = elliptical_moffat_star(width, axis_ratio, angle, reach, self._fineness)
            return Blur(star, size, fineness=self._fineness)
        if not self._fineness:
            return Blur(moffat_kernel(width, reach), size)
        star = moffat_star(np.array(width), np.array(reach), self._fineness)
        return Blur(star, size, fineness=self._fineness)


@lru_cache(maxsize=8)
def _airy_blur(first_zero: float, size: int, fineness: int) -> Blur:
    if not fineness:
        return Blur(airy_kernel(first_zero), size, negligible=2e-3)
    return Blur(airy_star(first_zero, fineness), size, fineness=fineness)


def _cusp(recipe: SubstructureRecipe) -> float:
    """How many times narrower than the paper's the sharpest centre of a source can be."""
    blobs, cores = recipe.domain_priors.blobs, [_core(GalaxyPriors()), _core(recipe.galaxy)]
    if blobs.count[1]:
        cores.append(recipe.galaxy.radius[0] * blobs.radius[0] / blobs.sersic_index[1] ** 1.5)
    return cores[0] / min(cores)


def _core(galaxy: GalaxyPriors) -> float:
    return galaxy.radius[0] * galaxy.axis_ratio[0] ** 0.5 / galaxy.sersic_index[1] ** 1.5
