"""Tracing rays whose light is spread on a grid, and not binned to it."""

from collections.abc import Sequence
from itertools import chain

import numpy as np

from lenstune.lensing.kernels.rays import NEVER, Sampling, centres, pixel_centres, quarters, sample
from lenstune.lensing.kernels.spreading import BORDER, spread
from lenstune.lensing.kernels.vector_math import compiled, f32
from lenstune.lensing.light import profile_terms, sersic_b, sersic_peak
from lenstune.lensing.scene import Sersic

__all__ = ["add_galaxies", "spread_cells", "spread_out"]


def add_galaxies(
    image: np.ndarray,
    galaxies: Sequence[Sersic],
    colours: np.ndarray,
    spacing: float,
    sampling: Sampling,
    faintest: float,
) -> None:
    """Spread unlensed galaxies on `image` of (bands, y, x), with the rows of `colours` in turn.

    Each is traced only in the square that holds its light above `faintest` a square arcsec.
    """
    rows = np.fromiter(chain(*galaxies), float).reshape(-1, len(Sersic._fields))
    limits = float(sampling.spread), float(sampling.coarseness)
    _add_galaxies(image, rows, colours, spacing, sampling.depth, limits, faintest)


def spread_cells(
    size: int, spacing: float, sampling: Sampling, arrays: tuple[np.ndarray, ...]
) -> np.ndarray:
    x, y = pixel_centres(size, spacing)
    split = sample(x, y, spacing, sampling.spread, arrays)[1]
    weights = np.ones(size * size, np.float32)
    _weigh_central_rays(weights, split, size)
    whole = np.compress(weights != 0, [x, y, weights * spacing**2, np.arange(len(x))], axis=1)
    levels = _gauss_rays(x[split], y[split], spacing, sampling.depth, sampling.coarseness, arrays)
    return np.hstack([whole, *(np.broadcast_arrays(x, y, side**2, -1) for x, y, side in levels)])


@compiled
def spread_out(
    x: np.ndarray,
    y: np.ndarray,
    size: int,
    spacing: float,
    depth: int,
    limits: tuple[float, float],
    arrays: tuple[np.ndarray, ...],
) -> np.ndarray:
    """An image in which the light of split pixels is spread. Whole ones are in place already."""
    flux, split = sample(x, y, spacing, limits[0], arrays)
    image = flux.reshape(size, size)
    if len(split) == 0:
        return image
    _weigh_central_rays(flux, split, size)
    # Spread light reaches only these rows of the canvas.
    low, high = int(split[0]) // size, int(split[-1]) // size + 2 * BORDER + 1
    canvas = np.empty((size + 2 * BORDER, size + 2 * BORDER), np.float32)
    canvas[low:high] = 0
    for ray_x, ray_y, side in _gauss_rays(x[split], y[split], spacing, depth, limits[1], arrays):
        if len(ray_x):
            spread(canvas, ray_x, ray_y, sample(ray_x, ray_y, side, NEVER, arrays)[0], spacing)
    for row in range(max(low - BORDER, 0), min(high - BORDER, size)):
        line, added = image[row], canvas[row + BORDER, BORDER:]
        for column in range(size):
            line[column] += added[column]
    return image


@compiled
def _add_galaxies(
    image: np.ndarray,
    galaxies: np.ndarray,
    colours: np.ndarray,
    spacing: float,
    depth: int,
    limits: tuple[float, float],
    faintest: float,
) -> None:
    no_lens = np.array([0.0, 1, 0, 0, 0]), np.empty((0, 3)), np.empty((0, 5))
    no_field, size, terms = np.empty((0, 0, 2), np.float32), image.shape[1], profile_terms(galaxies)
    middle = (size - 1) / 2
    for k in range(len(galaxies)):
        x, y, radius, q, _, n, flux = galaxies[k]
        fall = np.log(max(sersic_peak(flux, radius, n) / faintest, 1))
        reach = radius / np.sqrt(q) * (fall / sersic_b(n)) ** n / spacing
        side = int(min(2 * max(reach, BORDER + 1) + 2, size))
        left = min(max(round(x / spacing + middle - (side - 1) / 2), 0), size - side)
        low = min(max(round(y / spacing + middle - (side - 1) / 2), 0), size - side)
        # The window's centre is the origin.
        terms[k, 0] -= (left + (side - 1) / 2 - middle) * spacing
        terms[k, 1] -= (low + (side - 1) / 2 - middle) * spacing
        arrays = (*no_lens, no_field, terms[k : k + 1])
        light = spread_out(*centres(side, spacing), side, spacing, depth, limits, arrays)
        for band in range(len(image)):
            _add_at(image[band], low, left, light, f32(colours[k % len(colours), band]))


@compiled
def _add_at(image: np.ndarray, low: int, left: int, light: np.ndarray, factor: float) -> None:
    for row in range(len(light)):
        line, added = image[low + row, left:], light[row]
        for column in range(len(added)):
            line[column] += factor * added[column]


@compiled
def _weigh_central_rays(flux: np.ndarray, split: np.ndarray, size: int) -> None:
    """Scale each pixel's central ray by how much it counts, in a sum over those not `split`.

    A pixel's mean is its central value plus 1/24 of the second differences with its neighbours.
    Those cancel in the sum, except across its border.
    """
    is_split, borders = np.zeros(size * size, np.bool_), np.zeros(size * size, np.uint8)
    for i in split:
        is_split[i] = True
    for i in split:
        row, column = divmod(np.int64(i), size)
        whole = 0
        for y, x in ((row - 1, column), (row + 1, column), (row, column - 1), (row, column + 1)):
            j = y * size + x
            if 0 <= y < size and 0 <= x < size and not is_split[j]:
                # Each border takes 1/24 of what the whole pixel had at first.
                flux[j] -= flux[j] / f32(24 - borders[j])
                borders[j] += 1
                whole += 1
        flux[i] *= f32(whole / 24)


@compiled
def _gauss_rays(
    x: np.ndarray,
    y: np.ndarray,
    cell: float,
    depth: int,
    coarseness: float,
    arrays: tuple[np.ndarray, ...],
) -> list[tuple[np.ndarray, np.ndarray, float]]:
    """For each level of splitting: x and y of its rays, and the side of the area that each has."""
    levels = []
    for level in range(depth + 1):
        coarse = sample(x, y, cell, coarseness if level < depth else NEVER, arrays)[1]
        ray_x, ray_y = quarters(x, y, _others(coarse, len(x)), cell / 3**0.5)
        cell /= 2
        levels.append((ray_x, ray_y, cell))
        if len(coarse) == 0:
            break
        x, y = quarters(x, y, coarse, cell)
    return levels


@compiled
def _others(chosen: np.ndarray, count: int) -> np.ndarray:
    """The indices below `count` that are not `chosen`."""
    is_other, others, found = np.ones(count, np.uint8), np.empty(count + 1, np.uint32), 0
    for i in chosen:
        is_other[i] = 0
    for i in range(count):
        others[np.uint64(found)] = i
        found += is_other[i]
    return others[:found]
