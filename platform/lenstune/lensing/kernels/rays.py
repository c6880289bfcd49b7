"""Square cells of the image, each sampled by the ray through its centre."""

from functools import lru_cache
from itertools import chain
from typing import NamedTuple

import numpy as np

from lenstune.lensing.deflections import (
    field_table,
    through_field,
    through_halo,
    through_line,
    through_points,
)
from lenstune.lensing.kernels.vector_math import aligned, compiled, f32
from lenstune.lensing.light import add_sersic, profile_terms
from lenstune.lensing.scene import Halo, LineMass, Scene, Sersic

__all__ = [
    "NEVER",
    "Sampling",
    "as_arrays",
    "centres",
    "packed",
    "pixel_centres",
    "quarters",
    "ray_brightness",
    "sample",
    "unpacked",
]

# A coarseness that no cell exceeds.
NEVER = 1e15

# Rays go through the lens in chunks whose working arrays fit the first-level cache.
_CHUNK = 768
_HALO, _LINE, _SERSIC = (len(kind._fields) for kind in (Halo, LineMass, Sersic))


class Sampling(NamedTuple):
    """Each pixel starts as `subdivision` squared cells, with a ray through the centre of each.

    A cell is quartered, up to `depth` times, while its width in the source plane exceeds
    `coarseness` times the length over which the light changes there. That length shrinks toward
    the centre of every profile, so a cusp or a blob far smaller than a pixel is found and summed.

    `blocks` holds a coarseness for cells of 2 × 2 pixels, then of 4 × 4, and so on. The widest
    come first, and one that is fine enough shares its flux among its pixels. The steps that this
    leaves must vanish under the PSF.

    `spread` is the coarseness beyond which a pixel is split, where light is not to be binned. Its
    cells then get 2 × 2 Gauss-Legendre rays each, whose light is spread so that it keeps its place.
    The image needs a kernel that includes the pixel's area, and takes no `subdivision` or `blocks`.
    """

    subdivision: int = 1
    depth: int = 0
    coarseness: float = 0.5
    blocks: tuple[float, ...] = ()
    spread: float = 0.0


def ray_brightness(scene: Scene, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """The flux for each square arcsec along the rays through (x, y)."""
    return sample(x.astype(np.float32), y.astype(np.float32), 1.0, NEVER, as_arrays(scene))[0]


def as_arrays(scene: Scene) -> tuple[np.ndarray, ...]:
    """The scene as `sample` takes it."""
    return unpacked(*packed(scene))


def packed(scene: Scene) -> tuple[np.ndarray, int, np.ndarray, np.ndarray]:
    """The scene in few arrays, since each costs microseconds to hand to compiled code."""
    values = np.fromiter(chain(scene.halo, *scene.lines, *scene.sources), float)
    return values, len(scene.lines), np.ascontiguousarray(scene.points, float), scene.random_field


@compiled
def unpacked(
    values: np.ndarray, lines: int, points: np.ndarray, field: np.ndarray
) -> tuple[np.ndarray, ...]:
    start = _HALO + lines * _LINE
    light = profile_terms(values[start:].reshape(-1, _SERSIC))
    segments = values[_HALO:start].reshape(lines, _LINE)
    return values[:_HALO], points, segments, field_table(field), light


@lru_cache(maxsize=8)
def pixel_centres(size: int, pixel_scale: float) -> tuple[np.ndarray, np.ndarray]:
    return centres(size, pixel_scale)


@compiled
def centres(size: int, pixel_scale: float) -> tuple[np.ndarray, np.ndarray]:
    axis = ((np.arange(size) - (size - 1) / 2) * pixel_scale).astype(np.float32)
    x, y = np.empty((size, size), np.float32), np.empty((size, size), np.float32)
    for row in range(size):
        for column in range(size):
            x[row, column], y[row, column] = axis[column], axis[row]
    return x.reshape(-1), y.reshape(-1)


@compiled
def quarters(
    x: np.ndarray, y: np.ndarray, chosen: np.ndarray, cell: float
) -> tuple[np.ndarray, np.ndarray]:
    """The centres of the four cells of side `cell` that make up each chosen one."""
    new_x, new_y = np.empty((len(chosen), 4), np.float32), np.empty((len(chosen), 4), np.float32)
    step = f32(cell / 2)
    for k in range(len(chosen)):
        left, right = x[chosen[k]] - step, x[chosen[k]] + step
        low, high = y[chosen[k]] - step, y[chosen[k]] + step
        new_x[k, 0], new_x[k, 1], new_x[k, 2], new_x[k, 3] = left, right, left, right
        new_y[k, 0], new_y[k, 1], new_y[k, 2], new_y[k, 3] = low, low, high, high
    return new_x.reshape(-1), new_y.reshape(-1)


@compiled
def sample(
    x: np.ndarray,
    y: np.ndarray,
    cell: float,
    coarseness: float,
    arrays: tuple[np.ndarray, ...],
) -> tuple[np.ndarray, np.ndarray]:
    """Each cell's flux by its central ray, and the indices of those that are too coarse."""
    halo, points, lines, field, light = arrays
    flux, coarse, count = np.zeros(len(x), np.float32), np.empty(len(x) + 1, np.uint32), 0
    scratch, flags = aligned(5 * _CHUNK).reshape(5, _CHUNK), np.empty(_CHUNK + 8, np.uint8)
    groups = flags.view(np.uint64)
    area, limit = f32(cell * cell), f32((cell / coarseness) ** 2)
    for start in range(0, len(x), _CHUNK):
        stop = min(start + _CHUNK, len(x))
        chunk_x, chunk_y, brightness, n = (
            x[start:stop],
            y[start:stop],
            flux[start:stop],
            stop - start,
        )
        source_x, source_y, stretch = rays = scratch[0][:n], scratch[1][:n], scratch[2][:n]
        through_halo(chunk_x, chunk_y, rays, halo)
        if len(points):
            through_points(chunk_x, chunk_y, rays, points)
        for k in range(len(lines)):
            through_line(chunk_x, chunk_y, rays, lines[k], cell)
        if field.size:
            through_field(chunk_x, chunk_y, rays, field)
        detail = scratch[3][:n]
        detail[:] = 1e30
        for k in range(len(light)):
            add_sersic(source_x, source_y, light[k], brightness, detail, scratch[4][:n])
        for i in range(n):
            brightness[i] *= area
            flags[i] = detail[i] < limit * stretch[i] * stretch[i]
        flags[n : n + 8] = 0
        # Coarse cells come in runs, so most groups of eight have none and are passed at a glance.
        for group in range((n + 7) // 8):
            if groups[group]:
                for i in range(8 * group, 8 * group + 8):
                    coarse[np.uint64(count)] = start + i
                    count += flags[np.uint64(i)]
    return flux, coarse[:count]
