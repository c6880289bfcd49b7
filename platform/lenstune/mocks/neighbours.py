"""Unlensed galaxies around a host, so that a finder does not learn a companion as an arc."""

import math

import numpy as np

from lenstune.lensing.ray_tracing import Sampling, render
from lenstune.lensing.scene import Scene, Sersic
from lenstune.mocks.finder_recipe import FinderRecipe
from lenstune.mocks.priors import log_uniform, uniform

__all__ = ["draw_neighbours", "neighbour_light"]

_SAMPLING = Sampling(depth=3, coarseness=1.5)


def draw_neighbours(recipe: FinderRecipe, seeing: float, rng: np.random.Generator) -> list[Sersic]:
    """Galaxies around a host whose brightest pixel is 1."""
    priors, width = recipe.neighbours, recipe.grid.size * recipe.pixel_scale
    neighbours = []
    for _ in range(rng.poisson(uniform(rng, priors.density) * (width / 60) ** 2)):
        x, y = width * (rng.random() - 0.5), width * (rng.random() - 0.5)
        if math.hypot(x, y) < priors.clearance:
            continue
        radius = log_uniform(rng, priors.radius)
        # Flux over peak, for a Moffat PSF and for an exponential profile, summed as Gaussians'.
        area = (1.45 * seeing**2 + 3.5 * radius**2) / recipe.pixel_scale**2
        shape = uniform(rng, (0.35, 1)), uniform(rng, (0, math.pi)), uniform(rng, (0.6, 2.5))
        neighbours.append(Sersic(x, y, radius, *shape, area * log_uniform(rng, priors.contrast)))
    return neighbours


def neighbour_light(
    neighbours: list[Sersic], colours: np.ndarray, size: int, pixel_scale: float
) -> np.ndarray:
    """Their light in (bands, y, x) before the PSF. They take the rows of `colours` in turn."""
    groups = len(colours) if colours.shape[1] > 1 else 1
    light = np.zeros((colours.shape[1], size, size), np.float32)
    for place, colour in enumerate(colours[:groups].astype(np.float32)):
        if group := tuple(neighbours[place::groups]):
            light += colour[:, None, None] * render(Scene(group), size, pixel_scale, _SAMPLING)
    return light
