"""Nearby galaxies as they would look from further away, where they pass for lenses."""

import math

import numpy as np
import scipy

from lenstune.imaging.resampling import warp
from lenstune.lensing.noise import standard_normals
from lenstune.stamps.grid import Grid

__all__ = ["moved_away"]

# About that of a galaxy which fills a stamp. It sets how much a move dims it.
_REDSHIFT = 0.07


def moved_away(
    stamp: np.ndarray,
    grid: Grid,
    wanted: Grid,
    factor: float,
    seeing: np.ndarray,
    noise: np.ndarray,
    rng: np.random.Generator,
) -> np.ndarray:
    """A `stamp` on `grid` with the bands of `wanted`, made `factor` times smaller on that grid.

    Its surface brightness falls as (1 + z)^−3, with no change of colour. It keeps its `seeing`,
    and the `noise` that it had on the `wanted` grid. The sky that it no longer fills is empty.
    """
    scale = wanted.known_scale("The finder's grid")
    step = factor * scale / grid.known_scale("A nearby galaxy")
    centre = np.full(2, (grid.size - 1) / 2)
    radii = np.hypot(*(np.indices(wanted.shape[1:]) - (wanted.size - 1) / 2)) * step / centre[0]
    fade = np.sin(np.pi / 2 * np.clip((1 - radii) / 0.25, 0, 1)) ** 2
    dimming = ((1 + _REDSHIFT) / (1 + _REDSHIFT * factor)) ** 3
    sigmas = seeing / scale * math.sqrt((1 - factor**-2) / (8 * math.log(2)))
    moved = np.empty(wanted.shape, np.float32)
    for band, plane in enumerate(stamp):
        sky = np.median([plane[0], plane[-1], plane[:, 0], plane[:, -1]])
        light = dimming * fade * warp(plane - sky, centre, step * np.eye(2), wanted.size)
        # Shrinking and blurring average its own noise away.
        fresh = noise[band] * standard_normals(rng, wanted.shape[1:])
        moved[band] = scipy.ndimage.gaussian_filter(light, sigmas[band]) + fresh
    return moved
